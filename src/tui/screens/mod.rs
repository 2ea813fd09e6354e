//! The full-screen layers that open on top of the chat.

mod approval;
mod block;
pub(crate) mod checks;
mod citations;
mod conversations;
pub(crate) mod document;
mod help;
mod list;
mod page;
mod proposals;
mod question;
mod review;
mod rewind;
mod setup;
mod waiver;

pub(crate) use approval::{build_decision_blocks, open_decision};
pub(crate) use block::Block;
pub(crate) use checks::ChecksScreen;
pub(crate) use citations::CitationsScreen;
pub(crate) use conversations::ConversationsScreen;
pub(crate) use help::build_help_page;
pub(crate) use page::Page;
pub(crate) use review::{DiffPreview, ReviewScreen};
pub(crate) use rewind::RewindScreen;
pub(crate) use setup::SetupScreen;
