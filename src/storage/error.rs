use std::path::PathBuf;

use crate::change;
use crate::id::ConversationId;
use crate::journal::JournalError;

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error("this workspace has no conversation yet. Start one with `surety`")]
    NoConversation,
    #[error("conversation {0} does not exist. `surety log --all` lists all conversations")]
    NotFound(ConversationId),
    #[error("conversation {id} belongs to workspace {}. Open it there", workspace_root.display())]
    OtherWorkspace { id: ConversationId, workspace_root: PathBuf },
    #[error("conversation {0} was written by a newer Surety. Upgrade to open it")]
    NewerFormat(ConversationId),
    #[error("conversation {0}: {1}")]
    Journal(ConversationId, JournalError),
    #[error(transparent)]
    BlobStore(#[from] change::Error),
}
