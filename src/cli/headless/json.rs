//! The `--json` format: one object per line, printed as each event arrives.

use std::io::{self, Write};

use serde_json::Value;

use crate::conversation::{Batch, ConversationState, Decision, Event, NoticeLevel, StopReason};
use crate::export::json;
use crate::id::ConversationId;

/// `batch` is the batch that `event` created or updated.
pub(crate) fn print_event(
    event: &Event,
    batch: Option<&Batch>,
    state: &ConversationState,
) -> io::Result<()> {
    let object = match event {
        Event::ReplyCompleted { reply, .. } if !reply.text.trim().is_empty() => {
            Some(json::serialize_message("assistant", &reply.text))
        }
        Event::ToolResult(result) => result.activity.as_deref().map(json::serialize_activity),
        Event::PlanSet(plan) => Some(json::serialize_plan(plan)),
        Event::CommandFinished { run, .. } => {
            state.displayed_execution(*run).map(json::serialize_execution)
        }
        Event::Verified(report) | Event::Rechecked(report) => {
            Some(json::serialize_verification(report))
        }
        Event::DecisionRequested(request) => Some(json::serialize_decision_request(request)),
        Event::Notice { level, text } => Some(json::serialize_notice(*level, text)),
        Event::Stopped(StopReason::NoProgress(reason)) => {
            Some(json::serialize_notice(NoticeLevel::Warning, reason))
        }
        Event::Stopped(StopReason::Error(reason)) => {
            Some(json::serialize_notice(NoticeLevel::Error, reason))
        }
        Event::Round(event) => return print_objects(json::serialize_round_event(event)),
        _ => batch.map(json::serialize_batch),
    };
    print_objects(object)
}

pub(crate) fn print_result(
    id: &ConversationId,
    state: &ConversationState,
    unprinted_decision: Option<&Decision>,
    has_printed_report: bool,
) -> io::Result<()> {
    if !has_printed_report {
        print_objects(state.work.report.as_ref().map(json::serialize_verification))?;
    }
    print_objects(
        unprinted_decision.map(|decision| json::serialize_decision_request(&decision.request)),
    )?;
    print_objects([json::serialize_result(id, state)])
}

fn print_objects(objects: impl IntoIterator<Item = Value>) -> io::Result<()> {
    objects
        .into_iter()
        .try_for_each(|object| io::stdout().write_all(format!("{object}\n").as_bytes()))
}
