//! The Implementation stage: scope, item reports, repairs and the handoff.

use super::fixture::*;
use crate::harness::*;

/// Builds the first two stages of the `CUPS` round, followed by `responses`.
fn build_implementation_responses(
    responses: impl IntoIterator<Item = MockResponse>,
) -> Vec<MockResponse> {
    concat_responses([
        CUPS.build_specification_stage(),
        CUPS.build_solution_stage(),
        responses.into_iter().collect(),
    ])
}

fn build_final_responses() -> Vec<MockResponse> {
    concat_responses([CUPS.build_implementation_stage(), vec![CUPS.submit_assessment("verified")]])
}

#[test]
fn file_must_be_read_in_current_stage_before_edit() {
    let harness = create_round_fixture();
    assert!(
        run_round(
            &harness,
            build_implementation_responses([
                call_propose_changes([CUPS.build_function_edit(250)]),
                abort_run()
            ])
        )
        .list_applied_batches()
        .is_empty()
    );
    assert!(get_last_messages(&harness).contains("read measures.sh before"));
}

#[test]
fn scope_extension_requires_user_approval() {
    let harness = create_round_fixture();
    let propose_note = || call_propose_changes([build_write("docs/cups.md", "# Cups\n")]);
    let request_scope =
        || call_tool("widen_scope", json!({"paths": ["docs"], "reason": "It needs a page"}));
    run_round(&harness, build_implementation_responses([propose_note(), request_scope()]))
        .assert_status("pending")
        .assert_output_contains("It needs a page");
    assert!(get_last_messages(&harness).contains("outside the confirmed paths"));
    resume_with_message(&harness, "No", [propose_note(), request_scope()]).assert_status("pending");
    assert!(!harness.has_file("docs"));

    resume_with_message(
        &harness,
        "Yes",
        concat_responses([vec![propose_note()], build_final_responses()]),
    )
    .assert_status("verified");
    assert!(harness.has_file("docs/cups.md"));
    assert_eq!(read_record(&harness, 1, "implementation")["widened"], json!(["docs"]));
}

#[test]
fn out_of_scope_command_change_is_undone_or_added_to_scope() {
    for (option, is_kept) in [("1", false), ("2", true)] {
        let harness = create_round_fixture();
        run_round(
            &harness,
            build_implementation_responses([call_run_command("echo x > stray.txt")]),
        )
        .assert_status("pending")
        .assert_output_contains("stray.txt");
        resume_with_message(&harness, "whatever", []).assert_status("pending");
        assert!(harness.model.requests().is_empty());
        resume_with_message(&harness, option, build_final_responses()).assert_status("verified");
        assert_eq!(harness.has_file("stray.txt"), is_kept);
    }
}

#[test]
fn amendment_requires_new_confirmed_design_and_preserves_earlier_record() {
    let harness = create_round_fixture();
    let amend = call_tool("amend", json!({"reason": "It belongs in a file of its own"}));
    run_round(&harness, build_implementation_responses([amend])).assert_status("pending");
    let first_record = harness.read_file(&find_record_path(&harness, 1, "solution"));

    let items = json!({"items": [
        {"ref": "fn", "text": "Add it", "work": ["WORK-1"], "paths": [SCRIPT_PATH, "cups.sh"]},
    ]});
    let output =
        harness.run_with_args(&["--yes", "--resume", "last", "yes"], [CUPS.submit_design(items)]);
    assert_eq!(
        output.assert_status("pending").find_objects("confirmation")[0]["stage"],
        "solution"
    );

    resume_round(
        &harness,
        concat_responses([
            vec![call_propose_changes([build_write("cups.sh", ":\n")])],
            build_final_responses(),
        ]),
    )
    .assert_status("verified");
    assert_eq!(harness.read_file(&find_record_path(&harness, 1, "solution")), first_record);
    assert_eq!(
        read_record(&harness, 1, "solution-2")["amendment"],
        "It belongs in a file of its own"
    );
    assert_eq!(read_artifact(&harness, "design")["rounds"].as_array().unwrap().len(), 1);
    harness.run_surety(&["rebuild"]).assert_exit_code(0).assert_output_contains("already follow");
}

#[test]
fn reverted_change_does_not_implement_item() {
    let harness = create_round_fixture();
    let edit = call_propose_changes([build_edit(SCRIPT_PATH, "15", "16")]);
    let revert = call_propose_changes([build_edit(SCRIPT_PATH, "16", "15")]);
    run_round(
        &harness,
        build_implementation_responses([
            call_read_file(SCRIPT_PATH),
            edit,
            revert,
            CUPS.submit_implementation("implemented"),
            abort_run(),
        ]),
    );
    assert!(get_last_messages(&harness).contains("ITEM-1 is not implemented"));
}

#[test]
fn failed_candidate_is_rechecked_only_after_new_activity() {
    let harness = create_round_fixture();
    let count_verifications = |output: &ProcessOutput| output.find_objects("verification").len();
    let resubmit = || CUPS.submit_implementation("implemented");
    let output = run_round(
        &harness,
        build_implementation_responses(concat_responses([
            CUPS.build_implementation_with_factor(240),
            vec![resubmit(), abort_run()],
        ])),
    );
    assert_eq!(count_verifications(&output), 1);
    assert!(get_last_messages(&harness).contains("nothing was learned"));

    let output = resume_round(&harness, [call_run_command("cat measures.sh"), resubmit()])
        .assert_status("pending");
    assert_eq!(count_verifications(&output), 1);

    let repair = call_propose_changes([build_edit(SCRIPT_PATH, "240", "250")]);
    resume_with_message(
        &harness,
        "Continue",
        [repair, resubmit(), CUPS.submit_assessment("verified")],
    )
    .assert_status("verified");
    let implementation = read_record(&harness, 1, "implementation");
    assert_eq!(implementation["evidence"][0]["candidate"], implementation["candidate"]);
    assert_ne!(implementation["superseded"][0]["candidate"], implementation["candidate"]);
}

