//! Plans, applies, undoes and redoes batches, and writes Surety's own files in the workspace.

use std::rc::Rc;

use super::unsaved_buffers::require_saved_buffers;
use super::{ChangeTracker, Recorder, Resources, SessionError, ToolError, WriteLock};
use crate::change::{self, ChangeCategory, ChangePlan, FileChange, Inversion, Operation, Writer};
use crate::conversation::{
    Batch, BatchOrigin, BatchState, ConversationState, Event, NoticeLevel, WriteIntent,
};
use crate::id::BatchId;
use crate::text_format::join_truncated;
use crate::workspace::RelPath;

const MAX_LISTED_REMOVALS: usize = 100;

pub(crate) struct BatchWriter {
    recorder: Rc<Recorder>,
    resources: Resources,
    tracker: Rc<ChangeTracker>,
    write_lock: Rc<WriteLock>,
}

/// The arguments of an undo or a redo.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct UndoTarget {
    /// `None` selects the latest batch.
    pub batch: Option<BatchId>,
    /// The files and directories to leave as they are, as the user wrote them.
    pub kept_paths: Vec<String>,
}

impl From<BatchId> for UndoTarget {
    fn from(id: BatchId) -> Self {
        Self { batch: Some(id), kept_paths: Vec::new() }
    }
}

/// Files under `.surety/`, and events that are recorded if and only if the files are written.
pub(crate) struct InternalWrite {
    pub files: Vec<(RelPath, Vec<u8>)>,
    pub events: Vec<Event>,
}

impl BatchWriter {
    pub(super) fn new(
        recorder: Rc<Recorder>,
        resources: Resources,
        tracker: Rc<ChangeTracker>,
        write_lock: Rc<WriteLock>,
    ) -> Self {
        Self { recorder, resources, tracker, write_lock }
    }

    /// Computes the file changes of `operations` without writing to the workspace.
    pub(crate) async fn plan_batch(
        &self,
        operations: Vec<Operation>,
    ) -> Result<ChangePlan, ToolError> {
        self.write_lock.recover_pending_write().await?;
        let state = self.recorder.state();
        let plan_changes = move |resources: &Resources| {
            let Resources { workspace, store, secrets } = resources;
            let get_read_hash = |path: &RelPath| state.context.get_read_hash(path);
            let plan = change::plan_changes(workspace, store, secrets, &operations, &get_read_hash)
                .map_err(|error| build_redacted_rejection(&error, resources))?;
            require_saved_buffers(workspace, &plan.changes)?;
            Ok(plan)
        };
        self.resources.run_blocking(plan_changes).await
    }

    /// Writes the approved `changes` of batch `id`, merged with any edits since it was planned.
    pub(crate) async fn apply_batch(
        &self,
        id: BatchId,
        changes: Vec<FileChange>,
    ) -> Result<(), ToolError> {
        let rebase_changes =
            move |writer: &Writer, _: &ConversationState, resources: &Resources| {
                let changes = writer.rebase_changes(&changes);
                Ok((changes.map_err(|error| build_redacted_rejection(&error, resources))?, ()))
            };
        self.write_changes(|()| WriteIntent::Apply(id), rebase_changes).await
    }

    /// Undoes the batch of `target`, or the latest applied batch.
    pub(crate) async fn undo_batch(&self, target: UndoTarget) -> Result<(), ToolError> {
        let batch = self.invert_batch(target, BatchState::Applied, WriteIntent::Undo).await?;
        if let Some(text) = batch.format_unrestorable_warning() {
            self.recorder.record_notice(NoticeLevel::Warning, text)?;
        }
        // A command's batch may include files that the user created while it ran.
        if batch.origin == BatchOrigin::Captured
            && let Some(text) = format_removed_files(&self.recorder.state(), batch.id)
        {
            self.recorder.record_notice(NoticeLevel::Info, text)?;
        }
        Ok(())
    }

    /// Redoes the batch of `target`, or the latest undone batch.
    pub(crate) async fn redo_batch(&self, target: UndoTarget) -> Result<(), ToolError> {
        self.invert_batch(target, BatchState::Undone, WriteIntent::Redo).await.map(drop)
    }

    /// Runs `prepare` under the write lock, and commits the write that it returns, if any.
    pub(crate) async fn write_internal_files(
        &self,
        prepare: impl AsyncFnOnce() -> Result<Option<InternalWrite>, SessionError>,
    ) -> Result<(), SessionError> {
        let write = async || {
            let guard = self.write_lock.acquire().await?;
            let Some(InternalWrite { files, events }) = prepare().await? else { return Ok(()) };
            let plan_writes = move |resources: &Resources| {
                change::plan_writes(&resources.workspace, &resources.store, &files)
            };
            let changes =
                self.resources.run_blocking(plan_writes).await.map_err(SessionError::fatal)?;
            let result = guard.commit_changes(WriteIntent::Internal(events), changes).await?;
            result.map_err(SessionError::fatal)
        };
        self.tracker.run_exclusively(write).await
    }

