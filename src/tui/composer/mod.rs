//! The message input: text editing, collapsed pastes, history and completion.

mod completion;
mod dropped_files;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};

use completion::Completion;

use super::text::{self, create_span};
use super::text_input::TextInput;
use super::theme::{TITLE, WARNING};
use crate::text_format::{escape_control_characters, format_count};

/// Text with more lines or bytes than these limits is collapsed to a label.
const MAX_INLINE_LINES: usize = 12;
const MAX_INLINE_BYTES: usize = 2000;
/// The width of the `› ` prompt marker.
const MARKER_WIDTH: u16 = 2;

/// The composer's content, in a form that can be restored later.
#[derive(Clone, Default)]
pub(crate) struct Draft {
    /// The text with every label expanded.
    pub text: String,
    pub is_shell_command: bool,
}

/// Pasted text that the input shows as `label`.
struct CollapsedText {
    label: String,
    text: String,
}

/// The position in the history while an earlier entry is shown.
struct HistoryCursor {
    /// Index 0 is the most recent entry.
    index: usize,
    displaced_draft: Draft,
}

/// A multi-line input with completion and history.
pub struct Composer {
    pub input: TextInput,
    pub completion: Completion,
    collapsed_texts: Vec<CollapsedText>,
    history_cursor: Option<HistoryCursor>,
    /// Whether the first character is a `!` that the user typed, as opposed to pasted.
    has_typed_shell_prefix: bool,
    /// The input's maximum size in the last frame.
    viewport: Size,
}

impl Composer {
    pub fn new(placeholder: &str) -> Self {
        Self {
            input: TextInput::new(placeholder),
            completion: Completion::default(),
            collapsed_texts: Vec::new(),
            history_cursor: None,
            has_typed_shell_prefix: false,
            viewport: Size::ZERO,
        }
    }

    pub(crate) fn handle_key(&mut self, key: KeyEvent) {
        let is_shell_prefix = key.code == KeyCode::Char('!')
            && (key.modifiers - KeyModifiers::SHIFT).is_empty()
            && self.input.is_cursor_at_start();
        let label_length =
            if key.code == KeyCode::Backspace { self.measure_label_before_cursor() } else { None };
        self.edit_input(|input| match label_length {
            // A partial label would not expand, so Backspace deletes all of it.
            Some(length) => input.delete_before_cursor(length),
            None => input.handle_key(key),
        });
        self.has_typed_shell_prefix |= is_shell_prefix;
    }

    /// Applies `edit` to the input. An edit at the start of the text replaces the first character,
    /// which then no longer counts as a typed `!`.
    pub(crate) fn edit_input(&mut self, edit: impl FnOnce(&mut TextInput)) {
        if !self.has_typed_shell_prefix {
            return edit(&mut self.input);
        }
        let previous_text = self.input.text();
        let was_at_start = self.input.is_cursor_at_start();
        edit(&mut self.input);
        if (was_at_start || self.input.is_cursor_at_start()) && self.input.text() != previous_text {
            self.has_typed_shell_prefix = false;
        }
    }

    /// Returns the text with every label expanded.
    pub fn text(&self) -> String {
        let input_text = self.input.text();
        let mut expanded_text = String::new();
        let mut remainder = input_text.as_str();
        while let Some(start) = remainder.find('[') {
            expanded_text.push_str(&remainder[..start]);
            remainder = &remainder[start..];
            let collapsed = self
                .collapsed_texts
                .iter()
                .find(|collapsed| remainder.starts_with(&collapsed.label));
            expanded_text.push_str(collapsed.map_or("[", |collapsed| &collapsed.text));
            remainder = &remainder[collapsed.map_or(1, |collapsed| collapsed.label.len())..];
        }
        expanded_text + remainder
    }

    /// Returns the content and classifies it. Text that starts with `!` is a shell command only if
    /// the user typed the `!`, or if it is a single, fully visible line. `![` always starts a
    /// Markdown image.
    pub(crate) fn build_draft(&mut self) -> Draft {
        let text = self.text();
        let is_shell_command = text.starts_with('!')
            && !text.starts_with("![")
            && (self.has_typed_shell_prefix || self.is_single_visible_line(&text));
        Draft { text, is_shell_command }
    }

