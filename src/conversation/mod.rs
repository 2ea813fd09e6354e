//! The journaled events of a conversation, and the state derived from them. Performs no I/O.
//!
//! The TUI, the JSON output, the export and the model context are views of [`ConversationState`].

mod agent_context;
mod apply;
mod batch;
mod checkpoint;
mod checkpoint_queries;
mod command_execution;
mod decision;
mod event;
mod file_read;
mod history;
pub(crate) mod mention;
mod state;
mod suspended_work;
mod transcript;
pub(crate) mod user_message;

pub(crate) use agent_context::AgentContext;
pub(crate) use batch::{Batch, BatchOrigin, BatchState};
pub(crate) use checkpoint::{Checkpoint, CheckpointOrigin, Rewind, RewindScope};
pub(crate) use command_execution::{
    CommandExecution, CommandInitiator, ExecutionState, TrackingWindow,
};
pub(crate) use decision::{
    ApprovalWarning, CommitProposal, Decision, DecisionRequest, DecisionResponse,
};
pub(crate) use event::NoticeLevel;
pub use event::{Event, PendingWrite, StopReason, ToolResult, WriteIntent};
pub(crate) use file_read::{FilePart, FileReadState};
pub(crate) use history::{MessageHistory, PendingEffect};
pub use state::ConversationState;
pub(crate) use state::UsageTotals;
use suspended_work::SuspendedWork;
pub(crate) use transcript::Transcript;
pub use transcript::TranscriptEntry;
