//! `cargo nextest run`.

use super::libtest::build_case;
use super::parser::{OutputParser, sum_labeled_counts};
use crate::shell::test_results::TestStatus;
use crate::shell::test_results::cargo_targets::TargetQuery;
use crate::shell::test_results::run::{Completion, Counts, Origin, RunList, Runner, TestRun};

#[derive(Default)]
pub(crate) struct NextestParser {
    run: Option<TestRun>,
}

impl OutputParser for NextestParser {
    fn parse_line(&mut self, line: &str, runs: &mut RunList) {
        if line.starts_with("    Starting ") && line.contains(" across ") && self.run.is_none() {
            self.run = Some(TestRun::new(Runner::Nextest));
        }
        let Some(run) = &mut self.run else { return };
        let Some((label, text)) = split_status_line(line) else { return };
        if label == "Summary" {
            let (test_count, summary) = text.split_once(" run: ").unwrap_or_default();
            run.reconcile_counts(Counts {
                passed: sum_labeled_counts(summary, &["passed"]),
                failed: sum_labeled_counts(summary, &["failed", "timed", "exec"]),
                // nextest also counts the tests that a filter excludes as skipped.
                skipped: sum_labeled_counts(summary, &["skipped"]),
            });
            if test_count.contains('/') {
                run.mark(Completion::Stopped);
            }
            self.run.take().into_iter().for_each(|run| runs.push(run));
            return;
        }
        let (progress, test) = match text.strip_prefix('(').and_then(|rest| rest.split_once(") ")) {
            Some(parts) => parts,
            None => ("", text),
        };
        // An attempt that will be retried has no number.
        let is_final_attempt = !progress.contains('─') && !progress.contains('-');
        if is_final_attempt
            && let Some(status) = parse_status(label)
            && let Some((binary_id, path)) = test.trim_start().split_once(' ')
        {
            let mut case = build_case(path, status);
            case.origin = Origin::CargoTarget(TargetQuery::parse_binary_id(binary_id));
            run.add_case(case);
        }
    }

    fn finish(&mut self, runs: &mut RunList) {
        runs.push_unfinished(self.run.take());
    }

    fn is_in_test_output(&self) -> bool {
        self.run.is_some()
    }
}

/// Splits a line such as `        PASS [   0.031s] text`, whose label is right-aligned.
fn split_status_line(line: &str) -> Option<(&str, &str)> {
    let (label, rest) = line.split_at_checked(12)?;
    let (_duration, text) = rest.strip_prefix(" [")?.split_once("] ")?;
    Some((label.trim_start(), text))
}

fn parse_status(label: &str) -> Option<TestStatus> {
    // A label such as `TRY 2 PASS` ends with the status.
    match label.rsplit(' ').next()? {
        "PASS" | "LEAK" | "TIMEOUT-PASS" | "TMPASS" => Some(TestStatus::Passed),
        "SKIP" => Some(TestStatus::Skipped),
        "START" | "SLOW" | "TERMINATING" | "TRMNTG" | "RETRY" | "SETUP" => None,
        _ if label.starts_with("SETUP") || label.starts_with("RETRY") => None,
        // The other labels are kinds of failure and names of signals.
        _ => Some(TestStatus::Failed),
    }
}
