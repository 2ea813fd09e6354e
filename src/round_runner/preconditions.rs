//! Conditions that must hold before any step, whatever has changed in the workspace.
//!
//! Each check returns `Break` if it recorded an event, in which case the next step may differ.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use super::choice::{ChoiceResponse, PAUSE, pause_round, request_choice};
use super::runner::RoundRunner;
use crate::conversation::{Batch, BatchState, ExecutionState};
use crate::id::BatchId;
use crate::round::{Event, Round, RoundStep, Stage, find_out_of_scope_paths};
use crate::session::{SessionError, ToolError};
use crate::text_format::join_truncated;

const EXTEND_SCOPE: &str = "Widen the scope to include them";
const RETURN_TO_IMPLEMENTATION: &str = "Go back to Implementation with the new candidate";
const ACKNOWLEDGE_COMMAND: &str = "It is over: go on, and run it again if it is a check";

const MAX_LISTED_FILES: usize = 20;

type PreconditionResult = Result<ControlFlow<()>, SessionError>;

const SATISFIED: PreconditionResult = Ok(ControlFlow::Continue(()));

pub(crate) async fn check_preconditions(runner: &RoundRunner<'_>) -> PreconditionResult {
    runner.session.tracker.flush_changes().await?;
    let round = runner.round();
    match round.stage() {
        Stage::Specification => check_requirements_version(runner, &round),
        Stage::Solution => SATISFIED,
        Stage::Implementation => match check_scope(runner, &round).await? {
            ControlFlow::Continue(()) => check_evidence_freshness(runner, &round).await,
            intervened => Ok(intervened),
        },
        Stage::Validation => check_candidate(runner, &round).await,
    }
}

/// Asks about the round's first command that has no recorded end and satisfies `is_relevant`.
pub(crate) async fn resolve_unknown_outcome(
    runner: &RoundRunner<'_>,
    is_relevant: impl Fn(&str) -> bool,
) -> PreconditionResult {
    let command = {
        let state = runner.session.state();
        state
            .executions
            .iter()
            .skip(runner.round().start_cursor.runs)
            .filter(|execution| execution.state == ExecutionState::OutcomeUnknown)
            .map(|execution| &execution.request.command)
            .find(|command| {
                state.unknown_outcome_commands.contains(*command) && is_relevant(command)
            })
            .cloned()
    };
    let Some(command) = command else { return SATISFIED };
    let question = format!("`{command}` was started, and how it ended is not known.");
    match request_choice(runner, question, &[ACKNOWLEDGE_COMMAND, PAUSE]).await? {
        ChoiceResponse::Option(ACKNOWLEDGE_COMMAND) => {
            record_intervention(runner, Event::CommandAcknowledged(command))
        }
        response => undo_or_pause(runner, response, &[]).await,
    }
}

/// A draft is valid only for the version of the requirements that it was made from.
fn check_requirements_version(runner: &RoundRunner, round: &Round) -> PreconditionResult {
    let is_stale = round.next_step().1 != RoundStep::Prepare
        && round.requirements_hash != Some(runner.project.hash_requirements());
    if is_stale { record_intervention(runner, Event::RequirementsChanged) } else { SATISFIED }
}

/// A proposed batch cannot leave the scope, but a command can, and an amendment can narrow it.
async fn check_scope(runner: &RoundRunner<'_>, round: &Round) -> PreconditionResult {
    let changes = runner.session.state().work.changes.clone();
    let paths = BTreeSet::from_iter(find_out_of_scope_paths(&round.build_scope(), &changes));
    if paths.is_empty() {
        return SATISFIED;
    }
    let batches = list_applied_batches(runner, round.start_cursor.batches, |batch| {
        let mut changes = batch.changes.iter();
        changes.any(|change| paths.contains(&change.path) || paths.contains(change.old_path()))
    });
    let files = join_truncated(&paths, MAX_LISTED_FILES);
    let question = format!("These files changed, and are outside the confirmed paths: {files}");
    match request_choice(runner, question, &[&format_undo_option(&batches), EXTEND_SCOPE, PAUSE])
        .await?
    {
        ChoiceResponse::Option(EXTEND_SCOPE) => {
            let patterns = paths.iter().map(ToString::to_string).collect();
            record_intervention(runner, Event::ScopeExtended(patterns))
        }
        response => undo_or_pause(runner, response, &batches).await,
    }
}

