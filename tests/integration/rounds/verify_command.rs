//! `surety verify`.

use super::fixture::*;
use crate::harness::*;

#[test]
fn verify_rechecks_acceptance_without_model_after_command_approval() {
    let harness = create_round_fixture();
    harness.run_surety(&["verify"]).assert_exit_code(2).assert_output_contains("no requirements");
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    harness.model.set_responses([]);
    harness
        .run_surety(&["verify"])
        .assert_exit_code(2)
        .assert_output_contains("--yes")
        .assert_output_contains(&CUPS.format_check_command());
    harness
        .run_surety(&["verify", "--yes"])
        .assert_exit_code(0)
        .assert_output_contains("REQ-1 cups become")
        .assert_output_contains("ACC-1  PASSED");

    harness.write_file(SCRIPT_PATH, harness.read_file(SCRIPT_PATH).replace("250", "25"));
    harness
        .run_surety(&["verify", "--yes"])
        .assert_exit_code(1)
        .assert_output_contains("ACC-1  FAILED");
    assert!(harness.model.requests().is_empty());
}

#[test]
fn note_about_unchecked_links_does_not_fail_a_structure_check() {
    let harness = create_round_fixture();
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    harness.write_file("guide.md", "See [[Spoons]].\n");
    harness.run_surety(&["check", "guide.md"]).assert_output_contains("1 link not checked");
    harness
        .run_surety(&["requirements", "check", "ACC-1", "structure guide.md"])
        .assert_exit_code(0);
    harness.run_surety(&["verify"]).assert_exit_code(0).assert_output_contains("ACC-1  PASSED");
    harness.write_file("guide.md", "See [spoons](spoons.md).\n");
    harness.run_surety(&["verify"]).assert_exit_code(1).assert_output_contains("ACC-1  FAILED");
}

#[test]
fn changing_acceptance_text_invalidates_its_check() {
    let harness = create_round_fixture();
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    run_round(&harness, build_acceptance_update("cups 2 prints 480")).assert_status("pending");
    harness
        .run_surety(&["verify", "--yes"])
        .assert_exit_code(0)
        .assert_output_contains("0 passed, 0 failed, 1 not built");
}

/// Builds a Specification stage that sets the text of `ACC-1` to `text`.
pub(crate) fn build_acceptance_update(text: &str) -> [MockResponse; 4] {
    let work = json!([{"text": "Change it", "acceptance": ["ACC-1"]}]);
    [
        call_read_file(SCRIPT_PATH),
        submit_analysis(json!({"affects": ["REQ-1"]})),
        call_tool("edit_draft", json!({"edits": [{"op": "update", "id": "ACC-1", "text": text}]})),
        call_tool("submit_specification", json!({"summary": "Another cup", "work": work})),
    ]
}

#[test]
fn junit_has_one_escaped_test_case_per_acceptance() {
    let harness = create_round_fixture();
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    run_round(&harness, PINTS.build_round_responses()).assert_status("verified");
    let text_with_markup = "\"/></testsuite> ]]> \u{1b}[2J \u{FFFF} & more";
    run_round(&harness, build_acceptance_update(text_with_markup)).assert_status("pending");
    harness.write_file(SCRIPT_PATH, "");

    let output = harness.run_surety(&["verify", "--yes", "--junit", "out.xml"]).assert_exit_code(1);
    assert!(!output.stdout.contains('\u{1b}'));
    let xml = harness.read_file("out.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
    let cases: Vec<_> = cases
        .map(|case| (case.attribute("name").unwrap(), case.first_element_child().unwrap()))
        .collect();
    assert!(
        cases[0].0.starts_with("ACC-1 \"/></testsuite> ]]>") && cases[0].1.has_tag_name("skipped")
    );
    assert!(cases[1].0.starts_with("ACC-2") && cases[1].1.has_tag_name("failure"));
}

#[test]
fn partial_verdict_preserves_check_of_built_acceptance() {
    let harness = create_round_fixture();
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    let work = json!([{"text": "Tidy", "acceptance": ["ACC-1"], "criteria": ["It is tidy"]}]);
    let verification = json!({"text": "Look", "targets": ["ACC-1", "CRIT-2"], "responsibility": "validation", "check": expect_present(SCRIPT_PATH, "cups")});
    let verdicts =
        json!([{"id": "ACC-1", "verdict": "partial"}, {"id": "CRIT-2", "verdict": "verified"}]);
    run_round(
        &harness,
        [
            call_read_file(SCRIPT_PATH),
            submit_analysis(json!({})),
            call_tool("submit_specification", json!({"summary": "Tidy", "work": work})),
            submit_analysis(json!({})),
            PINTS.submit_design(json!({"verifications": [verification]})),
            call_read_file(SCRIPT_PATH),
            call_propose_changes([build_edit(SCRIPT_PATH, "250", "25")]),
            PINTS.submit_implementation("implemented"),
            call_tool("submit_assessment", json!({"targets": verdicts})),
        ],
    )
    .assert_status("failed");
    harness
        .run_surety(&["verify", "--yes"])
        .assert_exit_code(1)
        .assert_output_contains("0 passed, 1 failed");
}

#[test]
fn ids_select_acceptance_and_strict_fails_on_unchecked_acceptance() {
    let harness = create_built_fixture();
    run_round(&harness, PINTS.build_specification_stage()).assert_status("pending");
    let cases: [(&[&str], i32, &str); 4] = [
        (&[], 0, "1 passed, 0 failed, 1 not built"),
        (&["--strict"], 1, "1 passed, 0 failed, 1 not built"),
        (&["--strict", "FEAT-1"], 0, "1 passed, 0 failed\n"),
        (&["ACC-7"], 2, "have no ACC-7"),
    ];
    for (arguments, exit_code, expected) in cases {
        harness
            .run_surety(&[&["verify", "--yes"], arguments].concat())
            .assert_exit_code(exit_code)
            .assert_output_contains(expected);
    }
}
