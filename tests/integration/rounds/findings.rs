//! What Validation finds is kept for the rest of the round: collected checks and findings.

use super::fixture::*;
use crate::harness::*;

const NEGATIVE_CHECK: &str = ". ./measures.sh && test $(cups -1) = -250";
const ROOT_CAUSE: &str = "The sign is removed";

fn build_finding(target: &str) -> Value {
    let finding = json!({"text": ROOT_CAUSE, "severity": "high", "certainty": "confirmed", "targets": [target]});
    json!({"findings": [finding]})
}

/// Runs a round whose validator proves a defect. The user returns it to Implementation, where
/// `responses` follow. Returns the stop reason and the status.
fn run_repair(harness: &TestHarness, responses: Vec<MockResponse>) -> String {
    let defect =
        build_edit(SCRIPT_PATH, "spoons()", "cups() { echo $((${1#-} * 250)); }\nspoons()");
    harness.write_user_config("mode = 'auto'");
    harness.model.set_responses(concat_responses([
        CUPS.build_specification_stage(),
        CUPS.build_solution_stage(),
        vec![
            call_read_file(SCRIPT_PATH),
            call_propose_changes([defect]),
            CUPS.submit_implementation("implemented"),
            call_collect(expect_command(NEGATIVE_CHECK), "ACC-1"),
            CUPS.submit_assessment_with("failed", build_finding("ACC-1")),
        ],
        responses,
    ]));
    let mut editor = MockEditor::open(harness);
    editor.option_ids = vec!["approve", "approve", "1"];
    let result = editor.send_prompt("/round Add cups");
    editor.assert_received(&[ROOT_CAUSE]);
    result
}

#[test]
fn collected_check_and_finding_outlive_a_return_to_implementation() {
    let harness = create_round_fixture();
    let update = json!({"updates": [{"id": "FIND-1", "status": "resolved", "note": "Signed now"}]});
    let responses = vec![
        call_read_file(SCRIPT_PATH),
        call_propose_changes([build_edit(SCRIPT_PATH, "Each prints", "Prints")]),
        CUPS.submit_implementation("implemented"),
        call_propose_changes([build_edit(SCRIPT_PATH, "${1#-}", "$1")]),
        CUPS.submit_implementation("implemented"),
        CUPS.submit_assessment("verified"),
        CUPS.submit_assessment_with("verified", update),
    ];
    assert_eq!(run_repair(&harness, responses), "end_turn verified");
    for (request_index, expected) in [
        (11, ROOT_CAUSE),
        (14, "FAILED (VER-3 for ACC-1)"),
        (16, ROOT_CAUSE),
        (17, "ACC-1 cannot be `verified` beside FIND-1"),
    ] {
        let messages = harness.model.get_new_messages(request_index);
        assert!(messages.contains(expected), "{expected} is not in {messages}");
    }
    let record = read_record(&harness, 1, "validation");
    assert_eq!(record["collected"][0]["check"]["command"], NEGATIVE_CHECK);
    assert_eq!(read_artifact(&harness, "validation")["findings"][0]["status"], "resolved");
    let page = read_round_page(&harness, 1);
    for expected in [ROOT_CAUSE, "Signed now", "Failed earlier in Validation", NEGATIVE_CHECK] {
        assert!(page.contains(expected), "{expected} is not in {page}");
    }
    assert_rebuild_changes_nothing(&harness);
}

#[test]
fn abandoning_keeps_open_findings() {
    let harness = create_round_fixture();
    run_repair(&harness, Vec::new());
    resume_with_message(&harness, "/round abandon", []).assert_output_contains("abandoned");
    assert!(harness.read_file(".surety/validation.md").contains(ROOT_CAUSE));
    assert_rebuild_changes_nothing(&harness);
}

#[test]
fn withdrawing_a_collected_check_requires_user_agreement() {
    let harness = create_round_fixture();
    let withdraw = |id| call_tool("withdraw_check", json!({"id": id, "reason": "It has a typo"}));
    let mut responses = CUPS.build_round_responses();
    responses.insert(9, call_collect(expect_present(SCRIPT_PATH, "cpus()"), "ACC-1"));
    responses.extend([withdraw("VER-1"), withdraw("VER-3")]);
    run_round(&harness, responses)
        .assert_status("pending")
        .assert_output_contains("Withdraw VER-3");
    assert!(harness.model.get_new_messages(11).contains("call `withdraw_check`"));
    assert!(harness.model.get_new_messages(12).contains("cannot name `VER-1`"));

    resume_with_message(&harness, "No", [CUPS.submit_assessment("verified"), withdraw("VER-3")])
        .assert_status("pending");
    resume_with_message(&harness, "Yes", [CUPS.submit_assessment("verified")])
        .assert_status("verified");
    assert_eq!(read_record(&harness, 1, "validation")["withdrawn"][0]["reason"], "It has a typo");
}

#[test]
fn finding_can_name_a_requirement() {
    let harness = create_round_fixture();
    let mut responses = CUPS.build_round_responses();
    responses[9] = CUPS.submit_assessment_with("verified", build_finding("REQ-1"));
    responses.push(CUPS.submit_assessment_with("partial", build_finding("REQ-1")));
    run_round(&harness, responses).assert_status("failed");
    assert!(get_last_messages(&harness).contains("ACC-1 cannot be `verified` beside"));
    assert_eq!(read_artifact(&harness, "validation")["findings"][0]["targets"][0]["id"], "REQ-1");
}
