//! The diff viewer, in which the user approves a batch by file and by hunk.

mod diff_list;
mod file;
mod file_edit;
mod file_tree;
mod preview;
mod screen;

pub(crate) use preview::DiffPreview;
pub(crate) use screen::ReviewScreen;
