//! Undo and redo. Both invert a batch's last write and rebase the inverse onto the current files.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::directories::rebase_directory_changes;
use super::rebase::Rebaser;
use crate::change::git::plan_git_changes;
use crate::change::merge::{IdenticalChangePolicy, merge_contents};
use crate::change::planned_workspace::PlannedWorkspace;
use crate::change::{
    BlobStore, ChangeCategory, Conflict, DirectoryChanges, Error, FileChange, FileVersion,
    Inversion, Result, compose_changes,
};
use crate::id::BatchId;
use crate::text_format::join_truncated;
use crate::workspace::RelPath;

/// The changes that one application, undo or redo of a batch wrote.
pub(crate) type BatchWrite = (BatchId, Arc<[FileChange]>);

/// The caller must check that the paths which the result creates are vacant.
pub(crate) fn invert_batch(
    planned: &PlannedWorkspace,
    history: &[BatchWrite],
    batch: BatchId,
    kept_paths: &[RelPath],
) -> Result<Inversion> {
    let indexes: Vec<usize> =
        (0..history.len()).filter(|&index| history[index].0 == batch).collect();
    let (Some(&first_index), Some(&last_index)) = (indexes.first(), indexes.last()) else {
        return Ok(Inversion::default());
    };
    let (_, original_changes) = &history[first_index];
    let (_, last_changes) = &history[last_index];
    let is_unknown = |kept_path: &&RelPath| {
        !original_changes.iter().chain(&**last_changes).any(|change| is_below(change, kept_path))
    };
    if let Some(path) = kept_paths.iter().find(is_unknown) {
        return Err(Error::UnknownPath(path.clone()));
    }
    let is_selected = |change: &&FileChange| !kept_paths.iter().any(|path| is_below(change, path));

    let files: Vec<_> = last_changes.iter().filter(is_selected).filter(is_file).cloned().collect();
    let mut inversion = invert_files(planned, history, last_index, &files)?;

    // A batch records refs by their values, but a write has the files that hold them. Git's part
    // of every undo and redo is therefore derived from the batch's original changes.
    let is_undo = indexes.len() % 2 == 1;
    let git_changes = (original_changes.iter().filter(is_selected))
        .filter(|change| matches!(change.category, ChangeCategory::Git { .. }))
        .map(|change| if is_undo { change.to_inverse() } else { change.clone() });
    let git_inversion = plan_git_changes(planned, git_changes.collect(), &inversion.changes)?;
    let (mut directories, git_files): (Vec<_>, Vec<_>) =
        git_inversion.changes.into_iter().partition(FileChange::is_directory);
    inversion.changes.extend(git_files);
    inversion.notes.extend(git_inversion.notes);

    let other_directories = (last_changes.iter().filter(is_selected))
        .filter(|change| change.category == ChangeCategory::Directory);
    directories.extend(other_directories.map(FileChange::to_inverse));
    let directories = rebase_directory_changes(planned, directories, &inversion.changes);
    inversion.changes.extend(directories);
    Ok(inversion)
}

/// Returns the latest batch that changed `path` after the last write of `batch`, and has not been
/// reverted since.
pub(crate) fn find_blocking_batch(
    history: &[BatchWrite],
    batch: BatchId,
    path: &RelPath,
) -> Option<BatchId> {
    let later_writes = history.rsplit(|(id, _)| *id == batch).next()?;
    let toggled_batches = list_toggled_batches(later_writes);
    let is_blocking = |(id, changes): &&BatchWrite| {
        toggled_batches.contains(id)
            && changes.iter().any(|change| !change.is_no_op() && is_below(change, path))
    };
    later_writes.iter().rfind(is_blocking).map(|(id, _)| *id)
}

/// Returns the batches that have an odd number of `writes`, and so changed their state.
pub(crate) fn list_toggled_batches(writes: &[BatchWrite]) -> HashSet<&BatchId> {
    let mut toggled_batches = HashSet::new();
    for (batch, _) in writes {
        if !toggled_batches.remove(batch) {
            toggled_batches.insert(batch);
        }
    }
    toggled_batches
}

/// Whether a path of `change` is at or below `root`. `.git` includes an external git directory.
fn is_below(change: &FileChange, root: &RelPath) -> bool {
    change.paths().any(|path| {
        path.strip_prefix(root).is_some() || (path.is_external() && root.as_str() == ".git")
    })
}

/// Whether `change` is to a file that is not in a git directory.
fn is_file(change: &&FileChange) -> bool {
    matches!(change.category, ChangeCategory::Visible | ChangeCategory::Ignored)
}