#[test]
fn failed_automatic_or_standing_check_rejects_candidate() {
    let harness = create_round_fixture();
    harness
        .write_file(".surety/config.toml", "checks = ['. ./measures.sh && test $(spoons 1) = 15']");
    let breaking_batch = call_propose_changes([
        CUPS.build_function_edit(250),
        build_edit(SCRIPT_PATH, "* 15", "* 5"),
    ]);
    run_round(
        &harness,
        build_implementation_responses([
            call_read_file(SCRIPT_PATH),
            breaking_batch,
            CUPS.submit_implementation("implemented"),
            abort_run(),
        ]),
    );
    assert!(
        get_last_messages(&harness).contains("FAILED (automatic): `check"),
        "{}",
        get_last_messages(&harness)
    );
    assert_eq!(list_recorded_stages(&harness, 1).len(), 2);
}

#[test]
fn partial_handoff_requires_user_decision_for_each_candidate() {
    let harness = create_round_fixture();
    let responses = [
        call_read_file(SCRIPT_PATH),
        call_propose_changes([CUPS.build_function_edit(240)]),
        CUPS.submit_implementation("incomplete"),
    ];
    run_round(&harness, build_implementation_responses(responses))
        .assert_status("pending")
        .assert_output_contains("Hand over as it is");
    resume_round(&harness, []).assert_status("pending");

    harness.write_file(
        SCRIPT_PATH,
        harness.read_file(SCRIPT_PATH) + "# Edited after the question was asked.\n",
    );
    resume_with_message(&harness, "Hand over as it is", []).assert_status("pending");
    assert_eq!(list_recorded_stages(&harness, 1).len(), 2);

    resume_with_message(&harness, "Hand over as it is", [CUPS.submit_assessment("failed")])
        .assert_status("failed");
    let handoff = read_record(&harness, 1, "implementation")["partial_handoff"].to_string();
    assert!(handoff.contains("ITEM-1 is incomplete") && handoff.contains("FAILED"), "{handoff}");
}

#[test]
fn observation_requires_source_from_current_stage() {
    let harness = create_round_fixture();
    let procedure =
        json!({"check": null, "procedure": "Try it", "responsibility": "implementation"});
    let observe = |source: &str| {
        let observation = json!({"verification": "VER-1", "passed": true, "observed": "500"});
        call_tool("submit_observation", merge_objects(observation, json!({"sources": [source]})))
    };
    let solution_stage =
        vec![submit_analysis(json!({})), CUPS.submit_design_with_verification(procedure)];
    let unsourced_observations =
        vec![observe("person"), observe(&CUPS.format_check_command()), abort_run()];
    run_round(
        &harness,
        concat_responses([
            CUPS.build_specification_stage(),
            solution_stage,
            CUPS.build_implementation_stage(),
            unsourced_observations,
        ]),
    );
    assert_eq!(
        harness.model.serialize_requests().matches("Returned.").count(),
        3,
        "each rejection must appear in every later request"
    );

    let sourced_observation = [
        call_run_command(&CUPS.format_check_command()),
        observe(&CUPS.format_check_command()),
        CUPS.submit_assessment("verified"),
    ];
    let summary = resume_round(&harness, sourced_observation)
        .assert_status("verified")
        .find_objects("summary")
        .remove(0);
    assert_eq!(summary["sections"][0]["lines"][1]["cells"][2], "observed");
    harness
        .run_surety(&["verify"])
        .assert_exit_code(0)
        .assert_output_contains("0 passed, 0 failed, 1 not re-checked");
}

#[test]
fn interrupted_check_is_not_rerun_without_approval() {
    let harness = create_round_fixture();
    let slow_command = "echo ran >> .cache/runs; test -e .cache/go || sleep 60";
    harness.write_file(".cache/runs", "");
    let solution_stage = vec![
        submit_analysis(json!({})),
        CUPS.submit_design_with_verification(json!({"check": expect_command(slow_command)})),
    ];
    let child = harness.spawn_task(
        ROUND_ARGS,
        concat_responses([
            CUPS.build_specification_stage(),
            solution_stage,
            CUPS.build_implementation_stage(),
        ]),
    );
    wait_until("the check has started", || !harness.read_file(".cache/runs").is_empty());
    drop(child);

    harness.write_file(".cache/go", "");
    resume_round(&harness, [])
        .assert_status("pending")
        .assert_output_contains("how it ended is not known");
    assert_eq!(harness.read_file(".cache/runs"), "ran\n");
    resume_with_message(&harness, "1", [CUPS.submit_assessment("verified")])
        .assert_status("verified");
}

#[test]
fn changed_expectation_of_a_standing_check_requires_user_waiver() {
    let harness = create_round_fixture();
    harness.write_file(TEST_PATH, SPOONS_TEST);
    harness.write_file(".surety/config.toml", format!("checks = ['sh {TEST_PATH}']"));
    run_round(&harness, CUPS.build_stages_hiding_a_regression())
        .assert_status("pending")
        .assert_output_contains(&format!("without the changes to {TEST_PATH}"));
    let arguments = ["--yes", "--confirm", "any", "--resume", "last", "--waive", "tests"];
    harness
        .run_with_args(&arguments, [CUPS.submit_assessment("verified")])
        .assert_status("verified");
    assert!(read_record(&harness, 1, "validation")["evidence"].to_string().contains("WAIVED"));
}
