//! The write-ahead log: a directory with the write lock, the intent of the transaction in
//! progress, and an empty marker file for each committed transaction whose outcome may not be
//! durable in its journal yet.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::transaction::Transaction;
use crate::change::{BlobStore, Error, FileChange, Result, file_system};
use crate::fault_injection::check_fault_point;
use crate::stored_json::{self, DecodeError};
use crate::workspace::{FileLock, Hash};

/// The suffix is the format version.
const TRANSACTION_DIRECTORY: &str = "transactions-1";
const LOCK_FILE: &str = "writer.lock";

/// The phase of a transaction, recorded as the name of its intent file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    /// No workspace file needs a rollback. Temporary files may exist.
    Staging,
    /// Any of the transaction's files may have been replaced.
    Installing,
}

#[derive(Debug)]
pub(crate) struct TransactionLog {
    directory: PathBuf,
}

impl TransactionLog {
    /// Does not create the directory.
    pub(crate) fn new(store: &BlobStore) -> Self {
        Self { directory: store.directory().join(TRANSACTION_DIRECTORY) }
    }

    /// Creates the directory if it is missing.
    pub(crate) fn create(store: &BlobStore) -> Result<Self> {
        Ok(Self { directory: store.ensure_subdirectory(TRANSACTION_DIRECTORY)? })
    }

    pub(crate) fn directory(&self) -> &Path {
        &self.directory
    }

    pub(crate) fn try_lock(&self) -> Result<Option<FileLock>> {
        FileLock::try_acquire(&self.directory.join(LOCK_FILE))
            .map_err(Error::from_storage_io(&self.directory))
    }

    pub(crate) fn has_intent(&self) -> bool {
        [Phase::Staging, Phase::Installing]
            .iter()
            .any(|&phase| self.get_intent_path(phase).exists())
    }

    /// Writes the intent in [`Phase::Staging`], without syncing it.
    pub(crate) fn write_intent(&self, transaction: &Transaction) -> Result<()> {
        let path = self.get_intent_path(Phase::Staging);
        check_fault_point()
            .and_then(|()| fs::write(&path, serde_json::to_vec(transaction)?))
            .map_err(Error::from_storage_io(&path))
    }

    /// Returns the transaction that is in `phase`. A malformed intent in [`Phase::Staging`] is
    /// deleted: its write was interrupted, so the transaction has had no effect.
    pub(crate) fn read_intent(&self, phase: Phase) -> Result<Option<Transaction>> {
        let path = self.get_intent_path(phase);
        match fs::read(&path).map(|bytes| stored_json::decode(&bytes)) {
            Ok(Ok(transaction)) => Ok(Some(transaction)),
            Ok(Err(DecodeError::UnknownShape(_))) => Err(Error::NewerIntent(path)),
            Ok(Err(_)) if phase == Phase::Staging => self.remove_intent().map(|()| None),
            Ok(Err(_)) => Err(Error::CorruptIntent(path)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::Storage { path, error }),
        }
    }

    /// Renames the intent file, without syncing the directory.
    pub(crate) fn change_phase(&self, from: Phase, to: Phase) -> Result<()> {
        let path = self.get_intent_path(from);
        file_system::rename_entry(&path, &self.get_intent_path(to))
            .map_err(Error::from_storage_io(&path))
    }

    /// Deletes the intent in [`Phase::Staging`], which ends the transaction.
    pub(crate) fn remove_intent(&self) -> Result<()> {
        let path = self.get_intent_path(Phase::Staging);
        file_system::remove_file_if_exists(&path).map_err(Error::from_storage_io(&path))
    }

    /// Durably commits the transaction `tag`.
    pub(crate) fn write_commit_marker(&self, tag: &str) -> Result<()> {
        check_fault_point()
            .and_then(|()| File::create(self.get_commit_marker_path(tag)))
            .map_err(Error::from_storage_io(&self.directory))?;
        self.sync_directory()
    }

    pub(crate) fn is_committed(&self, tag: &str) -> bool {
        self.get_commit_marker_path(tag).exists()
    }

    pub(crate) fn sync_directory(&self) -> Result<()> {
        file_system::sync_paths(std::slice::from_ref(&self.directory))
            .map_err(Error::from_storage_io(&self.directory))
    }

    pub(crate) fn get_intent_path(&self, phase: Phase) -> PathBuf {
        self.directory.join(match phase {
            Phase::Staging => "staging.json",
            Phase::Installing => "placing.json",
        })
    }

    pub(crate) fn get_commit_marker_path(&self, tag: &str) -> PathBuf {
        self.directory.join(format!("{tag}.committed"))
    }

    /// Returns the blobs needed to roll back an interrupted transaction. This writes nothing.
    pub(crate) fn list_rollback_blobs(&self) -> Vec<Hash> {
        match self.read_intent(Phase::Installing) {
            Ok(Some(transaction)) => transaction.changes().flat_map(FileChange::hashes).collect(),
            _ => Vec::new(),
        }
    }

    /// Returns the files that garbage collection must keep if only `tags` are still looked up.
    pub(crate) fn list_required_files(&self, tags: &HashSet<String>) -> Vec<PathBuf> {
        if self.has_intent() {
            // Recovery reads the commit marker of the transaction in progress.
            let entries = self.directory.read_dir().into_iter().flatten().flatten();
            return entries.map(|entry| entry.path()).collect();
        }
        let markers = tags.iter().map(|tag| self.get_commit_marker_path(tag));
        markers.chain([self.directory.join(LOCK_FILE)]).collect()
    }
}
