//! `go test`, as text or with `-json`. The text names passing tests only with `-v`.

use std::collections::HashMap;

use serde::Deserialize;

use super::parser::{OutputParser, strip_parenthesized_suffix};
use crate::shell::test_results::TestStatus;
use crate::shell::test_results::run::{
    Completion, MAX_CASES, Origin, RawCase, RunList, Runner, TestRun,
};

/// A line of `go test -json`. See `go doc test2json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: Option<String>,
    output: Option<String>,
    failed_build: Option<String>,
}

/// The output of a package up to its summary line.
#[derive(Default)]
struct Package {
    results: Vec<(String, TestStatus)>,
    is_verbose: bool,
    /// Whether the executable printed its final `FAIL`, which it does not if it crashes.
    has_final_line: bool,
}

#[derive(Default)]
pub(crate) struct GoParser {
    run: Option<TestRun>,
    /// In text, the package's name follows its results.
    text_package: Package,
    /// In JSON, the events of packages are interleaved.
    json_packages: HashMap<String, Package>,
    result_count: usize,
}

impl OutputParser for GoParser {
    fn parse_line(&mut self, line: &str, _: &mut RunList) {
        if let Some(result) = line.trim_ascii_start().strip_prefix("--- ") {
            let Some((label, test)) = result.split_once(": ") else { return };
            if let Some(status) = parse_status(label)
                && test.ends_with("s)")
                && self.reserve_result()
            {
                self.text_package.results.push((strip_parenthesized_suffix(test).into(), status));
            }
        } else if line.starts_with("=== RUN ") {
            self.text_package.is_verbose = true;
        } else if line == "FAIL" {
            self.text_package.has_final_line = !self.text_package.results.is_empty();
        } else if line.starts_with("{\"Time\":") || line.starts_with("{\"Action\":") {
            if let Ok(event) = serde_json::from_str(line) {
                self.parse_event(event);
            }
        } else if let Some((label @ ("ok  " | "FAIL" | "?   "), rest)) = line.split_at_checked(4)
            && let Some(summary) = rest.strip_prefix('\t')
        {
            let package = std::mem::take(&mut self.text_package);
            let status = match label {
                "FAIL" if summary.ends_with(" failed]") => TestStatus::LoadError,
                "FAIL" => TestStatus::Failed,
                _ if summary.contains("[no test") => TestStatus::Skipped,
                _ => TestStatus::Passed,
            };
            self.end_package(
                summary.split(['\t', ' ']).next().unwrap_or_default(),
                package,
                status,
            );
        }
    }

    fn finish(&mut self, runs: &mut RunList) {
        let Self { run, text_package, json_packages, result_count } = std::mem::take(self);
        let is_truncated = text_package.is_verbose
            || !text_package.results.is_empty()
            || !json_packages.is_empty()
            || result_count >= MAX_CASES;
        if is_truncated {
            runs.push_unfinished(run.or_else(|| Some(TestRun::new(Runner::Go))));
        } else if let Some(run) = run {
            runs.push(run);
        }
    }
}

impl GoParser {
    /// Counts one more stored result. Returns whether it is within the limit.
    fn reserve_result(&mut self) -> bool {
        self.result_count += 1;
        self.result_count < MAX_CASES
    }

    fn parse_event(&mut self, event: Event) {
        let status = parse_status(&event.action.to_ascii_uppercase());
        if (status.is_some() || event.action == "start") && !self.reserve_result() {
            return;
        }
        if event.action == "start" {
            let package = Package { is_verbose: true, ..Package::default() };
            self.json_packages.insert(event.package, package);
            return;
        }
        let Some(package) = self.json_packages.get_mut(&event.package) else { return };
        match (event.test, status) {
            (Some(test), Some(status)) => package.results.push((test, status)),
            (None, Some(status)) => {
                let package = self.json_packages.remove(&event.package).unwrap_or_default();
                let status = event.failed_build.map_or(status, |_| TestStatus::LoadError);
                self.end_package(&event.package, package, status);
            }
            _ => package.has_final_line |= event.output.as_deref() == Some("FAIL\n"),
        }
    }

    fn end_package(&mut self, import_path: &str, package: Package, status: TestStatus) {
        let run = self.run.get_or_insert_with(|| TestRun::new(Runner::Go));
        let origin = Origin::GoPackage(import_path.to_owned());
        let has_failed_test = package.results.iter().any(|(_, status)| status.is_failure());
        for (test, status) in &package.results {
            run.add_case(RawCase::new(origin.clone(), test, "", *status));
        }
        if status.is_failure() && !has_failed_test {
            run.add_case(RawCase::from_origin(origin, status));
        }
        if status == TestStatus::Failed && !package.has_final_line {
            run.mark(Completion::Incomplete);
        }
        if !package.is_verbose && (status == TestStatus::Passed || has_failed_test) {
            run.is_uncounted = true;
            run.unnamed_pass_count += usize::from(status == TestStatus::Passed);
        }
    }
}

fn parse_status(label: &str) -> Option<TestStatus> {
    match label {
        "PASS" => Some(TestStatus::Passed),
        "FAIL" => Some(TestStatus::Failed),
        "SKIP" => Some(TestStatus::Skipped),
        _ => None,
    }
}
