//! The `tests` row: baseline tests that fail on the current source, although the current suite
//! does not show them failing. They were edited, deleted, skipped, deselected or overridden. The
//! row also lists the tests that the current source keeps from running.

use std::collections::{BTreeMap, HashSet};

use super::dropped_tests::list_dropped_tests;
use super::effect::run_control;
use crate::project::test_side::{ExpectationScope, TestTexts};
use crate::shell::{TestCase, TestSelection, only_reads_text};
use crate::text_format::join_truncated;
use crate::verify::check_result::{ChangedTest, CheckStatus, MAX_DETAIL_ITEMS};
use crate::verify::experiment::{
    Experiment, MissingRun, Outcome, RunQuery, TreeKind, group_cases, subtract_failures,
};
use crate::verify::replaced_value::find_whole_words;
use crate::verify::{CheckKind, CheckResult};

/// The text of a test is stored in the journal, so only this many tests carry theirs.
const MAX_TESTS_WITH_TEXT: usize = 30;

/// A check or a criterion that runs a command.
pub(crate) struct SuiteCommand<'a> {
    pub command: String,
    pub is_standing: bool,
    /// `None` until it has run on the current files, and while its own row fails.
    pub current: Option<Outcome<'a>>,
}

pub(crate) fn check_expectations(
    commands: &[SuiteCommand],
    experiment: &Experiment,
) -> Option<CheckResult> {
    if commands.is_empty() {
        return None;
    }
    let mut result = CheckResult::new(CheckKind::Tests, "existing tests".to_owned());
    result.input_hash = experiment.input.fingerprint.unwrap_or(result.input_hash);
    let split = experiment.get_split();
    let scope = split.expectation_scope();
    let can_hide_failures =
        scope != ExpectationScope::None || !split.list_unrestorable_tests().is_empty();
    let changed = if can_hide_failures {
        list_changed_tests(commands, &scope, experiment)
    } else {
        Ok(Vec::new())
    };
    let (Ok(changed), Ok(dropped)) = (changed, collect_dropped_tests(commands, experiment)) else {
        return Some(result.into_missing_run());
    };
    if changed.is_empty() && dropped.is_empty() {
        let detail = if can_hide_failures {
            "as they were, they find no new failure"
        } else {
            "no expectation changed"
        };
        return split.has_test_changes().then(|| result.with_status(CheckStatus::Passed, detail));
    }
    let clauses = [
        format_clause("old tests that fail on the new code were edited or removed", &changed),
        format_clause("the new code keeps old tests from running", &dropped),
    ];
    result.changed_tests = [changed, dropped].concat();
    Some(result.into_user_decision(Vec::from_iter(clauses.into_iter().flatten()).join("; ")))
}

fn format_clause(description: &str, tests: &[ChangedTest]) -> Option<String> {
    let names = join_truncated(tests.iter().map(|test| &test.name), MAX_DETAIL_ITEMS);
    (!tests.is_empty()).then(|| format!("{description}: {names}"))
}

/// Criteria are examined only in a project without standing checks, which run the most tests.
fn collect_dropped_tests(
    commands: &[SuiteCommand],
    experiment: &Experiment,
) -> Result<Vec<ChangedTest>, MissingRun> {
    let has_standing_checks = commands.iter().any(|suite| suite.is_standing);
    let mut tests = Vec::new();
    for suite in commands.iter().filter(|suite| suite.is_standing == has_standing_checks) {
        if let Some(current) = suite.current {
            tests.extend(list_dropped_tests(&suite.command, current, experiment)?);
        }
    }
    Ok(tests)
}

fn list_changed_tests(
    commands: &[SuiteCommand],
    scope: &ExpectationScope,
    experiment: &Experiment,
) -> Result<Vec<ChangedTest>, MissingRun> {
    let mut tests = BTreeMap::new();
    let mut examined_ids = HashSet::new();
    for suite in commands {
        let current = suite.current.ok_or(MissingRun)?;
        let passes = current.list_passes();
        // A criterion that runs a part of a check's suite has nothing to add.
        let is_subset =
            !passes.is_empty() && passes.iter().all(|case| examined_ids.contains(&case.id));
        let runs_no_old_test =
            || only_reads_text(&suite.command) || names_created_file(&suite.command, experiment);
        if !suite.is_standing && (is_subset || runs_no_old_test()) {
            continue;
        }
        examined_ids.extend(passes.iter().map(|case| &case.id));
        let (query, old) = run_baseline_tests(suite, current, scope, experiment)?;
        let hidden_failures = list_hidden_failures(&query, old, current, experiment)?;
        for (label, case) in group_cases(&hidden_failures) {
            let test = describe_test(label, case, tests.len() < MAX_TESTS_WITH_TEXT, experiment);
            tests.insert(test.name.clone(), test);
        }
        if hidden_failures.is_empty()
            && has_hidden_unnamed_failure(&query, old, current, experiment)?
        {
            let test = describe_command(&suite.command, old, experiment);
            tests.insert(test.name.clone(), test);
        }
    }
    // No tree can run these, so only the user can accept their change.
    for texts in experiment.get_split().list_unrestorable_tests() {
        let test = add_test_texts(
            ChangedTest { name: format!("{}::{}", texts.path, texts.name), ..Default::default() },
            texts.clone(),
            experiment,
        );
        tests.insert(test.name.clone(), test);
    }
    Ok(tests.into_values().collect())
}

