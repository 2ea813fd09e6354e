//! Starts and runs a round.

use super::record_files::check_artifact_pages;
use super::runner::{
    RoundRunner, build_plan_event, load_project, read_cursor, require_write_mode,
    resolve_validation_endpoint,
};
use super::step_profile::{RoundStepProfile, run_agent_step};
use super::{StoreError, commit, evidence, preconditions, store, user_decisions};
use crate::agent::{Agent, cancel_pending_calls};
use crate::conversation::Event;
use crate::round::{self, ConversationCursor, RoundName, RoundStep, Stage};
use crate::session::{Resources, Session, SessionError};

/// Opens a round as a new work. [`run_round`] executes it.
pub(crate) async fn start_round(session: &Session, request: &str) -> Result<(), SessionError> {
    if request.trim().is_empty() {
        let message = "Say what the round is for, as in `/round Export reports as CSV`";
        return Err(SessionError::fatal(message));
    } else if session.state().active_round().is_some() {
        let message = "A round is open. Resume it, or end it with `/round abandon`";
        return Err(SessionError::fatal(message));
    }
    require_write_mode(session)?;
    resolve_validation_endpoint(session)?;
    let project = load_project(session).await?;
    let name = RoundName::random(project.find_last_round_number().saturating_add(1));
    let verify_files = move |Resources { workspace, .. }: &Resources| -> Result<_, StoreError> {
        check_artifact_pages(workspace)?;
        store::verify_records(workspace, &project)
    };
    let ids = session.resources.run_blocking(verify_files).await?;

    cancel_pending_calls(session)?;
    // The other fields count within a work, and this work is new.
    let ConversationCursor { batches, runs, decisions, .. } = read_cursor(&session.state());
    let cursor = ConversationCursor { batches, runs, decisions, ..ConversationCursor::default() };
    let request = session.resources.secrets.redact(request.trim()).into_owned();
    let started = round::Event::Started { name, request, ids, cursor };
    session.recorder.record_events(vec![Event::WorkStarted, started.into()])
}

/// Executes the active round from its current step until it ends or the turn stops.
pub(crate) async fn run_round(agent: &Agent<'_>) -> Result<(), SessionError> {
    let session = agent.session;
    require_write_mode(session)?;
    let mut runner = RoundRunner::load(session).await?;
    while session.state().active_round().is_some() {
        if let Some(step_event) = runner.round().build_step_event() {
            runner.record_event(step_event)?;
        }
        // Loading a large project is slow, so only the steps that depend on its version reload it.
        let (_, step) = runner.round().next_step();
        if matches!(step, RoundStep::Prepare | RoundStep::Confirm | RoundStep::Commit) {
            runner = RoundRunner::load(session).await?;
        }
        if preconditions::check_preconditions(&runner).await?.is_break() {
            continue;
        }
        match runner.round().next_step().1 {
            RoundStep::Prepare => prepare_stage(&runner)?,
            RoundStep::Verify => evidence::run_checks(&runner).await?,
            RoundStep::Check => {
                runner.record_event(runner.round().evaluate_stage(runner.read_cursor()))?;
            }
            RoundStep::Resolve => user_decisions::resolve_open_items(&runner).await?,
            RoundStep::Confirm => user_decisions::request_confirmation(&runner).await?,
            RoundStep::Commit => commit::commit_stage(&mut runner).await?,
            RoundStep::Analyze
            | RoundStep::CheckScope
            | RoundStep::CheckAnalysis
            | RoundStep::Draft
            | RoundStep::Design
            | RoundStep::Implement
            | RoundStep::Observe
            | RoundStep::Assess => run_agent_step(&runner, agent).await?,
        }
    }
    cancel_pending_calls(session)
}

/// Returns the active round to Specification. [`run_round`] continues it from there.
pub(crate) fn reopen_specification(session: &Session, reason: &str) -> Result<(), SessionError> {
    match session.state().active_round().map(round::Round::stage) {
        None => Err(SessionError::fatal("No round is open")),
        Some(Stage::Specification) => {
            Err(SessionError::fatal("The round is in Specification. Send your change as a message"))
        }
        Some(_) => {
            cancel_pending_calls(session)?;
            let reason = session.resources.secrets.redact(reason).into_owned();
            session.recorder.record_event(round::Event::SpecificationReopened(reason))
        }
    }
}

/// Compacts the active round's history, keeping what its current step needs.
pub(crate) async fn compact_history(agent: &Agent<'_>) -> Result<(), SessionError> {
    let runner = RoundRunner::load(agent.session).await?;
    agent.compact_history(&RoundStepProfile::new(&runner)).await
}

/// Tells the user what the next request of the active round contains.
pub(crate) async fn report_context(agent: &Agent<'_>) -> Result<(), SessionError> {
    let runner = RoundRunner::load(agent.session).await?;
    agent.report_context(&RoundStepProfile::new(&runner)).await
}

fn prepare_stage(runner: &RoundRunner) -> Result<(), SessionError> {
    let round = runner.round();
    let mut events = Vec::new();
    // Implementation must read the current files, and Validation must be independent of it. A
    // return to Specification leaves the context of a later stage.
    let is_return = round.stage() == Stage::Specification && !round.records.is_empty();
    if is_return || round.stage() > Stage::Solution {
        events.push(Event::ContextCleared);
    }
    if round.stage() == Stage::Implementation {
        events.push(build_plan_event(&round, &[]));
    }
    events.push(Event::from(round::Event::StagePrepared {
        ids: runner.project.compute_highest_ids(),
        requirements: runner.project.hash_requirements(),
        cursor: runner.read_cursor(),
    }));
    runner.session.recorder.record_events(events)
}
