//! Restores the files, the conversation or both to a checkpoint, atomically.

use super::{Resources, Session, ToolError};
use crate::change::{self, FileChange, Inversion, Writer};
use crate::conversation::{
    Batch, BatchState, Checkpoint, ConversationState, Event, NoticeLevel, Rewind, RewindScope,
    WriteIntent,
};
use crate::id::{CheckpointId, JobId};
use crate::text_format::{format_count, join_truncated};

const MAX_LISTED_FILES: usize = 20;

/// A rewind, and the notices to record after it.
struct RewindPlan {
    rewind: Rewind,
    summary: String,
    warnings: Vec<String>,
}

/// Rewinds `session`, which must be idle. A rejection changes nothing.
pub(crate) async fn rewind_session(
    session: &Session,
    id: CheckpointId,
    scope: RewindScope,
) -> Result<(), ToolError> {
    session.write_lock.recover_pending_write().await?;
    session.tracker.flush_changes().await?;
    let plan_changes = move |writer: &Writer, state: &ConversationState, resources: &Resources| {
        plan_rewind(id, scope, writer, state, resources)
    };
    // A job must not write to the restored files, and a rejected rewind must not stop it.
    let jobs = session.commands.list_running_jobs_since(id);
    if !jobs.is_empty() {
        let state = session.state();
        let guard = session.write_lock.acquire().await?;
        guard
            .run_blocking(move |writer, resources| plan_changes(writer, &state, resources))
            .await?;
    }
    for &job in &jobs {
        session.commands.stop_job(job).await?;
    }
    let build_intent =
        |plan: &RewindPlan| WriteIntent::Internal(vec![Event::Rewound(plan.rewind.clone())]);
    let plan = session.writer.write_changes(build_intent, plan_changes).await?;

    let mut notices = vec![Event::notice(NoticeLevel::Info, plan.summary)];
    let warnings = plan.warnings.into_iter().chain(format_stopped_jobs(&jobs));
    notices.extend(warnings.map(|text| Event::notice(NoticeLevel::Warning, text)));
    Ok(session.recorder.record_events(notices)?)
}

/// Returns the changes to commit, and the plan that they carry out.
fn plan_rewind(
    id: CheckpointId,
    scope: RewindScope,
    writer: &Writer,
    state: &ConversationState,
    resources: &Resources,
) -> Result<(Vec<FileChange>, RewindPlan), ToolError> {
    let checkpoint = (state.checkpoint(id))
        .ok_or_else(|| ToolError::rejected("this conversation has no such message"))?;
    if state.has_records_since(checkpoint) {
        return Err(ToolError::rejected(
            "a round has written a Record since then, and a Record cannot be taken back. Choose a \
             later message, or undo the round's batches",
        ));
    }
    let batches =
        if scope.includes_files() { state.list_batches_to_invert(checkpoint) } else { Vec::new() };
    if batches.is_empty() && !scope.includes_conversation() {
        return Err(ToolError::rejected("the agent has changed no file since then"));
    }
    let build_rejection = |error: change::Error, batch: Option<&Batch>| {
        let reason = error.format_without_secrets(|path| resources.secrets.is_secret(path));
        ToolError::Rejected(format!("{reason}\nNothing was rewound. {}", format_remedy(batch)))
    };
    let mut sequence = writer.start_undo_sequence(&state.writes);
    let mut warnings = Vec::new();
    for batch in batches {
        let Batch { id, state, .. } = batch;
        if batch.after_crash {
            warnings.push(format!(
                "{id} stays {state}: it was captured after a crash, so it may hold your own edits"
            ));
            continue;
        }
        match sequence.add_batch(*id) {
            Ok(()) => warnings.extend(batch.format_unrestorable_warning()),
            // Any later run of the tests may rewrite what a check wrote to an ignored file.
            Err(change::Error::Conflict { path, .. }) if batch.is_check_side_effect => {
                warnings.push(format!("{id} stays {state}, as {path} changed later"));
            }
            Err(error) => return Err(build_rejection(error, Some(batch))),
        }
    }
    let (Inversion { changes, notes }, writes) =
        sequence.into_plan().map_err(|error| build_rejection(error, None))?;
    warnings.extend(notes);
    let summary = format_summary(checkpoint, scope, &changes, state);
    let rewind = Rewind { checkpoint: id, scope, writes };
    Ok((changes, RewindPlan { rewind, summary, warnings }))
}

/// Describes the ways around a conflict. `batch` is the one that could not be inverted, if known.
fn format_remedy(batch: Option<&Batch>) -> String {
    let Some(Batch { id, state, .. }) = batch else {
        return "Move that file away, or rewind only the conversation.".to_owned();
    };
    let verb = if *state == BatchState::Applied { "undo" } else { "redo" };
    format!("Rewind only the conversation, or first {verb} {id} with --keep PATH.")
}

fn format_summary(
    checkpoint: &Checkpoint,
    scope: RewindScope,
    changes: &[FileChange],
    state: &ConversationState,
) -> String {
    let subject = match scope {
        RewindScope::All => "the files and the conversation",
        RewindScope::Conversation => "only the conversation",
        RewindScope::Files => "only the files",
    };
    let distance = match checkpoint.message() {
        Some(_) => {
            format!("by {}", format_count(state.count_messages_since(checkpoint), "message"))
        }
        None => "to an abandoned branch".to_owned(),
    };
    match change::describe_changes(changes, MAX_LISTED_FILES) {
        files if files.is_empty() => format!("Rewound {subject} {distance}"),
        files => format!("Rewound {subject} {distance}, which changed {files}"),
    }
}

fn format_stopped_jobs(jobs: &[JobId]) -> Option<String> {
    let count = format_count(jobs.len(), "background command");
    (!jobs.is_empty()).then(|| format!("Stopped {count}: {}", join_truncated(jobs, usize::MAX)))
}
