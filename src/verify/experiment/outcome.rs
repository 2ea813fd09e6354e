//! The result of a command on one tree, with flaky tests set apart.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::CommandRun;
use crate::shell::{CommandOutput, Termination, TestCase, TestReport, TestStatus};
use crate::text_format::{format_count, join_truncated, truncate_line};
use crate::verify::check_result::MAX_DETAIL_ITEMS;
use crate::workspace::RelPath;

const MAX_LAST_LINE_LENGTH: usize = 160;
const MAX_UNGROUPED_IDS: usize = 3;

#[derive(Clone, Copy)]
pub(crate) struct Outcome<'a> {
    pub run: &'a CommandRun,
    /// The run that `run` repeated.
    pub first_attempt: Option<&'a CommandRun>,
}

impl<'a> Outcome<'a> {
    pub(crate) fn output(self) -> &'a CommandOutput {
        &self.run.outcome
    }

    pub(crate) fn report(self) -> Option<&'a TestReport> {
        self.output().tests.as_ref()
    }

    /// Every test that the runner named.
    pub(crate) fn cases(self) -> &'a [TestCase] {
        self.report().map_or(&[], |report| &report.cases)
    }

    /// Whether the command succeeded and ran to its end, apart from flaky failures.
    pub(crate) fn is_passing(self) -> bool {
        match self.report() {
            Some(report) if self.output().is_passing() => !report.incomplete,
            Some(report) if report.is_complete() && !report.failed.is_empty() => {
                self.first_attempt.is_some() && self.list_failures().is_empty()
            }
            _ => self.output().is_passing(),
        }
    }

    pub(crate) fn has_passing_tests(self) -> bool {
        self.report().is_some_and(|report| report.passed > 0 || report.uncounted)
    }

    /// Whether a test runner is known to have executed no test, and reported no error either.
    pub(crate) fn is_empty_run(self) -> bool {
        self.report().is_some_and(|report| report.is_empty_run() && !report.incomplete)
    }

    pub(crate) fn is_complete(self) -> bool {
        !self.is_timed_out() && self.report().is_some_and(TestReport::is_complete)
    }

    pub(crate) fn is_timed_out(self) -> bool {
        self.output().termination == Termination::TimedOut
    }

    /// Whether the shell or Surety could not start it, so that it shows nothing about the code.
    pub(crate) fn has_failed_to_start(self) -> bool {
        self.report().is_none()
            && matches!(self.output().termination, Termination::Exited(126 | 127))
    }

    /// The tests and files that failed in every attempt. A duplicate name occurs once per failure.
    pub(crate) fn list_failures(self) -> Vec<&'a TestCase> {
        let mut failures = list_failed_cases(self.run);
        let flaky_ids = self.list_flaky_ids();
        failures.retain(|case| !flaky_ids.contains(case.id.as_str()));
        failures
    }

    /// The file of each load error, which is `None` if the runner did not name it.
    pub(crate) fn list_unloaded_files(self) -> Vec<Option<&'a RelPath>> {
        let load_errors =
            self.list_failures().into_iter().filter(|case| case.status == TestStatus::LoadError);
        load_errors.map(|case| case.file.as_ref()).collect()
    }

    /// The tests that failed in only one of two attempts on the same content.
    pub(crate) fn list_flaky_ids(self) -> BTreeSet<&'a str> {
        let Some(first_attempt) = self.first_attempt else { return BTreeSet::new() };
        let list_ids =
            |run| list_failed_cases(run).into_iter().map(|case| case.id.as_str()).collect();
        let first_ids: BTreeSet<&str> = list_ids(first_attempt);
        let mut flaky_ids = &first_ids ^ &list_ids(self.run);
        // A test that an aborted attempt did not reach has not passed in it.
        let is_complete =
            |run: &CommandRun| run.outcome.tests.as_ref().is_some_and(TestReport::is_complete);
        if !is_complete(first_attempt) || !is_complete(self.run) {
            let passed_ids: HashSet<&str> = [first_attempt, self.run]
                .into_iter()
                .flat_map(|run| list_cases(run, &[TestStatus::Passed]))
                .map(|case| case.id.as_str())
                .collect();
            flaky_ids.retain(|id| passed_ids.contains(id));
        }
        flaky_ids
    }

    /// The tests that passed and are not flaky.
    pub(crate) fn list_passes(self) -> Vec<&'a TestCase> {
        let mut excluded_ids = self.list_flaky_ids();
        excluded_ids.extend(list_failed_cases(self.run).iter().map(|case| case.id.as_str()));
        let mut passes = list_cases(self.run, &[TestStatus::Passed]);
        passes.retain(|case| !excluded_ids.contains(case.id.as_str()));
        passes
    }

    /// Such as "12 tests pass". Empty if the command is not a test runner.
    pub(crate) fn format_pass_count(self) -> String {
        let count = match self.report() {
            None => return String::new(),
            Some(report) if report.uncounted => "the tests pass".to_owned(),
            Some(report) if report.passed == 1 => "1 test passes".to_owned(),
            Some(report) => format!("{} pass", format_count(report.passed, "test")),
        };
        match join_truncated(self.list_flaky_ids(), MAX_DETAIL_ITEMS) {
            flaky if flaky.is_empty() => count,
            flaky => format!("{count}; flaky, and so not counted: {flaky}"),
        }
    }

    /// Names the failing tests, or else gives the exit status and the last line of output.
    pub(crate) fn format_failure(self) -> String {
        let termination = self.output().termination;
        let names = format_test_ids(&self.list_failures());
        let mut text = match get_last_output_line(self.output()) {
            _ if !names.is_empty() => format!("{termination}; failing: {names}"),
            _ if self.output().is_success() => "it ended before its tests did".to_owned(),
            line if line.is_empty() => termination.to_string(),
            line => format!("{termination}: {line}"),
        };
        if !self.output().opened_secret_files.is_empty() {
            let files = join_truncated(&self.output().opened_secret_files, MAX_DETAIL_ITEMS);
            text.push_str(&format!("; it opened {files}, which the sandbox hides"));
        }
        text
    }
}

