//! Executed commands, and the tracking of the workspace changes that they cause.

use serde::{Deserialize, Serialize};

use crate::id::RunId;
use crate::shell::{CommandOutput, CommandRequest};
use crate::verify::RunContext;
use crate::workspace::Hash;

/// The initiator of a command, which determines how its changes are classified.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandInitiator {
    Agent,
    /// A verification. Files that the command creates are outputs, not changes.
    Check,
    /// The user. The changes can be undone, but are not part of the current work.
    #[serde(rename = "person")]
    User,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ExecutionState {
    Running,
    /// The command was started, and its outcome was not recorded.
    OutcomeUnknown,
    Finished(CommandOutput),
}

#[derive(Debug, Clone)]
pub struct CommandExecution {
    pub id: RunId,
    pub request: CommandRequest,
    pub initiator: CommandInitiator,
    pub state: ExecutionState,
    /// The workspace fingerprint at the start of the command.
    pub(super) fingerprint: Hash,
    pub context: RunContext,
    /// `None` for a syntax check, which is not displayed.
    pub(super) entry_index: Option<usize>,
}

/// An interval in which workspace changes are attributed to `source`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrackingWindow {
    /// The workspace snapshot at the start of the interval.
    pub snapshot: Hash,
    /// The command line or the name of the MCP tool.
    #[serde(rename = "cause")]
    pub source: String,
    #[serde(rename = "purpose")]
    pub initiator: CommandInitiator,
}
