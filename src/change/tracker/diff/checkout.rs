//! Recognizes a command that only switched to another branch.

use std::collections::HashMap;

use crate::change::tracker::snapshot::Snapshot;
use crate::change::{BlobStore, FileChange, FileVersion};
use crate::workspace::git::{Git, ObjectId};
use crate::workspace::{RelPath, Workspace};

/// Whether `HEAD` predates `baseline`, and each of `changes` goes from the content of the old
/// `HEAD` to that of the new one. This is false for a command that commits edits to a new branch,
/// and for one that discards uncommitted edits.
pub(crate) fn is_checkout(
    workspace: &Workspace,
    store: &BlobStore,
    changes: &[FileChange],
    baseline: &Snapshot,
) -> bool {
    let Some((git, old_head)) = Git::discover(workspace).zip(baseline.head.as_ref()) else {
        return false;
    };
    if git.is_head_older_than(baseline.taken_at) != Some(true) {
        return false;
    }
    // A branch without commits has no files.
    let load_ids = |revision: &str| -> HashMap<RelPath, ObjectId> {
        let blobs = git.list_files(revision).unwrap_or_default();
        blobs.into_iter().map(|blob| (blob.path, blob.id)).collect()
    };
    let old_ids = load_ids(old_head.trim_start_matches("ref:").trim());
    let new_ids = load_ids("HEAD");
    let is_committed = |path, version: Option<FileVersion>, id: Option<&ObjectId>| match id {
        Some(id) => {
            version.is_some()
                && store.load_version(path, version).is_ok_and(|bytes| id.matches_checkout(&bytes))
        }
        None => version.is_none(),
    };
    changes.iter().all(|change| {
        is_committed(change.old_path(), change.before, old_ids.get(change.old_path()))
            && is_committed(&change.path, change.after, new_ids.get(&change.path))
    })
}
