//! The queries that a round makes about its checks, beyond whether they pass.

use super::checks::expectations::{SuiteCommand, check_expectations};
use super::checks::standing_check::check_observed_commands;
use super::experiment::{Experiment, Outcome, RunQuery, TreeKind};
use super::{CheckResult, Criterion, RegisteredCriterion, VerificationInput, request_first_runs};
use crate::id::CriterionId;
use crate::shell::{Termination, TestStatus};

/// How pytest ends if an argument names a test or a file that does not exist.
const PYTEST_USAGE_ERROR: Termination = Termination::Exited(4);
const PYTEST_NOT_FOUND_MESSAGES: [&str; 2] =
    ["ERROR: not found: ", "ERROR: file or directory not found: "];

/// Whether the command of `criterion` passes with the current tests on the baseline source.
/// Returns `None` for another kind of criterion, and if there is no such run.
pub(crate) fn passes_on_old_code(criterion: &Criterion, input: &VerificationInput) -> Option<bool> {
    let query = RunQuery::new(criterion.command()?, TreeKind::BaselineSource);
    Some(Experiment::new(input).get_outcome(&query).ok()?.is_passing())
}

/// Whether the command of `criterion`, which fails, does so because the tests that it names do
/// not exist.
pub(crate) fn selects_no_test(criterion: &Criterion, input: &VerificationInput) -> bool {
    let Some(command) = criterion.command() else { return false };
    let experiment = Experiment::new(input);
    let query = RunQuery::new(command, TreeKind::Workspace);
    let Some(current) = experiment.find_outcome(&query) else { return false };
    let failures = current.list_failures();
    if current.is_empty_run() || (failures.is_empty() && is_unknown_to_pytest(current)) {
        return true;
    }
    // Other runners report a missing test as one that cannot be loaded. Whether the test side or
    // the source is the cause shows in a run of the old tests on the current source.
    let has_only_load_errors = !failures.is_empty()
        && !current.has_passing_tests()
        && failures.iter().all(|case| case.status == TestStatus::LoadError);
    has_only_load_errors
        && experiment.can_request_runs()
        && experiment.get_split().has_test_changes()
        && (experiment.get_outcome(&query.with_tree(TreeKind::BaselineTests)))
            .is_ok_and(|old| old.is_passing() && old.has_passing_tests())
}

fn is_unknown_to_pytest(outcome: Outcome) -> bool {
    let output = outcome.output();
    output.termination == PYTEST_USAGE_ERROR
        && PYTEST_NOT_FOUND_MESSAGES.iter().any(|message| output.output.contains(message))
}

/// Evaluates only the agent's own test commands that showed a failure which no check accounts for.
pub(crate) fn evaluate_observed_tests(input: &VerificationInput) -> Vec<CheckResult> {
    request_first_runs(input);
    check_observed_commands(&Experiment::new(input))
}

/// Whether the work changed an expectation behind `criteria`, which are not among its own.
pub(crate) fn has_changed_expectations(criteria: &[Criterion], input: &VerificationInput) -> bool {
    let register = |(index, criterion): (usize, &Criterion)| RegisteredCriterion {
        id: CriterionId::from_index(index),
        criterion: criterion.clone(),
        is_from_user: false,
        waiver_reason: None,
    };
    let criteria: Vec<_> = criteria.iter().enumerate().map(register).collect();
    let input = VerificationInput { criteria: &criteria, standing_checks: &[], ..*input };
    let experiment = Experiment::new(&input);
    let find_passing_suite = |command: String| {
        let outcome = experiment.find_current_outcome(&command)?;
        let current = Some(outcome);
        outcome.is_passing().then_some(SuiteCommand { command, is_standing: false, current })
    };
    let commands: Vec<_> =
        input.list_commands().into_iter().filter_map(find_passing_suite).collect();
    check_expectations(&commands, &experiment).is_some_and(|result| result.needs_user)
}
