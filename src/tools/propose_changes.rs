//! The `propose_changes` tool.

use std::collections::HashMap;
use std::fmt::Write;

use schemars::JsonSchema;
use serde::Deserialize;

use super::result_text::format_batch_result;
use super::{Tool, ToolContext, ToolOutput};
use crate::change::{self, ChangePlan, FileChange, Operation};
use crate::conversation::{
    Batch, BatchState, ConversationState, DecisionRequest, DecisionResponse, Event, PendingEffect,
};
use crate::session::{Resources, Session, ToolError};
use crate::text_format::truncate_line;
use crate::verify;
use crate::workspace::RelPath;

pub(crate) struct ProposeChanges {
    /// Can reject a valid plan before the user sees it.
    pub validate_plan: fn(&ConversationState, &ChangePlan) -> Result<(), ToolError>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ProposeChangesArgs {
    #[serde(default)]
    #[schemars(!default)]
    summary: String,
    changes: Vec<Operation>,
}

impl ProposeChanges {
    pub(crate) fn unrestricted() -> Self {
        Self { validate_plan: |_, _| Ok(()) }
    }
}

impl Tool for ProposeChanges {
    const NAME: &str = "propose_changes";
    const DESCRIPTION: &str = "Propose a batch, applied whole or not at all. Ops: edit(path, old, \
        new, all?) where old is exact text that occurs once unless all; \
        write or append(path, content); delete(path); move(path, to) and \
        rename_heading(path, old, new), which rewrite links; replace_all(old, new, path?, glob?) \
        across files; card(path, card, list, done) moves or adds a kanban card. Read all of a file \
        before you overwrite or delete it.";
    type Args = ProposeChangesArgs;

    async fn call(
        &self,
        context: ToolContext<'_>,
        args: Self::Args,
    ) -> Result<ToolOutput, ToolError> {
        let session = context.session;
        // A resumed call continues with the batch that it already proposed.
        if session.state().context.history.effect().is_none() {
            let plan = session.writer.plan_batch(args.changes).await?;
            (self.validate_plan)(&session.state(), &plan)?;
            let summary = truncate_line(&args.summary, 300).into();
            session.recorder.record_event(Event::BatchProposed { summary, plan })?;
        }
        let proposed = get_pending_batch(session)?;
        if proposed.state == BatchState::Proposed {
            match review_and_apply(session, &proposed).await {
                Err(ToolError::Rejected(reason)) => {
                    let event = Event::BatchDropped { batch: proposed.id, reason };
                    session.recorder.record_event(event)?;
                }
                result => result?,
            }
        }
        let batch = get_pending_batch(session)?;
        let mut text =
            format_batch_result(&batch) + &format_amendments(context, &proposed.changes, &batch);
        if batch.state == BatchState::Applied {
            let errors = session.syntax_checker.find_new_errors(&batch.changes).await;
            text.extend(errors.iter().flat_map(|error| ["\n", error]));
        }
        // Only the first file counts, so a workspace-wide change loads few instruction files.
        let directory = batch.paths().next().map(RelPath::parent).unwrap_or_default();
        Ok(ToolOutput::from_text(text).with_directory(directory))
    }
}

fn get_pending_batch(session: &Session) -> Result<Batch, ToolError> {
    let state = session.state();
    match state.context.history.effect() {
        Some(PendingEffect::Batch(id)) if let Some(batch) = state.batch(id) => Ok(batch.clone()),
        _ => Err(ToolError::rejected("the call was interrupted. Make it again")),
    }
}

async fn review_and_apply(session: &Session, batch: &Batch) -> Result<(), ToolError> {
    let shrinks_file = !batch.shrunk_files.is_empty();
    let request = DecisionRequest::Batch { id: batch.id, shrinks_file };
    let changes = batch.changes.clone();
    // This runs while the user reviews the batch, or while the disk syncs it.
    tokio::task::spawn_blocking({
        let changes = changes.clone();
        move || verify::compile_prose_patterns(&changes)
    });
    let approved = match session.approvals.request_decision(request).await? {
        DecisionResponse::Amend(amendments) => {
            let amend = move |resources: &Resources| {
                change::apply_amendments(&resources.store, &changes, &amendments)
            };
            session.resources.run_blocking(amend).await.map_err(ToolError::rejected)?
        }
        response if response.is_approval() => changes.to_vec(),
        _ => return Ok(()),
    };
    if approved.is_empty() {
        return Err(ToolError::rejected("the user kept none of it"));
    }
    session.verifier.prepare_for_changes()?;
    session.writer.apply_batch(batch.id, approved).await
}

/// Describes how the applied `batch` differs from the `proposed` changes.
fn format_amendments(context: ToolContext, proposed: &[FileChange], batch: &Batch) -> String {
    let mut text = String::new();
    if batch.state != BatchState::Applied || *proposed == *batch.changes {
        return text;
    }
    let Resources { store, secrets, .. } = &context.session.resources;
    let applied_by_path: HashMap<_, _> =
        batch.changes.iter().map(|change| (&change.path, change)).collect();
    for change in proposed {
        let path = &change.path;
        let _ = match applied_by_path.get(path) {
            None => write!(text, "\nLeft out: {path}. Do not propose or verify that again"),
            Some(applied) if applied.after == change.after => Ok(()),
            Some(_) if secrets.is_secret(path) || text.len() > context.max_result_bytes => {
                write!(text, "\n{path} is not quite as you proposed.")
            }
            Some(applied) => {
                let diff = change::format_unified_diff(store, applied).unwrap_or_default();
                let diff = &diff[..diff.floor_char_boundary(context.max_result_bytes)];
                write!(text, "\n{path} is not quite as you proposed. Applied:\n{diff}")
            }
        };
    }
    text
}
