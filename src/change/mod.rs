//! Batches: planning, atomic commit, undo and redo.
//!
//! A batch is a list of [`FileChange`] values whose contents are in the [`BlobStore`]. It comes
//! from [`plan_changes`], or from a [`Tracker`] that detected what a command changed. Only a
//! [`Writer`] modifies the workspace, and it commits an undo like any other batch.

mod blob_store;
mod compose;
mod diff;
mod error;
mod file_change;
mod file_system;
mod garbage_collection;
mod git;
mod inversion;
mod merge;
mod operation;
mod partial_apply;
mod plan;
mod planned_workspace;
#[cfg(test)]
mod tests;
mod text;
mod token_diff;
mod tracker;
mod window_log;
mod writer;

pub use blob_store::BlobStore;
pub(crate) use compose::compose_changes;
pub(crate) use diff::{
    Diff, DiffLine, DiffLineKind, Hunk, compute_diff, format_text_diff, format_unified_diff,
};
pub(crate) use error::{Conflict, Error, Result};
pub use file_change::FileChange;
pub(crate) use file_change::{
    ChangeCategory, DirectoryChanges, FileVersion, HardLinks, describe_changes,
};
pub(crate) use garbage_collection::GarbageRoots;
pub(crate) use git::summarize_git_changes;
pub(crate) use inversion::Inversion;
pub use merge::{IdenticalChangePolicy, merge_contents};
pub use operation::Operation;
pub(crate) use partial_apply::{Amendment, HunkSelection, apply_amendments};
pub(crate) use plan::{ChangePlan, Replacement};
pub use plan::{plan_changes, plan_writes};
pub(crate) use token_diff::{Difference, Segment, align_lines, diff_lines};
pub(crate) use tracker::SnapshotDiff;
pub use tracker::Tracker;
pub use writer::Writer;
pub(crate) use writer::{BatchWrite, find_blocking_batch, list_toggled_batches};
