//! pytest, for a run that its hook did not reach.

use std::collections::HashSet;

use super::parser::{OutputParser, sum_labeled_counts};
use crate::shell::test_results::TestStatus;
use crate::shell::test_results::run::{
    Completion, Counts, MAX_CASES, Origin, RawCase, RunList, Runner, TestRun,
};

#[derive(Default, PartialEq)]
enum Section {
    #[default]
    Progress,
    /// The tracebacks and captured output of failures.
    Details,
    Summary,
}

#[derive(Default)]
pub(crate) struct PytestParser {
    run: Option<TestRun>,
    section: Section,
    /// The number of unfinished sessions in captured output.
    nested_count: usize,
    /// The failures in the headings of the details, which `-rs` leaves as their only names.
    heading_cases: Vec<RawCase>,
    /// The counts of the progress characters, which `-qq` leaves as the only counts.
    progress_counts: Counts,
    has_final_progress: bool,
    /// A session that prints its header also prints its final counts, unless it is cut off.
    has_header: bool,
}

impl OutputParser for PytestParser {
    fn parse_line(&mut self, line: &str, runs: &mut RunList) {
        let text = line.trim_matches(['=', ' ']);
        let is_heading = line.starts_with('=');
        if is_heading && text == "test session starts" {
            if self.section == Section::Details {
                self.nested_count += 1;
            } else {
                self.finish(runs);
                self.start_run();
                self.has_header = true;
            }
        } else if let Some(counts) = parse_summary(text) {
            match self.nested_count.checked_sub(1) {
                Some(nested_count) => self.nested_count = nested_count,
                None => self.end_run(counts, runs),
            }
        } else if self.nested_count == 0 {
            self.parse_session_line(line, if is_heading { text } else { "" });
        }
    }

    fn finish(&mut self, runs: &mut RunList) {
        if let Some(run) = &mut self.run {
            if (self.has_header || !self.has_final_progress)
                && run.completion == Completion::Complete
            {
                run.mark(Completion::Incomplete);
            }
            self.end_run(self.progress_counts, runs);
        }
    }

    fn is_in_test_output(&self) -> bool {
        self.section == Section::Details
    }
}

impl PytestParser {
    fn start_run(&mut self) -> &mut TestRun {
        self.run.get_or_insert_with(|| TestRun::new(Runner::Pytest))
    }

    fn end_run(&mut self, counts: Counts, runs: &mut RunList) {
        let Self { run, heading_cases, .. } = std::mem::take(self);
        let mut run = run.unwrap_or_else(|| TestRun::new(Runner::Pytest));
        if !run.has_failure() {
            heading_cases.into_iter().for_each(|case| run.add_case(case));
        }
        run.reconcile_counts(counts);
        // A test with a teardown error is listed twice, and the error is last.
        let mut tests = HashSet::new();
        run.cases.reverse();
        run.cases.retain(|case| {
            case.origin == Origin::Unknown
                || tests.insert((case.origin.clone(), case.title.clone()))
        });
        runs.push(run);
    }

    /// `heading` is the text of `line` if it is a section heading, and empty otherwise.
    fn parse_session_line(&mut self, line: &str, heading: &str) {
        if heading == "short test summary info" {
            self.start_run();
            self.section = Section::Summary;
        } else if matches!(heading, "FAILURES" | "ERRORS") && self.run.is_some() {
            self.section = Section::Details;
        } else if let Some(rest) = line.strip_prefix("ImportError while loading conftest '") {
            let origin = Origin::File(rest.trim_end_matches("'.").to_owned());
            self.start_run().add_case(RawCase::from_origin(origin, TestStatus::LoadError));
        } else if line.starts_with("!!!") && line.ends_with("!!!") {
            if let Some(run) = &mut self.run {
                let is_fail_fast = line.contains(" stopping after ");
                run.mark(if is_fail_fast { Completion::Stopped } else { Completion::Incomplete });
            }
        } else {
            match self.section {
                Section::Progress => self.parse_progress(line),
                Section::Details => self.parse_failure_heading(line),
                Section::Summary => self.parse_failure_line(line),
            }
        }
    }

