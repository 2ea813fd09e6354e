//! The `submit_observation` tool.

use std::collections::BTreeSet;

use super::submission::{Submission, ValidationResult};
use crate::conversation::{ConversationState, ExecutionState};
use crate::round::{ConversationCursor, SubmittedObservation};
use crate::round_runner::runner::RoundRunner;
use crate::session::SessionError;
use crate::workspace::Hash;

impl Submission for SubmittedObservation {
    const NAME: &str = "submit_observation";
    const DESCRIPTION: &str = "Report how one procedure went.";

    async fn evaluate(self, runner: &RoundRunner<'_>) -> Result<ValidationResult, SessionError> {
        let candidate = runner.session.tracker.compute_fingerprint().await?;
        let round = runner.round();
        let commands =
            list_citable_commands(&runner.session.state(), round.attempt.start_cursor, candidate);
        Ok(runner.with_sources(|sources| self.validate(&round, sources, &commands, candidate)))
    }
}

/// The background commands since `cursor`, and the commands since then that ran on `candidate`.
fn list_citable_commands(
    state: &ConversationState,
    cursor: ConversationCursor,
    candidate: Hash,
) -> BTreeSet<String> {
    let finished = state
        .work
        .runs
        .iter()
        .skip(cursor.finished_runs)
        .filter(|run| run.fingerprint == candidate)
        .map(|run| &run.command);
    let jobs = state
        .executions
        .iter()
        .skip(cursor.runs)
        .filter(|job| job.request.background && job.state != ExecutionState::OutcomeUnknown)
        .map(|job| &job.request.command);
    finished.chain(jobs).map(|command| command.trim().to_owned()).collect()
}
