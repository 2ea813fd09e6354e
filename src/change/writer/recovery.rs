//! Finalizes a transaction. The same code runs after a commit, after an error and after a crash.
//!
//! Every step is idempotent, because recovery can itself be interrupted. The user may have edited
//! files since a crash, so only content that the transaction wrote is overwritten or removed.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};

use super::transaction::{Transaction, TransactionStep};
use super::transaction_log::{Phase, TransactionLog};
use super::{content, directories};
use crate::change::merge::{IdenticalChangePolicy, merge_contents, merge_value};
use crate::change::window_log::WindowLog;
use crate::change::{BlobStore, Error, FileChange, FileVersion, Result, file_system};
use crate::text_format::join_truncated;
use crate::workspace::{ReadError, RelPath, Workspace};

pub(crate) struct Recovery<'a> {
    workspace: &'a Workspace,
    store: &'a BlobStore,
    log: &'a TransactionLog,
}

impl<'a> Recovery<'a> {
    pub(crate) fn new(
        workspace: &'a Workspace,
        store: &'a BlobStore,
        log: &'a TransactionLog,
    ) -> Self {
        Self { workspace, store, log }
    }

    /// Rolls back the logged transaction unless it is committed, and removes its temporary files.
    pub(crate) fn recover_transaction(&self) -> Result<()> {
        match self.try_recover_transaction() {
            Ok(unrestored) if unrestored.is_empty() => Ok(()),
            Ok(unrestored) => Err(Error::IncompleteRollback(join_truncated(unrestored, 20))),
            Err(error) => Err(Error::RecoveryFailed(error.into())),
        }
    }

    /// Returns the paths that cannot be rolled back because a blob is missing. A retry would not
    /// restore them, so they do not keep the transaction pending.
    fn try_recover_transaction(&self) -> Result<Vec<RelPath>> {
        let mut unrestored = Vec::new();
        if let Some(transaction) = self.log.read_intent(Phase::Installing)? {
            if self.log.is_committed(&transaction.tag) {
                WindowLog::broadcast_changes(self.store, transaction.changes());
            } else {
                unrestored = self.roll_back_transaction(&transaction)?;
            }
            self.log.change_phase(Phase::Installing, Phase::Staging)?;
        }
        if let Some(transaction) = self.log.read_intent(Phase::Staging)? {
            self.remove_temporary_files(&transaction)?;
            self.clean_up_directories(&transaction);
            self.log.remove_intent()?;
        }
        Ok(unrestored)
    }

    fn roll_back_transaction(&self, transaction: &Transaction) -> Result<Vec<RelPath>> {
        let mut unrestored = Vec::new();
        for step in &transaction.steps {
            match self.revert_step(step) {
                Err(Error::MissingVersion(path)) => unrestored.push(path),
                result => result?,
            }
        }
        for TransactionStep { change, backup_path, .. } in &transaction.steps {
            if change.removes_path() && self.has_entry(backup_path) {
                let path = change.old_path();
                self.restore_backup(backup_path, path, &transaction.tag)
                    .map_err(Error::from_write_io(path))?;
            }
        }
        transaction.sync_directories(self.workspace)?;
        Ok(unrestored)
    }

    /// Reverts the rename that installed the file at `step.change.path`, if that rename happened.
    fn revert_step(&self, step: &TransactionStep) -> Result<()> {
        let TransactionStep { change, staged_path, backup_path, is_in_place } = step;
        let path = &change.path;
        let is_still_staged =
            !is_in_place && staged_path.as_ref().is_some_and(|path| self.has_entry(path));
        if change.after.is_none() || is_still_staged || !self.has_file(path) {
            return Ok(());
        }
        let Some(staged_path) = staged_path else {
            // A file that was only renamed is moved back, including any later edits.
            let old_path = change.old_path();
            let is_renamed = !self.has_entry(backup_path)
                && change.from.is_some()
                && (!self.has_file(old_path)
                    || file_system::is_case_only_rename(self.workspace, old_path, path));
            return if is_renamed { self.rename_file(path, backup_path) } else { Ok(()) };
        };
        let Some(current) = file_system::read_version(self.workspace, path)? else { return Ok(()) };
        if !change.creates_path() {
            self.revert_modification(step, current)
        } else if Some(current) == change.after {
            self.rename_file(path, staged_path)
        } else {
            Ok(())
        }
    }

    /// Reverts the edit of `step` in the file that has the version `current`.
    fn revert_modification(&self, step: &TransactionStep, current: FileVersion) -> Result<()> {
        let path = &step.change.path;
        let restored = match self.compute_restored_version(step, current) {
            Ok(Some(restored)) if restored != current => restored,
            Ok(_) | Err(Error::Read(ReadError::TooLarge(_))) => return Ok(()),
            Err(error) => return Err(error),
        };
        let destination = self.workspace.to_absolute(path);
        if step.is_in_place {
            return content::overwrite_file(self.store, path, restored, &destination);
        }
        let temporary_path = self.workspace.to_absolute(&step.backup_path);
        file_system::remove_file_if_exists(&temporary_path).map_err(Error::from_write_io(path))?;
        content::create_file(self.store, path, restored, &temporary_path, &destination)?;
        let unsynced_paths =
            Vec::from_iter((!restored.is_symlink()).then(|| temporary_path.clone()));
        file_system::sync_paths(&unsynced_paths)
            .and_then(|()| file_system::rename_entry(&temporary_path, &destination))
            .map_err(Error::from_write_io(path))
    }

