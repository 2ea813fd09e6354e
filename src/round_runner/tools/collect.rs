//! The `collect` tool.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::round::{CHECK_DESCRIPTION, Event, EvidencePurpose, validate_collection};
use crate::round_runner::runner::RoundRunner;
use crate::session::ToolError;
use crate::session::{CommandApproval, RerunPolicy};
use crate::tools::{Tool, ToolContext, ToolOutput};
use crate::verify::{self, Criterion};

pub(crate) struct Collect<'a>(pub &'a RoundRunner<'a>);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct CollectArgs {
    #[schemars(
        description = CHECK_DESCRIPTION
    )]
    check: Criterion,
    /// ACC, CRIT or FIND IDs
    targets: Vec<String>,
    reason: String,
}

impl Tool for Collect<'_> {
    const NAME: &'static str = "collect";
    const DESCRIPTION: &'static str = "Have code run a further check. Its result is evidence for or against the targets, and it \
         must pass for the rest of the round.";
    type Args = CollectArgs;

    async fn call(&self, _: ToolContext<'_>, args: Self::Args) -> Result<ToolOutput, ToolError> {
        let Self(runner) = self;
        let session = runner.session;
        let round = runner.round();
        let CollectArgs { check, targets, reason } = args;
        let criterion = session
            .verifier
            .evaluate_with(move |input| verify::validate_agent_criterion(check.clone(), input))
            .await?
            .map_err(ToolError::rejected)?;
        let verification =
            validate_collection(&round, &runner.project, criterion.clone(), &targets, &reason)
                .map_err(ToolError::rejected)?;
        let mut command_output = String::new();
        if let Some(command) = criterion.command() {
            let output = session.commands.run_check(command, CommandApproval::Required).await?;
            verify::validate_first_run(&output).map_err(ToolError::rejected)?;
            command_output = output.output;
        }
        let result = session
            .verifier
            .run_experiment(RerunPolicy::Stale, move |input| {
                verify::evaluate_criterion(&criterion, input)
            })
            .await?;
        let candidate = session.tracker.compute_fingerprint().await?;
        if round.candidate.is_none_or(|delivered| delivered.hash != candidate) {
            return Err(ToolError::rejected(
                "files changed, so this says nothing of the candidate",
            ));
        }
        let purpose = EvidencePurpose::Planned(verification.id);
        let targets = verification.targets.clone();
        let event = round.build_evidence_event(purpose, targets, (&result).into(), candidate);
        let text = format!("{}\n{command_output}", event.format_notice().unwrap_or_default());
        Ok(ToolOutput::from_text(text.trim_end())
            .with_events([Event::CheckCollected(verification), event]))
    }
}