    fn is_single_visible_line(&mut self, expanded_text: &str) -> bool {
        let Size { width, height } = self.viewport;
        !expanded_text.trim_end().contains('\n')
            && self.input.text() == expanded_text
            && self.input.measure_height(width, height.saturating_add(1)) <= height
    }

    pub(crate) fn restore_draft(&mut self, draft: &Draft) {
        self.set_text(&draft.text);
        self.has_typed_shell_prefix = draft.is_shell_command;
    }

    /// Returns the expanded text and clears the composer.
    pub(crate) fn take_text(&mut self) -> String {
        let text = self.text();
        self.set_text("");
        self.history_cursor = None;
        text
    }

    /// Replaces the content with `text`, which does not count as typed.
    pub(crate) fn set_text(&mut self, text: &str) {
        let display_text = self.collapse_to_label(text.to_owned());
        self.input.replace_text(&display_text);
        self.has_typed_shell_prefix = false;
        self.completion.close();
    }

    pub(crate) fn insert_paste(&mut self, text: &str) {
        // Terminals send pasted line breaks as carriage returns.
        let display_text = self.collapse_to_label(text.replace("\r\n", "\n").replace('\r', "\n"));
        self.edit_input(|input| input.insert_text(&display_text));
    }

    /// Like [`Self::insert_paste`], but the paths of dropped images become mentions, except in a
    /// shell or slash command.
    pub(crate) fn insert_paste_or_drop(&mut self, text: &str) {
        match dropped_files::convert_to_mentions(text) {
            Some(mentions) if !self.input.text().starts_with(['!', '/']) => {
                let prefix = self.input.get_text_before_cursor();
                let is_after_word = prefix.ends_with(|character: char| !character.is_whitespace());
                let separator = if is_after_word { " " } else { "" };
                self.insert_paste(&format!("{separator}{mentions}"));
            }
            _ => self.insert_paste(text),
        }
    }

    /// Returns a label for `text` if it is long or contains control characters, and `text` itself
    /// otherwise.
    fn collapse_to_label(&mut self, text: String) -> String {
        let line_count = text.lines().count();
        if text.len() <= MAX_INLINE_BYTES
            && line_count <= MAX_INLINE_LINES
            && escape_control_characters(&text) == text
        {
            return text;
        }
        if let Some(existing) = self.collapsed_texts.iter().find(|existing| existing.text == text) {
            return existing.label.clone();
        }
        let size = match line_count {
            1 => format_count(text.chars().count(), "character"),
            _ => format_count(line_count, "line"),
        };
        let label = format!("[Text {}: {size}]", self.collapsed_texts.len() + 1);
        self.collapsed_texts.push(CollapsedText { label: label.clone(), text });
        label
    }

    fn measure_label_before_cursor(&self) -> Option<usize> {
        let line_prefix = self.input.get_text_before_cursor();
        let mut labels = self.collapsed_texts.iter().map(|collapsed| &collapsed.label);
        labels.find(|label| line_prefix.ends_with(*label)).map(String::len)
    }

    /// Moves the cursor by one row, or recalls the adjacent entry of `history` if there is no such
    /// row. `history` starts with the most recent entry.
    pub(crate) fn move_cursor_or_recall_history(
        &mut self,
        is_upward: bool,
        mut history: impl Iterator<Item = Draft>,
    ) {
        if self.input.move_cursor_vertically(is_upward) {
            return;
        }
        let index = match &self.history_cursor {
            None if is_upward => 0,
            None => return,
            Some(cursor) if is_upward => cursor.index + 1,
            Some(HistoryCursor { index: 0, displaced_draft }) => {
                self.restore_draft(&displaced_draft.clone());
                self.history_cursor = None;
                return;
            }
            Some(cursor) => cursor.index - 1,
        };
        let Some(entry) = history.nth(index) else { return };
        let displaced_draft = match self.history_cursor.take() {
            Some(cursor) => cursor.displaced_draft,
            None => self.build_draft(),
        };
        self.history_cursor = Some(HistoryCursor { index, displaced_draft });
        self.restore_draft(&entry);
    }

    /// Computes the number of rows that the text needs at `width`, up to `max_height`.
    pub(crate) fn compute_height(&mut self, width: u16, max_height: u16) -> u16 {
        self.viewport = Size::new(width.saturating_sub(MARKER_WIDTH), max_height);
        self.input.measure_height(self.viewport.width, max_height)
    }

