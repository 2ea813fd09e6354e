//! Checks that must be no worse than on the baseline: the project's checks, and any other test
//! command in which the work showed a failure.

use std::collections::HashSet;

use super::command_criterion::{format_still_failing, list_new_failures};
use crate::shell::{NormalizedCommand, TestCase, TestStatus};
use crate::text_format::format_count;
use crate::verify::check_result::CheckStatus;
use crate::verify::experiment::{
    Experiment, MissingRun, Outcome, RunQuery, TreeKind, format_test_ids,
};
use crate::verify::{CheckKind, CheckResult};

enum Comparison {
    NoWorse(String),
    /// Tests fail that did not fail on the baseline.
    NewFailures(String),
    /// The command fails in another way that it did not on the baseline.
    Broken(String),
    /// The runs do not show whether the work broke something.
    Inconclusive(String),
}

pub(crate) fn check_standing_command(command: &str, experiment: &Experiment) -> CheckResult {
    let result = create_result(format!("check {command}"), command, experiment);
    match compare_with_baseline(command, experiment) {
        Ok(Comparison::NoWorse(detail)) => result.with_status(CheckStatus::Passed, detail),
        Ok(Comparison::NewFailures(detail) | Comparison::Broken(detail)) => {
            result.with_status(CheckStatus::Failed, detail)
        }
        Ok(Comparison::Inconclusive(detail)) => result.into_user_decision(detail),
        Err(MissingRun) => experiment.report_missing_run(result),
    }
}

pub(crate) fn check_observed_commands(experiment: &Experiment) -> Vec<CheckResult> {
    let commands = list_observed_commands(&experiment.input.list_commands(), experiment);
    commands.into_iter().filter_map(|command| check_observed_command(command, experiment)).collect()
}

/// Returns a row only if a test that `command` runs fails now and did not on the baseline.
fn check_observed_command(command: &str, experiment: &Experiment) -> Option<CheckResult> {
    let result = create_result(format!("tests of {command}"), command, experiment);
    match compare_with_baseline(command, experiment) {
        Ok(Comparison::NewFailures(detail)) => {
            Some(result.with_status(CheckStatus::Failed, detail))
        }
        Ok(_) => None,
        Err(MissingRun) => Some(experiment.report_missing_run(result)),
    }
}

/// The agent's test commands that showed a failing test which none of `declared_commands` runs.
fn list_observed_commands<'a>(
    declared_commands: &[String],
    experiment: &Experiment<'a>,
) -> Vec<&'a str> {
    let mut accounted_ids = HashSet::new();
    for command in declared_commands {
        // The answer depends on these runs, which their own rows request.
        let Some(outcome) = experiment.find_current_outcome(command) else { return Vec::new() };
        let cases = outcome.cases().iter();
        accounted_ids
            .extend(cases.filter(|case| case.status != TestStatus::Skipped).map(|case| &case.id));
    }
    let mut commands = Vec::new();
    for run in experiment.input.runs.iter().rev().filter(|run| run.is_from_agent) {
        let failures = Outcome { run, first_attempt: None }.list_failures();
        // A compound command may do more than test, so only a result that exists is used.
        let is_usable = NormalizedCommand::parse(&run.command, experiment.input.workspace.root())
            .is_single_program()
            || experiment.find_current_outcome(&run.command).is_some();
        if is_usable && failures.iter().any(|case| !accounted_ids.contains(&case.id)) {
            accounted_ids.extend(failures.iter().map(|case| &case.id));
            commands.push(run.command.as_str());
        }
    }
    commands
}

fn create_result(label: String, command: &str, experiment: &Experiment) -> CheckResult {
    let mut result = CheckResult::new(CheckKind::Command, label);
    result.command = Some(command.to_owned());
    result.input_hash = experiment.input.fingerprint.unwrap_or(result.input_hash);
    result
}

