//! Git's state in a batch.
//!
//! A git directory is snapshotted as plain files, but their changes are not independent, and most
//! are not worth undoing. A batch therefore records refs by value, wherever git stores them, and
//! its undo never removes an object or moves a ref that has moved since.

mod layout;
mod reflog;
mod refs;
mod summary;
mod undo;

pub(super) use self::layout::{GitFile, is_object_path, is_private_to_work_tree, join_path};
pub(super) use self::refs::{PACKED_REFS, RefValue, parse_packed_refs};
pub(crate) use self::summary::summarize_git_changes;
pub(super) use self::undo::plan_git_changes;
