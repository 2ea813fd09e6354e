//! The `submit_specification` tool.

use super::submission::{Submission, ValidationResult};
use crate::round::{RoundStep, Stage, SubmittedSpecification};
use crate::round_runner::runner::RoundRunner;
use crate::session::SessionError;

impl Submission for SubmittedSpecification {
    const NAME: &str = "submit_specification";
    const DESCRIPTION: &str = "Submit the draft and this round's work for the user to confirm.";

    fn get_check_step(_: Stage) -> Option<RoundStep> {
        Some(RoundStep::Check)
    }

    async fn evaluate(self, runner: &RoundRunner<'_>) -> Result<ValidationResult, SessionError> {
        Ok(self.validate(&runner.round(), &runner.project))
    }
}
