//! The output of one Rust test executable, from `running 3 tests` to `test result:`.

use std::collections::HashSet;

use super::parser::{MAX_DEPTH, sum_labeled_counts};
use crate::shell::test_results::TestStatus;
use crate::shell::test_results::cargo_targets::TargetQuery;
use crate::shell::test_results::run::{
    Completion, Counts, MAX_CASES, Origin, RawCase, Runner, TestRun,
};

pub(crate) struct LibtestParser {
    test_count: usize,
    /// The test counts of the unfinished runs that tests have spawned.
    nested_test_counts: Vec<usize>,
    /// The name in each result line. Under `--nocapture`, output may hide the status of a test.
    results: Vec<(String, TestStatus)>,
    /// Whether all tests have ended, and their captured output is being printed.
    is_in_details: bool,
    /// The names under the last `failures:` heading.
    failure_names: Vec<String>,
    is_listing_failures: bool,
}

impl LibtestParser {
    /// Returns a parser if `line` starts a run.
    pub(crate) fn start(line: &str) -> Option<Self> {
        Some(Self {
            test_count: parse_test_count(line)?,
            nested_test_counts: Vec::new(),
            results: Vec::new(),
            is_in_details: false,
            failure_names: Vec::new(),
            is_listing_failures: false,
        })
    }

    /// Whether the executable's own tests are running, so that it may crash at this point.
    pub(crate) fn is_running_tests(&self) -> bool {
        !self.is_in_details && self.nested_test_counts.is_empty()
    }

    /// Returns the run if `line` is its summary. Its cases have no origin, except doc tests.
    pub(crate) fn parse_line(&mut self, line: &str) -> Option<TestRun> {
        if let Some(summary) = line.strip_prefix("test result: ") {
            let total = sum_labeled_counts(summary, &["passed", "failed", "ignored", "measured"]);
            match self.nested_test_counts.iter().rposition(|&count| count == total) {
                Some(index) => self.nested_test_counts.truncate(index),
                None => return Some(self.build_run(summary, total)),
            }
        } else if let Some(test_count) = parse_test_count(line) {
            if self.nested_test_counts.len() < MAX_DEPTH {
                self.nested_test_counts.push(test_count);
            }
        } else if line == "failures:" || line == "successes:" {
            self.is_in_details |= self.nested_test_counts.is_empty();
            self.is_listing_failures = line == "failures:";
            self.failure_names.clear();
        } else if self.is_listing_failures
            && let Some(name) = line.strip_prefix("    ")
        {
            if self.failure_names.len() < MAX_CASES {
                self.failure_names.push(name.to_owned());
            }
        } else {
            self.is_listing_failures = false;
            if self.is_running_tests() && self.results.len() < MAX_CASES {
                self.results.extend(parse_result(line));
            }
        }
        None
    }

    /// Returns the results of a run that has no summary.
    pub(crate) fn abort(self) -> TestRun {
        let mut run = TestRun::new(Runner::Cargo);
        run.mark(Completion::Incomplete);
        let failures = self.results.iter().filter(|(_, status)| status.is_failure());
        failures.for_each(|(name, status)| run.add_case(build_case(name, *status)));
        run
    }

    fn build_run(&self, summary: &str, total: usize) -> TestRun {
        let counts = Counts {
            passed: sum_labeled_counts(summary, &["passed", "measured"]),
            failed: sum_labeled_counts(summary, &["failed"]),
            skipped: sum_labeled_counts(summary, &["ignored"]),
        };
        let mut run = TestRun::new(Runner::Cargo);
        let failure_names = if counts.failed > 0 { &self.failure_names[..] } else { &[] };
        failure_names.iter().for_each(|name| run.add_case(build_case(name, TestStatus::Failed)));
        // More results than tests means that a test printed a line that looks like a result.
        if self.results.len() <= total {
            let failure_names: HashSet<_> = failure_names.iter().collect();
            for (name, status) in &self.results {
                if !status.is_failure() && !failure_names.contains(name) {
                    run.add_case(build_case(name, *status));
                }
            }
        }
        run.reconcile_counts(counts);
        if total < self.test_count {
            run.mark(Completion::Stopped);
        }
        run
    }
}

fn parse_test_count(line: &str) -> Option<usize> {
    let (number, noun) = line.strip_prefix("running ")?.split_once(' ')?;
    if noun.starts_with("tests (shuffle") || matches!(noun, "test" | "tests") {
        number.parse().ok()
    } else {
        None
    }
}

fn parse_result(line: &str) -> Option<(String, TestStatus)> {
    let (name, result) = line.strip_prefix("test ")?.split_once(" ... ")?;
    let modes = [" - should panic", " - compile fail", " - compile"];
    let name = name.trim_end();
    let name = modes.iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name);
    let status = match result {
        "FAILED" => TestStatus::Failed,
        _ if result.starts_with("ignored") => TestStatus::Skipped,
        _ => TestStatus::Passed,
    };
    Some((name.to_owned(), status))
}

/// Builds the case for the test `path`, which is `module::function` or `file - item (line 1)`.
pub(crate) fn build_case(path: &str, status: TestStatus) -> RawCase {
    // The line number of a doc test changes with unrelated edits.
    let doc_test = path.rsplit_once("(line ").and_then(|(title, _)| {
        let (file, item) = title.split_once(" - ")?;
        Some((title.trim_end_matches([' ', '-']), file, item.trim_end()))
    });
    match doc_test {
        Some((title, file, item)) => {
            let origin = Origin::CargoTarget(TargetQuery::from_doc_test(file));
            RawCase::new(origin, title, get_function_name(item), status)
        }
        None => RawCase::new(Origin::Unknown, path, get_function_name(path), status),
    }
}

/// rstest generates a module with the function's name, and a `case_1` in it for each case.
fn get_function_name(path: &str) -> &str {
    let is_generated = |segment: &str| {
        segment.strip_prefix("case_").is_some_and(|rest| rest.starts_with(char::is_numeric))
    };
    path.rsplit("::").find(|segment| !is_generated(segment)).unwrap_or(path)
}