/// Runs only the changed test files where that gives a usable result, and otherwise everything.
fn run_baseline_tests<'a, 'q>(
    suite: &'q SuiteCommand,
    current: Outcome,
    scope: &ExpectationScope,
    experiment: &Experiment<'a>,
) -> Result<(RunQuery<'q>, Outcome<'a>), MissingRun> {
    let whole = RunQuery::new(&suite.command, TreeKind::BaselineTests);
    if suite.is_standing
        && let ExpectationScope::Files(paths) = scope
        && experiment.find_outcome(&whole).is_none()
        && let Some(selected) = whole.select(current, TestSelection::Files(paths))
        && let outcome = experiment.get_outcome(&selected)?
        && outcome.is_complete()
        && !outcome.is_empty_run()
    {
        return Ok((selected, outcome));
    }
    experiment.get_outcome(&whole).map(|outcome| (whole, outcome))
}

fn list_hidden_failures<'a>(
    query: &RunQuery,
    old: Outcome<'a>,
    current: Outcome,
    experiment: &Experiment<'a>,
) -> Result<Vec<&'a TestCase>, MissingRun> {
    let subtract_current = |outcome: Outcome<'a>| {
        let current_ids = current.list_failures().into_iter().map(|case| case.id.clone());
        subtract_failures(outcome.list_failures(), current_ids)
    };
    if subtract_current(old).is_empty() {
        return Ok(Vec::new());
    }
    let mut failures = subtract_current(experiment.get_confirmed_outcome(query)?);
    // An unchanged test that also fails in the control fails because of the selection or the copy.
    let is_unchanged = |case: &TestCase| {
        experiment
            .get_split()
            .find_test_texts(&case.name)
            .is_none_or(|texts| texts.before == texts.after)
    };
    if failures.iter().any(|case| is_unchanged(case))
        && let Some(control) = run_control(query, old, experiment)?
    {
        let control_ids: HashSet<_> =
            control.list_failures().into_iter().map(|case| &case.id).collect();
        failures.retain(|case| !(is_unchanged(case) && control_ids.contains(&case.id)));
    }
    Ok(failures)
}

/// Whether the old version of the command fails, or stops early, without naming a new failure.
fn has_hidden_unnamed_failure(
    query: &RunQuery,
    old: Outcome,
    current: Outcome,
    experiment: &Experiment,
) -> Result<bool, MissingRun> {
    let is_explained = |outcome: Outcome| {
        outcome.is_passing()
            || outcome.is_empty_run()
            || (outcome.is_complete() && !outcome.list_failures().is_empty())
    };
    // A command that fails now has its own row.
    if is_explained(old) || !is_explained(current) {
        return Ok(false);
    }
    Ok(!is_explained(experiment.get_confirmed_outcome(query)?))
}

/// Such a command has no meaning on a tree that lacks the file.
fn names_created_file(command: &str, experiment: &Experiment) -> bool {
    let removed_files = experiment
        .get_split()
        .baseline_test_files()
        .iter()
        .filter(|(_, content)| content.is_none());
    removed_files.map(|(path, _)| path.file_name()).any(|name| {
        let stem = name.split_once('.').map_or(name, |(stem, _)| stem);
        let is_distinctive = !matches!(stem, "" | "test" | "tests");
        find_whole_words(command, if is_distinctive { stem } else { name }).next().is_some()
    })
}

fn describe_test(
    name: String,
    case: &TestCase,
    includes_text: bool,
    experiment: &Experiment,
) -> ChangedTest {
    let test = ChangedTest { name, path: case.file.clone(), ..Default::default() };
    match experiment.get_split().find_test_texts(&case.name) {
        Some(texts) if includes_text => add_test_texts(test, texts, experiment),
        Some(texts) if texts.before != texts.after => {
            ChangedTest { failure: Some("It was edited or removed.".to_owned()), ..test }
        }
        _ => test,
    }
}

fn add_test_texts(test: ChangedTest, texts: TestTexts, experiment: &Experiment) -> ChangedTest {
    let redact = |text: String| experiment.input.secrets.redact(&text).into_owned();
    ChangedTest {
        path: Some(texts.path),
        before: texts.before.map(redact),
        after: texts.after.map(redact),
        ..test
    }
}

fn describe_command(command: &str, old: Outcome, experiment: &Experiment) -> ChangedTest {
    let paths = join_truncated(experiment.get_split().list_changed_test_paths(), MAX_DETAIL_ITEMS);
    let name = format!("`{command}` without the changes to {paths}");
    ChangedTest { name, failure: Some(old.format_failure()), ..Default::default() }
}