    /// Draws the composer and returns the cursor position. The marker has the warning style if the
    /// text is a shell command.
    pub fn draw(&mut self, area: Rect, frame: &mut Buffer) -> Option<Position> {
        // The first two conditions avoid expanding large pastes on every frame.
        let is_shell_command = (self.has_typed_shell_prefix || self.input.text().starts_with('!'))
            && self.build_draft().is_shell_command;
        let style = if is_shell_command { WARNING } else { TITLE };
        text::draw_rows(&[create_span("›", style).into()], area, frame);
        let inset = area.width.min(MARKER_WIDTH);
        self.input.draw(Rect { x: area.x + inset, width: area.width - inset, ..area }, frame)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Creates a composer with a viewport of 38 columns and 3 rows.
    fn create_composer() -> Composer {
        let mut composer = Composer::new("");
        composer.compute_height(40, 3);
        composer
    }

    fn create_message(text: &str) -> Draft {
        Draft { text: text.to_owned(), is_shell_command: false }
    }

    #[test]
    fn pasted_shell_prefix_requires_single_visible_line() {
        for (paste, expected) in [
            ("!ls".to_owned(), true),
            ("!ls\n".to_owned(), true),
            (format!("!echo {}", "word ".repeat(15)), true),
            (format!("!echo {}", "word ".repeat(40)), false),
            ("!important\nrm notes.md".to_owned(), false),
            ("!important\n".repeat(20), false),
            ("!ls \u{1b}[8m; rm notes.md".to_owned(), false),
            ("![[chart.png]]".to_owned(), false),
        ] {
            let mut composer = create_composer();
            composer.insert_paste(&paste);
            assert_eq!(composer.build_draft().is_shell_command, expected, "{paste:?}");
        }
    }

    #[test]
    fn typed_shell_prefix_applies_to_pasted_script() {
        let mut composer = create_composer();
        composer.handle_key(KeyCode::Char('!').into());
        composer.insert_paste(&"make\n".repeat(20));
        composer.handle_key(KeyCode::Home.into());
        let draft = composer.build_draft();
        assert!(draft.is_shell_command);

        composer.take_text();
        composer.restore_draft(&draft);
        assert!(composer.build_draft().is_shell_command);
    }

    #[test]
    fn typed_shell_prefix_does_not_transfer_to_pasted_prefix() {
        const PASTE: &str = "!important\nrm notes.md";
        let edits: [fn(&mut Composer); 4] = [
            |composer| composer.set_text(PASTE),
            |composer| {
                composer.handle_key(KeyCode::Backspace.into());
                composer.insert_paste(PASTE);
            },
            |composer| {
                composer.handle_key(KeyCode::Home.into());
                composer.insert_paste(PASTE);
            },
            |composer| {
                composer.insert_paste(PASTE);
                for key in [KeyCode::Up, KeyCode::Home, KeyCode::Delete] {
                    composer.handle_key(key.into());
                }
            },
        ];
        for edit in edits {
            let mut composer = create_composer();
            composer.handle_key(KeyCode::Char('!').into());
            edit(&mut composer);
            let draft = composer.build_draft();
            assert!(draft.text.starts_with(PASTE) && !draft.is_shell_command, "{}", draft.text);
        }
    }

    #[test]
    fn long_paste_is_collapsed_to_label_and_expanded_on_take() {
        let mut composer = Composer::new("");
        let log = "[Text 2: 20 lines]\r".repeat(20);
        composer.insert_paste("see [this] ");
        composer.insert_paste(&log);
        composer.insert_paste(&"\n".repeat(20));
        assert_eq!(composer.input.text(), "see [this] [Text 1: 20 lines][Text 2: 20 lines]");
        composer.handle_key(KeyCode::Backspace.into());
        assert_eq!(composer.take_text(), format!("see [this] {}", log.replace('\r', "\n")));
    }

    #[test]
    fn history_navigation_restores_draft() {
        let mut composer = Composer::new("");
        composer.insert_paste("draft");
        for (is_upward, expected) in [
            (true, "new"),
            (true, "old"),
            (true, "old"),
            (false, "new"),
            (false, "draft"),
            (false, "draft"),
        ] {
            composer.move_cursor_or_recall_history(
                is_upward,
                ["new", "old"].into_iter().map(create_message),
            );
            assert_eq!(composer.text(), expected);
        }
    }
}
