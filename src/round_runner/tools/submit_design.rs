//! The `submit_design` tool.

use super::submission::{Submission, ValidationResult};
use crate::round::{RoundStep, Stage, SubmittedDesign};
use crate::round_runner::runner::RoundRunner;
use crate::round_runner::sources::with_sources;
use crate::session::SessionError;
use crate::verify::{self, Criterion, InvalidCriterion, VerificationInput};

impl Submission for SubmittedDesign {
    const NAME: &str = "submit_design";
    const DESCRIPTION: &str = "Submit the whole design for the user to confirm.";

    fn get_check_step(_: Stage) -> Option<RoundStep> {
        Some(RoundStep::Check)
    }

    async fn evaluate(self, runner: &RoundRunner<'_>) -> Result<ValidationResult, SessionError> {
        let round = runner.round();
        let project = runner.project.clone();
        let state = runner.session.state();
        let validate_design = move |input: &VerificationInput| {
            with_sources(&state, input.workspace, |sources| {
                self.clone().validate(&round, &project, sources, &|criterion| {
                    validate_planned_criterion(criterion, input)
                })
            })
        };
        runner.session.verifier.evaluate_with(validate_design).await
    }
}

/// Validates a criterion of a design, whose files may not exist yet.
pub(crate) fn validate_planned_criterion(
    criterion: Criterion,
    input: &VerificationInput,
) -> Result<Criterion, String> {
    match verify::validate_agent_criterion(criterion.clone(), input) {
        // The round may create the file later. If it does not, the check fails then.
        Err(
            InvalidCriterion::FileNotFound(_)
            | InvalidCriterion::NoMatch(_)
            | InvalidCriterion::LikelyTypo(..),
        ) => Ok(criterion),
        result => result.map_err(|error| error.to_string()),
    }
}
