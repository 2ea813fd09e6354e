//! The epilogue of Mocha's reporters, for a run that its hook did not reach. It names no file.

use super::parser::{MAX_DEPTH, OutputParser, split_indentation, sum_labeled_counts};
use crate::shell::test_results::TestStatus;
use crate::shell::test_results::run::{
    Completion, Counts, Origin, RawCase, RunList, Runner, TestRun,
};

#[derive(Default)]
pub(crate) struct MochaParser {
    run: Option<TestRun>,
    counts: Counts,
    /// The lines so far of a failure's heading, which has one line for each suite.
    titles: Vec<String>,
}

impl OutputParser for MochaParser {
    fn parse_line(&mut self, line: &str, runs: &mut RunList) {
        if line.starts_with("  ") && line.ends_with(')') && is_count_line(line, "passing (") {
            self.finish(runs);
            self.run = Some(TestRun::new(Runner::Mocha));
            self.counts.passed = sum_labeled_counts(line, &["passing"]);
        } else if line.starts_with(" Exception during run: ") {
            runs.push_unfinished(Some(TestRun::new(Runner::Mocha)));
        }
        let Some(run) = &mut self.run else { return };
        let (indentation, text) = split_indentation(line);
        if is_count_line(line, "pending") {
            self.counts.skipped = sum_labeled_counts(line, &["pending"]);
        } else if is_count_line(line, "failing") {
            self.counts.failed = sum_labeled_counts(line, &["failing"]);
        } else if !self.titles.is_empty() && !text.is_empty() {
            if self.titles.len() < MAX_DEPTH {
                self.titles.push(text.to_owned());
            }
        } else if !self.titles.is_empty() {
            let heading = std::mem::take(&mut self.titles).join(" > ");
            let title = heading.strip_suffix(':').unwrap_or(&heading);
            run.add_case(RawCase::from_title(Origin::Unknown, title, TestStatus::Failed));
            if title.contains("\" hook") {
                // The output does not name the tests that depend on this hook.
                run.mark(Completion::Incomplete);
            }
        } else if indentation == 2
            && run.cases.len() < self.counts.failed
            && let Some(title) = text.strip_prefix(&format!("{}) ", run.cases.len() + 1))
        {
            self.titles.push(title.to_owned());
        }
    }

    fn finish(&mut self, runs: &mut RunList) {
        if let Self { run: Some(mut run), counts, .. } = std::mem::take(self) {
            run.reconcile_counts(counts);
            runs.push(run);
        }
    }
}

/// Whether `line` is indented by two spaces, and has a number and then `label`.
fn is_count_line(line: &str, label: &str) -> bool {
    let parts = line.strip_prefix("  ").and_then(|text| text.split_once(' '));
    parts.is_some_and(|(number, rest)| number.parse::<usize>().is_ok() && rest.starts_with(label))
}
