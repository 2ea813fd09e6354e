//! The only code path that writes to the workspace.

mod commit;
mod content;
mod directories;
mod preconditions;
mod rebase;
mod recovery;
mod transaction;
mod transaction_log;
mod undo;
mod undo_sequence;

use std::time::{Duration, Instant};

use self::commit::Committer;
pub(super) use self::rebase::Rebaser;
use self::recovery::Recovery;
use self::transaction::Transaction;
pub(super) use self::transaction::is_temporary_file;
pub(super) use self::transaction_log::TransactionLog;
pub(crate) use self::undo::{BatchWrite, find_blocking_batch, list_toggled_batches};
use self::undo_sequence::UndoSequence;
use super::planned_workspace::PlannedWorkspace;
use super::{BlobStore, Error, FileChange, Inversion, Result, file_system};
use crate::id::BatchId;
use crate::workspace::{FileLock, RelPath, Workspace};

const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(2);

/// Exclusive write access to a workspace, across processes. Dropping it releases the lock.
#[derive(Debug)]
pub struct Writer {
    workspace: Workspace,
    store: BlobStore,
    log: TransactionLog,
    _lock: FileLock,
}

impl Writer {
    /// How long a caller waits for the write lock before it fails with [`Error::LockTimeout`].
    pub(crate) const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

    /// Acquires the write lock, then recovers any transaction that a crash interrupted.
    /// Returns `None` without waiting if another `Writer` holds the lock.
    pub fn try_lock(workspace: &Workspace, store: &BlobStore) -> Result<Option<Self>> {
        let log = TransactionLog::create(store)?;
        let Some(lock) = log.try_lock()? else { return Ok(None) };
        let workspace = workspace.with_external_paths();
        let writer = Self { workspace, store: store.clone(), log, _lock: lock };
        writer.recover_transaction()?;
        Ok(Some(writer))
    }

    /// Like [`Writer::try_lock`], but blocks the thread for up to `Writer::LOCK_TIMEOUT`.
    pub fn lock(workspace: &Workspace, store: &BlobStore) -> Result<Self> {
        let deadline = Instant::now() + Self::LOCK_TIMEOUT;
        loop {
            match Self::try_lock(workspace, store)? {
                Some(writer) => return Ok(writer),
                None if Instant::now() > deadline => return Err(Error::LockTimeout),
                None => std::thread::sleep(LOCK_RETRY_INTERVAL),
            }
        }
    }

    /// Whether a transaction is in progress or was interrupted. If so, acquiring the lock waits
    /// for it or recovers it. This check takes no lock and writes nothing.
    pub(crate) fn has_pending_transaction(store: &BlobStore) -> bool {
        TransactionLog::new(store).has_intent()
    }

    /// Merges `changes` with any later edits of their files. Changes that are already applied are
    /// omitted from the result.
    pub fn rebase_changes(&self, changes: &[FileChange]) -> Result<Vec<FileChange>> {
        let changes = Rebaser::new(&self.create_planned_workspace()).rebase_changes(changes)?;
        preconditions::check_destinations(&self.workspace, &changes)?;
        Ok(changes)
    }

    /// Returns the changes that revert the last write of `batch` and preserve all other edits.
    /// `history` is every write of the conversation, oldest first. Nothing at or below one of
    /// `kept_paths` is reverted.
    pub fn invert_batch(
        &self,
        history: &[BatchWrite],
        batch: BatchId,
        kept_paths: &[RelPath],
    ) -> Result<Inversion> {
        let planned = self.create_planned_workspace();
        let inversion = undo::invert_batch(&planned, history, batch, kept_paths)?;
        let files = inversion.changes.iter().filter(|change| !change.is_directory());
        preconditions::check_destinations(&self.workspace, &Vec::from_iter(files.cloned()))?;
        Ok(inversion)
    }

    /// Like [`Writer::invert_batch`], for any number of batches.
    pub(crate) fn start_undo_sequence(&self, history: &[BatchWrite]) -> UndoSequence<'_> {
        UndoSequence::new(self.create_planned_workspace(), history)
    }

    /// Applies `changes` atomically, even across a crash or power failure. Each file must match
    /// its change's `before`. `tag` must be unique and valid in a file name.
    pub fn commit_changes(&self, tag: &str, changes: &[FileChange]) -> Result<()> {
        let (directories, files): (Vec<_>, Vec<_>) =
            changes.iter().cloned().partition(FileChange::is_directory);
        let originals = preconditions::check_changes(&self.workspace, &self.store, &files)?;
        let transaction = Transaction::new(&self.workspace, tag, &files, &originals, directories);
        let commit_result = Committer::new(&self.workspace, &self.store, &self.log, transaction)
            .commit_transaction(&originals);
        let recovery_result = self.recover_transaction();
        // Once the commit marker exists the batch is applied, and the next writer retries cleanup.
        if self.is_committed(tag) { Ok(()) } else { recovery_result.and(commit_result) }
    }

    /// Whether the transaction `tag` was committed, by any process.
    pub(crate) fn is_committed(&self, tag: &str) -> bool {
        self.log.is_committed(tag)
    }

    /// Deletes the commit marker of `tag`, after which [`Writer::is_committed`] is false for it.
    pub(crate) fn forget_transaction(&self, tag: &str) {
        // Garbage collection deletes a marker that remains.
        let _ = file_system::remove_file_if_exists(&self.log.get_commit_marker_path(tag));
    }

    fn create_planned_workspace(&self) -> PlannedWorkspace<'_> {
        PlannedWorkspace::new(&self.workspace, &self.store)
    }

    fn recover_transaction(&self) -> Result<()> {
        Recovery::new(&self.workspace, &self.store, &self.log).recover_transaction()
    }
}
