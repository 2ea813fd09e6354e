//! Applies events to the state. Every prefix of a journal yields a state that can be resumed.

mod batches;
mod commands;
mod criteria;
mod decisions;
mod rewind;
mod suspension;

use std::sync::Arc;

use super::user_message::strip_prompt_block;
use super::{
    AgentContext, BatchState, ConversationState, DecisionRequest, Event, ExecutionState,
    NoticeLevel, PendingEffect, StopReason, TranscriptEntry,
};
use crate::model::{Reply, Usage};
use crate::round;
use crate::text_format::truncate_line;
use crate::verify::{Waiver, WaiverTarget};
use crate::work::WorkStatus;

const MAX_TITLE_LENGTH: usize = 80;

impl ConversationState {
    pub fn apply_event(&mut self, event: &Event) {
        self.add_message_checkpoint(event);
        match event {
            Event::Started => self.is_running = true,
            Event::Stopped(reason) => self.apply_stopped(reason),
            Event::Notice { level, text } => self.transcript.push_notice(*level, text),

            Event::UserMessage { text, images } => {
                let sent_text = strip_prompt_block(text).map_or_else(|| text.clone(), Arc::from);
                self.transcript.push(TranscriptEntry::UserMessage(sent_text));
                self.context.history.push_user_message(text.clone(), images.clone());
                self.record_user_input(text.clone());
                self.work.withdrawable_criteria_count = self.work.criteria.len();
                self.clear_decisions();
            }
            Event::FilesAttached { text, images } => {
                self.context.history.push_user_message(text.clone(), images.clone());
                self.unanswered_inputs.clear();
            }
            Event::MessageQueued(text) => self.message_queue.push(text.clone()),
            Event::QueueCleared => self.message_queue.clear(),
            Event::SystemMessage(text) => self.context.history.push_system_message(text.clone()),
            Event::ReminderSent(text) => {
                self.context.history.push_system_message(text.clone());
                self.reminder_count += 1;
            }
            Event::ReplyDelta { text, reasoning } => {
                self.transcript.append_reply_delta(text, reasoning)
            }
            Event::ReplyDiscarded => self.transcript.discard_partial_reply(),
            Event::ReplyCompleted { reply, usage } => self.apply_reply_completed(reply, *usage),
            Event::ToolResult(result) => {
                self.context.history.push_tool_result(result);
                self.clear_decisions();
                if let Some(activity) = &result.activity {
                    self.transcript.push_activity(activity);
                }
            }

            Event::FileRead { path, hash, part } => self.context.record_read(path, *hash, *part),
            Event::FilesChanged(paths) => self.context.invalidate_files(paths),
            Event::EnvironmentDescribed(text) => self.environment = text.clone(),
            Event::InstructionsLoaded(directory) => {
                self.context.instruction_directories.insert(directory.clone());
            }
            Event::Pruned { message_count } => {
                self.context.history.prune_tool_results(*message_count);
                self.usage.context_tokens = 0;
            }
            Event::Compacted { message_count, summary, usage } => {
                self.context.compact(*message_count, summary.clone());
                self.usage.add_request(*usage);
                self.usage.context_tokens = 0;
            }
            Event::SubAgentReplied { usage } => {
                let context_tokens = self.usage.context_tokens;
                self.usage.add_request(*usage);
                self.usage.context_tokens = context_tokens;
            }
            Event::ContextCleared => {
                self.context = AgentContext::default();
                self.usage.context_tokens = 0;
            }
            Event::Rewound(rewind) => self.apply_rewound(rewind),

            Event::WorkStarted => self.apply_work_started(),
            Event::ReviewStarted(text) => self.apply_review_started(text),
            Event::WorkRestored => self.apply_work_restored(),
            Event::PlanSet(plan) => self.work.plan = Some(plan.clone()),
            Event::CriteriaAdded { criteria, by_user } => {
                self.apply_criteria_added(criteria, *by_user)
            }
            Event::CriterionWithdrawn { id, reason, by_user } => {
                self.apply_criterion_withdrawn(*id, reason, *by_user)
            }
            Event::TestsWaived => self.apply_waived(&Waiver::for_all_subjects(WaiverTarget::Tests)),
            Event::Waived(waiver) => self.apply_waived(waiver),
            Event::ChangeTypeSet { change_type, by_user } => {
                self.apply_change_type_set(*change_type, *by_user)
            }
            Event::ChecksDetected(checks) => self.work.detected_checks = Some(checks.clone()),
            Event::AuditStarted(changes) => {
                self.work.changes = changes.clone();
                self.work.is_audit = true;
            }
            Event::HunksProbed(report) => self.work.probes = Some(report.clone()),
            Event::CheckDeclined(check) => self.apply_check_declined(check),
            Event::BaselineStarted(time) => self.work.started_at = Some(*time),
            Event::StandingChecksSet(checks) => self.work.standing_checks = Some(checks.clone()),
            Event::Verified(report) => self.apply_verified(report),
            Event::Rechecked(report) => self.apply_rechecked(report.clone()),

            Event::BatchProposed { summary, plan } => self.apply_batch_proposed(summary, plan),
            Event::BatchDropped { batch, reason } => {
                self.close_batch(*batch, BatchState::Dropped, reason)
            }
            Event::WriteStarted(write) => self.pending_write = Some(write.clone()),
            Event::WriteCommitted => self.apply_write_committed(),
            Event::WriteAborted => self.pending_write = None,
            Event::MarkedAsUserEdit { batch, path } => self.apply_marked_as_user_edit(*batch, path),

            Event::TrackingStarted(window) => self.tracking_window = Some(window.clone()),
            Event::TrackingEnded { diff, outputs } => self.apply_tracking_ended(diff, outputs),
            Event::CommandStarted { request, initiator, fingerprint, context } => {
                self.apply_command_started(request, *initiator, *fingerprint, *context);
            }
            Event::CommandFinished { run, output } => self.apply_command_finished(*run, output),
            Event::Committed { batch, commits } => self.apply_committed(*batch, commits),
            Event::McpCallStarted => {
                self.context.history.effect = Some(PendingEffect::McpCall);
                self.work.first_reusable_run = self.work.runs.len();
            }

            Event::DecisionRequested(request) => self.apply_decision_requested(request),
            Event::DecisionMade(response) => self.apply_decision_made(response),
            Event::Round(event) => self.apply_round_event(event),
        }
    }