/// Inverts `changes`, which are file changes of the write at `index` in `history`.
fn invert_files(
    planned: &PlannedWorkspace,
    history: &[BatchWrite],
    index: usize,
    changes: &[FileChange],
) -> Result<Inversion> {
    let later_writes = &history[index + 1..];
    let later_changes = later_writes.iter().flat_map(|(_, changes)| changes.iter().filter(is_file));
    let later_net_changes = compose_changes(later_changes.clone());
    let later_paths: HashSet<&RelPath> =
        later_net_changes.iter().flat_map(FileChange::paths).collect();
    let earlier_writes = WriteHistory::new(&history[..index], later_writes);

    let inverses = invert_at_current_paths(changes, later_changes)?;
    let pairs: Vec<_> = changes.iter().zip(inverses).collect();
    let rebaser = Rebaser::new(planned);
    let edited_paths = Mutex::new(BTreeSet::new());
    let changes = rebaser.rebase_each(&pairs, |(change, inverse)| {
        let policy = if later_paths.contains(inverse.old_path()) {
            IdenticalChangePolicy::Conflict
        } else {
            IdenticalChangePolicy::Accept
        };
        let reversed_edits = earlier_writes.list_reversed_edits(change.old_path());
        if change.is_edit()
            && !reversed_edits.is_empty()
            && let Ok(adjusted) = exclude_reversed_edits(planned.store, &reversed_edits, inverse)
            && let Ok(rebased) = rebaser.rebase_change(&adjusted, policy)
        {
            return Ok(rebased);
        }
        match rebaser.rebase_change(inverse, policy) {
            // Any later run may rewrite or delete an ignored output. That must not block the undo.
            Err(Error::Conflict { path, conflict })
                if inverse.category == ChangeCategory::Ignored && inverse.after.is_none() =>
            {
                if matches!(conflict, Conflict::Edited) {
                    edited_paths.lock().insert(path.clone());
                }
                Ok(FileChange::new(path, None, None))
            }
            result => result,
        }
    })?;
    let edited_paths = edited_paths.into_inner();
    let note = (!edited_paths.is_empty())
        .then(|| format!("Kept, as they changed later: {}", join_truncated(edited_paths, 10)));
    Ok(Inversion { changes, notes: Vec::from_iter(note) })
}

/// Reverts `reversed_edits` in both versions of `change`.
///
/// Suppose that two batches delete adjacent lines and the first is undone. Undoing the second
/// then inserts at the offset where the first one's line was restored, which is a conflict. Only
/// the first batch's contents determine the order of the two lines.
fn exclude_reversed_edits(
    store: &BlobStore,
    reversed_edits: &[&FileChange],
    change: &FileChange,
) -> Result<FileChange> {
    let revert_edits = |version: FileVersion| -> Result<FileVersion> {
        let mut bytes = store.get_blob(version.hash)?;
        for edit in reversed_edits {
            let (old, new) = edit.load_contents(store)?;
            bytes = merge_contents(&new, &bytes, &old, IdenticalChangePolicy::Conflict)
                .map_err(|conflict| conflict.into_error(&change.path))?;
        }
        Ok(FileVersion { hash: store.put_blob(&bytes)?, ..version })
    };
    let before = change.before.map(revert_edits).transpose()?;
    let after = change.after.map(revert_edits).transpose()?;
    Ok(FileChange { before, after, ..change.clone() })
}

/// Returns the inverse of each of `changes`, at the path that its file has after `later_changes`.
fn invert_at_current_paths<'a>(
    changes: &'a [FileChange],
    later_changes: impl Iterator<Item = &'a FileChange>,
) -> Result<Vec<FileChange>> {
    let mut index_by_path: HashMap<&RelPath, usize> = changes
        .iter()
        .enumerate()
        .filter(|(_, change)| change.after.is_some())
        .map(|(index, change)| (&change.path, index))
        .collect();
    for change in later_changes {
        if let Some(index) = change.from.as_ref().and_then(|from| index_by_path.remove(from)) {
            index_by_path.insert(&change.path, index);
        }
    }
    let mut inverses: Vec<FileChange> = changes.iter().map(FileChange::to_inverse).collect();
    for (current_path, index) in index_by_path {
        let inverse = &mut inverses[index];
        if current_path == inverse.old_path() {
            continue;
        } else if inverse.removes_path() {
            return Err(Conflict::MovedAgain(current_path.clone()).into_error(inverse.old_path()));
        }
        inverse.path = current_path.clone();
        inverse.directories = DirectoryChanges::default();
    }
    Ok(inverses)
}

/// The writes that precede the write being inverted, newest first. It ends with the oldest one
/// that a later write has reversed.
struct WriteHistory<'a>(Vec<IndexedWrite<'a>>);

struct IndexedWrite<'a> {
    changes_by_path: HashMap<&'a RelPath, &'a FileChange>,
    is_reversed: bool,
}

impl<'a> WriteHistory<'a> {
    fn new(earlier_writes: &'a [BatchWrite], later_writes: &[BatchWrite]) -> Self {
        // A batch's last earlier write is reversed if the batch has an odd number of later writes.
        let mut toggled_batches = list_toggled_batches(later_writes);
        let reversed_flags: Vec<bool> =
            earlier_writes.iter().rev().map(|(batch, _)| toggled_batches.remove(batch)).collect();
        let write_count = reversed_flags
            .iter()
            .rposition(|&is_reversed| is_reversed)
            .map_or(0, |index| index + 1);
        let writes = earlier_writes.iter().rev().zip(reversed_flags).take(write_count);
        let indexed_writes = writes.map(|((_, changes), is_reversed)| IndexedWrite {
            changes_by_path: changes
                .iter()
                .filter(is_file)
                .map(|change| (&change.path, change))
                .collect(),
            is_reversed,
        });
        Self(indexed_writes.collect())
    }

    /// Returns the reversed edits of the file that is at `path` after these writes, newest first.
    /// Renames are followed backward.
    fn list_reversed_edits(&self, mut path: &'a RelPath) -> Vec<&'a FileChange> {
        let mut edits = Vec::new();
        for write in &self.0 {
            if let Some(&change) = write.changes_by_path.get(path) {
                if write.is_reversed && change.is_edit() {
                    edits.push(change);
                }
                path = change.old_path();
            }
        }
        edits
    }
}
