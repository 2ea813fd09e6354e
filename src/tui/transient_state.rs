//! Progress information that the TUI shows and the journal does not store.

use std::time::Instant;

use crate::conversation::Event;

/// The minimum length of the retained tail of a running command's output.
const OUTPUT_TAIL_BYTES: usize = 64 << 10;

/// Agent activity that has no transcript entry.
pub enum Activity {
    StreamingToolCall { tool: String, byte_count: usize },
    SubAgent(String),
    Retrying { reason: String, attempt: u32, retry_at: Instant },
}

/// Timestamps and partial output of the running operation.
pub struct TransientState {
    pub started_at: Instant,
    pub last_event_at: Instant,
    pub decision_requested_at: Option<Instant>,
    pub activity: Option<Activity>,
    /// The number of replies that were completed, discarded or interrupted.
    pub finished_reply_count: usize,
    /// The tail of the running command's output.
    pub output: String,
    /// The total length of all command output, including discarded bytes.
    pub output_byte_count: usize,
}

impl TransientState {
    pub fn new(now: Instant) -> Self {
        Self {
            started_at: now,
            last_event_at: now,
            decision_requested_at: None,
            activity: None,
            finished_reply_count: 0,
            output: String::new(),
            output_byte_count: 0,
        }
    }

    pub(crate) fn set_activity(&mut self, activity: Option<Activity>, now: Instant) {
        self.activity = activity;
        self.last_event_at = now;
    }

    pub fn apply_event(&mut self, event: &Event, now: Instant) {
        match event {
            // Queue changes come from the user, so they do not indicate agent progress.
            Event::MessageQueued(_) | Event::QueueCleared => return,
            Event::ReplyCompleted { .. } | Event::ReplyDiscarded | Event::Stopped(_) => {
                self.finished_reply_count += 1;
            }
            Event::Started => self.started_at = now,
            Event::CommandStarted { .. } => self.output.clear(),
            Event::DecisionRequested(_) => self.decision_requested_at = Some(now),
            _ => {}
        }
        self.set_activity(None, now);
    }

    pub(crate) fn append_output(&mut self, text: &str) {
        self.output.push_str(text);
        self.output_byte_count += text.len();
        if self.output.len() > 2 * OUTPUT_TAIL_BYTES {
            let tail_start = self.output.floor_char_boundary(self.output.len() - OUTPUT_TAIL_BYTES);
            self.output.drain(..tail_start);
        }
    }
}
