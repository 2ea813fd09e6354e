//! The `submit_analysis` tool.

use super::submission::{Submission, ValidationResult};
use crate::round::{RoundStep, Stage, SubmittedAnalysis};
use crate::round_runner::runner::RoundRunner;
use crate::session::SessionError;

impl Submission for SubmittedAnalysis {
    const NAME: &str = "submit_analysis";
    const DESCRIPTION: &str = "Submit what you found out, with facts apart from assumptions.";

    fn get_check_step(stage: Stage) -> Option<RoundStep> {
        Some(if stage == Stage::Specification {
            RoundStep::CheckScope
        } else {
            RoundStep::CheckAnalysis
        })
    }

    async fn evaluate(self, runner: &RoundRunner<'_>) -> Result<ValidationResult, SessionError> {
        Ok(runner.with_sources(|sources| self.validate(&runner.round(), &runner.project, sources)))
    }
}
