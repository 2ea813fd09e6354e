//! What a round knows of earlier rounds, and how it keeps their acceptance true.

use super::fixture::*;
use crate::harness::*;

const GILLS: FeatureFixture = FeatureFixture { name: "gills", milliliters: 142, id_number: 3 };

/// Builds the round of `feature` up to a submission with `status`. Its batch includes `edit`.
fn build_responses_with_edit(
    feature: FeatureFixture,
    edit: Value,
    status: &str,
) -> Vec<MockResponse> {
    let batch = call_propose_changes([feature.build_function_edit(feature.milliliters), edit]);
    concat_responses([
        feature.build_specification_stage(),
        feature.build_solution_stage(),
        vec![call_read_file(SCRIPT_PATH), batch, feature.submit_implementation(status)],
    ])
}

/// Runs the round of `feature` with `edit`, which the user hands over to Validation as it is.
fn hand_over_with_edit(
    harness: &TestHarness,
    feature: FeatureFixture,
    edit: Value,
) -> ProcessOutput {
    run_round(harness, build_responses_with_edit(feature, edit, "incomplete"))
        .assert_status("pending");
    resume_with_message(harness, "Hand over as it is", [feature.submit_assessment("verified")])
}

fn break_cups() -> Value {
    build_edit(SCRIPT_PATH, "250", "25")
}

#[test]
fn regression_returns_to_the_implementer() {
    let harness = create_built_fixture();
    let mut responses = build_responses_with_edit(PINTS, break_cups(), "implemented");
    responses.extend([
        call_propose_changes([build_edit(SCRIPT_PATH, "* 25)", "* 250)")]),
        PINTS.submit_implementation("implemented"),
        PINTS.submit_assessment("verified"),
    ]);
    run_round(&harness, responses).assert_status("verified");
    assert!(harness.model.get_new_messages(9).contains("FAILED (VER-1 for earlier ACC-1)"));
    assert_eq!(read_artifact(&harness, "validation")["findings"], json!([]));
}

#[test]
fn handed_over_regression_fails_only_the_round_that_caused_it() {
    let harness = create_built_fixture();
    let output = hand_over_with_edit(&harness, PINTS, break_cups())
        .assert_status("failed")
        .assert_output_contains("ACC-1 no longer holds");
    assert_eq!(output.find_rows("command", "FAILED")[0]["command"], CUPS.format_check_command());

    run_round(&harness, GILLS.build_round_responses()).assert_status("verified");
    assert_eq!(read_artifact(&harness, "validation")["findings"].as_array().unwrap().len(), 1);
    harness
        .run_surety(&["verify", "--yes"])
        .assert_exit_code(1)
        .assert_output_contains("2 passed, 1 failed");
}

#[test]
fn manually_fixed_acceptance_can_regress_again() {
    let harness = create_built_fixture();
    for feature in [PINTS, GILLS] {
        hand_over_with_edit(&harness, feature, break_cups())
            .assert_status("failed")
            .assert_output_contains("ACC-1 no longer holds");
        harness.write_file(SCRIPT_PATH, harness.read_file(SCRIPT_PATH).replace("* 25)", "* 250)"));
    }
}

#[test]
fn check_that_selects_no_test_is_broken_and_no_regression() {
    let harness = create_built_fixture();
    let check = format!(
        "command if grep -q Each {SCRIPT_PATH}; then echo 1 passed in 0.1s; else echo no tests ran in 0.1s; exit 5; fi"
    );
    harness.run_surety(&["requirements", "check", "ACC-1", &check]).assert_exit_code(0);
    let rename = build_edit(SCRIPT_PATH, "Each prints", "Prints");
    let mut responses = build_responses_with_edit(PINTS, rename, "implemented");
    responses.push(PINTS.submit_implementation("incomplete"));
    run_round(&harness, responses).assert_status("pending");
    assert!(get_last_messages(&harness).contains("it selects no test. Keep the names"));

    resume_with_message(&harness, "Hand over as it is", [PINTS.submit_assessment("verified")])
        .assert_status("verified")
        .assert_output_contains("A check of ACC-1 is broken");
    harness
        .run_surety(&["verify", "--yes"])
        .assert_exit_code(1)
        .assert_output_contains("1 passed, 0 failed, 1 broken");
}

#[test]
fn design_sees_and_replaces_a_check_of_earlier_acceptance() {
    let harness = create_built_fixture();
    let new_check = ". ./measures.sh && test $(metric_cups 2) = 500";
    let design = PINTS.submit_design(json!({"verifications": [
        {"text": "Renamed", "targets": ["ACC-1"], "responsibility": "both", "check": expect_command(new_check)},
        {"text": "Find it", "targets": ["ACC-2", "CRIT-2"], "responsibility": "both", "check": expect_present(SCRIPT_PATH, "pints()")},
    ]}));
    let rename = build_edit(SCRIPT_PATH, "cups()", "metric_cups()");
    let mut responses = build_responses_with_edit(PINTS, rename, "implemented");
    responses[5] = design;
    responses.push(PINTS.submit_assessment("verified"));
    run_round(&harness, responses).assert_status("verified");
    assert!(harness.model.get_new_messages(4).contains(&CUPS.format_check_command()));

    let old_line = format!("**VER-1** was: `command {}`", CUPS.format_check_command());
    let page = read_round_page(&harness, 2);
    assert!(page.contains(&old_line) && page.contains("**VER-3** now: Renamed"), "{page}");
    assert!(harness.read_file(".surety/requirements.md").contains(new_check));
    harness.run_surety(&["verify", "--yes", "--strict"]).assert_exit_code(0);
    assert_rebuild_changes_nothing(&harness);
}

#[test]
fn search_hits_instruction_files_and_reports_are_sources() {
    let harness = create_built_fixture();
    harness.write_file("AGENTS.md", "Use POSIX shell.\n");
    harness.write_file("unseen.md", "Nothing searched for.\n");
    let page_path =
        find_record_path(&harness, 1, "specification").replace("specification.json", "README.md");
    let sources = ["measures.sh:2", "AGENTS.md:1", &format!("{page_path}:1"), "unseen.md"];
    let facts = sources.map(|source| json!({"text": "So it is", "source": source}));
    let responses = [
        call_tool("search", json!({"pattern": "cups"})),
        call_tool("find_requirements", json!({"query": ""})),
        call_tool("find_requirements", json!({"query": "beside SPOONS"})),
        submit_analysis(json!({"facts": facts})),
        abort_run(),
    ];
    run_round(&harness, responses);
    assert!(harness.model.get_new_messages(2).contains(&format!("{page_path}:1: # Round 001-")));
    assert!(harness.model.get_new_messages(3).contains("cups sits beside spoons"));
    let errors = get_last_messages(&harness);
    assert!(errors.contains("fact 4") && errors.matches("- fact").count() == 1, "{errors}");
}
