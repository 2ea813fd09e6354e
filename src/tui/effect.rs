//! Side effects that layers request and the event loop executes.

use std::path::PathBuf;
use std::sync::mpsc::Sender;

use crate::engine::EngineCommand;
use crate::id::ConversationId;

/// An operation on the terminal, the engine or the process.
#[derive(Debug)]
pub enum Effect {
    Send(EngineCommand),
    Copy(String),
    Notify(String),
    /// Opens an existing file in the external editor.
    Edit {
        file: PathBuf,
        line: Option<usize>,
    },
    /// Opens `content` in the external editor, and sends the edited content to `result_sender`.
    EditContent {
        file_name: String,
        content: Vec<u8>,
        result_sender: Sender<Vec<u8>>,
    },
    /// Opens the given conversation, or a new one for `None`.
    SwitchConversation(Option<ConversationId>),
    /// Restarts the engine on the current conversation with the current config.
    RestartEngine,
    StartDemo,
    Repaint,
    Suspend,
    Quit,
}
