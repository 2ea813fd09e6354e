//! A batch of file changes and its lifecycle state.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::change::{ChangeCategory, FileChange, Replacement, summarize_git_changes};
use crate::id::BatchId;
use crate::text_format::join_truncated;
use crate::verify::Loss;
use crate::workspace::RelPath;
use crate::workspace::git::Commit;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BatchState {
    Proposed,
    Applied,
    Rejected,
    /// Applying failed, or the conversation continued without a decision.
    Dropped,
    Undone,
}

impl fmt::Display for BatchState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Proposed => "proposed",
            Self::Applied => "applied",
            Self::Rejected => "rejected",
            Self::Dropped => "dropped",
            Self::Undone => "undone",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BatchOrigin {
    Proposal,
    /// The changes were detected after a command or an MCP tool ran.
    Captured,
}

#[derive(Debug, Clone)]
pub struct Batch {
    pub id: BatchId,
    pub summary: String,
    pub origin: BatchOrigin,
    pub state: BatchState,
    /// The proposed changes, replaced by the written changes when the batch is applied.
    pub changes: Arc<[FileChange]>,
    /// A command's changes to ignored files, directories and git's state. Only undo uses them.
    pub hidden_changes: Arc<[FileChange]>,
    /// The commits that its command made.
    pub commits: Vec<Commit>,
    /// Files from which the proposal removes most of the content.
    pub shrunk_files: Vec<RelPath>,
    /// Changed files whose previous content was not saved, so undo cannot restore them.
    pub unrestorable_files: Vec<RelPath>,
    /// Files that the user marked as their own edit. They are removed from `changes`.
    pub user_edited_files: Vec<RelPath>,
    /// Whether the batch was captured after a crash, and so may include later user edits.
    pub after_crash: bool,
    /// The reason why the batch was rejected or dropped.
    pub close_reason: String,
    /// Whether a check command made it, and changed no visible file.
    pub(crate) is_check_side_effect: bool,
    /// Whether the user's own command made it.
    pub(super) is_from_user: bool,
    pub(super) losses: Vec<Loss>,
    pub(super) replacements: Vec<Replacement>,
    /// Whether `changes` is part of the net changes of the current work.
    pub(super) is_in_current_work: bool,
    /// The index of the batch in the transcript.
    pub(super) entry_index: usize,
}

impl Batch {
    pub(crate) fn paths(&self) -> impl Iterator<Item = &RelPath> {
        self.changes.iter().map(|change| &change.path)
    }

    /// Whether an undo has anything to revert.
    pub(crate) fn has_changes(&self) -> bool {
        !self.changes.is_empty() || !self.hidden_changes.is_empty()
    }

    /// Returns the warning for an undo of this batch, if it has `unrestorable_files`.
    pub(crate) fn format_unrestorable_warning(&self) -> Option<String> {
        let files = join_truncated(&self.unrestorable_files, 10);
        (!files.is_empty()).then(|| format!("Not restored, as no copy was kept: {files}"))
    }

    pub(crate) fn list_ignored_changes(&self) -> impl Iterator<Item = &FileChange> {
        self.hidden_changes.iter().filter(|change| change.category == ChangeCategory::Ignored)
    }

    /// Describes `hidden_changes` in one line for each category, of at most `max_items` items.
    pub(crate) fn describe_hidden_changes(&self, max_items: usize) -> Vec<String> {
        // A directory that is created or deleted along with its files needs no mention.
        let changes = self.changes.iter().chain(self.hidden_changes.iter());
        let parents: HashSet<RelPath> =
            changes.flat_map(FileChange::paths).map(RelPath::parent).collect();
        let directories = self.hidden_changes.iter().filter(|change| {
            change.category == ChangeCategory::Directory
                && (change.status_letter() == 'M' || !parents.contains(&change.path))
        });
        let lists = [
            ("Ignored", join_truncated(self.list_ignored_changes(), max_items)),
            ("Directories", join_truncated(directories, max_items)),
            ("Git", join_truncated(summarize_git_changes(&self.hidden_changes), max_items)),
        ];
        let lists = lists.into_iter().filter(|(_, items)| !items.is_empty());
        lists.map(|(label, items)| format!("{label}: {items}")).collect()
    }
}
