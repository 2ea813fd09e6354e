//! Describes batches, commands and reports to the model. Several tools share these texts.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::ToolContext;
use crate::conversation::{
    Batch, BatchOrigin, BatchState, ConversationState, ExecutionState, PendingEffect,
};
use crate::id::RunId;
use crate::session::format_rejection;
use crate::text_format::join_truncated;
use crate::verify::{CheckResult, Verdict, VerificationReport};

pub(crate) const OUTCOME_UNKNOWN_MESSAGE: &str = "It was interrupted, and may have done all, part or none \
    of its work. Look at what it left behind; do not just run it again.";

pub(crate) fn format_batch_result(batch: &Batch) -> String {
    let Batch { id, close_reason, .. } = batch;
    match batch.state {
        BatchState::Applied if batch.changes.is_empty() => format!("{id} holds no change."),
        BatchState::Applied => {
            format!("Applied {id}: {}", join_truncated(batch.changes.iter(), 30))
        }
        BatchState::Undone => format!("{id} was applied, and the user undid it."),
        BatchState::Rejected => {
            let feedback = Some(close_reason.trim()).filter(|text| !text.is_empty());
            format!("{id} was not applied. {}", format_rejection(feedback))
        }
        BatchState::Proposed | BatchState::Dropped => {
            format!("{id} was not applied: {close_reason}")
        }
    }
}

/// Describes the batches that commands caused, from index `first_batch` on.
pub(crate) fn format_captured_batches(state: &ConversationState, first_batch: usize) -> String {
    let mut text = String::new();
    let batches = state.batches.iter().skip(first_batch);
    for batch in batches.filter(|batch| batch.origin == BatchOrigin::Captured) {
        text.push_str("\nIt changed the workspace.");
        if !batch.changes.is_empty() {
            let _ = write!(text, " {}", format_batch_result(batch));
        }
        for line in batch.describe_hidden_changes(10) {
            let _ = write!(text, "\n{line}");
        }
        if !batch.unrestorable_files.is_empty() {
            let files = join_truncated(&batch.unrestorable_files, 10);
            let _ = write!(text, "\nAlso, beyond undo: {files}");
        }
    }
    text
}

pub(crate) fn format_command_result(state: &ConversationState, id: RunId) -> String {
    match state.execution(id).map(|execution| (&execution.state, execution.request.background)) {
        Some((ExecutionState::Finished(output), true)) => output.output.clone(),
        Some((ExecutionState::Finished(output), false)) => output.to_string(),
        _ => OUTCOME_UNKNOWN_MESSAGE.to_owned(),
    }
}

/// The result of the next pending call, if that call is cancelled instead of resumed.
pub(crate) fn format_interrupted_call(state: &ConversationState) -> String {
    match state.context.history.effect() {
        Some(PendingEffect::Batch(id)) if let Some(batch) = state.batch(id) => {
            format_batch_result(batch)
        }
        Some(PendingEffect::Command(id)) => format_command_result(state, id),
        Some(PendingEffect::McpCall) => "Interrupted. It may have had its effect.".to_owned(),
        Some(PendingEffect::Batch(_)) | None => "Interrupted before it was carried out.".to_owned(),
    }
}

/// Formats the table, followed by the output of each failed command.
pub(crate) fn format_report(context: ToolContext, report: &VerificationReport) -> String {
    let work = &context.session.state().work;
    let mut text = report.to_string();
    let failures = report.results().iter().filter(|result| result.status() == Verdict::Failed);
    let commands = BTreeSet::from_iter(failures.filter_map(CheckResult::command));
    for command in commands {
        // If it did not run in this spelling, the model has the output of its own run.
        if let Some(run) = work.find_last_run(command) {
            let output = context.truncate_middle(run.outcome.output.trim_end());
            let _ = write!(text, "\n\n$ {command}\n{output}");
        }
    }
    if report.is_passed() && work.plan.iter().any(|plan| plan.open_steps().next().is_some()) {
        text.push_str("\nThe plan has open steps. Finish them, or update it with set_work.");
    }
    text
}
