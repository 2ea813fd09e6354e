//! The state of a conversation after a prefix of its events.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{
    AgentContext, Batch, BatchState, Checkpoint, CommandExecution, Decision, DecisionRequest,
    DecisionResponse, ExecutionState, PendingEffect, PendingWrite, StopReason, SuspendedWork,
    TrackingWindow, Transcript,
};
use crate::change::{BatchWrite, FileChange, GarbageRoots};
use crate::id::{BatchId, CheckpointId, DecisionId, RunId};
use crate::model::Usage;
use crate::round::{Round, RoundOutcome};
use crate::work::{WorkState, WorkStatus};
use crate::workspace::RelPath;

#[derive(Debug, Clone, Default)]
pub struct ConversationState {
    /// The first user message, truncated.
    pub title: String,
    pub transcript: Transcript,
    pub context: AgentContext,
    /// The latest description of the environment in the system prompt.
    pub environment: Arc<str>,
    pub work: WorkState,
    /// The round that the current work belongs to, finished or not.
    pub round: Option<Round>,
    pub batches: Vec<Batch>,
    pub executions: Vec<CommandExecution>,
    /// The IDs of the `executions` that were started in the background.
    pub jobs: Vec<RunId>,
    pub decisions: Vec<Decision>,
    pub message_queue: Vec<String>,
    /// The user's messages, answers and feedback since the last reply or attachment.
    pub unanswered_inputs: Vec<Arc<str>>,
    pub is_running: bool,
    /// The reason why the last non-auxiliary operation ended.
    pub stop_reason: StopReason,
    pub usage: UsageTotals,

    /// The command lines that were started and have no recorded outcome.
    pub unknown_outcome_commands: BTreeSet<String>,
    pub tracking_window: Option<TrackingWindow>,
    /// A write whose outcome is not journaled yet.
    pub pending_write: Option<PendingWrite>,
    /// The last committed transaction, whose commit marker is kept until the journal is synced.
    pub last_transaction_tag: Option<String>,
    /// Whether the work changed files after the last user input.
    pub has_changes_since_user_input: bool,
    /// The number of reminders sent since the last user input or round event.
    pub reminder_count: usize,

    pub(super) pending_decision: Option<DecisionId>,
    /// Decisions whose responses have not been fully acted on.
    pub(super) unconsumed_decisions: Vec<DecisionId>,
    /// Every application, undo and redo, in order.
    pub writes: Vec<BatchWrite>,
    /// The number of batches that were applied, including those undone later.
    pub applied_batch_count: usize,
    /// The number of `executions` before the current work, and likewise of `batches` and `writes`.
    pub prior_execution_count: usize,
    pub(super) prior_batch_count: usize,
    pub(super) prior_write_count: usize,
    pub(super) is_eviction_enabled: bool,
    /// The latest earlier work that has changes.
    pub(super) previous_work: Option<Arc<SuspendedWork>>,
    pub(super) work_before_review: Option<Arc<SuspendedWork>>,
    /// The checkpoints of every branch, in the order in which they were added.
    pub checkpoints: Vec<Checkpoint>,
    /// The checkpoints of the messages that no rewind has taken back, oldest first.
    pub(super) branch: Vec<CheckpointId>,
    /// The number of transactions that wrote a Record.
    pub(super) record_write_count: usize,
}

/// The total usage of the conversation's model requests, as reported by the server.
#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize)]
pub struct UsageTotals {
    pub requests: u64,
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// The cost in US dollars, if the server reports it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// The token count of the history at the last reply, or zero if it is unknown.
    pub context_tokens: u64,
}