    async fn invert_batch(
        &self,
        UndoTarget { batch, kept_paths }: UndoTarget,
        expected_state: BatchState,
        build_intent: fn(BatchId) -> WriteIntent,
    ) -> Result<Batch, ToolError> {
        self.tracker.flush_changes().await?;
        let batch = find_invertible_batch(&self.recorder.state(), batch, expected_state)
            .map_err(ToolError::Rejected)?;
        let id = batch.id;
        let invert = move |writer: &Writer, state: &ConversationState, resources: &Resources| {
            let kept_paths = kept_paths.iter().map(|path| resources.workspace.resolve_entry(path));
            let kept_paths =
                kept_paths.collect::<Result<Vec<_>, _>>().map_err(ToolError::rejected)?;
            match writer.invert_batch(&state.writes, id, &kept_paths) {
                Ok(Inversion { changes, notes }) => Ok((changes, notes)),
                Err(error) => Err(build_undo_rejection(&error, id, state, resources)),
            }
        };
        for note in self.write_changes(|_| build_intent(id), invert).await? {
            self.recorder.record_notice(NoticeLevel::Warning, note)?;
        }
        Ok(batch)
    }

    /// Commits the changes that `prepare` returns, and returns its other value. `prepare` runs
    /// under the write lock, so no other session writes between it and the commit.
    pub(super) async fn write_changes<T: Send + 'static>(
        &self,
        build_intent: impl FnOnce(&T) -> WriteIntent,
        prepare: impl FnOnce(
            &Writer,
            &ConversationState,
            &Resources,
        ) -> Result<(Vec<FileChange>, T), ToolError>
        + Send
        + 'static,
    ) -> Result<T, ToolError> {
        let write = async || {
            let guard = self.write_lock.acquire().await?;
            let state = self.recorder.state();
            let prepare_changes = move |writer: &Writer, resources: &Resources| {
                let (changes, value) = prepare(writer, &state, resources)?;
                require_saved_buffers(&resources.workspace, &changes).map(|()| (changes, value))
            };
            let (changes, value) = guard.run_blocking(prepare_changes).await?;
            guard
                .commit_changes(build_intent(&value), changes)
                .await?
                .map_err(ToolError::rejected)?;
            Ok(value)
        };
        self.tracker.run_exclusively(write).await
    }
}

/// Describes `error`, and for a conflict the ways around it.
fn build_undo_rejection(
    error: &change::Error,
    id: BatchId,
    state: &ConversationState,
    resources: &Resources,
) -> ToolError {
    let mut text = error.format_without_secrets(|path| resources.secrets.is_secret(path));
    if let change::Error::Conflict { path, .. } = error {
        if let Some(blocker) = change::find_blocking_batch(&state.writes, id, path) {
            let is_undone =
                state.batch(blocker).is_some_and(|batch| batch.state == BatchState::Undone);
            text.push_str(&if is_undone {
                format!("\nThe undo of {blocker} changed it later. Redo {blocker} first.")
            } else {
                format!("\n{blocker} changed it later. Undo {blocker} first.")
            });
        }
        text.push_str("\nTo leave a path as it is, add --keep PATH.");
    }
    ToolError::Rejected(text)
}

/// Lists the files that the last write of batch `id` deleted, if there are any.
fn format_removed_files(state: &ConversationState, id: BatchId) -> Option<String> {
    let (_, changes) = state.writes.iter().rfind(|(batch, _)| *batch == id)?;
    let removals = changes.iter().filter(|change| {
        change.after.is_none()
            && matches!(change.category, ChangeCategory::Visible | ChangeCategory::Ignored)
    });
    let files = join_truncated(removals.map(|change| &change.path), MAX_LISTED_REMOVALS);
    (!files.is_empty()).then(|| format!("Removed: {files}. Redo {id} to get them back"))
}

fn build_redacted_rejection(error: &change::Error, resources: &Resources) -> ToolError {
    ToolError::Rejected(error.format_without_secrets(|path| resources.secrets.is_secret(path)))
}

/// Finds batch `requested_id`, or the latest batch in `expected_state`.
fn find_invertible_batch(
    state: &ConversationState,
    requested_id: Option<BatchId>,
    expected_state: BatchState,
) -> Result<Batch, String> {
    let id = requested_id
        .or_else(|| state.find_latest_batch(expected_state))
        .ok_or_else(|| format!("this conversation has no {expected_state} batch"))?;
    let batch = state.batch(id).ok_or_else(|| format!("this conversation has no batch {id}"))?;
    if batch.state != expected_state {
        Err(format!("{id} is {}, not {expected_state}", batch.state))
    } else if !batch.has_changes() && !batch.unrestorable_files.is_empty() {
        let files = join_truncated(&batch.unrestorable_files, 10);
        Err(format!("{id} cannot be undone: no copy was kept of {files}"))
    } else if batch.after_crash && requested_id.is_none() && batch.state == BatchState::Applied {
        Err(format!(
            "{id} is all that changed since Surety ended during a command, so it may hold your \
             own edits: {}. To undo it, name it",
            join_truncated(
                batch.paths().map(ToString::to_string).chain(batch.describe_hidden_changes(5)),
                10
            )
        ))
    } else {
        Ok(batch.clone())
    }
}
