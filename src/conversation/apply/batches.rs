//! Applies batch events, and maintains the net changes of the current work.

use std::collections::HashSet;
use std::sync::Arc;

use crate::change::{self, BatchWrite, ChangeCategory, ChangePlan, FileChange, SnapshotDiff};
use crate::conversation::{
    Batch, BatchOrigin, BatchState, CommandInitiator, ConversationState, FileReadState,
    PendingEffect, PendingWrite, TranscriptEntry, WriteIntent,
};
use crate::id::BatchId;
use crate::shell::imports_commits_only;
use crate::text_format::truncate_line;
use crate::verify::{CommandRun, Loss, LossKind};
use crate::workspace::RelPath;

/// The maximum length of the command line in the summary of a captured batch.
const MAX_SOURCE_LENGTH: usize = 200;
/// The maximum number of paths in the message that reports an undo or redo to the model.
const MAX_LISTED_FILES: usize = 20;

impl ConversationState {
    pub(super) fn apply_batch_proposed(&mut self, summary: &str, plan: &ChangePlan) {
        let batch = Batch {
            shrunk_files: plan.shrunk_files.clone(),
            replacements: plan.replacements.clone(),
            ..self.create_batch(summary, BatchOrigin::Proposal, &plan.changes)
        };
        self.context.history.effect = Some(PendingEffect::Batch(batch.id));
        self.batches.push(batch);
    }

    pub(super) fn apply_tracking_ended(&mut self, diff: &SnapshotDiff, outputs: &[RelPath]) {
        let Some(window) = self.tracking_window.take() else { return };
        self.work.check_outputs.extend(outputs.iter().cloned());
        if window.initiator != CommandInitiator::User {
            self.work.hidden_creations.extend(diff.hidden_creations.iter().cloned());
        }
        if window.initiator == CommandInitiator::Check {
            self.work.hidden_check_outputs.extend(diff.hidden_creations.iter().cloned());
        }
        if diff.is_empty() {
            return;
        }
        self.expire_approval(&window.source, diff);
        // Changes that a check makes during the baseline run are not part of the work.
        let is_baseline =
            window.initiator == CommandInitiator::Check && self.work.is_taking_baseline();
        let crash_suffix = if diff.after_crash { ", or since Surety ended" } else { "" };
        let summary = format!(
            "changed while it ran{crash_suffix}: {}",
            truncate_line(&window.source, MAX_SOURCE_LENGTH)
        );
        let batch = Batch {
            hidden_changes: diff.hidden_changes.as_slice().into(),
            is_check_side_effect: window.initiator == CommandInitiator::Check
                && diff.changes.is_empty(),
            is_from_user: window.initiator == CommandInitiator::User,
            losses: self.list_losses(diff, window.initiator),
            unrestorable_files: diff.unrestorable.clone(),
            after_crash: diff.after_crash,
            is_in_current_work: window.initiator != CommandInitiator::User
                && !diff.switched_branch
                && !is_baseline,
            ..self.create_batch(&summary, BatchOrigin::Captured, &diff.changes)
        };
        if batch.is_in_current_work {
            self.work.oversized_changes =
                change::compose_changes(self.work.oversized_changes.iter().chain(&diff.unsaved));
        }
        self.work.losses.extend(batch.losses.iter().cloned());
        let id = batch.id;
        let changes = batch.changes.clone();
        // If a check rewrites one of these again, it is a generated file such as a report.
        let is_rewritten = |change: &&FileChange| {
            let is_own_change = self.work.changes.iter().any(|own| own.path == change.path);
            window.initiator == CommandInitiator::Check && !is_own_change
        };
        let rewritten_paths: Vec<_> =
            diff.changes.iter().filter(is_rewritten).map(|change| change.path.clone()).collect();
        self.batches.push(batch);
        self.mark_batch_applied(id, changes);
        self.work.rewritten_by_checks.extend(rewritten_paths);
        if self.has_imported_commits(&window.source) {
            let to_key = |change: &FileChange| {
                (change.path.clone(), change.after.map(|version| version.hash))
            };
            self.work.imported_files.extend(diff.changes.iter().map(to_key));
        }
    }

    /// Whether `command` has just succeeded, and only brings content from existing commits.
    fn has_imported_commits(&self, command: &str) -> bool {
        let has_succeeded = |run: &CommandRun| run.command == command && run.outcome.is_success();
        self.work.runs.last().is_some_and(has_succeeded) && imports_commits_only(command)
    }

