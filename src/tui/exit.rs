//! The results with which the TUI exits.

use std::io;
use std::path::PathBuf;

use super::keymap::KeymapError;
use crate::engine::OpenError;
use crate::id::ConversationId;

/// The reason for a normal exit.
pub(crate) enum ExitReason {
    /// The user quit. Holds the conversation's ID unless its transcript is empty.
    Quit(Option<ConversationId>),
    /// The user selected the demo.
    Demo,
}

/// An error that prevents the TUI from starting or continuing.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TuiError {
    #[error("the TUI needs a terminal. In a script or a pipe, use `surety run` or `surety ask`")]
    NoTerminal,
    #[error("{}: {error}", config_path.display())]
    Keymap { config_path: PathBuf, error: KeymapError },
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error("terminal I/O failed: {0}")]
    Terminal(#[from] io::Error),
    /// Holds the panic message of the engine thread.
    #[error("the engine terminated because of a bug in Surety. Run `surety resume last`\n{0}")]
    EngineTerminated(String),
}