/// Evidence is valid only for the content that it was collected on.
async fn check_evidence_freshness(runner: &RoundRunner<'_>, round: &Round) -> PreconditionResult {
    let uses_evidence = match round.next_step().1 {
        RoundStep::Observe | RoundStep::Check | RoundStep::Commit => true,
        RoundStep::Resolve => !round.is_rejection_limit_reached(),
        _ => false,
    };
    if uses_evidence && has_drifted(runner, round).await? {
        return record_intervention(runner, Event::CandidateChanged);
    }
    SATISFIED
}

async fn check_candidate(runner: &RoundRunner<'_>, round: &Round) -> PreconditionResult {
    let Some(candidate) = round.candidate else { return SATISFIED };
    if !has_drifted(runner, round).await? {
        return SATISFIED;
    }
    // The snapshot is gone if the conversation that took it was deleted.
    let files = match runner.session.tracker.list_changed_paths(candidate.snapshot).await {
        Ok(paths) if !paths.is_empty() => join_truncated(paths, MAX_LISTED_FILES),
        _ => "(their names are not known)".to_owned(),
    };
    let question = format!(
        "These files changed since the handoff, so the validation cannot be committed: {files}"
    );
    let batches = match round.next_step().1 {
        RoundStep::Prepare => Vec::new(),
        _ => list_applied_batches(runner, round.attempt.start_cursor.batches, |batch| {
            !batch.changes.is_empty()
        }),
    };
    let undo_option = format_undo_option(&batches);
    let mut options = vec![RETURN_TO_IMPLEMENTATION, PAUSE];
    if !batches.is_empty() {
        options.insert(0, &undo_option);
    }
    match request_choice(runner, question, &options).await? {
        ChoiceResponse::Option(RETURN_TO_IMPLEMENTATION) => {
            record_intervention(runner, Event::ReturnedForDrift { files })
        }
        response => undo_or_pause(runner, response, &batches).await,
    }
}

async fn has_drifted(runner: &RoundRunner<'_>, round: &Round) -> Result<bool, SessionError> {
    let fingerprint = runner.session.tracker.compute_fingerprint().await?;
    Ok(round.candidate.is_none_or(|candidate| candidate.hash != fingerprint))
}

/// The applied batches from index `first_batch` on that satisfy `predicate`, newest first.
fn list_applied_batches(
    runner: &RoundRunner,
    first_batch: usize,
    predicate: impl Fn(&Batch) -> bool,
) -> Vec<BatchId> {
    let state = runner.session.state();
    let batches = state.batches.iter().skip(first_batch).rev();
    let matching = batches.filter(|batch| batch.state == BatchState::Applied && predicate(batch));
    matching.map(|batch| batch.id).collect()
}

async fn undo_or_pause(
    runner: &RoundRunner<'_>,
    response: ChoiceResponse<'_>,
    batches: &[BatchId],
) -> PreconditionResult {
    let notice = match response {
        ChoiceResponse::Option(PAUSE) => return pause_round(runner),
        ChoiceResponse::Option(_) => undo_batches(runner, batches).await?,
        ChoiceResponse::Text(_) => "That needs one of the options: give its number".to_owned(),
    };
    record_intervention(runner, Event::Notice(notice))
}

/// Stops at the first batch that cannot be undone. Returns a notice for the user.
async fn undo_batches(
    runner: &RoundRunner<'_>,
    batches: &[BatchId],
) -> Result<String, SessionError> {
    for &id in batches {
        match runner.session.writer.undo_batch(id.into()).await {
            Err(ToolError::Rejected(reason)) => {
                return Ok(format!("That cannot be undone: {reason}"));
            }
            result => result?,
        }
    }
    Ok(format!("Undid {}", join_truncated(batches, MAX_LISTED_FILES)))
}

fn record_intervention(runner: &RoundRunner, event: Event) -> PreconditionResult {
    runner.record_event(event).map(ControlFlow::Break)
}

fn format_undo_option(batches: &[BatchId]) -> String {
    format!("Undo {}", join_truncated(batches, MAX_LISTED_FILES))
}