    /// Returns the losses of the next batch, which has `diff`.
    fn list_losses(&self, diff: &SnapshotDiff, initiator: CommandInitiator) -> Vec<Loss> {
        if initiator == CommandInitiator::User {
            return Vec::new();
        }
        // A check deletes only its own temporary files, as far as can be known.
        let deletions = diff.hidden_changes.iter().filter(|change| {
            initiator != CommandInitiator::Check
                && change.category == ChangeCategory::Ignored
                && change.after.is_none()
        });
        let deleted_paths = deletions.map(|change| &change.path).chain(&diff.deleted_ignored);
        let path_lists = [
            (LossKind::Unrestorable, Vec::from_iter(&diff.lost)),
            (LossKind::GitHistory, Vec::from_iter(&diff.destroyed_repositories)),
            (LossKind::IgnoredFiles, Vec::from_iter(deleted_paths)),
        ];
        let batch = BatchId::from_index(self.batches.len());
        let predates_work = |path: &&RelPath| {
            let mut changes = self.work.oversized_changes.iter();
            !self.work.hidden_creations.contains(*path)
                && !changes.any(|change| change.before.is_none() && change.path == **path)
        };
        let losses = path_lists.into_iter().map(|(kind, paths)| Loss {
            batch,
            kind,
            paths: paths.into_iter().filter(predates_work).cloned().collect(),
        });
        losses.filter(|loss| !loss.paths.is_empty()).collect()
    }

    pub(super) fn close_batch(&mut self, id: BatchId, state: BatchState, reason: &str) {
        if let Some(batch) = self.touch_batch(id) {
            batch.state = state;
            batch.close_reason = reason.to_owned();
        }
    }

    pub(super) fn apply_write_committed(&mut self) {
        let Some(write) = self.pending_write.take() else { return };
        let is_rewind = write.is_rewind();
        let PendingWrite { transaction_tag, intent, changes } = write;
        self.last_transaction_tag = Some(transaction_tag);
        match intent {
            WriteIntent::Apply(id) => self.mark_batch_applied(id, changes),
            WriteIntent::Undo(id) => {
                self.apply_inversions(&[(id, changes)], &format!("undid {id}"))
            }
            WriteIntent::Redo(id) => {
                self.apply_inversions(&[(id, changes)], &format!("redid {id}"))
            }
            WriteIntent::Internal(_) => self.record_write_count += usize::from(!is_rewind),
        }
    }

    pub(super) fn apply_marked_as_user_edit(&mut self, id: BatchId, path: &RelPath) {
        let remove_path = |changes: &mut Arc<[FileChange]>| {
            *changes = changes.iter().filter(|change| change.path != *path).cloned().collect();
        };
        let Some(batch) = self.touch_batch(id) else { return };
        remove_path(&mut batch.changes);
        batch.user_edited_files.push(path.clone());
        for (_, changes) in self.writes.iter_mut().filter(|(batch_id, _)| *batch_id == id) {
            remove_path(changes);
        }
        self.context
            .history
            .push_system_message(format!("The change to {path} in {id} was the user's own edit."));
        self.recompute_net_changes();
    }

    fn create_batch(
        &mut self,
        summary: &str,
        origin: BatchOrigin,
        changes: &[FileChange],
    ) -> Batch {
        let id = BatchId::from_index(self.batches.len());
        Batch {
            id,
            summary: summary.to_owned(),
            origin,
            state: BatchState::Proposed,
            changes: changes.into(),
            hidden_changes: Arc::default(),
            commits: Vec::new(),
            shrunk_files: Vec::new(),
            unrestorable_files: Vec::new(),
            user_edited_files: Vec::new(),
            after_crash: false,
            close_reason: String::new(),
            is_check_side_effect: false,
            is_from_user: false,
            losses: Vec::new(),
            replacements: Vec::new(),
            is_in_current_work: true,
            entry_index: self.transcript.push(TranscriptEntry::Batch(id)),
        }
    }

    pub(super) fn touch_batch(&mut self, id: BatchId) -> Option<&mut Batch> {
        let batch = self.batches.get_mut(id.0.checked_sub(1)?)?;
        if self.transcript.touch_entry(batch.entry_index).is_none() {
            batch.entry_index = self.transcript.push(TranscriptEntry::Batch(id));
        }
        Some(batch)
    }

