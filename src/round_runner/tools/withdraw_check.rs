//! The `withdraw_check` tool.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::conversation::Event;
use crate::round::{self, WithdrawnCheck, validate_withdrawal};
use crate::round_runner::choice::require_agreement;
use crate::round_runner::runner::RoundRunner;
use crate::session::ToolError;
use crate::tools::{Tool, ToolContext, ToolOutput};

pub(crate) struct WithdrawCheck<'a>(pub &'a RoundRunner<'a>);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct WithdrawCheckArgs {
    /// A VER ID
    id: String,
    reason: String,
}

impl Tool for WithdrawCheck<'_> {
    const NAME: &'static str = "withdraw_check";
    const DESCRIPTION: &'static str =
        "Ask the user to withdraw a collected check that is itself wrong.";
    type Args = WithdrawCheckArgs;

    async fn call(&self, _: ToolContext<'_>, args: Self::Args) -> Result<ToolOutput, ToolError> {
        let Self(runner) = self;
        let round = runner.round();
        let withdrawn =
            validate_withdrawal(&round, &args.id, &args.reason).map_err(ToolError::rejected)?;
        let WithdrawnCheck { verification, reason } = &withdrawn;
        let question = format!(
            "Withdraw {}, which Validation added?\n{}\nIt was added for: {}\nThe agent's reason: {reason}",
            verification.id, verification.method, verification.text
        );
        require_agreement(runner, question).await?;
        let is_designed =
            round.design.verifications.iter().any(|other| other.method == verification.method);
        let state = runner.session.state();
        let mut events: Vec<Event> = (state.work.active_criteria())
            .filter(|registered| {
                !is_designed && verification.criterion() == Some(&registered.criterion)
            })
            .map(|registered| Event::CriterionWithdrawn {
                id: registered.id,
                reason: reason.clone(),
                by_user: false,
            })
            .collect();
        events.push(round::Event::CheckWithdrawn(withdrawn).into());
        Ok(ToolOutput::from_text("The user agreed.").with_events(events))
    }
}
