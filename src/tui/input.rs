//! Reads terminal events, and recognizes pastes that have no bracketed-paste markers.
//!
//! Such a paste arrives as key events that are all readable at once, which typing does not produce.
//! A key that arrives alone is returned without waiting for another.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use crossterm::event::{self, Event, EventStream, KeyCode, KeyModifiers};
use futures::StreamExt;
use tokio::time::{Instant, timeout_at};

/// With a timeout of zero, `event::poll` does not report the events that it has already parsed.
const POLL_TIMEOUT: Duration = Duration::from_micros(10);
/// The longest interval between two writes of one paste.
const MAX_PASTE_GAP: Duration = Duration::from_millis(20);
/// A shorter line can be typed keys that a slow connection delivered together.
const MIN_PASTED_LINE_LENGTH: usize = 64;

pub(crate) struct InputReader {
    stream: EventStream,
    /// The events that arrived together and are not classified yet.
    burst: Vec<Event>,
    /// When `burst` is complete, unless another event arrives.
    burst_deadline: Instant,
    ready_events: VecDeque<Event>,
}

impl InputReader {
    pub(crate) fn new() -> Self {
        Self {
            stream: EventStream::new(),
            burst: Vec::new(),
            burst_deadline: Instant::now(),
            ready_events: VecDeque::new(),
        }
    }

    /// Returns `None` at the end of the input. It is cancellation safe.
    pub(crate) async fn read_event(&mut self) -> io::Result<Option<Event>> {
        if self.ready_events.is_empty() {
            self.read_burst().await?;
            self.ready_events = merge_pasted_keys(std::mem::take(&mut self.burst)).into();
        }
        Ok(self.ready_events.pop_front())
    }

    async fn read_burst(&mut self) -> io::Result<()> {
        loop {
            let next_event = if self.burst.is_empty() {
                self.stream.next().await
            } else {
                timeout_at(self.burst_deadline, self.stream.next()).await.unwrap_or(None)
            };
            let previous_length = self.burst.len();
            self.burst.extend(next_event.transpose()?);
            while event::poll(POLL_TIMEOUT)? {
                self.burst.push(event::read()?);
            }
            if self.burst.len() == previous_length || !can_start_paste(&self.burst) {
                return Ok(());
            }
            self.burst_deadline = Instant::now() + MAX_PASTE_GAP;
        }
    }
}

/// Returns the character that a terminal sent for `event`, if pasted text can contain it.
fn to_character(event: &Event) -> Option<char> {
    let key = event.as_key_press_event()?;
    match (key.code, key.modifiers - KeyModifiers::SHIFT) {
        (KeyCode::Char(character), KeyModifiers::NONE) => Some(character),
        (KeyCode::Char(letter @ 'a'..='z'), KeyModifiers::CONTROL) => {
            Some(char::from(letter as u8 - b'a' + 1))
        }
        (KeyCode::Enter, KeyModifiers::NONE) => Some('\r'),
        (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
        _ => None,
    }
}

fn is_line_break(event: &Event) -> bool {
    matches!(to_character(event), Some('\r' | '\n'))
}

fn is_line_content(event: &Event) -> bool {
    to_character(event).is_some_and(|character| character == '\t' || !character.is_control())
}

/// Returns whether the next write could continue `burst` as a paste.
fn can_start_paste(burst: &[Event]) -> bool {
    let [_, .., last_event] = burst else { return false };
    to_character(last_event).is_some()
        && (burst.len() >= MIN_PASTED_LINE_LENGTH || burst.iter().any(is_line_break))
}

/// Replaces the pasted keys in `burst` with [`Event::Paste`]. An Enter after a single line stays a
/// key, so that a script can submit a line with one write.
fn merge_pasted_keys(burst: Vec<Event>) -> Vec<Event> {
    let to_paste = |keys: &[Event]| Event::Paste(keys.iter().filter_map(to_character).collect());
    let is_multiline = burst.iter().skip_while(|event| !is_line_break(event)).any(is_line_content);
    let is_text =
        |event: &Event| if is_multiline { event.is_key() } else { is_line_content(event) };
    let mut events = Vec::new();
    for run in burst.chunk_by(|left, right| is_text(left) && is_text(right)) {
        if is_text(&run[0]) && (is_multiline || run.len() >= MIN_PASTED_LINE_LENGTH) {
            events.push(to_paste(run));
        } else {
            events.extend_from_slice(run);
        }
    }
    events
}

#[cfg(test)]
mod tests {
    use crossterm::event::KeyEvent;

    use super::*;

    /// Returns the events that crossterm reports for `text`.
    fn to_keys(text: &str) -> Vec<Event> {
        let to_key = |character| match character {
            '\r' => KeyCode::Enter.into(),
            '\t' => KeyCode::Tab.into(),
            '\x01'..='\x1a' => {
                let letter = char::from(character as u8 - 1 + b'a');
                KeyEvent::new(KeyCode::Char(letter), KeyModifiers::CONTROL)
            }
            _ => KeyCode::Char(character).into(),
        };
        text.chars().map(to_key).map(Event::Key).collect()
    }

    #[test]
    fn burst_of_several_lines_is_one_paste() {
        for text in ["a\rb", "a\nb\n", "\ryes", "!ls\r\n\trm a\r", "a\r\x19b"] {
            assert_eq!(merge_pasted_keys(to_keys(text)), [Event::Paste(text.to_owned())]);
        }
    }

    #[test]
    fn burst_of_one_short_line_stays_keys() {
        for text in ["a", "\r", "\tkku", "Count again\r", "\r\r", "stop\r\x03\x03"] {
            assert_eq!(merge_pasted_keys(to_keys(text)), to_keys(text));
        }
    }

    #[test]
    fn long_line_is_a_paste_and_its_enter_is_a_key() {
        let line = "word\t".repeat(20);
        let expected = [Event::Paste(line.clone()), Event::Key(KeyCode::Enter.into())];
        assert_eq!(merge_pasted_keys(to_keys(&format!("{line}\r"))), expected);
    }

    #[test]
    fn resize_during_paste_is_kept() {
        let burst = [to_keys("a\r"), vec![Event::Resize(9, 9)], to_keys("b")].concat();
        let expected = [Event::Paste("a\r".into()), Event::Resize(9, 9), Event::Paste("b".into())];
        assert_eq!(merge_pasted_keys(burst), expected);
    }

    #[test]
    fn typed_keys_and_other_events_do_not_wait_for_more_input() {
        for text in ["a", "\r", "ab", "庭の計画"] {
            assert!(!can_start_paste(&to_keys(text)), "{text:?}");
        }
        assert!(!can_start_paste(&vec![Event::FocusGained; 100]));
        assert!(can_start_paste(&to_keys("a\r")) && can_start_paste(&to_keys(&"a".repeat(100))));
    }
}
