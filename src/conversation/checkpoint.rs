//! The states that a conversation can be rewound to.
//!
//! A rewind deletes nothing from the journal. It adds a checkpoint for the state that it leaves, so
//! returning to an abandoned branch is another rewind.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::change::BatchWrite;
use crate::id::CheckpointId;
use crate::workspace::Hash;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CheckpointOrigin {
    /// The state before the user sent this text.
    Message(Arc<str>),
    /// The state before a rewind, in which this was the last message.
    Rewind(Option<Arc<str>>),
}

#[derive(Debug, Clone)]
pub struct Checkpoint {
    pub id: CheckpointId,
    pub origin: CheckpointOrigin,
    /// Whether a later rewind restored both the files and the conversation of this checkpoint.
    pub(super) was_restored: bool,
    /// The number of the conversation's batch writes at that time.
    pub(super) write_count: usize,
    /// The number of its transactions that had written a Record.
    pub(super) record_write_count: usize,
    /// The snapshot of the active round's candidate, which garbage collection must keep.
    pub(super) candidate_snapshot: Option<Hash>,
}

impl Checkpoint {
    pub(crate) fn message(&self) -> Option<&Arc<str>> {
        match &self.origin {
            CheckpointOrigin::Message(text) => Some(text),
            CheckpointOrigin::Rewind(_) => None,
        }
    }
}

/// What a rewind restores.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RewindScope {
    #[default]
    All,
    /// The messages, the plan and the criteria.
    Conversation,
    Files,
}

impl RewindScope {
    pub(crate) fn includes_files(self) -> bool {
        self != Self::Conversation
    }

    pub(crate) fn includes_conversation(self) -> bool {
        self != Self::Files
    }
}

/// A rewind that has taken effect.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rewind {
    pub checkpoint: CheckpointId,
    pub scope: RewindScope,
    /// The undos and redos, in order. The workspace received their net changes in one transaction.
    pub writes: Vec<BatchWrite>,
}
