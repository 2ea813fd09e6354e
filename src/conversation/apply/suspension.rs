//! Suspends and restores works.

use std::mem;
use std::sync::Arc;

use crate::change::FileChange;
use crate::conversation::{ConversationState, SuspendedWork, TranscriptEntry};
use crate::work::{WorkState, WorkStatus};

impl ConversationState {
    pub(crate) fn is_reviewing(&self) -> bool {
        self.work_before_review.is_some()
    }

    /// Returns the current work, or the previous one if only that has changes.
    pub(crate) fn get_latest_work(&self) -> &WorkState {
        match &self.previous_work {
            Some(previous) if !self.work.has_changes() => &previous.work,
            _ => &self.work,
        }
    }

    /// Whether the current work did nothing but commit files of a verified one.
    pub(crate) fn has_only_committed_previous_work(&self) -> bool {
        let Some(previous) = &self.previous_work else { return false };
        let is_newly_committed = |change: &FileChange| {
            self.work.committed_paths.contains(&change.path)
                && !previous.work.committed_paths.contains(&change.path)
        };
        previous.status == WorkStatus::Verified
            && self.round.is_none()
            && self.work.compute_status() == WorkStatus::Answered
            && previous.work.changes.iter().any(is_newly_committed)
    }

    /// Replaces the work with an empty one, and returns it.
    fn suspend_work(&mut self) -> SuspendedWork {
        let status = self.compute_status();
        let mut batch_ids = Vec::new();
        for batch in self.batches.iter_mut().skip(self.prior_batch_count) {
            batch_ids.extend(mem::take(&mut batch.is_in_current_work).then_some(batch.id));
        }
        SuspendedWork {
            work: mem::take(&mut self.work),
            round: self.round.take(),
            status,
            batch_ids,
            verification_index: self.transcript.verification_index.take(),
            prior_execution_count: mem::replace(
                &mut self.prior_execution_count,
                self.executions.len(),
            ),
            prior_batch_count: mem::replace(&mut self.prior_batch_count, self.batches.len()),
            prior_write_count: mem::replace(&mut self.prior_write_count, self.writes.len()),
            write_count: self.writes.len(),
        }
    }

    /// Replaces the work with an empty one, and keeps it as the previous work if it has changes.
    pub(super) fn close_work(&mut self) {
        let suspended = self.suspend_work();
        if suspended.work.has_changes() {
            self.previous_work = Some(Arc::new(suspended));
        }
    }

    pub(super) fn apply_review_started(&mut self, text: &Arc<str>) {
        self.clear_decisions();
        self.work_before_review = Some(Arc::new(self.suspend_work()));
        self.set_default_title(text);
        self.transcript.push(TranscriptEntry::UserMessage(text.clone()));
        self.context.history.push_user_message(text.clone(), Vec::new());
        self.work.requests.push(text.clone());
    }

    pub(super) fn apply_work_restored(&mut self) {
        let suspended = self.work_before_review.take().or_else(|| self.previous_work.take());
        let Some(suspended) = suspended.map(Arc::unwrap_or_clone) else { return };
        self.clear_decisions();
        let replaced_work = mem::replace(&mut self.work, suspended.work);
        self.work.committed_paths.extend(replaced_work.committed_paths);
        self.round = suspended.round;
        self.transcript.verification_index = suspended.verification_index;
        self.prior_execution_count = suspended.prior_execution_count;
        self.prior_batch_count = suspended.prior_batch_count;
        self.prior_write_count = suspended.prior_write_count;
        for batch in self.batches.iter_mut().skip(suspended.prior_batch_count) {
            batch.is_in_current_work = suspended.batch_ids.contains(&batch.id);
        }
        let mut later_writes = self.writes.iter().skip(suspended.write_count);
        // One of its batches was undone or redone meanwhile.
        if later_writes.any(|(id, _)| suspended.batch_ids.contains(id)) {
            self.recompute_net_changes();
        }
    }
}
