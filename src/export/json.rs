//! The objects that `--json` prints. Fields may be added, but are never renamed or removed.

use serde::Serialize;
use serde_json::{Value, json};

use crate::change::summarize_git_changes;
use crate::conversation::{
    Batch, CommandExecution, ConversationState, DecisionRequest, ExecutionState, NoticeLevel,
    TranscriptEntry,
};
use crate::id::ConversationId;
use crate::round::{self, Document};
use crate::shell::Termination;
use crate::verify::{TreeKind, VerificationReport};
use crate::work::{Plan, WorkStatus};

/// Serializes a stored conversation as the objects that `surety run --json` prints.
pub(crate) fn serialize_conversation(id: &ConversationId, state: &ConversationState) -> Vec<Value> {
    let mut objects = Vec::new();
    for entry in state.transcript.entries() {
        match entry {
            TranscriptEntry::UserMessage(text) => objects.push(serialize_message("user", text)),
            TranscriptEntry::Reply { text, .. } if text.trim().is_empty() => {}
            TranscriptEntry::Reply { text, .. } => {
                objects.push(serialize_message("assistant", text))
            }
            TranscriptEntry::Activity(descriptions) => {
                objects.extend(descriptions.iter().map(|text| serialize_activity(text)))
            }
            TranscriptEntry::Batch(id) => objects.extend(state.batch(*id).map(serialize_batch)),
            TranscriptEntry::Command(id) => {
                objects.extend(state.execution(*id).map(serialize_execution))
            }
            TranscriptEntry::Decision(id) => objects.extend(state.decision(*id).map(|decision| {
                let mut object = serialize_decision_request(&decision.request);
                object["answer"] = json!(decision.response);
                object
            })),
            TranscriptEntry::Verification(report) => objects.push(serialize_verification(report)),
            TranscriptEntry::Summary(document) => objects.push(serialize_summary(document)),
            TranscriptEntry::Notice { level, text } => objects.push(serialize_notice(*level, text)),
        }
    }
    objects.extend(state.work.plan.as_ref().map(serialize_plan));
    objects.push(serialize_result(id, state));
    objects
}

pub(crate) fn serialize_message(role: &str, text: &str) -> Value {
    json!({"type": "message", "role": role, "text": text})
}

pub(crate) fn serialize_activity(text: &str) -> Value {
    json!({"type": "activity", "text": text})
}

pub(crate) fn serialize_notice(level: NoticeLevel, text: &str) -> Value {
    json!({"type": "notice", "level": level, "text": text})
}

pub(crate) fn serialize_plan(plan: &Plan) -> Value {
    serialize_with_type("plan", plan)
}

pub(crate) fn serialize_batch(batch: &Batch) -> Value {
    let Batch { id, state, summary, .. } = batch;
    let files: Vec<_> = batch.paths().collect();
    let mut object =
        json!({"type": "batch", "id": id, "state": state, "files": files, "summary": summary});
    let ignored_files: Vec<_> = batch.list_ignored_changes().map(|change| &change.path).collect();
    if !ignored_files.is_empty() {
        object["ignored"] = json!(ignored_files);
    }
    let git_changes = summarize_git_changes(&batch.hidden_changes);
    if !git_changes.is_empty() {
        object["git"] = json!(git_changes);
    }
    if !batch.unrestorable_files.is_empty() {
        object["unrestorable"] = json!(batch.unrestorable_files);
    }
    object
}

pub(crate) fn serialize_execution(execution: &CommandExecution) -> Value {
    let mut object =
        json!({"type": "command", "command": execution.request.command, "ending": "unsettled"});
    if execution.context.tree != TreeKind::Workspace {
        object["tree"] = json!(execution.context.tree);
    }
    if let ExecutionState::Finished(output) = &execution.state {
        let (termination, exit_code) = match output.termination {
            Termination::Exited(code) => ("exited", Some(code)),
            Termination::TimedOut => ("timed_out", None),
            Termination::Stopped => ("stopped", None),
        };
        object["ending"] = termination.into();
        object["exit"] = exit_code.into();
        object["output"] = output.output.as_str().into();
    }
    object
}

pub(crate) fn serialize_verification(report: &VerificationReport) -> Value {
    serialize_with_type("verification", report)
}

pub(crate) fn serialize_decision_request(request: &DecisionRequest) -> Value {
    match request {
        DecisionRequest::Confirm(proposal) => json!({
            "type": "confirmation", "stage": proposal.stage, "version": proposal.version,
            "proposal": proposal.content,
        }),
        DecisionRequest::Question { question, options }
        | DecisionRequest::Choice { question, options, .. } => {
            json!({"type": "question", "question": question, "options": options})
        }
        _ => json!({"type": "approval", "question": request.to_string()}),
    }
}

pub(crate) fn serialize_round_event(event: &round::Event) -> impl Iterator<Item = Value> {
    let step = event
        .entered_step()
        .map(|(stage, step)| json!({"type": "step", "stage": stage, "step": step}));
    let notice = event.format_notice().map(|text| serialize_notice(NoticeLevel::Info, &text));
    step.into_iter().chain(notice).chain(event.summary().map(serialize_summary))
}

pub(crate) fn serialize_result(id: &ConversationId, state: &ConversationState) -> Value {
    let status = state.compute_status();
    let mut object = json!({"type": "result", "conversation": id, "status": status});
    let basis = state.work.report.as_ref().and_then(VerificationReport::basis);
    if status == WorkStatus::Verified
        && let Some(basis) = basis
    {
        object["basis"] = json!(basis);
    }
    // An audit's conversation is deleted when it ends.
    if state.work.is_audit {
        object["conversation"] = Value::Null;
    }
    if let Some(claim) = state.work.change_type {
        object["change_type"] = json!(claim.change_type);
    }
    object["usage"] = json!(state.usage);
    object
}

fn serialize_summary(document: &Document) -> Value {
    serialize_with_type("summary", document)
}

/// Serializes as a `type` field followed by the fields of `value`.
#[derive(Serialize)]
pub(crate) struct TaggedObject<'a, T> {
    pub r#type: &'a str,
    #[serde(flatten)]
    pub value: &'a T,
}

fn serialize_with_type(type_name: &str, value: &impl Serialize) -> Value {
    json!(TaggedObject { r#type: type_name, value })
}