    /// Parses `tests/a.py ..F [ 50%]`, or `tests/a.py::test_b PASSED [ 50%]`.
    fn parse_progress(&mut self, line: &str) {
        let Some((text, percentage)) =
            line.strip_suffix("%]").and_then(|rest| rest.rsplit_once(" ["))
        else {
            return;
        };
        let text = text.trim_end();
        let characters = text.rsplit(' ').next().unwrap_or(text);
        if let Some(node_id) = text.strip_suffix(" PASSED") {
            self.start_run().add_case(build_case(node_id, "", TestStatus::Passed));
        } else if !characters.is_empty() && characters.chars().all(|c| ".FEsxXuyR-,".contains(c)) {
            if characters != text && !text.contains(".py ") {
                return;
            }
            self.start_run();
            self.progress_counts.passed += characters.matches(['.', 'X']).count();
            self.progress_counts.failed += characters.matches(['F', 'E']).count();
            self.progress_counts.skipped += characters.matches(['s', 'x']).count();
        }
        self.has_final_progress = percentage == "100";
    }

    /// Parses `____ TestClass.test_name[parameters] ____`.
    fn parse_failure_heading(&mut self, line: &str) {
        let heading = line.trim_matches('_');
        let is_heading = line.starts_with('_') && line.ends_with('_') && !line.starts_with("_ _");
        if !is_heading || !heading.starts_with(' ') || self.heading_cases.len() >= MAX_CASES {
            return;
        }
        let title = heading.trim();
        self.heading_cases.push(match title.strip_prefix("ERROR collecting ") {
            Some(file) => RawCase::from_origin(Origin::File(file.into()), TestStatus::LoadError),
            None => {
                let test = title.trim_start_matches("ERROR at setup of ");
                let name = get_function_name(test.trim_start_matches("ERROR at teardown of "));
                let name = name.rsplit('.').next().unwrap_or(name);
                RawCase::new(Origin::Unknown, title, name, TestStatus::Failed)
            }
        });
    }

    /// Parses `FAILED tests/a.py::test_b - message`, or `SUBFAILED(row=2) tests/a.py::test_b`.
    fn parse_failure_line(&mut self, line: &str) {
        let parts = match line.strip_prefix("SUBFAILED") {
            Some(rest) => rest.split_once(".py::").and_then(|(before, _)| {
                let (subtest, _file) = before.rsplit_once(' ')?;
                Some((subtest, &rest[subtest.len() + 1..]))
            }),
            None => {
                line.strip_prefix("FAILED ").or(line.strip_prefix("ERROR ")).map(|rest| ("", rest))
            }
        };
        if let Some((subtest, rest)) = parts {
            let node_id = strip_failure_message(rest);
            let status =
                if node_id.contains("::") { TestStatus::Failed } else { TestStatus::LoadError };
            self.start_run().add_case(build_case(node_id, subtest, status));
        }
    }
}

fn build_case(node_id: &str, subtest: &str, status: TestStatus) -> RawCase {
    let (file, test) = node_id.split_once("::").unwrap_or((node_id, ""));
    let title = format!("{test} {subtest}");
    RawCase::new(Origin::File(file.to_owned()), title.trim_end(), get_function_name(test), status)
}

fn get_function_name(title: &str) -> &str {
    let function = title.split(['[', ' ']).next().unwrap_or(title);
    function.rsplit("::").next().unwrap_or(function)
}

/// A test's parameters, in brackets, may also contain the separator.
fn strip_failure_message(line: &str) -> &str {
    let mut names = line.match_indices(" - ").map(|(end, _)| &line[..end]).take(20);
    names.find(|name| !name.contains('[') || name.ends_with(']')).unwrap_or(line)
}

/// Returns the counts if `line` has exactly the format of `2 failed, 1 passed in 0.02s`.
fn parse_summary(line: &str) -> Option<Counts> {
    const LABELS: &[&str] =
        &["passed", "failed", "error", "errors", "skipped", "deselected", "xfailed", "xpassed"];
    if !line.ends_with(['s', ')']) || !line.starts_with(|c: char| c.is_ascii_digit() || c == 'n') {
        return None;
    }
    let (summary, duration) = line.rsplit_once(" in ")?;
    duration.split_once('s')?.0.parse::<f64>().ok()?;
    let is_count = |part: &str| part.split_once(' ').is_some_and(|(n, _)| n.parse::<u64>().is_ok());
    let has_counts = sum_labeled_counts(summary, LABELS) > 0 && summary.split(", ").all(is_count);
    (has_counts || summary == "no tests ran").then(|| Counts {
        passed: sum_labeled_counts(summary, &["passed", "xpassed"]),
        failed: sum_labeled_counts(summary, &["failed", "error", "errors"]),
        skipped: sum_labeled_counts(summary, &["skipped", "xfailed"]),
    })
}