fn compare_with_baseline(command: &str, experiment: &Experiment) -> Result<Comparison, MissingRun> {
    let query = RunQuery::new(command, TreeKind::Workspace);
    let mut current = experiment.get_outcome(&query)?;
    if current.is_passing() && !current.is_empty_run() {
        return Ok(Comparison::NoWorse(current.format_pass_count()));
    }
    let baseline = experiment.get_outcome(&query.with_tree(TreeKind::Baseline))?;
    if current.is_empty_run() {
        // If the test side changed, the `tests` row accounts for the tests that are gone.
        let has_lost_tests =
            baseline.has_passing_tests() && !experiment.get_split().has_test_changes();
        return Ok(if has_lost_tests {
            Comparison::Broken("it runs no test, and it ran some before the work".to_owned())
        } else {
            Comparison::NoWorse("it has no tests".to_owned())
        });
    }
    if !list_new_failures(current, baseline, experiment).is_empty() {
        current = experiment.get_confirmed_outcome(&query)?;
    }
    Ok(compare_outcomes(current, baseline, list_new_failures(current, baseline, experiment)))
}

fn compare_outcomes(
    current: Outcome,
    baseline: Outcome,
    new_failures: Vec<&TestCase>,
) -> Comparison {
    let failure = current.format_failure();
    let inconclusive = |reason: &str| Comparison::Inconclusive(format!("{reason}: {failure}"));
    let regressions = select_regressions(&new_failures, baseline);
    let has_named_failures = !current.list_failures().is_empty();
    if current.is_passing() {
        Comparison::NoWorse(current.format_pass_count())
    } else if !regressions.is_empty() {
        let verb = if regressions.len() == 1 { "fails" } else { "fail" };
        let count = format_count(regressions.len(), "test");
        Comparison::NewFailures(format!(
            "{count} {verb} now and did not before: {}",
            format_test_ids(&regressions)
        ))
    } else if baseline.is_passing() {
        Comparison::Broken(format!("it passed before the work; now {failure}"))
    } else if current.has_failed_to_start() {
        inconclusive("it cannot start")
    } else if baseline.is_complete()
        && baseline.has_passing_tests()
        && !(has_named_failures && current.is_complete())
    {
        // Unless the command also fails for a reason other than its tests, which it did before.
        if baseline.list_failures().is_empty() && current.is_complete() {
            inconclusive("its tests pass, but it fails, as it did before the work")
        } else {
            Comparison::Broken(format!("it ran all of its tests before the work; now {failure}"))
        }
    } else if current.is_timed_out() {
        inconclusive("it does not finish")
    } else if !new_failures.is_empty() || baseline.has_failed_to_start() {
        inconclusive(&format!(
            "the old code gave no result to compare with ({})",
            baseline.format_failure()
        ))
    } else if !has_named_failures || !current.has_passing_tests() {
        inconclusive("it fails before and after the work, with no passing tests to compare")
    } else if !current.is_complete() {
        inconclusive("it stops at an old failure, so later tests did not run")
    } else if !current.output().opened_secret_files.is_empty() {
        inconclusive("its failures may hide new ones")
    } else {
        Comparison::NoWorse(format_still_failing(current))
    }
}

/// A failure is a regression only if the baseline run would have shown the same failure.
fn select_regressions<'a>(new_failures: &[&'a TestCase], baseline: Outcome) -> Vec<&'a TestCase> {
    let passed_ids: HashSet<&String> =
        baseline.list_passes().into_iter().map(|case| &case.id).collect();
    let unloaded_files = baseline.list_unloaded_files();
    let is_regression = |case: &&TestCase| {
        let was_loaded =
            case.file.as_ref().is_none_or(|file| !unloaded_files.contains(&Some(file)));
        baseline.is_passing()
            || passed_ids.contains(&case.id)
            || (baseline.is_complete() && was_loaded)
    };
    new_failures.iter().copied().filter(is_regression).collect()
}
