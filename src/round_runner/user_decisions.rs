//! The steps of a round in which the user decides.

use std::ops::ControlFlow;

use super::abandonment::abandon_round;
use super::choice::{
    ChoiceResponse, PAUSE, pause_round, request_choice, request_choice_with_default,
};
use super::preconditions::check_preconditions;
use super::runner::RoundRunner;
use super::tools::validate_planned_criterion;
use crate::agent::build_user_message;
use crate::conversation::{self, DecisionRequest, DecisionResponse};
use crate::round::{
    Confirmation, ConfirmationSource, Document, Event, MAX_REJECTIONS, Stage, UserAnswer,
    validate_edited_proposal, views,
};
use crate::session::SessionError;
use crate::verify::VerificationInput;

const CONTINUE: &str = "Continue";
const ABANDON: &str = "Abandon the round";
const HAND_OVER: &str = "Hand over as it is";
const STOP_HERE: &str = "Stop here, and resume later";
const STOP_COLLECTING: &str = "Stop collecting, and commit the report as it is";
const COMMIT: &str = "Commit the report as it is";
const REPAIR: &str = "Go back to Implementation, to repair it or amend the design";

pub(crate) async fn request_confirmation(runner: &RoundRunner<'_>) -> Result<(), SessionError> {
    let round = runner.round();
    let (proposal, commands) = match round.stage() {
        Stage::Specification => {
            (views::build_specification_proposal(&round, &runner.project), Default::default())
        }
        _ => {
            views::build_solution_proposal(&round, &runner.project, &runner.load_standing_checks()?)
        }
    };
    let request = DecisionRequest::Confirm(proposal.clone());
    let response = runner.session.approvals.request_decision(request).await?;
    if let DecisionResponse::Edited(text) = response {
        return apply_proposal_edit(runner, text, proposal.document).await;
    }
    runner.record_event(if response.is_approval() {
        let by = match response {
            DecisionResponse::ConfirmedByFlag => ConfirmationSource::Flag,
            _ => ConfirmationSource::User,
        };
        Event::ProposalConfirmed {
            confirmation: Confirmation { version: proposal.version, by },
            commands,
        }
    } else {
        let feedback = response.text().unwrap_or_default().to_owned();
        Event::ProposalDeclined { shown: proposal.document, feedback }
    })
}

/// Replaces the proposal that `shown` renders with the user's edited `text`, if that is valid.
async fn apply_proposal_edit(
    runner: &RoundRunner<'_>,
    text: String,
    shown: Document,
) -> Result<(), SessionError> {
    let session = runner.session;
    let round = runner.round();
    let project = runner.project.clone();
    let text = session.resources.secrets.redact(&text).into_owned();
    let edited_text = text.clone();
    let validate_edit = move |input: &VerificationInput| {
        let validate_criterion = |criterion| validate_planned_criterion(criterion, input);
        validate_edited_proposal(
            &edited_text,
            &round,
            &project,
            input.workspace,
            &validate_criterion,
        )
    };
    match session.verifier.evaluate_with(validate_edit).await? {
        Ok(accepted) => {
            let message = format!("The user edited your proposal. It is now:\n{text}");
            let mut events = vec![
                conversation::Event::system_message(message),
                Event::ProposalEdited { shown }.into(),
            ];
            events.extend(accepted.into_iter().map(conversation::Event::from));
            session.recorder.record_events(events)
        }
        Err(errors) => runner.record_event(Event::EditRejected { text, errors }),
    }
}

pub(crate) async fn resolve_open_items(runner: &RoundRunner<'_>) -> Result<(), SessionError> {
    let session = runner.session;
    let round = runner.round();
    let is_at_limit = round.is_rejection_limit_reached();
    if !is_at_limit && let Some(question) = round.find_open_question() {
        return request_answer(runner, question).await;
    }
    let mut open_items = round.list_open_items();
    let mut question = if is_at_limit {
        format!("The work went back {MAX_REJECTIONS} times in a row:\n{}", round.attempt.errors)
    } else if round.stage() == Stage::Validation {
        format!("Some evidence is missing:\n- {}", open_items.join("\n- "))
    } else {
        format!("The implementation is not complete:\n- {}", open_items.join("\n- "))
    };
    let candidate = session.tracker.compute_fingerprint().await?;
    let options = match round.stage() {
        Stage::Implementation => {
            // A response is matched by its question, so it then applies only to this candidate.
            question.push_str(&format!("\nThe files are candidate {}.", candidate.to_short_hex()));
            vec![CONTINUE, STOP_HERE, HAND_OVER]
        }
        _ if is_at_limit => vec![CONTINUE, PAUSE, ABANDON],
        _ => vec![CONTINUE, PAUSE, STOP_COLLECTING],
    };
    let response = request_choice(runner, question, &options).await?;
    let continued = Event::Continued(runner.read_cursor()).into();
    let events = match response {
        ChoiceResponse::Option(PAUSE | STOP_HERE) => return pause_round(runner),
        ChoiceResponse::Option(ABANDON) => return abandon_round(session).await,
        ChoiceResponse::Option(STOP_COLLECTING) => vec![Event::EvidenceSkipped(open_items).into()],
        ChoiceResponse::Option(HAND_OVER) => {
            if open_items.is_empty() {
                open_items.push(round.attempt.errors.to_string());
            }
            let snapshot = session.tracker.take_snapshot().await?;
            vec![Event::PartialHandoff { candidate, snapshot, open_items }.into()]
        }
        ChoiceResponse::Text(text) if !text.is_empty() => {
            vec![build_user_message(session, text, Vec::new()), continued]
        }
        _ => vec![continued],
    };
    session.recorder.record_events(events)
}

/// Lets an interactive user keep a round from ending as failed. `Break` cancels the commit.
pub(crate) async fn offer_repair(
    runner: &RoundRunner<'_>,
) -> Result<ControlFlow<()>, SessionError> {
    let session = runner.session;
    let failures = runner.round().list_validation_failures();
    if failures.is_empty() || !session.approvals.is_interactive() {
        return Ok(ControlFlow::Continue(()));
    }
    let failures = failures.join("\n- ");
    let question = format!("The validation is negative:\n- {failures}");
    let returned = Event::ReturnedForRepair(failures).into();
    let events = match request_choice_with_default(runner, question, &[COMMIT, REPAIR], 1).await? {
        // Files may have changed while the decision was pending.
        ChoiceResponse::Option(COMMIT) => return check_preconditions(runner).await,
        ChoiceResponse::Option(_) => vec![returned],
        ChoiceResponse::Text(text) if text.is_empty() => return pause_round(runner),
        ChoiceResponse::Text(text) => vec![build_user_message(session, text, Vec::new()), returned],
    };
    session.recorder.record_events(events).map(ControlFlow::Break)
}

async fn request_answer(runner: &RoundRunner<'_>, question: &str) -> Result<(), SessionError> {
    let round = runner.round();
    let questions = round.analysis(round.stage()).questions;
    let numbered_question = match questions.iter().position(|other| other == question) {
        Some(index) if questions.len() > 1 => {
            format!("({} of {}) {question}", index + 1, questions.len())
        }
        _ => question.to_owned(),
    };
    let request = DecisionRequest::Question { question: numbered_question, options: Vec::new() };
    let response = runner.session.approvals.request_decision(request).await?;
    let Some(text) = response.text() else { return pause_round(runner) };
    runner.record_event(Event::QuestionAnswered(UserAnswer {
        question: Some(question.to_owned()),
        answer: runner.session.resources.secrets.redact(text).into_owned(),
    }))
}
