//! Converts a pending decision into an ACP permission request.

use agent_client_protocol::v1::schema::PermissionOptionKind::{AllowAlways, AllowOnce, RejectOnce};
use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionId, RequestPermissionRequest, SessionId, ToolCallUpdate,
};

use super::session_updates::{SessionUpdateBuilder, build_decision_call};
use crate::conversation::{ConversationState, Decision, DecisionRequest, DecisionResponse};

/// The response for each option. `None` defers the response to the user's next prompt.
pub(crate) type OptionResponses = Vec<(PermissionOptionId, Option<DecisionResponse>)>;

/// Returns `None` for a question, which needs a free-text answer.
pub(crate) fn build_permission_request(
    session_id: &SessionId,
    decision: &Decision,
    state: &ConversationState,
    update_builder: &SessionUpdateBuilder,
) -> Option<(RequestPermissionRequest, OptionResponses)> {
    let options = list_options(&decision.request)?;
    let call = match decision.request {
        DecisionRequest::Batch { id, .. } => update_builder.build_batch_call(state.batch(id)?),
        _ => build_decision_call(decision, true),
    };
    let responses = options
        .iter()
        .map(|(option, response)| (option.option_id.clone(), response.clone()))
        .collect();
    let options = options.into_iter().map(|(option, _)| option).collect();
    let request =
        RequestPermissionRequest::new(session_id.clone(), ToolCallUpdate::from(call), options);
    Some((request, responses))
}

fn list_options(
    request: &DecisionRequest,
) -> Option<Vec<(PermissionOption, Option<DecisionResponse>)>> {
    let create_approval = |name: &str| {
        (PermissionOption::new("approve", name, AllowOnce), Some(DecisionResponse::Approve))
    };
    let create_always_allow = |subject: &str| {
        let name = format!("Always allow {subject}");
        (PermissionOption::new("always", name, AllowAlways), Some(DecisionResponse::Always))
    };
    let create_choice = |(index, name): (usize, &String)| {
        let option = PermissionOption::new(index.to_string(), name, AllowOnce);
        (option, Some(DecisionResponse::Selected(index)))
    };
    let mut options = match request {
        DecisionRequest::Question { .. } => return None,
        DecisionRequest::Choice { options, .. } => {
            options.iter().enumerate().map(create_choice).collect()
        }
        DecisionRequest::Batch { .. } => vec![create_approval("Apply")],
        DecisionRequest::Command { prefixes, .. } if prefixes.is_empty() => {
            vec![create_approval("Run")]
        }
        DecisionRequest::Command { prefixes, .. } => {
            vec![create_approval("Run"), create_always_allow(&prefixes.join(", "))]
        }
        DecisionRequest::Tool { name, .. } => {
            vec![create_approval("Call"), create_always_allow(name)]
        }
        DecisionRequest::Confirm(_) => vec![create_approval("Confirm")],
        DecisionRequest::Waiver(_) | DecisionRequest::Plan(_) => vec![create_approval("Accept")],
        DecisionRequest::Commit(_) => vec![create_approval("Commit")],
        _ => vec![create_approval("Allow")],
    };
    if !matches!(request, DecisionRequest::Choice { .. }) {
        let response = DecisionResponse::Reject(String::new());
        options.push((PermissionOption::new("reject", "Reject", RejectOnce), Some(response)));
    }
    options.push((PermissionOption::new("feedback", "Reply in words", RejectOnce), None));
    Some(options)
}
