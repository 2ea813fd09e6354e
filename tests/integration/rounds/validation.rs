//! The Validation stage: context isolation, evidence, findings and drift.

use super::fixture::*;
use crate::harness::*;

/// Builds the `CUPS` round up to its handoff, with `overrides` merged into the first verification.
fn build_responses_until_handoff(overrides: Value) -> Vec<MockResponse> {
    let solution_stage =
        vec![submit_analysis(json!({})), CUPS.submit_design_with_verification(overrides)];
    concat_responses([
        CUPS.build_specification_stage(),
        solution_stage,
        CUPS.build_implementation_stage(),
    ])
}

fn build_validation_responses(
    responses: impl IntoIterator<Item = MockResponse>,
) -> Vec<MockResponse> {
    concat_responses([build_responses_until_handoff(json!({})), responses.into_iter().collect()])
}

#[test]
fn validation_has_isolated_context_and_no_propose_tool() {
    let harness = create_round_fixture();
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    let request = harness.model.requests().pop().unwrap();
    assert_eq!(request["messages"].as_array().unwrap().len(), 2);
    let messages = request["messages"].to_string();
    let tools = request["tools"].to_string();
    assert!(messages.contains("cups 2 prints 500") && !messages.contains("Trust me"));
    assert!(!tools.contains("propose_changes"));
}

#[test]
fn implementation_evidence_is_reused_and_other_checks_are_rerun() {
    for (responsibility, expected_run_count, stage) in [
        ("implementation", 1, "implementation"),
        ("validation", 1, "validation"),
        ("both", 2, "validation"),
    ] {
        let harness = create_round_fixture();
        let counting_check = expect_command("mkdir -p .cache; echo >> .cache/runs");
        let responses = build_responses_until_handoff(
            json!({"check": counting_check, "responsibility": responsibility}),
        );
        run_round(
            &harness,
            concat_responses([responses, vec![CUPS.submit_assessment("verified")]]),
        )
        .assert_status("verified");
        assert_eq!(harness.read_file(".cache/runs").len(), expected_run_count, "{responsibility}");
        let evidence = read_record(&harness, 1, "validation")["evidence"].take();
        let planned_evidence =
            evidence.as_array().unwrap().iter().find(|item| item["purpose"]["planned"] == "VER-1");
        assert_eq!(planned_evidence.unwrap()["stage"], stage, "{responsibility}");
    }
}

#[test]
fn check_output_files_are_excluded_from_candidate() {
    let harness = create_round_fixture();
    let responses = build_responses_until_handoff(
        json!({"check": expect_command("date +%N$$ > report-$$.txt")}),
    );
    run_round(&harness, concat_responses([responses, vec![CUPS.submit_assessment("verified")]]))
        .assert_status("verified");
}

#[test]
fn collected_evidence_constrains_verdict_and_failing_report_is_committed() {
    let harness = create_round_fixture();
    let fraction_check = expect_command(". ./measures.sh && test $(cups 0.5) = 125");
    let finding = json!({"findings": [
        {"text": "Halves fail", "severity": "low", "certainty": "confirmed", "targets": ["ACC-1"]},
    ]});
    let responses = [
        call_collect(fraction_check, "ACC-1"),
        CUPS.submit_assessment("verified"),
        CUPS.submit_assessment_with("partial", finding),
    ];
    run_round(&harness, build_validation_responses(responses)).assert_status("failed");
    assert!(get_last_messages(&harness).contains("ACC-1 cannot be `verified`"));
    let totals = json!({"failed": 0, "partial": 1, "regressed": 0, "undone": 0, "verified": 1});
    assert_eq!(read_record(&harness, 1, "validation")["totals"], totals);
    harness
        .run_surety(&["verify", "--yes"])
        .assert_exit_code(0)
        .assert_output_contains("0 passed, 0 failed, 1 not built");
}

#[test]
fn finding_persists_across_rounds_until_resolved_by_evidence() {
    let harness = create_round_fixture();
    let finding =
        json!({"findings": [{"text": "No pints", "severity": "low", "certainty": "suspected"}]});
    run_round(
        &harness,
        build_validation_responses([CUPS.submit_assessment_with("verified", finding)]),
    )
    .assert_status("verified");

    let update = json!({"updates": [{"id": "FIND-1", "status": "resolved", "note": "Added"}]});
    let resolve = || PINTS.submit_assessment_with("verified", update.clone());
    run_round(
        &harness,
        concat_responses([
            PINTS.build_specification_stage(),
            PINTS.build_solution_stage(),
            PINTS.build_implementation_stage(),
            vec![resolve(), abort_run()],
        ]),
    );
    assert!(harness.model.get_new_messages(0).contains("FIND-1  No pints"));
    assert!(get_last_messages(&harness).contains("FIND-1 cannot be `resolved`"));

    resume_round(
        &harness,
        [call_collect(expect_present(SCRIPT_PATH, "pints()"), "FIND-1"), resolve()],
    )
    .assert_status("verified");
    let validation = read_artifact(&harness, "validation");
    assert_eq!(validation["findings"][0]["status"], "resolved");
    assert_eq!(validation["rounds"].as_array().unwrap().len(), 2);
}

