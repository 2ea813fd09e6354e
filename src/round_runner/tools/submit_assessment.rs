//! The `submit_assessment` tool.

use super::submission::{Submission, ValidationResult};
use crate::round::SubmittedAssessment;
use crate::round_runner::evidence::record_test_failures;
use crate::round_runner::runner::RoundRunner;
use crate::session::SessionError;

impl Submission for SubmittedAssessment {
    const NAME: &str = "submit_assessment";
    const DESCRIPTION: &str = "Submit a verdict on every target, with your findings.";

    async fn evaluate(self, runner: &RoundRunner<'_>) -> Result<ValidationResult, SessionError> {
        record_test_failures(runner).await?;
        Ok(self.validate(&runner.round(), &runner.project))
    }
}
