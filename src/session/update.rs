//! Messages from the engine to a front end.

use std::sync::Arc;
use std::time::Duration;

use crate::config::Mode;
use crate::conversation::{ConversationState, Event};
use crate::id::RunId;

/// Only events are journaled. The other variants are transient.
#[derive(Debug, Clone)]
pub enum Update {
    /// The front end applies this to its copy of the state.
    Event(Event),
    /// Sent instead of [`Event::Rewound`]. The front end replaces its copy of the state, and offers
    /// the `message` that was taken back for editing.
    Rewound { state: Box<ConversationState>, message: Option<Arc<str>> },
    /// The model is streaming a call to `tool`, of which `byte_count` bytes have arrived.
    ToolCallProgress { tool: String, byte_count: usize },
    /// A sub-agent is working, on what this text describes.
    SubAgentProgress(String),
    /// The request is retried after `delay`.
    Retrying { reason: String, attempt: u32, delay: Duration },
    /// More output of the command that is running.
    CommandOutput { run: RunId, text: String },
    /// The model's context window became known, in tokens.
    ContextWindow(u64),
    /// The engine changed the mode, because the user accepted a plan.
    ModeChanged(Mode),
    /// The turn is about to stop for this reason. `Event::Stopped` follows, with the message.
    Stopping(StopDetail),
    /// A command was rejected for this reason.
    Rejected(String),
    /// Every earlier command is handled and no operation is running. Sent only on request.
    Idle,
}

/// The reasons for a stop that ACP distinguishes and the journal does not.
#[derive(Debug, Clone, Copy)]
pub enum StopDetail {
    RequestLimit,
    Refusal,
}

impl Update {
    /// Whether a command, an undo or the user may have switched the git branch before this update.
    pub(crate) fn may_follow_branch_change(&self) -> bool {
        matches!(
            self,
            Self::Event(Event::Started | Event::TrackingEnded { .. } | Event::WriteCommitted)
        )
    }

    /// Whether this is one of many small updates of a stream.
    pub(crate) fn is_stream_delta(&self) -> bool {
        matches!(
            self,
            Self::Event(Event::ReplyDelta { .. })
                | Self::ToolCallProgress { .. }
                | Self::SubAgentProgress(_)
                | Self::CommandOutput { .. }
        )
    }
}
