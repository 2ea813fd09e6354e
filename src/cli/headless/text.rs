//! The text format: results on stdout, progress on stderr.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};

use crate::cli::console::{print_error, print_line, print_progress};
use crate::cli::report_table;
use crate::conversation::{
    Batch, BatchState, CommitProposal, ConversationState, Decision, DecisionRequest, Event,
    StopReason,
};
use crate::id::ConversationId;
use crate::model::Reply;
use crate::round::RoundOutcome;
use crate::shell::CommandOutput;
use crate::text_format::{escape_control_characters, format_count, join_truncated};
use crate::verify::VerificationReport;
use crate::work::WorkStatus;

const MAX_LISTED_FILES: usize = 20;

#[derive(Debug)]
pub(crate) struct TextPrinter {
    /// Whether reply deltas are printed as they arrive. True if stdout is a terminal.
    streams_replies: bool,
    /// Whether the last output was a reply delta, so that its line is not terminated yet.
    has_partial_reply: bool,
}

impl Default for TextPrinter {
    fn default() -> Self {
        Self { streams_replies: io::stdout().is_terminal(), has_partial_reply: false }
    }
}

impl TextPrinter {
    /// `batch` is the batch that `event` created or updated.
    pub(super) fn print_event(
        &mut self,
        event: &Event,
        batch: Option<&Batch>,
        state: &ConversationState,
    ) -> io::Result<()> {
        if let Event::ReplyDelta { text, .. } = event {
            return self.print_reply_delta(text);
        }
        let has_streamed = std::mem::take(&mut self.has_partial_reply);
        if has_streamed {
            print_line("")?;
        }
        match event {
            Event::ReplyCompleted { reply, .. } if !has_streamed => return print_reply(reply),
            Event::ToolResult(result) => result.activity.iter().for_each(print_progress),
            Event::PlanSet(plan) => print_progress(plan),
            Event::CommandStarted { context, .. } if context.is_syntax_check => {}
            Event::CommandStarted { request, context, .. } => {
                let command = context.format_command(&request.command);
                match context.format_label() {
                    Some(label) => print_progress(format_args!("$ {command}  ({label})")),
                    None => print_progress(format_args!("$ {command}")),
                }
            }
            Event::CommandFinished { run, output } if state.displayed_execution(*run).is_some() => {
                print_command_result(output)
            }
            Event::Verified(report) if state.is_reviewing() => {
                return report_table::print_report(report);
            }
            Event::Verified(report) if report.has_failures() && !state.work.is_audit => {
                print_progress(report)
            }
            Event::DecisionRequested(request) => return print_decision_request(request),
            Event::Notice { text, .. } | Event::Stopped(StopReason::NoProgress(text)) => {
                print_progress(text)
            }
            Event::Stopped(StopReason::Error(reason)) => print_error(reason),
            Event::Round(event) => {
                event.format_notice().iter().for_each(print_progress);
                return event.summary().into_iter().try_for_each(print_line);
            }
            _ => batch.into_iter().for_each(print_batch),
        }
        Ok(())
    }

    fn print_reply_delta(&mut self, text: &str) -> io::Result<()> {
        if !self.streams_replies || text.is_empty() {
            return Ok(());
        }
        self.has_partial_reply = true;
        io::stdout().write_all(escape_control_characters(text).as_bytes())?;
        io::stdout().flush()
    }
}

/// Prints the last report, the status, and the command line that continues the conversation.
pub(crate) fn print_result(
    id: &ConversationId,
    state: &ConversationState,
    unprinted_decision: Option<&Decision>,
) -> io::Result<()> {
    if let Some(report) = &state.work.report
        && should_print_report(report, state)
    {
        report_table::print_report(report)?;
    }
    if let Some(decision) = unprinted_decision {
        print_decision_request(&decision.request)?;
    }
    let change_type =
        state.work.change_type.map(|claim| format!(", change type {}", claim.change_type));
    let change_type = change_type.unwrap_or_default();
    let status = state.compute_status();
    if state.work.is_audit {
        print_line(format_args!("Status: {status}{change_type}"))?;
        return format_audit_hint(state).map_or(Ok(()), print_line);
    }
    print_line(format_args!("Status: {status} (conversation {id}){change_type}"))?;
    format_resume_hint(id, state).map_or(Ok(()), print_line)
}

fn format_audit_hint(state: &ConversationState) -> Option<String> {
    let flags = format_waiver_flags(state).map(|flags| format!("Accept: run it again with{flags}"));
    // An audit approves every command that can be confined.
    flags.or_else(|| state.pending_decision().map(|_| "Approve: pass --no-sandbox".to_owned()))
}

