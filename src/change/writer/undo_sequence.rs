//! Plans the undo or redo of several batches as one transaction.

use std::collections::{HashMap, HashSet};

use super::directories::rebase_directory_changes;
use super::preconditions::check_destinations;
use super::undo::{BatchWrite, invert_batch};
use crate::change::planned_workspace::PlannedWorkspace;
use crate::change::{ChangeCategory, FileChange, Inversion, Result, compose_changes};
use crate::id::BatchId;
use crate::workspace::RelPath;

/// Each batch is merged into the result of the previous one. Inverting the net change of all the
/// batches instead would also revert the edits that the user made between them.
pub(crate) struct UndoSequence<'a> {
    planned: PlannedWorkspace<'a>,
    /// The committed writes, followed by the planned ones.
    history: Vec<BatchWrite>,
    committed_count: usize,
    notes: Vec<String>,
}

impl<'a> UndoSequence<'a> {
    pub(super) fn new(planned: PlannedWorkspace<'a>, history: &[BatchWrite]) -> Self {
        let committed_count = history.len();
        Self { planned, history: history.to_vec(), committed_count, notes: Vec::new() }
    }

    /// Plans the inverse of the last write of `batch`. An error leaves the sequence unchanged.
    pub(crate) fn add_batch(&mut self, batch: BatchId) -> Result<()> {
        let Inversion { changes, notes } = invert_batch(&self.planned, &self.history, batch, &[])?;
        self.planned.add_changes(&changes)?;
        self.history.push((batch, changes.into()));
        self.notes.extend(notes);
        Ok(())
    }

    /// Returns the net changes to commit, and the write of each batch that they consist of.
    pub(crate) fn into_plan(mut self) -> Result<(Inversion, Vec<BatchWrite>)> {
        let writes = self.history.split_off(self.committed_count);
        let (directories, files): (Vec<_>, Vec<_>) = writes
            .iter()
            .flat_map(|(_, changes)| changes.iter())
            .partition(|change| change.is_directory());
        let mut changes = compose_with_attributes(&files);
        check_destinations(self.planned.workspace, &changes)?;
        let removals = self.plan_directory_removals(&files, &changes);
        changes.extend(compose_with_attributes(&directories).into_iter().chain(removals));
        Ok((Inversion { changes, notes: self.notes }, writes))
    }

    /// Removes the directories that `changes` remove along with a file and `net_changes` do not,
    /// because the changes of that file cancel out. Only an empty directory is ever removed.
    fn plan_directory_removals(
        &self,
        changes: &[&FileChange],
        net_changes: &[FileChange],
    ) -> Vec<FileChange> {
        let expected = collect_removed_directories(changes.iter().copied());
        let removals = (&expected - &collect_removed_directories(net_changes))
            .into_iter()
            .filter(|path| self.planned.find_directory(path).is_none())
            .map(|path| FileChange {
                category: ChangeCategory::Directory,
                ..FileChange::new(path, None, None)
            });
        // Rebasing sets `before` for each path that is a directory on disk.
        let mut removals = rebase_directory_changes(&self.planned, removals.collect(), &[]);
        removals.retain(FileChange::is_directory);
        removals
    }
}

fn collect_removed_directories<'a>(
    changes: impl IntoIterator<Item = &'a FileChange>,
) -> HashSet<RelPath> {
    let list_directories =
        |change: &FileChange| change.old_path().ancestors().take(change.directories.removed);
    changes.into_iter().flat_map(list_directories).collect()
}

/// Like [`compose_changes`], with the category and hard links of the last change of each path. A
/// removal also removes the parent directories that any of `changes` removes.
fn compose_with_attributes(changes: &[&FileChange]) -> Vec<FileChange> {
    let last_changes: HashMap<_, _> =
        changes.iter().flat_map(|&change| change.paths().map(move |path| (path, change))).collect();
    let removed_directories = collect_removed_directories(changes.iter().copied());
    let mut net_changes = compose_changes(changes.iter().copied());
    for change in &mut net_changes {
        if change.removes_path() {
            let ancestors = change.old_path().ancestors();
            change.directories.removed =
                ancestors.take_while(|ancestor| removed_directories.contains(ancestor)).count();
        }
        if let Some(last_change) = last_changes.get(&change.path) {
            change.category = last_change.category;
            change.hard_links.clone_from(&last_change.hard_links);
        }
    }
    net_changes
}
