//! User confirmation and questions in the Specification and Solution stages.

use super::fixture::*;
use crate::harness::*;

fn get_pending_confirmation(output: &ProcessOutput) -> Value {
    output.find_objects("confirmation").pop().unwrap()
}

#[test]
fn confirmation_applies_to_one_version_and_feedback_creates_new_version() {
    let harness = create_round_fixture();
    let first = get_pending_confirmation(
        &harness
            .run_with_args(&["--yes", "--round", REQUEST], CUPS.build_specification_stage())
            .assert_status("pending"),
    );
    let draft_edits =
        json!({"edits": [{"op": "update", "id": "two", "text": "cups 2 prints 500 alone"}]});
    harness
        .model
        .set_responses([call_tool("edit_draft", draft_edits), CUPS.submit_specification()]);
    let output = harness
        .run_surety(&["run", "--resume", "last", "No unit after the number"])
        .assert_exit_code(3);
    assert!(harness.model.get_new_messages(0).contains("No unit after the number"));
    let changed_lines: Vec<&str> =
        output.stdout.lines().filter(|line| line.starts_with('•')).collect();
    assert!(
        !changed_lines.is_empty() && changed_lines.iter().all(|line| line.contains("500 alone")),
        "{output:?}"
    );

    let confirm_version = |version: &Value| {
        harness.run_with_args(
            &["--resume", "last", "--confirm", &get_string(version)],
            CUPS.build_solution_stage(),
        )
    };
    confirm_version(&first["version"]).assert_exit_code(2);
    assert!(!harness.has_file(".surety"));

    let second = get_pending_confirmation(
        &harness.run_with_args(&["--resume", "last"], []).assert_status("pending"),
    );
    assert_eq!(
        get_pending_confirmation(&confirm_version(&second["version"]).assert_status("pending"))["stage"],
        "solution"
    );
    assert_eq!(list_recorded_stages(&harness, 1), ["specification"]);
    let confirmation = json!({"by": "person", "version": second["version"]});
    assert_eq!(read_record(&harness, 1, "specification")["confirmation"], confirmation);
}

#[test]
fn confirmation_displays_all_approved_content() {
    let harness = create_round_fixture();
    harness.write_file(".surety/config.toml", "checks = ['test -s measures.sh']");
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    harness.model.set_responses(concat_responses([
        PINTS.build_specification_stage(),
        PINTS.build_solution_stage(),
    ]));
    let stdout = harness.run_surety(&["run", "--round", "--confirm", "any", REQUEST]).stdout;
    let get_section = |title: &str| {
        let (_, rest) = stdout.split_once(&format!("\n{title}\n")).unwrap();
        rest.split("\n\n").next().unwrap().to_owned()
    };
    assert!(
        get_section("Changes").contains("+ ACC-2") && !get_section("Changes").contains("ACC-1")
    );
    assert!(get_section("Other requirements").contains("ACC-1"));
    let (specification, _) = stdout.split_once("Confirm the Specification").unwrap();
    assert_eq!(specification.matches("pints 2 prints 1136").count(), 1);
    assert!(get_section("Round work").contains("WORK-2"));
    assert!(get_section("Completion conditions").contains("CRIT-2  pints sits beside spoons"));
    let checks = get_section("Which check proves what");
    assert!(checks.contains("ACC-2  pints 2 prints 1136\n    VER-3  Convert two\n"), "{checks}");
    assert!(get_section("Paths that may change").contains(SCRIPT_PATH));
    for command in [
        CUPS.format_check_command(),
        PINTS.format_check_command(),
        "test -s measures.sh".to_owned(),
    ] {
        assert!(get_section("Commands that confirming approves").contains(&command), "{stdout}");
    }
}

#[test]
fn design_confirmation_approves_only_its_commands() {
    let harness = create_round_fixture();
    harness.write_file(".surety/config.toml", "checks = ['test -s measures.sh']");
    harness.write_file(SCRIPT_PATH, "cups() { echo $(($1 * 250)); }\n:\n");
    let collect_arguments =
        json!({"check": expect_command("touch asked"), "targets": ["ACC-1"], "reason": "More"});
    let remaining_responses = vec![
        call_read_file(SCRIPT_PATH),
        CUPS.submit_implementation("reused"),
        call_tool("collect", collect_arguments),
    ];
    let responses = concat_responses([
        CUPS.build_specification_stage(),
        CUPS.build_solution_stage(),
        remaining_responses,
    ]);
    let output = harness
        .run_with_args(&["--round", "--confirm", "any", REQUEST], responses)
        .assert_status("pending");
    assert_eq!(list_recorded_stages(&harness, 1), STAGES[..3]);
    output.assert_output_contains("touch asked");
    assert!(!harness.has_file("asked"));
}