#[test]
fn skipping_evidence_requires_recorded_user_decision() {
    let harness = create_round_fixture();
    let procedure = json!({"check": null, "procedure": "Taste it", "responsibility": "validation"});
    let decline_observation =
        || vec![reply_text("I cannot."), reply_text("Nor now."), CUPS.submit_assessment("undone")];
    run_round(
        &harness,
        concat_responses([build_responses_until_handoff(procedure), decline_observation()]),
    )
    .assert_status("pending")
    .assert_output_contains("VER-1 was not observed");
    resume_with_message(&harness, "Pause the round", []).assert_status("pending");
    resume_round(&harness, [])
        .assert_status("pending")
        .assert_output_contains("VER-1 was not observed");
    resume_with_message(&harness, "Continue", decline_observation()).assert_status("pending");
    assert_eq!((harness.model.requests().len(), list_recorded_stages(&harness, 1).len()), (3, 3));

    resume_with_message(&harness, "3", []).assert_status("failed");
    assert!(read_record(&harness, 1, "validation")["uncollected"].to_string().contains("VER-1"));
}

#[test]
fn drift_lists_files_and_allows_return_to_implementation() {
    let harness = create_round_fixture();
    let script_path = harness.workspace.join(SCRIPT_PATH);
    let edit = move || {
        write_file(&script_path, std::fs::read_to_string(&script_path).unwrap() + "# Mine.\n")
    };
    let output = run_round(
        &harness,
        build_validation_responses([run_before_response(edit, CUPS.submit_assessment("verified"))]),
    )
    .assert_status("pending");
    output.assert_output_contains("cannot be committed: measures.sh");
    assert_eq!(list_recorded_stages(&harness, 1).len(), 3);

    resume_with_message(
        &harness,
        "1",
        [CUPS.submit_implementation("implemented"), CUPS.submit_assessment("verified")],
    )
    .assert_status("verified");
    let candidate = |name| read_record(&harness, 1, name)["candidate"].take();
    assert_ne!(candidate("validation"), candidate("implementation"));
    assert_eq!(candidate("validation"), candidate("implementation-2"));
    harness.run_surety(&["rebuild"]).assert_exit_code(0).assert_output_contains("already follow");
}

#[test]
fn validator_command_cannot_modify_candidate() {
    let harness = create_round_fixture();
    run_round(
        &harness,
        build_validation_responses([call_run_command("echo '# Fixed' >> measures.sh")]),
    )
    .assert_status("pending")
    .assert_output_contains("Undo B2");
    resume_with_message(&harness, "Undo B2", [CUPS.submit_assessment("verified")])
        .assert_status("verified");
    assert!(!harness.read_file(SCRIPT_PATH).contains("Fixed"));
}

#[test]
fn command_with_unknown_outcome_blocks_commit() {
    let harness = create_round_fixture();
    let slow_command = call_run_command("mkdir -p .cache; echo >> .cache/runs; sleep 60");
    let child = harness.spawn_task(ROUND_ARGS, build_validation_responses([slow_command]));
    wait_until("the command has started", || harness.has_file(".cache/runs"));
    drop(child);

    resume_round(&harness, [CUPS.submit_assessment("verified")])
        .assert_status("pending")
        .assert_output_contains("how it ended is not known");
    assert_eq!(list_recorded_stages(&harness, 1).len(), 3);
    resume_with_message(&harness, "1", []).assert_status("verified");
}

#[test]
fn verified_round_becomes_pending_after_file_change() {
    let harness = create_round_fixture();
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    resume_round(&harness, []).assert_status("verified");
    harness.write_file(SCRIPT_PATH, harness.read_file(SCRIPT_PATH).replace("250", "25"));
    resume_round(&harness, []).assert_status("pending");
}

#[test]
fn failed_observation_is_not_overridden_by_later_observation() {
    let harness = create_round_fixture();
    let procedure = json!({"check": null, "procedure": "Read it", "responsibility": "validation"});
    let observe = |passed| {
        let observation =
            json!({"verification": "VER-1", "observed": "A factor", "sources": [SCRIPT_PATH]});
        call_tool("submit_observation", merge_objects(observation, json!({"passed": passed})))
    };
    let responses = vec![
        call_read_file(SCRIPT_PATH),
        observe(false),
        observe(true),
        CUPS.submit_assessment("verified"),
        abort_run(),
    ];
    run_round(&harness, concat_responses([build_responses_until_handoff(procedure), responses]));
    assert!(
        get_last_messages(&harness).contains("observed to fail"),
        "{}",
        get_last_messages(&harness)
    );
}

