//! The services of one open conversation.
//!
//! Each part keeps its state private and holds only parts below it:
//! [`Recorder`] < [`WriteLock`] < [`Approvals`], [`ChangeTracker`] < [`CommandRunner`],
//! [`McpRunner`], [`BatchWriter`] < [`Verifier`]. [`Session`] assembles them. They live on the
//! engine's thread and send file system work to [`Resources::run_blocking`].

mod allowlist;
mod approvals;
mod batch_writer;
mod change_tracker;
mod command_runner;
mod error;
mod interrupt;
mod lifecycle;
mod mcp_runner;
mod model_slot;
mod options;
mod permission;
mod prober;
mod recorder;
mod resources;
mod rewind;
mod run_executor;
mod syntax_checker;
#[cfg(test)]
mod tests;
mod unsaved_buffers;
mod update;
mod verifier;
mod write_lock;

pub(crate) use approvals::{Approvals, format_rejection};
pub(crate) use batch_writer::{BatchWriter, InternalWrite, UndoTarget};
pub(crate) use change_tracker::ChangeTracker;
pub(crate) use command_runner::{CommandApproval, CommandRunner};
pub(crate) use error::{SessionError, ToolError};
pub(crate) use interrupt::InterruptSignal;
pub(crate) use lifecycle::Session;
pub(crate) use mcp_runner::McpRunner;
pub(crate) use model_slot::ModelSlot;
pub(crate) use options::SessionOptions;
pub(crate) use permission::{ConfirmFlag, PermissionPolicy};
pub(crate) use recorder::Recorder;
pub(crate) use resources::Resources;
pub(crate) use rewind::rewind_session;
pub(crate) use syntax_checker::SyntaxChecker;
pub(crate) use update::StopDetail;
pub use update::Update;
pub(crate) use verifier::{RerunPolicy, Verifier};
pub(crate) use write_lock::WriteLock;
