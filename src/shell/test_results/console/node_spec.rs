//! The default reporter of `node --test`, for a run that its hook did not reach.

use std::collections::VecDeque;

use super::parser::{
    MAX_DEPTH, OutputParser, split_indentation, strip_parenthesized_suffix, strip_position,
};
use crate::shell::test_results::TestStatus;
use crate::shell::test_results::run::{
    Counts, MAX_CASES, Origin, RawCase, RunList, Runner, TestRun,
};

/// The reporter prints a tree of results, then counts, and then each failure with its file.
#[derive(Default)]
pub(crate) struct NodeSpecParser {
    /// The names of the suites that enclose the current line of the tree.
    suites: Vec<String>,
    /// The titles of the failures in the tree that have no file yet.
    failed_titles: VecDeque<String>,
    /// The number of files without test results, each of which Node.js counts as a passing test.
    empty_file_count: usize,
    counts: Counts,
    /// Present after the counts.
    run: Option<TestRun>,
    /// The file of the failure on the next line.
    failed_file: Option<String>,
}

impl OutputParser for NodeSpecParser {
    fn parse_line(&mut self, line: &str, runs: &mut RunList) {
        if let Some(run) = &mut self.run {
            if let Some(location) = line.strip_prefix("test at ") {
                self.failed_file = Some(strip_position(location).to_owned());
                return;
            }
            if let Some(file) = self.failed_file.take() {
                let name = strip_parenthesized_suffix(line.trim_start_matches("✖ "));
                return run.add_case(build_failure(file, name, &mut self.failed_titles));
            }
            let is_next_run = line.starts_with(['✔', '▶', '✖']) || line.starts_with("ℹ tests ");
            if !is_next_run || line == "✖ failing tests:" {
                return;
            }
            self.finish(runs);
        }
        let (indentation, text) = split_indentation(line);
        if text.starts_with(|character: char| character.is_ascii()) {
            return;
        }
        let Some((symbol, rest)) = text.split_once(' ') else { return };
        if symbol == "ℹ" {
            if rest.starts_with("duration_ms ") {
                self.run = Some(TestRun::new(Runner::Node));
            }
            return add_node_count(&mut self.counts, rest);
        }
        self.suites.truncate(indentation / 2);
        let name = strip_parenthesized_suffix(rest);
        match symbol {
            "▶" if self.suites.len() < MAX_DEPTH => self.suites.push(rest.to_owned()),
            "✔" if indentation == 0 && is_script_path(name) => self.empty_file_count += 1,
            "✖" if self.failed_titles.len() < MAX_CASES => {
                let suites = self.suites.iter().flat_map(|suite| [suite, " > "]);
                self.failed_titles.push_back(suites.chain([name]).collect());
            }
            _ => {}
        }
    }

    fn finish(&mut self, runs: &mut RunList) {
        if let Self { run: Some(mut run), counts, empty_file_count, .. } = std::mem::take(self) {
            let passed = counts.passed.saturating_sub(empty_file_count);
            // The count includes each test that failed only in its subtests, and the list does not.
            run.reconcile_counts(Counts { passed, failed: counts.failed.min(1), ..counts });
            runs.push(run);
        }
    }
}

/// Removes the titles up to that of the failure `name` from `failed_titles`, and builds its case.
fn build_failure(file: String, name: &str, failed_titles: &mut VecDeque<String>) -> RawCase {
    let is_match = |title: &String| {
        title.strip_suffix(name).is_some_and(|suites| suites.is_empty() || suites.ends_with(" > "))
    };
    let title = std::iter::from_fn(|| failed_titles.pop_front()).find(is_match);
    if name.ends_with(&file) {
        return RawCase::from_origin(Origin::File(file), TestStatus::LoadError);
    }
    RawCase::new(Origin::File(file), title.as_deref().unwrap_or(name), name, TestStatus::Failed)
}

/// Adds a line of Node's summary, such as `pass 3`, to `counts`.
fn add_node_count(counts: &mut Counts, line: &str) {
    let Some((label, number)) = line.split_once(' ') else { return };
    let count = match label {
        "pass" => &mut counts.passed,
        "fail" | "cancelled" => &mut counts.failed,
        "skipped" | "todo" => &mut counts.skipped,
        _ => return,
    };
    *count = count.saturating_add(number.parse().unwrap_or(0));
}

pub(crate) fn is_script_path(name: &str) -> bool {
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    !name.contains(' ') && matches!(extension, Some("js" | "cjs" | "mjs" | "ts" | "cts" | "mts"))
}
