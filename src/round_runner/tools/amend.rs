//! The `amend` tool.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::round::{Event, views};
use crate::round_runner::choice::require_agreement;
use crate::round_runner::runner::RoundRunner;
use crate::session::ToolError;
use crate::tools::{Tool, ToolContext, ToolOutput};

pub(crate) struct Amend<'a>(pub &'a RoundRunner<'a>);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct AmendArgs {
    reason: String,
    /// Whether the requirements themselves are wrong
    #[serde(default)]
    specification: bool,
}

impl Tool for Amend<'_> {
    const NAME: &'static str = "amend";
    const DESCRIPTION: &'static str = "Tell the user that the confirmed design cannot work. If they \
        agree, the round goes back to design, or to Specification.";
    type Args = AmendArgs;

    async fn call(&self, _: ToolContext<'_>, args: Self::Args) -> Result<ToolOutput, ToolError> {
        let Self(runner) = self;
        let AmendArgs { reason, specification } = args;
        if reason.trim().is_empty() {
            return Err(ToolError::rejected("give the `reason` why the design cannot work"));
        }
        if specification {
            let question = format!(
                "The agent says that the confirmed specification is wrong: {reason}\n\
                 Go back to Specification for a new version?"
            );
            require_agreement(runner, question).await?;
            let event = Event::SpecificationReopened(reason);
            return Ok(ToolOutput::from_text("The user agreed.").with_events([event]));
        }
        let question = format!(
            "The agent says that the confirmed design cannot work: {reason}\n\
             Go back to design for a new version?"
        );
        require_agreement(runner, question).await?;
        let (proposal, _) = views::build_solution_proposal(
            &runner.round(),
            &runner.project,
            &runner.load_standing_checks()?,
        );
        let event = Event::AmendmentApproved { shown: proposal.document, reason };
        Ok(ToolOutput::from_text("The user agreed.").with_events([event]))
    }
}
