//! `surety requirements`.

use super::fixture::*;
use crate::harness::*;

fn run_requirements(harness: &TestHarness, arguments: &[&str]) -> ProcessOutput {
    harness.run_surety(&[&["requirements"], arguments].concat())
}

fn count_maintenance_records(harness: &TestHarness) -> usize {
    harness.run_shell("find .surety/rounds -name maintenance.json").lines().count()
}

#[test]
fn rewording_keeps_the_check_and_replacing_it_takes_effect() {
    let harness = create_built_fixture();
    run_requirements(&harness, &["reword", "ACC-1", "`cups 2` prints `500`"]).assert_exit_code(0);
    assert!(
        harness.read_file(".surety/requirements.md").contains("`cups 2` prints `500` (verified")
    );
    harness.run_surety(&["verify", "--yes", "--strict"]).assert_exit_code(0);

    run_requirements(&harness, &["check", "ACC-1", "exists cups.sh", "--reason", "It moves"])
        .assert_exit_code(0)
        .assert_output_contains("now: `exists cups.sh`");
    run_requirements(&harness, &[]).assert_output_contains("check replaced since");
    harness.run_surety(&["verify"]).assert_exit_code(1);
    harness.write_file("cups.sh", "");
    harness.run_surety(&["verify"]).assert_exit_code(0);

    assert_eq!(count_maintenance_records(&harness), 2);
    assert_rebuild_changes_nothing(&harness);
    run_round(&harness, PINTS.build_round_responses()).assert_status("verified");
    assert_eq!(read_record(&harness, 2, "validation")["reconfirmed"], json!(["VER-3"]));
}

#[test]
fn retiring_the_last_acceptance_retires_its_ancestors_and_design() {
    let harness = create_built_fixture();
    assert!(harness.read_file(".surety/design.md").contains("FEAT-1 Measuring in cups"));
    run_requirements(&harness, &["retire", "ACC-1"]).assert_exit_code(0);
    assert_eq!(read_artifact(&harness, "requirements")["objects"], json!([]));
    assert!(!harness.read_file(".surety/design.md").contains("A new function"));
    assert_rebuild_changes_nothing(&harness);
}

#[test]
fn dismissing_a_finding_requires_a_reason() {
    let harness = create_round_fixture();
    let finding = json!({"text": "No pints", "severity": "low", "certainty": "suspected"});
    let mut responses = CUPS.build_round_responses();
    responses[9] = CUPS.submit_assessment_with("verified", json!({"findings": [finding]}));
    run_round(&harness, responses).assert_status("verified");
    run_requirements(&harness, &["dismiss", "FIND-1"]).assert_exit_code(2);
    run_requirements(&harness, &["dismiss", "FIND-1", "--reason", "Not needed"])
        .assert_exit_code(0);
    assert_eq!(read_artifact(&harness, "validation")["findings"][0]["status"], "dismissed");
    assert!(harness.read_file(".surety/validation.md").contains("Not needed"));
}

#[test]
fn invalid_request_writes_no_record() {
    let harness = create_built_fixture();
    let cases: [(&[&str], &str); 6] = [
        (&["retire", "ACC-9"], "have no ACC-9"),
        (&["reword", "REQ-1", " "], "is empty"),
        (&["reword", "ACC-1", "cups 2 prints 500"], "already has"),
        (&["check", "REQ-1", "exists a"], "not an acceptance"),
        (&["check", "ACC-1", "pytest -q"], "one of these forms"),
        (&["dismiss", "FIND-1", "--reason", "Old"], "not an open finding"),
    ];
    for (arguments, expected) in cases {
        run_requirements(&harness, arguments).assert_exit_code(2).assert_output_contains(expected);
    }
    assert_eq!(count_maintenance_records(&harness), 0);
}
