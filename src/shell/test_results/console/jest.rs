//! Jest, for a run that its hook did not reach.

use super::parser::{OutputParser, strip_parenthesized_suffix, sum_labeled_counts};
use crate::shell::test_results::TestStatus;
use crate::shell::test_results::run::{
    Completion, Counts, Origin, RawCase, RunList, Runner, TestRun,
};

#[derive(Default)]
pub(crate) struct JestParser {
    run: Option<TestRun>,
    /// The file whose failures follow.
    failed_file: Option<String>,
    is_stopped: bool,
}

impl OutputParser for JestParser {
    fn parse_line(&mut self, line: &str, runs: &mut RunList) {
        // With colors, a space pads each side of the label.
        let label_line = line.strip_prefix(' ').unwrap_or(line);
        if let Some(file) = label_line.strip_prefix("FAIL ") {
            self.failed_file = Some(strip_parenthesized_suffix(file.trim()).to_owned());
        } else if label_line.starts_with("PASS ") {
            self.failed_file = None;
        } else if let Some(file) = &self.failed_file
            && let Some(title) = line.strip_prefix("  ● ")
        {
            let origin = Origin::File(file.clone());
            let case = match title {
                "Console" => return,
                "Test suite failed to run" => RawCase::from_origin(origin, TestStatus::LoadError),
                _ => RawCase::from_title(origin, &title.replace(" › ", " > "), TestStatus::Failed),
            };
            let run = self.run.get_or_insert_with(|| TestRun::new(Runner::Jest));
            // A test with several errors has a heading for each.
            if run.cases.last() != Some(&case) {
                run.add_case(case);
            }
        } else if line == "Summary of all failing tests" {
            self.run = None;
        } else if let Some(summary) = line.strip_prefix("Test Suites: ")
            && let Some((counts, total)) = summary.split_once(" of ")
        {
            // The first number in `1 of 2 total` excludes the files whose tests were all skipped.
            let file_count = sum_labeled_counts(counts, &["failed", "passed", "skipped"]);
            self.is_stopped = file_count < sum_labeled_counts(total, &["total"]);
        } else if line.starts_with("No tests found, exiting with code")
            || line.starts_with("Tests:  ") && line.ends_with(" total")
        {
            let Self { run, is_stopped, .. } = std::mem::take(self);
            let mut run = run.unwrap_or_else(|| TestRun::new(Runner::Jest));
            if is_stopped {
                run.mark(Completion::Stopped);
            }
            run.reconcile_counts(parse_counts(line));
            runs.push(run);
        }
    }

    fn finish(&mut self, runs: &mut RunList) {
        runs.push_unfinished(self.run.take());
    }
}

/// Parses the summary line of Jest or Vitest.
pub(crate) fn parse_counts(summary: &str) -> Counts {
    Counts {
        passed: sum_labeled_counts(summary, &["passed"]),
        failed: sum_labeled_counts(summary, &["failed"]),
        skipped: sum_labeled_counts(summary, &["skipped", "todo"]),
    }
}
