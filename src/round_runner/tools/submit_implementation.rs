//! The `submit_implementation` tool.

use super::submission::{Submission, ValidationResult};
use crate::round::SubmittedImplementation;
use crate::round_runner::runner::RoundRunner;
use crate::session::SessionError;

impl Submission for SubmittedImplementation {
    const NAME: &str = "submit_implementation";
    const DESCRIPTION: &str = "Account for every item of the plan, and have the checks run.";

    async fn evaluate(self, runner: &RoundRunner<'_>) -> Result<ValidationResult, SessionError> {
        let tracker = &runner.session.tracker;
        tracker.flush_changes().await?;
        let candidate = tracker.compute_fingerprint().await?;
        let changes = &runner.session.state().work.changes;
        Ok(runner.with_sources(|sources| {
            self.validate(&runner.round(), changes, sources, candidate, runner.read_cursor())
        }))
    }
}
