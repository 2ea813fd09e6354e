//! Finds unchanged tests that ran on the baseline, and that a source change keeps from running.

use std::collections::{BTreeSet, HashSet};

use crate::shell::{TestCase, TestSelection, TestStatus};
use crate::text_format::format_count;
use crate::verify::check_result::ChangedTest;
use crate::verify::experiment::{Experiment, MissingRun, Outcome, RunQuery, TreeKind, group_cases};
use crate::workspace::RelPath;

/// A test file with one of these words may skip its tests when the source fails to import.
const IMPORT_GUARDS: &[&str] = &["importorskip", "ImportError", "ModuleNotFoundError"];

/// Compares the baseline's tests on the old and the new source. `current` is the outcome of
/// `command` in the workspace. Nothing runs unless the work may have dropped a test.
pub(super) fn list_dropped_tests(
    command: &str,
    current: Outcome,
    experiment: &Experiment,
) -> Result<Vec<ChangedTest>, MissingRun> {
    let Some(query) = build_query(command, current, experiment) else { return Ok(Vec::new()) };
    let split = experiment.get_split();
    let before = experiment.get_outcome(&query)?;
    let after = if split.has_test_changes() {
        experiment.get_outcome(&query.with_tree(TreeKind::BaselineTests))?
    } else {
        current
    };
    let [old_count, new_count] =
        [before, after].map(|outcome| outcome.report().map_or(0, |report| report.count_executed()));
    // Tests that moved with their module have other IDs, and are as many as before.
    if !after.is_complete() || (!query.is_selection() && new_count >= old_count) {
        return Ok(Vec::new());
    }
    let names: HashSet<&str> = list_executed(after).map(|case| case.name.as_str()).collect();
    let describe = |name: String, path: Option<RelPath>| ChangedTest {
        name,
        path,
        failure: Some("it ran on the old code, and does not run on the new code".to_owned()),
        ..Default::default()
    };
    // A file that does not load is reported as a failure.
    let unloaded_files = after.list_unloaded_files();
    let is_dropped = |case: &&TestCase| {
        !names.contains(split.apply_renames(&case.name).as_str())
            && !unloaded_files.contains(&case.file.as_ref())
    };
    let groups = group_cases(&Vec::from_iter(list_executed(before).filter(is_dropped)));
    let mut tests: Vec<_> =
        groups.into_iter().map(|(label, case)| describe(label, case.file.clone())).collect();
    if tests.is_empty() && unloaded_files.is_empty() && !query.is_selection() {
        let count = format_count(old_count - new_count, "test");
        tests.push(describe(format!("{count} of `{command}`"), None));
    }
    Ok(tests)
}

/// Returns the baseline run that has the tests which may have been dropped.
fn build_query<'a>(
    command: &'a str,
    current: Outcome,
    experiment: &Experiment,
) -> Option<RunQuery<'a>> {
    let cases = &current.report()?.cases;
    let whole = RunQuery::new(command, TreeKind::Baseline);
    if !experiment.get_split().has_source_code_changes() {
        return None;
    } else if experiment.get_split().can_drop_tests() {
        return Some(whole);
    }
    let has_import_guard = |path: &&RelPath| {
        let content = experiment.input.workspace.read_file(path).ok().flatten().unwrap_or_default();
        let text = String::from_utf8_lossy(&content);
        IMPORT_GUARDS.iter().any(|guard| text.contains(guard))
    };
    let skipped = cases.iter().filter(|case| case.status == TestStatus::Skipped);
    let files: BTreeSet<&RelPath> = skipped.filter_map(|case| case.file.as_ref()).collect();
    let guarded_files: Vec<RelPath> = files.into_iter().filter(has_import_guard).cloned().collect();
    whole.select(current, TestSelection::Files(&guarded_files))
}

fn list_executed(outcome: Outcome<'_>) -> impl Iterator<Item = &TestCase> {
    let cases = outcome.cases().iter();
    cases.filter(|case| matches!(case.status, TestStatus::Passed | TestStatus::Failed))
}
