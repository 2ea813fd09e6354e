//! Exclusive write access to the workspace, and the journaled commit that it permits.

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{InterruptSignal, Recorder, Resources, SessionError};
use crate::change::{self, FileChange, Writer};
use crate::conversation::{Event, PendingWrite, WriteIntent};
use crate::id::generate_random_tag;
use crate::task::join_task;

const RETRY_INTERVAL: Duration = Duration::from_millis(5);

pub(crate) struct WriteLock {
    recorder: Rc<Recorder>,
    resources: Resources,
    interrupt: InterruptSignal,
    /// Orders this session's own writes. The file lock in [`Writer`] excludes other sessions.
    local_lock: Arc<Mutex<()>>,
}

/// Holds the lock until it is dropped or committed.
pub(crate) struct WriteGuard {
    recorder: Rc<Recorder>,
    resources: Resources,
    writer: Arc<Writer>,
    _local_guard: OwnedMutexGuard<()>,
}

impl WriteLock {
    pub(super) fn new(
        recorder: Rc<Recorder>,
        resources: Resources,
        interrupt: InterruptSignal,
    ) -> Self {
        Self { recorder, resources, interrupt, local_lock: Arc::default() }
    }

    /// Waits for the lock, then journals the outcome of any write that a crash interrupted.
    pub(crate) async fn acquire(&self) -> Result<WriteGuard, SessionError> {
        let local_guard = self.local_lock.clone().lock_owned().await;
        let writer = self.wait_for_writer().await?;
        let pending_write = self.recorder.state().pending_write.clone();
        if let Some(write) = pending_write {
            let is_committed = writer.is_committed(&write.transaction_tag);
            self.recorder.record_events(write.build_outcome_events(is_committed))?;
        }
        Ok(WriteGuard {
            recorder: self.recorder.clone(),
            resources: self.resources.clone(),
            writer: writer.into(),
            _local_guard: local_guard,
        })
    }

    /// Waits until this session's commit in progress, if there is one, has been journaled.
    pub(super) async fn wait_for_commit(&self) {
        drop(self.local_lock.lock().await);
    }

    /// Completes or rolls back a transaction that any session left behind. Nothing may be planned
    /// or run on a partly written workspace.
    pub(super) async fn recover_pending_write(&self) -> Result<(), SessionError> {
        self.wait_for_commit().await;
        let has_pending_write = self.recorder.state().pending_write.is_some();
        if has_pending_write || Writer::has_pending_transaction(&self.resources.store) {
            self.acquire().await?;
        }
        Ok(())
    }

    async fn wait_for_writer(&self) -> Result<Writer, SessionError> {
        let deadline = Instant::now() + Writer::LOCK_TIMEOUT;
        loop {
            let attempt = self
                .resources
                .run_blocking(|resources| Writer::try_lock(&resources.workspace, &resources.store));
            if let Some(writer) = attempt.await.map_err(SessionError::fatal)? {
                return Ok(writer);
            } else if Instant::now() > deadline {
                return Err(SessionError::fatal(change::Error::LockTimeout));
            }
            let delay = tokio::time::sleep(RETRY_INTERVAL);
            self.interrupt.run_until_raised(delay).await.ok_or(SessionError::Interrupted)?;
        }
    }
}

impl WriteGuard {
    pub(super) async fn run_blocking<T: Send + 'static>(
        &self,
        task: impl FnOnce(&Writer, &Resources) -> T + Send + 'static,
    ) -> T {
        let writer = self.writer.clone();
        self.resources.run_blocking(move |resources| task(&writer, resources)).await
    }

    /// Journals `intent`, writes `changes` atomically and journals the outcome, which is also the
    /// inner result. It runs as its own task, so an interrupt cannot separate the three steps.
    pub(super) async fn commit_changes(
        self,
        intent: WriteIntent,
        changes: Vec<FileChange>,
    ) -> Result<change::Result<()>, SessionError> {
        let transaction_tag = generate_random_tag(16);
        let write = PendingWrite { transaction_tag, intent, changes: changes.into() };
        join_task(tokio::task::spawn_local(async move {
            self.recorder.record_intent(Event::WriteStarted(write.clone()))?;
            let tag = write.transaction_tag.clone();
            let changes = write.changes.clone();
            let previous_tag = self.recorder.state().last_transaction_tag.clone();
            let commit = move |writer: &Writer, _: &Resources| {
                // Syncing the intent has also made the previous transaction's outcome durable.
                previous_tag.iter().for_each(|tag| writer.forget_transaction(tag));
                writer.commit_changes(&tag, &changes)
            };
            let result = self.run_blocking(commit).await;
            tracing::debug!(file_count = write.changes.len(), ?result, "transaction ended");
            self.recorder.record_events(write.build_outcome_events(result.is_ok()))?;
            Ok(result)
        }))
        .await
    }
}
