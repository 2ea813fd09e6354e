//! Writes a stage's Record and Artifact atomically with the event that commits the stage.

use super::preconditions::resolve_unknown_outcome;
use super::record_files::prepare_commit;
use super::runner::{RoundRunner, resolve_validation_endpoint};
use super::store;
use super::user_decisions::offer_repair;
use crate::conversation::{self, Batch, CommandExecution, Decision, ExecutionState};
use crate::round::{
    Event, RecordBody, RecordedOperation, Round, Stage, StageActivity, UserAnswer, build_record,
};
use crate::session::{InternalWrite, Resources, Session, SessionError};

pub(crate) async fn commit_stage(runner: &mut RoundRunner<'_>) -> Result<(), SessionError> {
    if runner.round().stage() == Stage::Validation
        && (resolve_unknown_outcome(runner, |_| true).await?.is_break()
            || offer_repair(runner).await?.is_break())
    {
        return Ok(());
    }
    runner.session.writer.write_internal_files(async || prepare_write(runner).await).await
}

/// Returns `None` if another session has committed since the project was loaded, in which case
/// the step is repeated.
async fn prepare_write(
    runner: &mut RoundRunner<'_>,
) -> Result<Option<InternalWrite>, SessionError> {
    let session = runner.session;
    if store::check_record_indexes(&session.resources.workspace, &runner.project).is_err() {
        return Ok(None);
    }
    let round = runner.round();
    let record = build_record(&round, &runner.project, collect_stage_activity(session, &round)?);
    let record = record.ok_or_else(|| {
        SessionError::fatal("The journal lacks a part of this stage. End it with `/round abandon`")
    })?;
    let mut project = std::mem::take(&mut runner.project);
    let render_files = move |resources: &Resources| {
        let result = prepare_commit(&resources.workspace, &mut project, &record);
        result.map(|(files, hash)| (project, record, files, hash))
    };
    let (project, record, files, hash) = session.resources.run_blocking(render_files).await?;
    runner.project = project;
    let mut events = vec![Event::RecordCommitted { record: record.name, hash }.into()];
    if let RecordBody::Validation(validation) = &record.body {
        let summary = validation.render_summary(round.name);
        events.push(conversation::Event::system_message(format!("The round is over.\n{summary}")));
        events.push(Event::Ended { outcome: validation.outcome, summary: Some(summary) }.into());
    }
    Ok(Some(InternalWrite { files, events }))
}

fn collect_stage_activity(session: &Session, round: &Round) -> Result<StageActivity, SessionError> {
    // An amended design keeps the changes of its first attempt.
    let cursor = if round.stage() == Stage::Validation {
        round.attempt.start_cursor
    } else {
        round.start_cursor
    };
    let state = session.state();
    let batches = state.batches.iter().skip(cursor.batches).map(convert_batch);
    let commands = state
        .executions
        .iter()
        .skip(cursor.runs)
        .filter(|execution| !execution.context.is_isolated())
        .map(convert_execution);
    let redact_operation = |operation: RecordedOperation| RecordedOperation {
        text: session.resources.secrets.redact(&operation.text).into_owned(),
        ..operation
    };
    Ok(StageActivity {
        user_answers: collect_user_answers(session, round),
        operations: batches.chain(commands).map(redact_operation).collect(),
        changes: state.work.changes.iter().map(Into::into).collect(),
        validator: resolve_validation_endpoint(session)?.map(|endpoint| endpoint.model),
    })
}

/// The user's responses during this stage, each with its question, then their other messages.
fn collect_user_answers(session: &Session, round: &Round) -> Vec<UserAnswer> {
    let state = session.state();
    let cursor = round.attempt.start_cursor;
    let build_answer = |question: Option<String>, text: &str| UserAnswer {
        question,
        answer: session.resources.secrets.redact(text).into_owned(),
    };
    let convert_decision = |decision: &Decision| {
        let text = decision.request.get_response_text(decision.response.as_ref()?)?;
        Some(build_answer(Some(decision.request.to_string()), text))
    };
    let decisions = state.decisions.iter().skip(cursor.decisions);
    let mut answers: Vec<UserAnswer> = decisions.filter_map(convert_decision).collect();
    for text in state.work.requests.iter().skip(cursor.messages) {
        let message = build_answer(None, text.trim());
        if answers.iter().all(|existing| existing.answer != message.answer) {
            answers.push(message);
        }
    }
    answers
}

fn convert_batch(batch: &Batch) -> RecordedOperation {
    RecordedOperation {
        id: batch.id.to_string(),
        text: batch.summary.clone(),
        result: batch.state.to_string(),
        files: batch.paths().cloned().collect(),
    }
}

fn convert_execution(execution: &CommandExecution) -> RecordedOperation {
    let result = match &execution.state {
        ExecutionState::Finished(output) => output.termination.to_string(),
        ExecutionState::Running | ExecutionState::OutcomeUnknown => "unsettled".to_owned(),
    };
    RecordedOperation {
        id: execution.id.to_string(),
        text: execution.request.command.clone(),
        result,
        files: Vec::new(),
    }
}
