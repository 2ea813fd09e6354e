//! Markdown analysis: references, structure diagnostics and kanban cards. No I/O.
//!
//! Checking and rewriting share one model. [`scan_document`] finds a file's [`Reference`]s and
//! anchors in the dialect of its site. A [`Resolver`] resolves them against a [`FileTree`]. A
//! [`Rewriter`] compares the resolvers from before and after a change, and edits each reference
//! whose target would differ.

mod anchors;
mod card_title;
mod data_references;
mod directives;
mod document;
mod file_scan;
mod file_tree;
mod heading_rename;
mod html;
mod kanban;
mod link_style;
mod mkdocs_config;
mod name_filter;
mod note_index;
mod parser;
mod reference;
mod resolver;
mod rewrite;
mod scanner;
mod site;
mod slug;
#[cfg(test)]
mod tests;

pub use document::Document;
pub(crate) use file_scan::has_references;
pub use file_scan::scan_document;
pub use file_tree::FileTree;
pub(crate) use heading_rename::{HeadingError, rename_heading};
pub use kanban::{Board, KanbanError, upsert_card};
pub(crate) use name_filter::NameFilter;
pub(crate) use reference::Reference;
pub use resolver::{Resolution, Resolver};
pub use rewrite::{MoveSet, Rewrite, Rewriter};
pub use site::{Dialect, Source};
