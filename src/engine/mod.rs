//! Runs one conversation on its own thread. Every front end sends it commands and receives updates.

mod audit;
mod command;
mod commit;
mod event_loop;
mod handle;
mod operation;
mod review;
pub(crate) mod slash_command;

pub(crate) use self::audit::AuditRequest;
pub(crate) use self::command::EngineCommand;
pub(crate) use self::handle::{Engine, OpenError, OpenedConversation};
pub use crate::session::Update;
pub(crate) use crate::session::{ConfirmFlag, PermissionPolicy, SessionOptions};