fn list_failed_cases(run: &CommandRun) -> Vec<&TestCase> {
    list_cases(run, &[TestStatus::Failed, TestStatus::LoadError])
}

fn list_cases<'a>(run: &'a CommandRun, statuses: &[TestStatus]) -> Vec<&'a TestCase> {
    let cases = run.outcome.tests.iter().flat_map(|report| &report.cases);
    cases.filter(|case| statuses.contains(&case.status)).collect()
}

/// Removes one of `failures` for each of `ids`, so that a second failure of one name remains.
pub(crate) fn subtract_failures(
    mut failures: Vec<&TestCase>,
    ids: impl IntoIterator<Item = String>,
) -> Vec<&TestCase> {
    let mut counts = HashMap::<String, usize>::new();
    for id in ids {
        *counts.entry(id).or_default() += 1;
    }
    failures.retain(|case| match counts.get_mut(&case.id) {
        Some(count @ 1..) => {
            *count -= 1;
            false
        }
        _ => true,
    });
    failures
}

pub(crate) fn format_test_ids(cases: &[&TestCase]) -> String {
    // The assertions of one test can share its ID.
    let ids = BTreeSet::from_iter(cases.iter().map(|case| &case.id));
    if ids.len() <= MAX_UNGROUPED_IDS {
        join_truncated(ids, MAX_DETAIL_ITEMS)
    } else {
        join_truncated(group_cases(cases).into_iter().map(|(label, _)| label), MAX_DETAIL_ITEMS)
    }
}

/// Merges the cases of each parameterized test. Returns the first of each, with a label for all.
pub(crate) fn group_cases<'a>(cases: &[&'a TestCase]) -> Vec<(String, &'a TestCase)> {
    let mut groups = BTreeMap::<_, (&TestCase, usize)>::new();
    for &case in cases {
        groups.entry((&case.file, &case.name)).or_insert((case, 0)).1 += 1;
    }
    let add_label = |(case, count): (&'a TestCase, usize)| match count {
        1 => (case.id.clone(), case),
        _ => (format!("{} (and {})", case.id, format_count(count - 1, "other case")), case),
    };
    groups.into_values().map(add_label).collect()
}

/// The last line that the command printed, skipping the bracketed notes that Surety appends.
pub(crate) fn get_last_output_line(output: &CommandOutput) -> Cow<'_, str> {
    let is_note = |line: &str| line.starts_with('[') && line.ends_with(".]");
    let mut lines = output.output.lines().map(str::trim);
    let line = lines.rfind(|line| !line.is_empty() && !is_note(line));
    truncate_line(line.unwrap_or_default(), MAX_LAST_LINE_LENGTH)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_cases_of_one_test_are_listed_once() {
        let create_case = |name: &str, id| TestCase {
            id,
            name: name.to_owned(),
            file: None,
            status: TestStatus::Failed,
        };
        let mut cases =
            Vec::from_iter((0..20).map(|index| create_case("a", format!("a[{index}]"))));
        cases.push(create_case("b", "b".to_owned()));
        assert_eq!(format_test_ids(&Vec::from_iter(&cases)), "a[0] (and 19 other cases), b");
        assert_eq!(format_test_ids(&Vec::from_iter(&cases[..2])), "a[0], a[1]");
    }
}