/// The flags that would make the report pass, unless another decision comes first.
fn format_waiver_flags(state: &ConversationState) -> Option<String> {
    let is_waiver = |decision: &Decision| matches!(decision.request, DecisionRequest::Waiver(_));
    if !state.pending_decision().is_none_or(is_waiver) {
        return None;
    }
    let targets = state.work.report.as_ref()?.suggest_waivers()?;
    let flags: BTreeSet<String> =
        targets.iter().map(|target| format!(" --waive {target}")).collect();
    Some(String::from_iter(flags))
}

fn format_resume_hint(id: &ConversationId, state: &ConversationState) -> Option<String> {
    let resume_command = format!("surety run --resume {id}");
    if let Some(flags) = format_waiver_flags(state) {
        return Some(format!(
            "Accept: {resume_command}{flags}\nReject: {resume_command} \"feedback\""
        ));
    }
    let Some(decision) = state.pending_decision() else {
        let is_resumable = state.can_resume() && state.compute_status() != WorkStatus::Answered;
        return is_resumable.then(|| format!("Continue: {resume_command}"));
    };
    let approval_hint = format!("Review: surety resume {id}\nApprove all: {resume_command} --yes");
    Some(match &decision.request {
        DecisionRequest::Confirm(proposal) => format!(
            "Confirm: {resume_command} --confirm {}\nRevise:  {resume_command} \"feedback\"",
            proposal.version
        ),
        DecisionRequest::Question { .. } | DecisionRequest::Choice { .. } => {
            format!("Answer: {resume_command} \"answer\"")
        }
        DecisionRequest::Command { warnings, .. }
        | DecisionRequest::Commit(CommitProposal { warnings, .. })
            if warnings.iter().any(|warning| warning.is_unconfined() || warning.is_access()) =>
        {
            format!("{approval_hint} --no-sandbox")
        }
        _ => approval_hint,
    })
}

/// A round prints its own results, which remain valid until a later change fails a check.
fn should_print_report(report: &VerificationReport, state: &ConversationState) -> bool {
    state
        .round
        .as_ref()
        .is_none_or(|round| round.outcome() == Some(RoundOutcome::Verified) && !report.is_passed())
}

/// Text that accompanies tool calls is progress, so only a reply without calls goes to stdout.
fn print_reply(reply: &Reply) -> io::Result<()> {
    match reply.text.trim() {
        "" => Ok(()),
        text if reply.calls.is_empty() => print_line(text),
        text => {
            print_progress(text);
            Ok(())
        }
    }
}

fn print_command_result(output: &CommandOutput) {
    let test_count =
        output.tests.as_ref().map(|tests| format_count(tests.count_executed(), "test"));
    match test_count {
        Some(test_count) => print_progress(format_args!("  {}, {test_count}", output.termination)),
        None => print_progress(format_args!("  {}", output.termination)),
    }
}

fn print_batch(batch: &Batch) {
    let Batch { id, state, summary, close_reason, .. } = batch;
    let files = join_truncated(batch.changes.iter(), MAX_LISTED_FILES);
    match state {
        BatchState::Proposed => print_progress(format_args!("{id} {summary}")),
        BatchState::Applied | BatchState::Undone if files.is_empty() => {}
        BatchState::Applied | BatchState::Undone => {
            print_progress(format_args!("{id} {state}: {files}"))
        }
        BatchState::Rejected | BatchState::Dropped => {
            print_progress(format_args!("{id} {state}: {close_reason}"))
        }
    }
    for line in batch.describe_hidden_changes(MAX_LISTED_FILES) {
        print_progress(format_args!("{id} {state}. {line}"));
    }
    if !batch.unrestorable_files.is_empty() {
        print_progress(format_args!(
            "{id} cannot restore: {}",
            join_truncated(&batch.unrestorable_files, MAX_LISTED_FILES)
        ));
    }
}

fn print_decision_request(request: &DecisionRequest) -> io::Result<()> {
    if let DecisionRequest::Confirm(proposal) = request {
        print_line(&proposal.document)?;
    }
    print_line(request)?;
    match request {
        DecisionRequest::Question { options, .. } | DecisionRequest::Choice { options, .. } => {
            (1..)
                .zip(options)
                .try_for_each(|(number, option)| print_line(format_args!("  {number}. {option}")))
        }
        DecisionRequest::Command { warnings, .. }
        | DecisionRequest::Commit(CommitProposal { warnings, .. }) => {
            warnings.iter().try_for_each(print_line)
        }
        _ => Ok(()),
    }
}
