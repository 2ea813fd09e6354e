//! The result of an audit, as Markdown for a pull request and as JUnit XML.

use std::fmt::Write;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::format_report_table;
use crate::text_format::{escape_control_characters, escape_markdown, format_code_block};
use crate::verify::{ChangedTest, CheckResult, Verdict};
use crate::work::WorkState;

const TITLE: &str = "Surety audit";

pub(crate) fn render_audit_markdown(work: &WorkState) -> String {
    let Some(report) = &work.report else { return format!("## {TITLE}: nothing was checked\n") };
    let mut page = format!("## {TITLE}: {}\n\n", report.get_headline());
    page += &format_report_table(report);
    for test in report.results().iter().flat_map(CheckResult::changed_tests) {
        page += &format_changed_test(test);
    }
    page
}

fn format_changed_test(test: &ChangedTest) -> String {
    let mut section = format!("\n### {}\n", escape_markdown(&test.name));
    if let Some(failure) = &test.failure {
        let _ = write!(section, "\n{}\n", escape_markdown(failure));
    }
    for (label, text) in [("Before", &test.before), ("Now", &test.after)] {
        if let Some(text) = text {
            let _ = write!(section, "\n{label}:\n\n{}", format_code_block("", text));
        }
    }
    section
}

/// Builds one test case for each row.
pub(crate) fn build_audit_junit(work: &WorkState) -> quick_junit::Report {
    let mut suite = TestSuite::new(TITLE);
    for result in work.report.iter().flat_map(|report| report.results()) {
        let mut status = match result.status() {
            Verdict::Passed(_) => TestCaseStatus::success(),
            Verdict::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Verdict::Stale => TestCaseStatus::non_success(NonSuccessKind::Error),
            Verdict::Waived | Verdict::Note => TestCaseStatus::skipped(),
        };
        status.set_message(escape_control_characters(result.detail()).into_owned());
        let name = escape_control_characters(result.label()).into_owned();
        suite.add_test_case(TestCase::new(name, status));
    }
    let mut report = quick_junit::Report::new(TITLE);
    report.add_test_suite(suite);
    report
}
