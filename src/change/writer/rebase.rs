//! Rebases changes onto the current content of their files.

use crate::change::file_system::is_read_only;
use crate::change::merge::{IdenticalChangePolicy, merge_contents, merge_value};
use crate::change::planned_workspace::PlannedWorkspace;
use crate::change::{Conflict, Error, FileChange, FileVersion, Result};
use crate::workspace::{ReadError, parallel};

pub(crate) struct Rebaser<'a> {
    planned: &'a PlannedWorkspace<'a>,
}

impl<'a> Rebaser<'a> {
    pub(crate) fn new(planned: &'a PlannedWorkspace<'a>) -> Self {
        Self { planned }
    }

    pub(crate) fn rebase_changes(&self, changes: &[FileChange]) -> Result<Vec<FileChange>> {
        self.rebase_each(changes, |change| {
            self.rebase_change(change, IdenticalChangePolicy::Accept)
        })
    }

    /// Maps `items` through `rebase` in parallel, and drops no-ops.
    pub(crate) fn rebase_each<T: Sync>(
        &self,
        items: &[T],
        rebase: impl Fn(&T) -> Result<FileChange> + Sync + Send,
    ) -> Result<Vec<FileChange>> {
        let mut changes = parallel::try_map(items, rebase)?;
        changes.retain(|change| !change.is_no_op());
        Ok(changes)
    }

    /// Returns `change` with the current file as `before` and the merge result as `after`.
    pub(crate) fn rebase_change(
        &self,
        change: &FileChange,
        policy: IdenticalChangePolicy,
    ) -> Result<FileChange> {
        let mut change = change.clone();
        // A directory counts as no file. `check_destinations` decides whether that is a conflict.
        let mut current_version = self.planned.read_version(change.old_path())?;
        if current_version.is_none() && change.from.is_some() {
            // The user may have done the rename already. That is assumed only if the file at the
            // destination is identical to `before` or `after`.
            current_version = self
                .planned
                .read_version(&change.path)?
                .filter(|&version| [change.before, change.after].contains(&Some(version)));
            if current_version.is_some() {
                change.from = None;
            }
        }
        if current_version == change.before {
            return Ok(change);
        }
        let to_error = |conflict: Conflict| conflict.into_error(change.old_path());
        let rebased = FileChange { before: current_version, ..change.clone() };
        if current_version == change.after {
            return match policy {
                IdenticalChangePolicy::Conflict => Err(to_error(Conflict::Superseded)),
                IdenticalChangePolicy::Accept => {
                    Ok(FileChange { lines_added: 0, lines_removed: 0, ..rebased })
                }
            };
        }
        let Some(current) = current_version else { return Err(to_error(Conflict::Missing)) };
        let Some(before) = change.before else { return Err(to_error(Conflict::Occupied)) };
        let Some(after) = change.after else {
            let is_unedited = current.hash == before.hash;
            return if is_unedited { Ok(rebased) } else { Err(to_error(Conflict::Edited)) };
        };
        if before != after && (before.is_symlink() || after.is_symlink() || current.is_symlink()) {
            return Err(to_error(Conflict::NotText));
        }
        let mode = merge_value(before.mode, current.mode, after.mode);
        let merged = match self.merge_into_file(&change, current, mode, policy) {
            Err(Error::Read(ReadError::TooLarge(_))) => Err(to_error(Conflict::NotText)),
            result => result,
        }?;
        // `rename` ignores the permissions of the file that it replaces, so they are checked here.
        if merged.is_edit() && is_read_only(current.mode) && !is_read_only(before.mode) {
            return Err(Error::ReadOnly(change.old_path().clone()));
        }
        Ok(merged)
    }

    /// Merges the edit in `change` into the file that has the version `current`.
    fn merge_into_file(
        &self,
        change: &FileChange,
        current: FileVersion,
        mode: u32,
        policy: IdenticalChangePolicy,
    ) -> Result<FileChange> {
        let path = change.old_path();
        let store = self.planned.store;
        let content =
            self.planned.read_file(path)?.ok_or_else(|| Conflict::Missing.into_error(path))?;
        let (base, theirs) = change.load_contents(store)?;
        let merged = merge_contents(&base, &content, &theirs, policy)
            .map_err(|conflict| conflict.into_error(path))?;
        let before = Some(FileVersion { hash: store.put_blob(&content)?, ..current });
        let after = Some(FileVersion { hash: store.put_blob(&merged)?, mode });
        Ok(FileChange { before, after, ..change.clone() }.with_line_counts(&content, &merged))
    }
}
