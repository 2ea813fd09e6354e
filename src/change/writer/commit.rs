//! Commits changes to many files atomically.
//!
//! 1. Staging: the intent and a temporary file for each new content are written, and synced with
//!    the old contents in the blob store. A full disk fails here, before any file is modified.
//! 2. Installing: deleted and renamed files are renamed to their backup paths, and then new files
//!    are renamed to their destinations. A file with hard links is overwritten instead.
//! 3. The commit marker is written.
//!
//! [`recovery`](super::recovery) then removes the temporary files. If there is no commit marker,
//! it first rolls the transaction back.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::transaction::{Transaction, TransactionStep};
use super::transaction_log::{Phase, TransactionLog};
use super::{content, directories};
use crate::change::{BlobStore, Conflict, Error, FileChange, Result, file_system};
use crate::fault_injection::check_fault_point;
use crate::workspace::{RelPath, Workspace, parallel};

pub(crate) struct Committer<'a> {
    workspace: &'a Workspace,
    store: &'a BlobStore,
    log: &'a TransactionLog,
    transaction: Transaction,
}

impl<'a> Committer<'a> {
    pub(crate) fn new(
        workspace: &'a Workspace,
        store: &'a BlobStore,
        log: &'a TransactionLog,
        transaction: Transaction,
    ) -> Self {
        Self { workspace, store, log, transaction }
    }

    /// `originals` has, for each change, the metadata that its old file had when it was verified.
    pub(crate) fn commit_transaction(self, originals: &[Option<Metadata>]) -> Result<()> {
        self.stage_files()?;
        self.install_files(originals)?;
        self.log.write_commit_marker(&self.transaction.tag)
    }

    fn stage_files(&self) -> Result<()> {
        self.log.write_intent(&self.transaction)?;
        directories::grant_owner_access(self.workspace, &self.transaction.directories)?;
        let staged_files =
            parallel::try_map(&self.transaction.steps, |step| self.stage_file(step))?;
        self.stage_hard_links()?;

        let blobs = self.transaction.changes().flat_map(FileChange::hashes);
        let mut unsynced_paths = self.store.list_paths_to_sync(blobs);
        unsynced_paths.extend(staged_files.into_iter().flatten());
        unsynced_paths.push(self.log.get_intent_path(Phase::Staging));
        file_system::sync_paths(&unsynced_paths)
            .map_err(Error::from_storage_io(self.log.directory()))?;
        self.log.change_phase(Phase::Staging, Phase::Installing)?;
        self.log.sync_directory()
    }

    /// Writes any new content of `step` to its staged path. Returns that path if it must be synced.
    fn stage_file(&self, step: &TransactionStep) -> Result<Option<PathBuf>> {
        let change = &step.change;
        let Some((staged_path, after)) = step.staged_path.as_ref().zip(change.after) else {
            return Ok(None);
        };
        let path = self.workspace.to_absolute(staged_path);
        let original_path = self.workspace.to_absolute(change.old_path());
        content::create_file(self.store, &change.path, after, &path, &original_path)?;
        Ok((!after.is_symlink()).then_some(path))
    }

    /// Replaces each staged file that had a hard link with a new link, if the other path will have
    /// the same version.
    fn stage_hard_links(&self) -> Result<()> {
        let steps = &self.transaction.steps;
        let mut steps_by_path = None;
        for TransactionStep { change, staged_path, .. } in steps {
            let other_path = change.hard_links.as_ref().and_then(|links| links.after.as_ref());
            let Some((staged_path, other_path)) = staged_path.as_ref().zip(other_path) else {
                continue;
            };
            let steps_by_path: &HashMap<_, _> = steps_by_path.get_or_insert_with(|| {
                let paths = steps.iter().map(|step| (step, step.change.paths()));
                paths.flat_map(|(step, paths)| paths.map(move |path| (path, step))).collect()
            });
            let source = match steps_by_path.get(other_path) {
                Some(step) if step.is_in_place => None,
                Some(step) => step.staged_path.as_ref(),
                None => Some(other_path),
            };
            if let Some(source) = source
                && file_system::read_version(self.workspace, source)? == change.after
            {
                self.replace_with_link(source, staged_path)
                    .map_err(Error::from_write_io(&change.path))?;
            }
        }
        Ok(())
    }

    fn replace_with_link(&self, source: &RelPath, path: &RelPath) -> std::io::Result<()> {
        let path = self.workspace.to_absolute(path);
        file_system::remove_file_if_exists(&path)?;
        check_fault_point()?;
        fs::hard_link(self.workspace.to_absolute(source), path)
    }

    fn install_files(&self, originals: &[Option<Metadata>]) -> Result<()> {
        let to_absolute = |path| self.workspace.to_absolute(path);
        let steps = self.transaction.steps.iter().zip(originals);
        for (TransactionStep { change, backup_path, .. }, original) in steps.clone() {
            if change.removes_path() {
                let old_path = change.old_path();
                self.check_unmodified(old_path, original.as_ref())?;
                file_system::rename_entry(&to_absolute(old_path), &to_absolute(backup_path))
                    .map_err(Error::from_write_io(old_path))?;
            }
        }
        directories::create_directories(self.workspace, &self.transaction.directories)?;
        for (TransactionStep { change, staged_path, backup_path, is_in_place }, original) in steps {
            let source = to_absolute(staged_path.as_ref().unwrap_or(backup_path));
            let destination = to_absolute(&change.path);
            let result = if change.creates_path() {
                file_system::rename_to_vacant_path(&source, &destination)
            } else if staged_path.is_some() {
                self.check_unmodified(change.old_path(), original.as_ref())?;
                if *is_in_place { Ok(()) } else { file_system::rename_entry(&source, &destination) }
            } else {
                continue;
            };
            result.map_err(Error::from_write_io(&change.path))?;
        }
        // These come last, because one of them changes the metadata of every name of its inode.
        for TransactionStep { change, is_in_place, .. } in &self.transaction.steps {
            if *is_in_place && let Some(after) = change.after {
                content::overwrite_file(
                    self.store,
                    &change.path,
                    after,
                    &to_absolute(&change.path),
                )?;
            }
        }
        self.transaction.sync_directories(self.workspace)
    }

    /// Fails if `path` no longer has the `expected` metadata. Syncing the staged files is slow, so
    /// an editor may have saved the file since it was verified.
    fn check_unmodified(&self, path: &RelPath, expected: Option<&Metadata>) -> Result<()> {
        let to_signature = |metadata: &Metadata| {
            (metadata.ino(), metadata.len(), metadata.mtime(), metadata.mtime_nsec())
        };
        let actual = self.workspace.to_absolute(path).symlink_metadata().ok();
        if actual.as_ref().map(to_signature) != expected.map(to_signature) {
            return Err(Conflict::ConcurrentModification.into_error(path));
        }
        Ok(())
    }
}
