//! Offers the plan that was recorded in read-only mode, and leaves that mode if it is accepted.

use super::build_user_message;
use crate::config::Mode;
use crate::conversation::{DecisionRequest, Event};
use crate::session::{Session, SessionError, Update};

const ACCEPTANCE_MESSAGE: &str = "Carry out the plan.";

/// Returns the request for the plan that awaits the user's decision, if there is one.
pub(super) fn find_plan_request(session: &Session) -> Option<DecisionRequest> {
    let state = session.state();
    if let Some(request @ DecisionRequest::Plan(_)) = state.find_open_request() {
        return Some(request.clone());
    }
    let plan = state.work.plan.as_ref().filter(|plan| plan.open_steps().next().is_some())?;
    let request = DecisionRequest::Plan(plan.clone());
    // After feedback, such as a question, the same plan is offered again.
    let was_declined = state.decisions.last().is_some_and(|decision| {
        let response = decision.response.as_ref();
        decision.request == request
            && response.is_some_and(|response| !response.is_approval() && response.text().is_none())
    });
    let is_planning = session.approvals.mode() == Mode::ReadOnly && !state.work.has_changes();
    (is_planning && session.approvals.is_interactive() && !was_declined).then_some(request)
}

/// Returns the user's message that follows the decision, or `None` if they only declined.
pub(super) async fn request_plan_approval(
    session: &Session,
    request: DecisionRequest,
) -> Result<Option<Event>, SessionError> {
    let response = session.approvals.request_decision(request).await?;
    if response.is_approval() && session.approvals.mode() == Mode::ReadOnly {
        let mode = session.config.mode.filter(|mode| *mode != Mode::ReadOnly).unwrap_or_default();
        session.approvals.set_mode(mode);
        session.recorder.publish_update(Update::ModeChanged(mode));
    }
    let text = if response.is_approval() { Some(ACCEPTANCE_MESSAGE) } else { response.text() };
    Ok(text.map(|text| build_user_message(session, text.to_owned(), Vec::new())))
}
