//! Shows that the work has an effect: a test or a command that passes now fails without it.

use std::collections::HashSet;

use crate::shell::{Termination, TestCase, TestSelection, TestStatus};
use crate::text_format::truncate_line;
use crate::verify::Basis;
use crate::verify::experiment::{
    Experiment, MissingRun, Outcome, RunQuery, TreeKind, format_test_ids,
};

const MAX_COMMAND_LENGTH: usize = 80;

pub(crate) enum Effect {
    Shown {
        basis: Basis,
        description: String,
    },
    /// The other tree could not be prepared, for this reason.
    Unknown(String),
    None,
}

/// How many runs a search for an effect may cost.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// The verdict depends on it.
    Exhaustive,
    /// It only improves the basis, so a whole command is not run for it.
    NewTestsOnly,
}

/// Compares `current`, the outcome of `command` in the workspace, with its outcome on `tree`.
pub(crate) fn find_effect(
    command: &str,
    current: Outcome,
    tree: TreeKind,
    effort: Effort,
    experiment: &Experiment,
) -> Result<Effect, MissingRun> {
    let whole = RunQuery::new(command, tree);
    let is_whole_recorded = experiment.find_outcome(&whole).is_some();
    let touched_tests = experiment.list_touched_tests(current);
    if !is_whole_recorded
        && !touched_tests.is_empty()
        && let Some(selected) = whole.select(current, TestSelection::Cases(&touched_tests))
        && let effect @ Effect::Shown { .. } = compare_runs(&selected, current, experiment)?
    {
        return Ok(effect);
    }
    if effort == Effort::Exhaustive || is_whole_recorded {
        compare_runs(&whole, current, experiment)
    } else {
        Ok(Effect::None)
    }
}

fn compare_runs(
    query: &RunQuery,
    current: Outcome,
    experiment: &Experiment,
) -> Result<Effect, MissingRun> {
    let before = experiment.get_outcome(query)?;
    if before.output().termination == Termination::Exited(126) && before.has_failed_to_start() {
        return Ok(Effect::Unknown(before.format_failure()));
    } else if before.is_passing() {
        return Ok(Effect::None);
    }
    let fixed_tests = list_fixed_tests(before, current);
    if !fixed_tests.is_empty() {
        let confirmed = confirm_fixed_tests(query, fixed_tests, current, experiment)?;
        if !confirmed.is_empty() {
            let verbs = if confirmed.len() == 1 { "passes" } else { "pass" };
            let description =
                format!("{} failed on the old code and {verbs} now", format_test_ids(&confirmed));
            return Ok(Effect::Shown { basis: Basis::Fixed, description });
        }
    }
    // What remains is a failure that no single test stands for.
    let current_failure_ids: HashSet<_> =
        current.list_failures().into_iter().map(|case| &case.id).collect();
    let failures = before.list_failures();
    let has_load_error = failures.iter().any(|case| {
        case.status == TestStatus::LoadError && !current_failure_ids.contains(&case.id)
    });
    let has_unnamed_failure = failures.is_empty() && current.is_passing() && !before.is_empty_run();
    let is_new_suite = before.is_empty_run() && query.tree == TreeKind::Baseline;
    if !(has_load_error || has_unnamed_failure || is_new_suite)
        || (has_unnamed_failure && experiment.get_confirmed_outcome(query)?.is_passing())
        || run_control(query, before, experiment)?
            .is_some_and(|control| !control.is_passing() && current.is_passing())
    {
        return Ok(Effect::None);
    }
    let command = truncate_line(query.origin, MAX_COMMAND_LENGTH);
    let could_not_run_tests =
        has_load_error || !(before.is_timed_out() || before.has_passing_tests());
    Ok(if current.has_passing_tests() && could_not_run_tests {
        let description =
            format!("the tests of `{command}` pass now and could not run on the old code");
        Effect::Shown { basis: Basis::Tested, description }
    } else {
        let basis = if before.has_failed_to_start() { Basis::Text } else { Basis::Fixed };
        Effect::Shown {
            basis,
            description: format!("`{command}` failed on the old code and passes now"),
        }
    })
}

/// The tests that ran and failed in `before`, and pass in `current`.
fn list_fixed_tests<'a>(before: Outcome<'a>, current: Outcome) -> Vec<&'a TestCase> {
    let passed_ids: HashSet<&str> =
        current.list_passes().into_iter().map(|case| case.id.as_str()).collect();
    // Runners name no passing subtest, and some name no passing test at all.
    let listed_ids: HashSet<&str> = current.cases().iter().map(|case| case.id.as_str()).collect();
    let flaky_ids = current.list_flaky_ids();
    let passes_now = |id: &str| {
        passed_ids.contains(id)
            || (!listed_ids.contains(id) && !flaky_ids.contains(id) && current.is_complete())
    };
    let mut tests = before.list_failures();
    tests.retain(|case| case.status == TestStatus::Failed && passes_now(&case.id));
    tests
}

/// Keeps the tests that fail a second time on the old code, and that pass under the same
/// conditions on the current code. Any other failure is flaky, or is caused by the selection or
/// the copy.
fn confirm_fixed_tests<'a>(
    query: &RunQuery,
    mut tests: Vec<&'a TestCase>,
    current: Outcome,
    experiment: &Experiment,
) -> Result<Vec<&'a TestCase>, MissingRun> {
    let narrowed = if query.is_selection() {
        None
    } else {
        query.select(current, TestSelection::Cases(&tests))
    };
    let second = match &narrowed {
        Some(narrowed) => experiment.get_outcome(narrowed)?,
        None => experiment.get_confirmed_outcome(query)?,
    };
    let has_failure = |outcome: Outcome, test: &TestCase| {
        outcome.list_failures().iter().any(|case| case.id == test.id)
    };
    tests.retain(|test| has_failure(second, test));
    // A test that also failed in the whole suite needs a control only for the copy.
    let control_query = match &narrowed {
        Some(narrowed) if second.run.context.is_copy => narrowed,
        _ => query,
    };
    if !tests.is_empty()
        && let Some(control) = run_control(control_query, second, experiment)?
    {
        tests.retain(|test| control.has_passing_tests() && !has_failure(control, test));
    }
    Ok(tests)
}

/// Runs `query` on the current content, if its conditions differ from those in the workspace.
pub(crate) fn run_control<'a>(
    query: &RunQuery,
    outcome: Outcome,
    experiment: &Experiment<'a>,
) -> Result<Option<Outcome<'a>>, MissingRun> {
    let needs_control = query.is_selection() || outcome.run.context.is_copy;
    needs_control.then(|| experiment.get_outcome(&query.with_tree(TreeKind::Control))).transpose()
}
