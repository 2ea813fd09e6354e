//! The `ask_user` tool.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Tool, ToolContext, ToolOutput};
use crate::conversation::{DecisionRequest, DecisionResponse};
use crate::session::{ToolError, format_rejection};

pub(crate) struct AskUser;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct AskUserArgs {
    question: String,
    #[serde(default)]
    options: Vec<String>,
}

impl Tool for AskUser {
    const NAME: &str = "ask_user";
    const DESCRIPTION: &str = "Ask the user one question, and wait for the answer.";
    type Args = AskUserArgs;

    async fn call(
        &self,
        context: ToolContext<'_>,
        args: Self::Args,
    ) -> Result<ToolOutput, ToolError> {
        let AskUserArgs { question, options } = args;
        if question.trim().is_empty() {
            return Err(ToolError::rejected("`question` is empty"));
        }
        let request = DecisionRequest::Question { question, options };
        let response = context.session.approvals.request_decision(request.clone()).await?;
        Ok(ToolOutput::from_text(match (&response, request.get_response_text(&response)) {
            (DecisionResponse::Text(_) | DecisionResponse::Selected(_), Some(text)) => {
                format!("The user answered: {text}")
            }
            (_, feedback) => format_rejection(feedback),
        }))
    }
}
