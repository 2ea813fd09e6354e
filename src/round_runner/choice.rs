//! Multiple-choice questions to the user.

use super::runner::RoundRunner;
use crate::conversation::{DecisionRequest, DecisionResponse};
use crate::round::Event;
use crate::session::{SessionError, ToolError};

pub(crate) const PAUSE: &str = "Pause the round";
const APPROVE: &str = "Yes";
const REJECT: &str = "No";

pub(crate) enum ChoiceResponse<'a> {
    Option(&'a str),
    /// Free text instead of an option. It may be empty.
    Text(String),
}

pub(crate) async fn request_choice<'a>(
    runner: &RoundRunner<'_>,
    question: String,
    options: &[&'a str],
) -> Result<ChoiceResponse<'a>, SessionError> {
    request_choice_with_default(runner, question, options, 0).await
}

/// Like [`request_choice`], with the option at `default_index` selected at first.
pub(crate) async fn request_choice_with_default<'a>(
    runner: &RoundRunner<'_>,
    question: String,
    options: &[&'a str],
    default_index: usize,
) -> Result<ChoiceResponse<'a>, SessionError> {
    let labels = options.iter().map(|&option| option.into()).collect();
    let request = DecisionRequest::Choice { question, options: labels, default_index };
    Ok(match runner.session.approvals.request_decision(request).await? {
        DecisionResponse::Selected(index) if let Some(option) = options.get(index) => {
            ChoiceResponse::Option(option)
        }
        response => ChoiceResponse::Text(response.text().unwrap_or_default().to_owned()),
    })
}

/// Asks a yes/no `question` on behalf of a tool, and rejects the call unless the answer is yes.
pub(crate) async fn require_agreement(
    runner: &RoundRunner<'_>,
    question: String,
) -> Result<(), ToolError> {
    match request_choice(runner, question, &[APPROVE, REJECT]).await? {
        ChoiceResponse::Option(APPROVE) => Ok(()),
        ChoiceResponse::Text(text) if !text.is_empty() => {
            Err(ToolError::Rejected(format!("the user did not agree, and said: {text}")))
        }
        _ => Err(ToolError::rejected("the user did not agree. Go on without that")),
    }
}

/// Ends the turn as pending. On resume, the question is asked again.
pub(crate) fn pause_round<T>(runner: &RoundRunner) -> Result<T, SessionError> {
    runner.record_event(Event::Notice("The round is paused".to_owned()))?;
    Err(SessionError::AwaitingInput)
}