    fn mark_batch_applied(&mut self, id: BatchId, changes: Arc<[FileChange]>) {
        let Some(batch) = self.touch_batch(id) else { return };
        // The agent knows the new content only if it was written exactly as proposed.
        let proposed_hashes: HashSet<_> = match batch.origin {
            BatchOrigin::Proposal => {
                batch.changes.iter().filter_map(|change| Some(change.after?.hash)).collect()
            }
            BatchOrigin::Captured => HashSet::new(),
        };
        batch.state = BatchState::Applied;
        batch.changes = changes.clone();
        // A command that only commits, for example, leaves the work and its report as they are.
        let affects_work = batch.origin == BatchOrigin::Proposal
            || !changes.is_empty()
            || !batch.unrestorable_files.is_empty()
            || !batch.losses.is_empty();
        let is_in_current_work = batch.is_in_current_work && affects_work;
        let all_changes = match &*batch.hidden_changes {
            [] => changes.clone(),
            hidden_changes => changes.iter().chain(hidden_changes).cloned().collect(),
        };
        let replacements = batch.replacements.clone();
        for change in changes.iter() {
            let previous = self.context.file_read_states.remove(change.old_path());
            if let Some(new) = change.after {
                let read = match (change.before, previous) {
                    _ if !proposed_hashes.contains(&new.hash) => FileReadState::unread(new.hash),
                    (None, _) => FileReadState::complete(new.hash),
                    (Some(old), Some(read)) if read.hash == old.hash => read.into_edited(new.hash),
                    (Some(_), _) => FileReadState::unread(new.hash),
                };
                self.context.file_read_states.insert(change.path.clone(), read);
            }
            self.work.check_outputs.remove(&change.path);
            self.work.rewritten_by_checks.remove(&change.path);
        }
        if is_in_current_work {
            self.work.changes =
                change::compose_changes(self.work.changes.iter().chain(changes.iter()));
            self.work.replacements.extend(replacements);
            self.has_changes_since_user_input = true;
            self.work.was_verified = false;
            self.work.is_undone = false;
        }
        self.writes.push((id, all_changes));
        self.applied_batch_count += 1;
        if affects_work {
            self.mark_report_stale();
        }
    }

    /// Applies `writes`, each of which undid or redid its batch. `action` tells the model what the
    /// user did.
    pub(super) fn apply_inversions(&mut self, writes: &[BatchWrite], action: &str) {
        if writes.is_empty() {
            return;
        }
        // The rows that the request shows are outdated.
        if self.is_waiver_pending() {
            self.clear_decisions();
        }
        for (id, changes) in writes {
            let Some(batch) = self.touch_batch(*id) else { continue };
            let is_undo = batch.state == BatchState::Applied;
            batch.state = if is_undo { BatchState::Undone } else { BatchState::Applied };
            for change in changes.iter() {
                self.context.file_read_states.remove(change.old_path());
            }
            self.writes.push((*id, changes.clone()));
        }
        let changes = writes.iter().flat_map(|(_, changes)| changes.iter());
        let files = change::describe_changes(changes, MAX_LISTED_FILES);
        self.context
            .history
            .push_system_message(format!("The user {action}, which changed {files}."));
        self.recompute_net_changes();
    }

    /// Recomputes the net changes of the work from `writes`. If every batch that changed a file is
    /// undone, any remaining difference in that file is a user edit and is excluded.
    pub(super) fn recompute_net_changes(&mut self) {
        let list_applied_batches = || {
            let batches = self.batches.iter().skip(self.prior_batch_count);
            batches.filter(|batch| batch.is_in_current_work && batch.state == BatchState::Applied)
        };
        let changes = list_applied_batches().flat_map(|batch| batch.changes.iter());
        let changed_paths: HashSet<_> =
            changes.flat_map(|change| [&change.path, change.old_path()]).collect();
        let writes = self.writes.iter().skip(self.prior_write_count);
        let work_writes =
            writes.filter(|&&(id, _)| self.batch(id).is_some_and(|batch| batch.is_in_current_work));
        let work_changes = work_writes.flat_map(|(_, changes)| changes.iter());
        let mut net_changes =
            change::compose_changes(work_changes.filter(|change| change.category.is_visible()));
        net_changes.retain(|change| {
            changed_paths.contains(&change.path) || changed_paths.contains(change.old_path())
        });
        self.work.replacements =
            list_applied_batches().flat_map(|batch| batch.replacements.clone()).collect();
        self.work.changes = net_changes;
        let work_batches = self.batches.iter().skip(self.prior_batch_count);
        let losses = work_batches.flat_map(|batch| {
            let is_applied = batch.state == BatchState::Applied;
            batch
                .losses
                .iter()
                .filter(move |loss| is_applied || loss.kind == LossKind::Unrestorable)
        });
        self.work.losses = losses.cloned().collect();
        let mut work_batches = self.batches.iter().skip(self.prior_batch_count);
        self.work.is_undone = self.round.is_none()
            && !self.work.has_changes()
            && self.work.losses.is_empty()
            && work_batches
                .any(|batch| batch.is_in_current_work && batch.state == BatchState::Undone);
        self.mark_report_stale();
        // No recheck follows for an undone work, and its card must not claim that it passes.
        if self.work.is_undone
            && let Some(report) = self.work.report.clone()
        {
            self.apply_rechecked(report);
        }
    }
}
