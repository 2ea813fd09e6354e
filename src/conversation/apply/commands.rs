//! Applies command events.

use crate::change::{ChangeCategory, FileChange, SnapshotDiff};
use crate::conversation::{
    CommandExecution, CommandInitiator, ConversationState, DecisionRequest, DecisionResponse,
    ExecutionState, NoticeLevel, PendingEffect, TranscriptEntry,
};
use crate::id::{BatchId, RunId};
use crate::shell::allow_rules::is_read_only;
use crate::shell::{CommandOutput, CommandRequest};
use crate::verify::{CommandRun, RunContext};
use crate::workspace::Hash;
use crate::workspace::git::Commit;

impl ConversationState {
    pub(super) fn apply_command_started(
        &mut self,
        request: &CommandRequest,
        initiator: CommandInitiator,
        fingerprint: Hash,
        context: RunContext,
    ) {
        let id = RunId::from_index(self.executions.len());
        self.executions.push(CommandExecution {
            id,
            request: request.clone(),
            initiator,
            state: ExecutionState::Running,
            fingerprint,
            context,
            entry_index: (!context.is_syntax_check)
                .then(|| self.transcript.push(TranscriptEntry::Command(id))),
        });
        self.jobs.extend(request.background.then_some(id));
        self.unknown_outcome_commands.remove(&request.command);
        if initiator == CommandInitiator::Agent {
            self.context.history.effect = Some(PendingEffect::Command(id));
        }
        // A response is valid for one execution.
        let is_for_command = |decision: &DecisionRequest| matches!(decision, DecisionRequest::Command { request: approved, .. } if approved.command == request.command);
        let grants_loopback = self
            .consume_responses(|decision| is_for_command(decision) && decision.requests_loopback());
        self.work.has_loopback_access |= grants_loopback;
        let was_approved = self.consume_responses(is_for_command) || grants_loopback;
        let group_response = self.find_group_response(&request.command);
        if (was_approved || group_response.is_some_and(DecisionResponse::is_approval))
            && !request.background
            && !context.is_read_only
        {
            self.work.approved_commands.insert(request.command.clone());
        }
    }

    /// A command that changed visible files or git's state needs a new approval to run again.
    pub(super) fn expire_approval(&mut self, command: &str, diff: &SnapshotDiff) {
        let is_git = |change: &FileChange| matches!(change.category, ChangeCategory::Git { .. });
        if !diff.changes.is_empty() || diff.hidden_changes.iter().any(is_git) {
            self.work.approved_commands.remove(command);
        }
    }

    pub(super) fn apply_committed(&mut self, batch: Option<BatchId>, commits: &[Commit]) {
        let files = commits.iter().flat_map(|commit| &commit.files);
        self.work.committed_paths.extend(files.map(|file| file.path.clone()));
        let Some(Commit { short_id, subject, .. }) = commits.last() else { return };
        let summary = format!("Committed {short_id}: {subject}");
        match batch.and_then(|id| self.touch_batch(id)) {
            Some(batch) if batch.changes.is_empty() => {
                batch.summary = summary;
                batch.commits = commits.to_vec();
            }
            _ => self.transcript.push_notice(NoticeLevel::Info, summary),
        }
    }

    pub(super) fn apply_command_finished(&mut self, id: RunId, output: &CommandOutput) {
        let Some(execution) = self.executions.iter_mut().rfind(|execution| execution.id == id)
        else {
            return;
        };
        execution.state = ExecutionState::Finished(output.clone());
        execution.entry_index.map(|index| self.transcript.touch_entry(index));
        if execution.context.is_read_only {
            return;
        }
        let command = execution.request.command.clone();
        let may_change_environment = execution.initiator != CommandInitiator::Check
            && output.tests.is_none()
            && !is_read_only(&command);
        if may_change_environment {
            self.work.first_reusable_run = self.work.runs.len();
        }
        if execution.initiator == CommandInitiator::User {
            let CommandOutput { termination, output, .. } = output;
            self.context.history.push_system_message(format!(
                "The user ran `{command}` ({termination}):\n{output}"
            ));
        } else if !execution.request.background {
            self.work.runs.push(CommandRun {
                command,
                outcome: output.clone(),
                fingerprint: execution.fingerprint,
                context: execution.context,
                is_from_agent: execution.initiator == CommandInitiator::Agent,
            });
        }
    }

    /// Commands run sequentially, so only the last execution can be in the `Running` state.
    pub(super) fn mark_running_command_unknown(&mut self) {
        if let Some(execution) = self
            .executions
            .last_mut()
            .filter(|execution| execution.state == ExecutionState::Running)
        {
            execution.state = ExecutionState::OutcomeUnknown;
            execution.entry_index.map(|index| self.transcript.touch_entry(index));
            // A task's check runs at every verification anyway, so repeating it needs no consent.
            let is_repeatable = execution.context.is_isolated()
                || (execution.initiator == CommandInitiator::Check && self.round.is_none());
            if execution.context.is_read_only {
                // It had no effect, so the resumed call runs it again.
                self.context.history.effect = None;
            } else if !is_repeatable {
                self.unknown_outcome_commands.insert(execution.request.command.clone());
            }
        }
    }
}
