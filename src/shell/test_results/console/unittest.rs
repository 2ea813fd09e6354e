//! unittest, for a run that its hook did not reach.

use std::collections::HashSet;

use super::parser::{OutputParser, sum_labeled_counts};
use crate::shell::test_results::TestStatus;
use crate::shell::test_results::run::{
    Completion, Counts, Origin, RawCase, RunList, Runner, TestRun,
};

pub(crate) struct UnittestParser {
    run: TestRun,
    /// The titles and origins of the tests that have a failed subtest.
    failed_parents: HashSet<(String, Origin)>,
    failed_subtest_count: usize,
    is_after_separator: bool,
    /// The count in the `Ran 3 tests` line, which precedes the verdict.
    test_count: Option<usize>,
}

impl Default for UnittestParser {
    fn default() -> Self {
        Self {
            run: TestRun::new(Runner::Unittest),
            failed_parents: HashSet::new(),
            failed_subtest_count: 0,
            is_after_separator: false,
            test_count: None,
        }
    }
}

impl OutputParser for UnittestParser {
    fn parse_line(&mut self, line: &str, runs: &mut RunList) {
        if std::mem::replace(&mut self.is_after_separator, line.starts_with("==========")) {
            if let Some(("FAIL" | "ERROR" | "UNEXPECTED SUCCESS", test)) = line.split_once(": ") {
                self.add_result(test, TestStatus::Failed);
            }
        } else if let Some(test) = line.strip_suffix(") ... ok") {
            self.add_result(&line[..=test.len()], TestStatus::Passed);
        } else if let Some(rest) = line.strip_prefix("Ran ") {
            let is_summary = rest.contains(" in ") && rest.ends_with('s');
            self.test_count = is_summary.then(|| sum_labeled_counts(rest, &["test", "tests"]));
        } else if let Some(test_count) = self.test_count.take_if(|_| !line.is_empty()) {
            let (verdict, details) = line.split_once(" (").unwrap_or((line, ""));
            if matches!(verdict, "OK" | "NO TESTS RAN" | "FAILED") {
                runs.push(std::mem::take(self).build_run(test_count, details));
            }
        }
    }

    /// Other programs print similar lines, so only the verdict identifies a run.
    fn finish(&mut self, _: &mut RunList) {}
}

impl UnittestParser {
    /// Parses `method (module.Class.method)`, which a subtest's parameters may follow.
    fn add_result(&mut self, description: &str, status: TestStatus) {
        let Some((method, rest)) = description.split_once(" (") else { return };
        let Some((path, subtest)) = rest.split_once(')') else { return };
        if path.starts_with("unittest.loader._FailedTest") {
            let origin = Origin::PythonModule(method.to_owned());
            return self.run.add_case(RawCase::from_origin(origin, TestStatus::LoadError));
        }
        if method.starts_with("setUp") {
            // The output does not name the tests that depend on this fixture.
            self.run.mark(Completion::Incomplete);
        }
        let class_path = path.strip_suffix(method).and_then(|path| path.strip_suffix('.'));
        let (module, title) = match class_path.unwrap_or(path).rsplit_once('.') {
            Some((module, class)) if !method.ends_with("Module") => {
                (module, format!("{class}::{method}"))
            }
            _ => (path, method.to_owned()),
        };
        let origin = Origin::PythonModule(module.to_owned());
        self.run.add_case(RawCase::new(origin.clone(), &(title.clone() + subtest), method, status));
        if !subtest.is_empty() && self.run.completion == Completion::Complete {
            self.failed_subtest_count += 1;
            if self.failed_parents.insert((title.clone(), origin.clone())) {
                self.run.add_case(RawCase::new(origin, &title, method, status));
            }
        }
    }

    /// `details` is the rest of a verdict such as `FAILED (failures=3, skipped=1)`.
    fn build_run(mut self, test_count: usize, details: &str) -> TestRun {
        let sum_counts = |labels: &[&str]| {
            (details.trim_end_matches(')').split(", ").filter_map(|count| count.split_once('=')))
                .filter(|(label, _)| labels.contains(label))
                .filter_map(|(_, number)| number.parse().ok())
                .fold(0, usize::saturating_add)
        };
        let failed = sum_counts(&["failures", "errors", "unexpected successes"]);
        let skipped = sum_counts(&["skipped", "expected failures"]);
        // `failed` counts subtests and fixtures, and `test_count` does not.
        let fixture_count = self.run.cases.iter().filter(|case| is_fixture(&case.name)).count();
        let failed_test_count = failed
            .saturating_sub(self.failed_subtest_count + fixture_count)
            .saturating_add(self.failed_parents.len());
        let passed = test_count.saturating_sub(failed_test_count).saturating_sub(skipped);
        self.run.reconcile_counts(Counts { passed, failed, skipped });
        self.run
    }
}

fn is_fixture(method: &str) -> bool {
    method.starts_with("setUp") || method.starts_with("tearDown")
}