impl UsageTotals {
    pub(super) fn add_request(&mut self, usage: Option<Usage>) {
        let usage = usage.unwrap_or_default();
        self.requests += 1;
        self.input_tokens = self.input_tokens.saturating_add(usage.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(usage.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(usage.output_tokens);
        self.context_tokens = usage.input_tokens.saturating_add(usage.output_tokens);
        self.cost = self.cost.into_iter().chain(usage.cost).reduce(|sum, cost| sum + cost);
    }
}

impl ConversationState {
    /// Returns the status as of the last stop. It is not final while [`Self::is_running`] is true.
    pub fn compute_status(&self) -> WorkStatus {
        match (&self.stop_reason, self.round.as_ref().map(Round::outcome)) {
            (_, None) if self.work.is_undone && self.pending_decision.is_none() => {
                WorkStatus::Undone
            }
            (StopReason::Error(_), _) => WorkStatus::Failed,
            _ if self.pending_decision.is_some() => WorkStatus::Pending,
            (_, Some(Some(RoundOutcome::Verified))) => self.compute_round_status(),
            (_, Some(Some(RoundOutcome::Failed))) => WorkStatus::Failed,
            (_, Some(_)) => WorkStatus::Pending,
            (StopReason::Finished | StopReason::AuxiliaryFinished, None) => {
                self.work.compute_status()
            }
            (_, None) if self.work.compute_status() == WorkStatus::Failed => WorkStatus::Failed,
            (_, None) => WorkStatus::Pending,
        }
    }

    /// A verified round remains verified only while its last verification report passes.
    fn compute_round_status(&self) -> WorkStatus {
        match &self.work.report {
            Some(report) if report.has_failures() => WorkStatus::Failed,
            Some(report) if !report.is_passed() => WorkStatus::Pending,
            _ => WorkStatus::Verified,
        }
    }

    pub(crate) fn active_round(&self) -> Option<&Round> {
        self.round.as_ref().filter(|round| round.outcome().is_none())
    }

    /// Whether the work is unfinished and the engine is idle.
    pub fn can_resume(&self) -> bool {
        let is_unfinished = match &self.round {
            Some(round) => round.outcome().is_none(),
            None => {
                !self.work.requests.is_empty()
                    && matches!(self.compute_status(), WorkStatus::Pending | WorkStatus::Failed)
            }
        };
        is_unfinished && !self.is_running
    }

    /// Whether the pending decision is about rows of the report that need the user.
    pub(crate) fn is_waiver_pending(&self) -> bool {
        (self.pending_decision())
            .is_some_and(|pending| matches!(pending.request, DecisionRequest::Waiver(_)))
    }

    /// Whether the next request starts a new work.
    pub(crate) fn is_work_finished(&self) -> bool {
        match &self.round {
            Some(round) => round.outcome().is_some(),
            None if self.work.requests.is_empty() => false,
            None if self.work.was_verified => true,
            None => match self.compute_status() {
                WorkStatus::Answered => true,
                // The user's own criteria still apply to another attempt.
                WorkStatus::Undone => !self.work.has_user_criteria(),
                WorkStatus::Pending | WorkStatus::Failed | WorkStatus::Verified => false,
            },
        }
    }

    pub(crate) fn is_running_command(&self) -> bool {
        self.executions.last().is_some_and(|execution| execution.state == ExecutionState::Running)
            || (self.is_running && self.context.history.effect() == Some(PendingEffect::McpCall))
    }

    /// The files that a batch of the current work created, whether or not they still exist.
    pub fn list_created_paths(&self) -> impl Iterator<Item = &RelPath> {
        let batches = self.batches.iter().skip(self.prior_batch_count);
        let changes = batches.flat_map(|batch| batch.changes.iter());
        changes.filter(|change| change.before.is_none()).map(|change| &change.path)
    }

    /// Like [`Self::execution`], but `None` for a syntax check, which front ends do not show.
    pub fn displayed_execution(&self, id: RunId) -> Option<&CommandExecution> {
        self.execution(id).filter(|execution| !execution.context.is_syntax_check)
    }

    pub fn batch(&self, id: BatchId) -> Option<&Batch> {
        self.batches.get(id.0.checked_sub(1)?)
    }

    /// Like [`Self::batch`], but `None` unless the batch's command only committed.
    pub(crate) fn find_commit_batch(&self, id: BatchId) -> Option<&Batch> {
        self.batch(id).filter(|batch| !batch.commits.is_empty())
    }

    pub fn execution(&self, id: RunId) -> Option<&CommandExecution> {
        self.executions.get(id.0.checked_sub(1)?)
    }

    pub fn decision(&self, id: DecisionId) -> Option<&Decision> {
        self.decisions.get(id.0.checked_sub(1)?)
    }

    /// Returns the decision that awaits a user response.
    pub fn pending_decision(&self) -> Option<&Decision> {
        self.decision(self.pending_decision?)
    }

    /// Returns the unconsumed response to an earlier decision equal to `request`.
    pub(crate) fn find_response(&self, request: &DecisionRequest) -> Option<&DecisionResponse> {
        let mut decisions = self.unconsumed_decisions.iter().filter_map(|&id| self.decision(id));
        decisions.rfind(|decision| decision.request == *request)?.response.as_ref()
    }

    /// Returns the request of the latest decision, if it is pending or its response is unconsumed.
    pub(crate) fn find_open_request(&self) -> Option<&DecisionRequest> {
        let Decision { id, request, .. } = self.decisions.last()?;
        let is_open = self.pending_decision == Some(*id) || self.unconsumed_decisions.contains(id);
        is_open.then_some(request)
    }

    /// Returns the response that `command` got together with an earlier one of the last reply.
    pub(crate) fn find_group_response(&self, command: &str) -> Option<&DecisionResponse> {
        let decision = self.decision(self.context.history.group_decision?)?;
        let DecisionRequest::Command { later_commands, .. } = &decision.request else {
            return None;
        };
        let is_member = later_commands.iter().any(|member| member == command);
        if is_member { decision.response.as_ref() } else { None }
    }

    /// Returns the default target of undo and redo: the most recently written batch in `state`.
    /// One in which a check only rewrote hidden files is selected only if there is no other.
    pub(crate) fn find_latest_batch(&self, state: BatchState) -> Option<BatchId> {
        let batches = self.writes.iter().rev().filter_map(|&(id, _)| self.batch(id));
        let candidates = batches.filter(|batch| batch.state == state && batch.has_changes());
        let is_side_effect =
            |batch: &&Batch| state == BatchState::Applied && batch.is_check_side_effect;
        candidates.min_by_key(is_side_effect).map(|batch| batch.id)
    }

    /// Adds to `roots` the data that garbage collection must keep for this conversation.
    pub(crate) fn add_garbage_roots(&self, roots: &mut GarbageRoots) {
        let proposed = self.batches.iter().map(|batch| &batch.changes);
        let written = self.writes.iter().map(|(_, changes)| changes);
        let pending = self.pending_write.iter().map(|write| &write.changes);
        let change_lists = proposed.chain(written).chain(pending);
        roots
            .blobs
            .extend(change_lists.flat_map(|changes| changes.iter()).flat_map(FileChange::hashes));
        roots.blobs.extend(self.tracking_window.iter().map(|window| window.snapshot));
        let candidate = self.active_round().and_then(|round| round.candidate);
        roots.blobs.extend(candidate.map(|candidate| candidate.snapshot));
        roots
            .blobs
            .extend(self.checkpoints.iter().filter_map(|checkpoint| checkpoint.candidate_snapshot));
        let pending_tag = self.pending_write.iter().map(|write| &write.transaction_tag);
        roots.transaction_tags.extend(pending_tag.chain(&self.last_transaction_tag).cloned());
    }
}