#[test]
fn questions_require_user_answers_which_are_recorded() {
    let harness = create_round_fixture();
    let questions = json!({"questions": ["Metric cups?", "Fractions too?"]});
    run_round(&harness, [call_read_file(SCRIPT_PATH), submit_analysis(questions)])
        .assert_status("pending")
        .assert_output_contains("Metric cups?");
    resume_round(&harness, []).assert_status("pending").assert_output_contains("Metric cups?");
    resume_with_message(&harness, "Yes, 250 ml", [])
        .assert_status("pending")
        .assert_output_contains("Fractions too?");
    assert!(harness.model.requests().is_empty());

    resume_with_message(&harness, "Whole cups", [CUPS.edit_draft(), CUPS.submit_specification()])
        .assert_status("pending");
    assert!(
        harness.model.get_new_messages(0).contains("Yes, 250 ml")
            && harness.model.get_new_messages(0).contains("Whole cups")
    );
    let user_answers =
        read_envelope(&harness, &find_record_path(&harness, 1, "specification"))["value"]["person"]
            .take();
    assert_eq!(
        user_answers[1],
        json!({"answer": "Whole cups", "question": "(2 of 2) Fractions too?"})
    );
}

#[test]
fn invalid_analysis_or_design_repeats_its_step() {
    let harness = create_round_fixture();
    let unread_source_facts = json!({"facts": [{"text": "It is tested", "source": "tests.sh"}]});
    let invalid_design = CUPS.submit_design(json!({"items": [], "verifications": []}));
    let responses = concat_responses([
        CUPS.build_specification_stage(),
        vec![
            submit_analysis(unread_source_facts),
            submit_analysis(json!({})),
            invalid_design,
            abort_run(),
        ],
    ]);
    let output = run_round(&harness, responses);
    let steps = output.find_objects("step").into_iter().filter(|step| step["stage"] == "solution");
    assert_eq!(
        steps.map(|step| get_string(&step["step"])).collect::<Vec<_>>().join(" "),
        "prepare analyze check_analysis analyze check_analysis design check design"
    );
    assert!(
        ["WORK-1", "ACC-1", "CRIT-1"].iter().all(|id| get_last_messages(&harness).contains(id))
    );
}

#[test]
fn three_consecutive_rejections_require_user_decision() {
    let harness = create_round_fixture();
    let submit_invalid_analysis =
        |number: usize| submit_analysis(json!({"affects": [format!("REQ-{number}")]}));
    run_round(
        &harness,
        [
            call_read_file(SCRIPT_PATH),
            submit_invalid_analysis(1),
            submit_invalid_analysis(2),
            submit_invalid_analysis(3),
        ],
    )
    .assert_status("pending")
    .assert_output_contains("3 times in a row");
    assert_eq!(harness.model.requests().len(), 4);

    resume_with_message(
        &harness,
        "There are no requirements yet",
        [submit_invalid_analysis(4), submit_invalid_analysis(5), submit_invalid_analysis(6)],
    )
    .assert_status("pending");
    assert!(harness.model.get_new_messages(0).contains("There are no requirements yet"));
    resume_with_message(&harness, "Abandon the round", []).assert_output_contains("abandoned");
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
}

#[test]
fn success_claim_or_out_of_order_call_does_not_advance_round() {
    let harness = create_round_fixture();
    let out_of_order_calls = [
        call_propose_changes([CUPS.build_function_edit(250)]),
        CUPS.submit_design(json!({})),
        CUPS.submit_assessment("verified"),
    ];
    let output = run_round(&harness, out_of_order_calls)
        .assert_status("pending")
        .assert_output_contains("without submitting");
    assert_eq!(output.find_objects("step").pop().unwrap()["step"], "analyze");
    assert!(!harness.has_file(".surety") && !harness.read_file(SCRIPT_PATH).contains("cups"));
}

#[test]
fn draft_restarts_when_another_round_changes_requirements() {
    let harness = create_round_fixture();
    let paused = harness
        .run_with_args(
            &["--round", REQUEST],
            FeatureFixture { id_number: 1, ..PINTS }.build_specification_stage(),
        )
        .assert_status("pending");
    let conversation = paused.get_conversation_id();
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");

    let flags = ["--yes", "--confirm", "any", "--resume", &conversation];
    harness.run_with_args(&flags, PINTS.build_round_responses()).assert_status("verified");
    assert!(harness.model.get_new_messages(0).contains("cups 2 prints 500"));
    assert!(harness.read_file(".surety/requirements.md").contains("**ACC-2** pints 2"));
}

#[test]
fn round_does_not_start_in_read_only_mode() {
    create_round_fixture()
        .run_with_args(&["--mode", "read-only", "--round", REQUEST], [])
        .assert_exit_code(2)
        .assert_output_contains("read-only");
}
