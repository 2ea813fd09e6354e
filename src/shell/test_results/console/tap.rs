//! The Test Anything Protocol, with subtests. See <https://testanything.org>.

use super::node_spec::is_script_path;
use super::parser::{MAX_DEPTH, OutputParser, split_indentation};
use crate::shell::test_results::TestStatus;
use crate::shell::test_results::run::{Completion, Origin, RawCase, RunList, Runner, TestRun};

pub(crate) struct TapParser {
    run: TestRun,
    has_version_line: bool,
    /// The count in the top-level plan, `1..3`.
    planned_count: Option<usize>,
    top_level_count: usize,
    /// The indentation and index of the first case of each open group of subtests.
    open_groups: Vec<(usize, usize)>,
    /// The index of the first subtest of the last test point.
    first_subtest_index: usize,
    /// The last comment. tape prints a test's name in one, and a test point for each assertion.
    comment: Option<String>,
    has_subtest_comments: bool,
    is_in_yaml: bool,
}

impl Default for TapParser {
    fn default() -> Self {
        Self {
            run: TestRun::new(Runner::Tap),
            has_version_line: false,
            planned_count: None,
            top_level_count: 0,
            open_groups: Vec::new(),
            first_subtest_index: 0,
            comment: None,
            has_subtest_comments: false,
            is_in_yaml: false,
        }
    }
}

impl OutputParser for TapParser {
    fn parse_line(&mut self, line: &str, runs: &mut RunList) {
        let (indentation, text) = split_indentation(line);
        if self.is_in_yaml && indentation > 0 {
            return self.parse_yaml_line(text);
        }
        self.is_in_yaml = text == "---" && indentation > 0 && !self.run.cases.is_empty();
        let is_finished = self.planned_count.is_some_and(|count| count <= self.top_level_count);
        if line.starts_with("TAP version ") {
            self.finish(runs);
            self.has_version_line = true;
        } else if let Some(plan) = line.strip_prefix("1..") {
            if is_finished {
                self.finish(runs);
            }
            self.planned_count = plan.split(' ').next().and_then(|count| count.parse().ok());
        } else if let Some(comment) = line.strip_prefix("# ") {
            self.has_subtest_comments |= comment.starts_with("Subtest: ");
            if comment.starts_with("cancelled ") && self.has_version_line {
                self.run.runner = Runner::Node;
            }
            self.comment = Some(comment.to_owned());
        } else if line.starts_with("Bail out!") {
            self.run.mark(Completion::Incomplete);
        } else if let Some((description, status)) = parse_test_point(text) {
            if is_finished {
                self.finish(runs);
            }
            self.add_test_point(indentation, description, status);
        }
    }

    fn finish(&mut self, runs: &mut RunList) {
        let Self { mut run, has_version_line, planned_count, top_level_count, .. } =
            std::mem::take(self);
        if planned_count != Some(top_level_count) {
            run.mark(Completion::Incomplete);
        }
        if run.runner == Runner::Node {
            // Node.js reports a file without test results as a passing test.
            run.cases.retain(|case| case.status.is_failure() || !is_script_path(&case.title));
        }
        if has_version_line || planned_count.is_some() && top_level_count > 0 {
            runs.push(run);
        }
    }
}

impl TapParser {
    fn add_test_point(&mut self, indentation: usize, description: &str, status: TestStatus) {
        // Subtests precede their parent.
        let mut first_index = self.run.cases.len();
        while let Some((_, index)) = self.open_groups.pop_if(|group| group.0 > indentation) {
            first_index = index.min(first_index);
        }
        for case in &mut self.run.cases[first_index..] {
            let title = format!("{description} > {}", case.title);
            *case = RawCase::new(Origin::Unknown, &title, &case.name, case.status);
        }
        let is_new_group = self.open_groups.last().is_none_or(|group| group.0 < indentation);
        if is_new_group && self.open_groups.len() < MAX_DEPTH {
            self.open_groups.push((indentation, first_index));
        }
        self.first_subtest_index = first_index;
        self.top_level_count += usize::from(indentation == 0);
        self.run.add_case(match &self.comment {
            Some(name) if self.has_version_line && !self.has_subtest_comments => {
                RawCase::new(Origin::Unknown, &format!("{name} > {description}"), name, status)
            }
            _ => RawCase::new(Origin::Unknown, description, description, status),
        });
    }

    fn parse_yaml_line(&mut self, text: &str) {
        self.is_in_yaml = text != "...";
        let Some((last_case, earlier_cases)) = self.run.cases.split_last_mut() else { return };
        // Node.js adds these keys for a suite, and for a file whose process failed.
        if text == "type: 'suite'" {
            let subtests = earlier_cases.get(self.first_subtest_index..).unwrap_or_default();
            if !last_case.status.is_failure()
                || subtests.iter().any(|case| case.status.is_failure())
            {
                self.run.cases.pop();
            }
        } else if text.starts_with("exitCode: ") && is_script_path(&last_case.title) {
            let origin = Origin::File(last_case.title.clone());
            *last_case = RawCase::from_origin(origin, TestStatus::LoadError);
        }
    }
}

/// Parses `not ok 2 - description # directive`.
fn parse_test_point(text: &str) -> Option<(&str, TestStatus)> {
    let (status, rest) = match text.strip_prefix("not ") {
        Some(rest) => (TestStatus::Failed, rest),
        None => (TestStatus::Passed, text),
    };
    let rest = rest.strip_prefix("ok ")?;
    let (number, rest) = rest.split_at(rest.find(' ').unwrap_or(rest.len()));
    number.parse::<usize>().ok()?;
    let (description, directive) = rest.split_once(" # ").unwrap_or((rest, ""));
    let description = description.trim().trim_start_matches("- ");
    let is_skipped = directive.get(..4).is_some_and(|keyword| {
        keyword.eq_ignore_ascii_case("skip") || keyword.eq_ignore_ascii_case("todo")
    });
    Some((
        if description.is_empty() { number } else { description },
        if is_skipped { TestStatus::Skipped } else { status },
    ))
}
