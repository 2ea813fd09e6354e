//! Lists, finds, opens and deletes stored conversations.
//!
//! Each conversation is a subdirectory of its workspace's data directory. It contains a journal,
//! the metadata file `about.json`, and the unsent message `draft`.

mod conversation_log;
mod error;
mod metadata;
mod store;

pub use conversation_log::ConversationLog;
pub(crate) use error::StorageError;
pub(crate) use metadata::ConversationMetadata;
pub use store::{ConversationSelector, ConversationStore};
