//! Runs hunk probes. They change no file and decide no status, so their runs are not journaled.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::CommandRunner;
use crate::shell::{CommandRequest, FileOverride, Termination, Tree};
use crate::verify::{ProbeCommand, ProbePlan, ProbeReport};

/// Removes its tree on a blocking thread, also when the probes are cancelled.
struct TreeGuard(Option<Arc<Tree>>);

impl Drop for TreeGuard {
    fn drop(&mut self) {
        let tree = self.0.take();
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => drop(runtime.spawn_blocking(move || drop(tree))),
            Err(_) => drop(tree),
        }
    }
}

/// Probes the hunks of `plan` in order, until `budget` is spent. Returns `None` if the commands
/// cannot run without the user.
pub(super) async fn run_probes(
    commands: &CommandRunner,
    plan: &ProbePlan,
    budget: Duration,
) -> Option<ProbeReport> {
    let deadline = Instant::now().checked_add(budget)?;
    let mut report = plan.create_report();
    for (location, file) in plan.list_probes() {
        match run_probe(commands, &plan.commands, file, deadline).await {
            ProbeOutcome::Detected => {}
            ProbeOutcome::Undetected => report.untested.push(location),
            ProbeOutcome::TimedOut => break,
            ProbeOutcome::CannotRun => return None,
        }
        report.probed_count += 1;
    }
    Some(report)
}

enum ProbeOutcome {
    Detected,
    Undetected,
    TimedOut,
    CannotRun,
}

async fn run_probe(
    runner: &CommandRunner,
    commands: &[ProbeCommand],
    file: FileOverride,
    deadline: Instant,
) -> ProbeOutcome {
    let Ok(tree) = runner.prepare_tree(Arc::new([file])).await else {
        return ProbeOutcome::CannotRun;
    };
    let guard = TreeGuard(Some(tree));
    for command in commands {
        let remaining_seconds = deadline.saturating_duration_since(Instant::now()).as_secs();
        if remaining_seconds == 0 {
            return ProbeOutcome::TimedOut;
        }
        let request = CommandRequest {
            timeout_seconds: Some(remaining_seconds),
            ..CommandRequest::new(&command.command)
        };
        let Some(tree) = &guard.0 else { break };
        match runner.run_unrecorded(request, tree).await {
            None => return ProbeOutcome::CannotRun,
            Some(output) if output.termination == Termination::TimedOut => {
                return ProbeOutcome::TimedOut;
            }
            Some(output) if command.has_new_failure(&output) => return ProbeOutcome::Detected,
            Some(_) => {}
        }
    }
    ProbeOutcome::Undetected
}
