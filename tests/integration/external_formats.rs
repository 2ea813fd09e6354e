//! Snapshots of the request that the model receives and of the `--json` output that scripts parse.

use regex::Regex;

use crate::harness::*;
use crate::rounds::fixture::{CUPS, create_round_fixture, run_round};

/// Patterns of the values that differ between runs or platforms, and their placeholders.
const NORMALIZATION_RULES: &[(&str, &str)] = &[
    (r"\b\d{4}-\d{2}-\d{2}\b", "[date]"),
    (r"Workspace: \S+ \(\w+\)", "Workspace: [path] ([system])"),
    (r"\b[0-9a-f]{64}\b", "[hash]"),
    (r"\b001-[a-z0-9]{4}\b", "[round]"),
    (r#""output":"bash: [^"]*""#, r#""output":"[shell error]""#),
    (r#""(conversation|version)":"\w+""#, r#""$1":"[id]""#),
];

fn assert_normalized_snapshot(name: &str, text: &str) {
    let mut normalized = text.to_owned();
    for &(pattern, placeholder) in NORMALIZATION_RULES {
        normalized =
            Regex::new(pattern).unwrap().replace_all(&normalized, placeholder).into_owned();
    }
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, normalized);
    });
}

/// Runs a task that edits one of two files with the old value, and verifies with `criterion`.
fn run_task_with_criterion(criterion: Value) -> ProcessOutput {
    let harness =
        TestHarness::new(&[("setup.md", "# Setup\n\nPort 80.\n"), ("notes.txt", "Port 80.\n")]);
    harness.run_task([
        call_set_work(&["pending"]),
        call_read_file("setup.md"),
        call_propose_changes([build_edit("setup.md", "80", "443")]),
        call_run_command("cat notes.txt"),
        call_set_work(&["done"]),
        call_verify_work([criterion]),
    ])
}

#[test]
fn first_request_matches_snapshot() {
    let harness = TestHarness::new(&[("AGENTS.md", "Use tabs.\n"), ("docs/setup.md", "# Setup\n")]);
    harness.run_task([]).assert_status("answered");
    assert_normalized_snapshot("first_request", &format!("{:#}", harness.model.requests()[0]));
}

#[test]
fn json_output_of_verified_task_matches_snapshot() {
    let output = run_task_with_criterion(expect_present("setup.md", "Port 443"));
    assert_normalized_snapshot("verified_task", &output.assert_status("verified").stdout);
}

#[test]
fn json_output_of_failed_task_matches_snapshot() {
    let output = run_task_with_criterion(expect_absent("*", "Port 80"));
    assert_normalized_snapshot("failed_task", &output.assert_status("failed").stdout);
}

#[test]
fn json_output_of_round_matches_snapshot() {
    let output = run_round(&create_round_fixture(), CUPS.build_round_responses());
    assert_normalized_snapshot("round", &output.assert_status("verified").stdout);
}