    fn apply_stopped(&mut self, reason: &StopReason) {
        self.is_running = false;
        self.mark_running_command_unknown();
        // No tool result follows these requests, so the end of the turn consumes their responses.
        self.consume_responses(|request| {
            matches!(request, DecisionRequest::Plan(_) | DecisionRequest::Commit(_))
        });
        let partial_text = self.transcript.interrupt_reply().filter(|text| !text.trim().is_empty());
        match reason {
            StopReason::AuxiliaryFinished => return,
            StopReason::Finished | StopReason::AwaitingInput => {}
            StopReason::Interrupted => {
                if let Some(text) = partial_text {
                    self.context.history.push_reply(Arc::new(Reply { text, ..Reply::default() }));
                    self.context.history.push_system_message("Your reply was interrupted there.");
                }
                if self.pending_decision.is_none() {
                    self.transcript.push_notice(NoticeLevel::Info, "Interrupted");
                }
            }
            StopReason::NoProgress(message) => {
                self.transcript.push_notice(NoticeLevel::Warning, message)
            }
            StopReason::Error(message) => self.transcript.push_notice(NoticeLevel::Error, message),
        }
        // An undo during the turn must not hide its failure.
        self.work.is_undone &= !matches!(reason, StopReason::Error(_) | StopReason::NoProgress(_));
        self.stop_reason = reason.clone();
        self.work.was_verified |= self.compute_status() == WorkStatus::Verified;
    }

    /// Records user input that may change the requirements of the work.
    fn record_user_input(&mut self, text: Arc<str>) {
        self.set_default_title(&text);
        self.unanswered_inputs.push(text.clone());
        self.work.requests.push(text);
        self.work.is_undone = false;
        self.work.first_reusable_run = self.work.runs.len();
        self.has_changes_since_user_input = false;
        self.reminder_count = 0;
    }

    fn set_default_title(&mut self, text: &str) {
        if self.title.is_empty() {
            self.title = truncate_line(text, MAX_TITLE_LENGTH).into_owned();
        }
    }

    fn apply_reply_completed(&mut self, reply: &Arc<Reply>, usage: Option<Usage>) {
        self.transcript.complete_reply(&reply.text, &reply.reasoning);
        self.context.history.push_reply(reply.clone());
        self.unanswered_inputs.clear();
        self.usage.add_request(usage);
    }

    fn apply_work_started(&mut self) {
        self.clear_decisions();
        let first_execution_index = self.prior_execution_count;
        self.close_work();
        self.stop_reason = StopReason::Finished;
        self.context.file_read_states.retain(|_, read_state| read_state.has_been_read());
        if self.is_eviction_enabled {
            self.transcript.evict_entries();
            for execution in self.executions.iter_mut().skip(first_execution_index) {
                if let ExecutionState::Finished(output) = &mut execution.state {
                    output.output = String::new();
                    output.tests = None;
                }
            }
        }
    }

    /// Makes each new work evict the transcript entries and command output of earlier work, which
    /// bounds memory use. The journal retains them.
    pub(crate) fn enable_transcript_eviction(&mut self) {
        self.is_eviction_enabled = true;
    }

    fn apply_round_event(&mut self, event: &round::Event) {
        let is_first_event = self.round.is_none();
        let round = self.round.get_or_insert_default();
        round.apply_event(event);
        if is_first_event {
            let request: Arc<str> = round.request().into();
            self.transcript.push(TranscriptEntry::UserMessage(request.clone()));
            self.record_user_input(request);
        }
        if let round::Event::CommandAcknowledged(command) = event {
            self.unknown_outcome_commands.remove(command);
        }
        self.reminder_count = 0;
        self.clear_decisions();
        if let Some(text) = event.format_notice() {
            self.transcript.push_notice(NoticeLevel::Info, text);
        }
        if let Some(summary) = event.summary() {
            self.transcript.push(TranscriptEntry::Summary(summary.clone()));
        }
    }
}
