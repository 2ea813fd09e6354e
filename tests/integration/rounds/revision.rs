//! Taking back a confirmed specification: by revising it, or by abandoning the round.

use super::fixture::*;
use super::verify_command::build_acceptance_update;
use crate::harness::*;

#[test]
fn round_returns_to_specification_and_keeps_its_targets() {
    let harness = create_round_fixture();
    let responses =
        concat_responses([CUPS.build_specification_stage(), CUPS.build_solution_stage()]);
    run_round(&harness, responses).assert_status("pending");

    let edits = json!({"edits": [{"op": "update", "id": "REQ-1", "text": "Metric cups convert"}]});
    let submit_work = |acceptance: &[&str]| {
        let criteria = ["cups sits beside spoons"];
        let work = json!([{"text": "Write it", "acceptance": acceptance, "criteria": criteria}]);
        call_tool("submit_specification", json!({"summary": "Add metric cups", "work": work}))
    };
    let responses = concat_responses([
        vec![call_tool("edit_draft", edits), submit_work(&[]), submit_work(&["ACC-1"])],
        vec![call_read_file(SCRIPT_PATH)],
        CUPS.build_solution_stage(),
        CUPS.build_implementation_stage(),
        vec![CUPS.submit_assessment("verified")],
    ]);
    resume_with_message(&harness, "/respecify Say metric", responses).assert_status("verified");
    assert!(harness.model.get_new_messages(0).contains("Say metric"));
    assert!(harness.model.get_new_messages(2).contains("ACC-1 is new or changed"));
    assert_eq!(read_record(&harness, 1, "specification-2")["amendment"], "Say metric");
    assert!(read_round_page(&harness, 1).contains("*Added* **REQ-1** Metric cups convert"));
    assert_rebuild_changes_nothing(&harness);
}

#[test]
fn abandoning_restores_reworded_and_retired_requirements() {
    let retirement = vec![
        call_read_file(SCRIPT_PATH),
        submit_analysis(json!({"affects": ["FEAT-1"]})),
        call_tool("edit_draft", json!({"edits": [{"op": "retire", "id": "FEAT-1"}]})),
        PINTS.edit_draft(),
        PINTS.submit_specification(),
    ];
    for responses in [build_acceptance_update("cups 2 prints 480").into(), retirement] {
        let harness = create_built_fixture();
        let expected = harness.read_file(".surety/requirements.md");
        run_round(&harness, responses).assert_status("pending");
        assert_ne!(harness.read_file(".surety/requirements.md"), expected);

        resume_with_message(&harness, "/round abandon", [])
            .assert_output_contains("in force again");
        assert_eq!(harness.read_file(".surety/requirements.md"), expected);
        assert!(read_round_page(&harness, 2).contains("Abandoned"));
        assert_rebuild_changes_nothing(&harness);
        harness.write_file(SCRIPT_PATH, "");
        harness.run_surety(&["verify", "--yes"]).assert_exit_code(1);
    }
}

#[test]
fn round_with_missing_records_can_be_abandoned() {
    let harness = create_round_fixture();
    run_round(&harness, CUPS.build_specification_stage()).assert_status("pending");
    harness.run_shell("rm -r .surety");
    resume_with_message(&harness, "/round abandon", []).assert_output_contains("not reverted");
    assert!(!harness.has_file(".surety"));
}