#[test]
fn check_that_passes_on_the_old_code_is_labeled() {
    for check in [expect_present(SCRIPT_PATH, "spoons"), expect_command(SPOONS_TEST.trim())] {
        let harness = create_round_fixture();
        let responses = build_responses_until_handoff(json!({"check": check}));
        run_round(
            &harness,
            concat_responses([responses, vec![CUPS.submit_assessment("verified")]]),
        )
        .assert_status("verified")
        .assert_output_contains("checked, passed before too");
        let messages = get_last_messages(&harness);
        let labeled_lines: Vec<_> =
            messages.lines().filter(|line| line.contains(": it passed before")).collect();
        assert!(labeled_lines.len() == 1 && labeled_lines[0].contains("VER-1"), "{messages}");
    }
}

#[test]
fn later_stages_get_assumptions_and_facts_and_validator_gets_diff() {
    let harness = create_round_fixture();
    let mut responses = CUPS.build_round_responses();
    responses[1] = submit_analysis(json!({"assumptions": ["Cups are metric"]}));
    responses[4] = submit_analysis(json!({"assumptions": ["No fractions"]}));
    run_round(&harness, responses).assert_status("verified");
    for request_index in [6, 9] {
        let messages = harness.model.get_new_messages(request_index);
        for expected in ["Cups are metric", "No fractions", "The measures are shell functions"] {
            assert!(messages.contains(expected), "{expected} is not in {messages}");
        }
    }
    assert!(get_last_messages(&harness).contains("+cups() { echo"));
}

#[test]
fn validation_profile_selects_the_validator_only() {
    let harness = create_round_fixture();
    harness.write_user_config("validation_profile = 'judge'");
    run_round(&harness, []).assert_exit_code(2).assert_output_contains("`validation_profile`");

    let profile = format!("{{ base_url = '{}', model = 'large' }}", harness.model.url);
    harness.write_user_config(&format!("validation_profile = 'judge'\nprofiles.judge = {profile}"));
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    let requests = harness.model.requests();
    let (validation, earlier) = requests.split_last().unwrap();
    assert_eq!(validation["model"], "large");
    assert!(earlier.iter().all(|request| request["model"] != "large"));
    assert!(read_round_page(&harness, 1).contains("The validator was large"));
}

#[test]
fn editing_the_test_of_earlier_acceptance_needs_the_user() {
    let harness = create_round_fixture();
    harness.write_file(TEST_PATH, SPOONS_TEST);
    let check = expect_command(&format!("sh {TEST_PATH} && {}", CUPS.format_check_command()));
    let first_round = concat_responses([
        CUPS.build_specification_stage(),
        vec![
            submit_analysis(json!({})),
            CUPS.submit_design_with_verification(json!({"check": check})),
        ],
        CUPS.build_implementation_stage(),
        vec![CUPS.submit_assessment("verified")],
    ]);
    run_round(&harness, first_round).assert_status("verified");
    run_round(&harness, PINTS.build_stages_hiding_a_regression())
        .assert_status("pending")
        .assert_output_contains(&format!("without the changes to {TEST_PATH}"));
}

#[test]
fn test_failure_during_validation_fails_round() {
    let harness = create_round_fixture();
    let test_command = format!(
        "if grep -q cups {SCRIPT_PATH}; then echo = short test summary info =; echo FAILED t.py::spoons; echo 1 failed in 0.1s; else echo 1 passed in 0.1s; fi"
    );
    let responses = [
        vec![call_run_command(&test_command)],
        CUPS.build_implementation_stage(),
        vec![call_run_command(&test_command), CUPS.submit_assessment("verified")],
    ];
    run_round(
        &harness,
        concat_responses([
            CUPS.build_specification_stage(),
            CUPS.build_solution_stage(),
            concat_responses(responses),
        ]),
    )
    .assert_status("failed")
    .assert_output_contains("t.py::spoons");
}

#[test]
fn high_severity_finding_rejects_verified_verdict() {
    let harness = create_round_fixture();
    let finding = json!({"text": "It rounds", "severity": "high", "certainty": "confirmed", "targets": ["ACC-1"]});
    let inconsistent_assessment =
        CUPS.submit_assessment_with("verified", json!({"findings": [finding]}));
    run_round(
        &harness,
        concat_responses([
            CUPS.build_specification_stage(),
            CUPS.build_solution_stage(),
            CUPS.build_implementation_stage(),
            vec![inconsistent_assessment, abort_run()],
        ]),
    );
    assert!(get_last_messages(&harness).contains("ACC-1 cannot be `verified` beside"));
}