    /// Merges the inverse of `step` into `current`. Returns `None` if that conflicts.
    fn compute_restored_version(
        &self,
        TransactionStep { change, is_in_place, .. }: &TransactionStep,
        current: FileVersion,
    ) -> Result<Option<FileVersion>> {
        let Some((before, after)) = change.before.zip(change.after) else { return Ok(None) };
        if current == after || current == before {
            return Ok(Some(before));
        }
        let Some(content) = file_system::read_entry(self.workspace, &change.path)? else {
            return Ok(None);
        };
        let (old, new) = change.load_contents(self.store)?;
        if *is_in_place && content::is_torn_write(&content.bytes, &old, &new) {
            return Ok(Some(before));
        }
        let Ok(bytes) = merge_contents(&new, &content.bytes, &old, IdenticalChangePolicy::Accept)
        else {
            return Ok(None);
        };
        let mode = merge_value(after.mode, current.mode, before.mode);
        Ok(Some(FileVersion { hash: self.store.put_blob(&bytes)?, mode }))
    }

    /// Renames `backup_path` to `path`. If the user has since created something at `path`, the
    /// backup is renamed to `recovered-TAG-NAME` in its current directory instead.
    fn restore_backup(&self, backup_path: &RelPath, path: &RelPath, tag: &str) -> io::Result<()> {
        use ErrorKind::{AlreadyExists, DirectoryNotEmpty, NotADirectory};

        let source = self.workspace.to_absolute(backup_path);
        let result = match file_system::find_non_directory_ancestor(self.workspace, path) {
            Some(_) => Err(NotADirectory.into()),
            None => file_system::rename_to_vacant_path(&source, &self.workspace.to_absolute(path)),
        };
        match result.as_ref().map_err(io::Error::kind) {
            Err(AlreadyExists | DirectoryNotEmpty | NotADirectory) => {
                let name = format!("recovered-{tag}-{:.40}", path.file_name());
                file_system::rename_to_vacant_path(&source, &source.with_file_name(name))
            }
            _ => result,
        }
    }

    fn remove_temporary_files(&self, transaction: &Transaction) -> Result<()> {
        for TransactionStep { change, staged_path, backup_path, .. } in &transaction.steps {
            let temporary_paths = staged_path.iter().chain([backup_path]);
            for path in temporary_paths.filter(|path| self.has_entry(path)) {
                file_system::remove_file_if_exists(&self.workspace.to_absolute(path))
                    .map_err(Error::from_write_io(&change.path))?;
            }
        }
        Ok(())
    }

    /// Removes the directories that a committed transaction emptied, or that a rolled-back one
    /// created. Errors are ignored, because at worst an empty directory remains.
    fn clean_up_directories(&self, transaction: &Transaction) {
        let is_committed = self.log.is_committed(&transaction.tag);
        directories::finalize_directories(self.workspace, &transaction.directories, is_committed);
        if is_committed {
            self.finish_directory_moves(transaction);
            for change in transaction.changes() {
                self.remove_empty_ancestors(change.old_path(), change.directories.removed);
            }
        } else {
            for change in transaction.changes() {
                self.remove_empty_ancestors(&change.path, change.directories.created);
            }
        }
    }

    fn finish_directory_moves(&self, transaction: &Transaction) {
        let list_moves = |change: &FileChange| {
            let depth = change.directories.created.min(change.directories.removed);
            change.old_path().ancestors().zip(change.path.ancestors()).take(depth)
        };
        let moves: BTreeSet<_> = transaction.changes().flat_map(list_moves).collect();
        for (source, destination) in moves {
            if file_system::is_directory(self.workspace, &source)
                && file_system::is_directory(self.workspace, &destination)
            {
                let _ = file_system::finish_directory_move(
                    &self.workspace.to_absolute(&source),
                    &self.workspace.to_absolute(&destination),
                );
            }
        }
    }

    /// Removes each of the closest `depth` ancestors of `path` that is empty.
    fn remove_empty_ancestors(&self, path: &RelPath, depth: usize) {
        for ancestor in path.ancestors().take(depth) {
            if file_system::is_directory(self.workspace, &ancestor) {
                let _ = fs::remove_dir(self.workspace.to_absolute(&ancestor));
            }
        }
    }

    fn rename_file(&self, from: &RelPath, to: &RelPath) -> Result<()> {
        let source = self.workspace.to_absolute(from);
        file_system::rename_entry(&source, &self.workspace.to_absolute(to))
            .map_err(Error::from_write_io(from))
    }

    fn has_entry(&self, path: &RelPath) -> bool {
        file_system::exists(&self.workspace.to_absolute(path))
    }

    /// Whether `path` exists and is not a directory.
    fn has_file(&self, path: &RelPath) -> bool {
        let metadata = file_system::read_metadata(self.workspace, path);
        matches!(metadata, Ok(Some(metadata)) if !metadata.is_dir())
    }
}
