//! Errors that end a turn, and errors that only reject one call.

use std::fmt::Display;

use crate::conversation::StopReason;
use crate::storage::StorageError;

/// Ends the current turn. The journal holds enough to resume it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SessionError {
    /// A decision is pending and the session is not interactive.
    AwaitingInput,
    /// The user interrupted a wait for the write lock.
    Interrupted,
    /// The model is not making progress. The status becomes pending.
    NoProgress(String),
    /// The status becomes failed.
    Fatal(String),
}

impl SessionError {
    pub(crate) fn fatal(error: impl Display) -> Self {
        Self::Fatal(error.to_string())
    }
}

impl From<StorageError> for SessionError {
    fn from(error: StorageError) -> Self {
        Self::fatal(error)
    }
}

impl From<SessionError> for StopReason {
    fn from(error: SessionError) -> Self {
        match error {
            SessionError::AwaitingInput => Self::AwaitingInput,
            SessionError::Interrupted => Self::Interrupted,
            SessionError::NoProgress(reason) => Self::NoProgress(reason),
            SessionError::Fatal(reason) => Self::Error(reason),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ToolError {
    /// Nothing was changed. The text states the cause and how to retry.
    Rejected(String),
    Session(SessionError),
}

impl ToolError {
    pub(crate) fn rejected(reason: impl Display) -> Self {
        Self::Rejected(reason.to_string())
    }
}

impl From<SessionError> for ToolError {
    fn from(error: SessionError) -> Self {
        Self::Session(error)
    }
}

/// For callers that have no model to return a rejection to.
impl From<ToolError> for SessionError {
    fn from(error: ToolError) -> Self {
        match error {
            ToolError::Rejected(reason) => Self::NoProgress(reason),
            ToolError::Session(error) => error,
        }
    }
}
