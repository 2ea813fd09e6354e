//! Records and Artifacts in git: merges, rebuilds and corruption.

use super::fixture::*;
use super::verify_command::build_acceptance_update;
use crate::harness::*;

const GIT_COMMAND: &str = "git -c user.name=T -c user.email=t@example.invalid";

/// Completes one round, runs `ours` and `theirs` on separate branches, and merges the branches.
fn run_on_branches_and_merge(
    ours: impl FnOnce(&TestHarness),
    theirs: impl FnOnce(&TestHarness),
) -> TestHarness {
    let harness = create_round_fixture();
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    harness.write_file(".gitattributes", "measures.sh merge=union\n");
    harness.commit_all();
    harness.run_shell("git branch theirs && git checkout -qb ours");
    ours(&harness);
    harness.commit_all();
    harness.run_shell("git checkout -q theirs");
    theirs(&harness);
    harness.commit_all();
    harness.run_shell(&format!("{GIT_COMMAND} merge -q --no-edit ours"));
    harness
}

#[test]
fn rounds_from_two_branches_merge_with_distinct_ids() {
    let gills = FeatureFixture { name: "gills", milliliters: 142, id_number: 2 };
    let harness = run_on_branches_and_merge(
        |harness| drop(run_round(harness, PINTS.build_round_responses()).assert_status("verified")),
        |harness| drop(run_round(harness, gills.build_round_responses()).assert_status("verified")),
    );
    harness
        .run_surety(&["verify", "--yes"])
        .assert_exit_code(2)
        .assert_output_contains("requirements.json")
        .assert_output_contains("surety rebuild");
    harness.run_surety(&["rebuild"]).assert_exit_code(0).assert_output_contains("ACC-2.");
    assert_eq!(harness.run_shell("git status --porcelain .surety/rounds"), "");
    harness.run_surety(&["verify", "--yes"]).assert_exit_code(0).assert_output_contains("3 passed");

    run_round(
        &harness,
        FeatureFixture { name: "drams", milliliters: 4, id_number: 3 }.build_round_responses(),
    )
    .assert_status("verified");
    harness.run_surety(&["rebuild"]).assert_exit_code(0).assert_output_contains("already follow");
    harness.write_file(SCRIPT_PATH, harness.read_file(SCRIPT_PATH).replace("142", "14"));
    let stdout = harness
        .run_surety(&["verify", "--yes"])
        .assert_exit_code(1)
        .assert_output_contains("3 passed, 1 failed")
        .stdout;
    assert!(stdout.lines().any(|line| line.contains("FAILED") && line.contains("gills 2")));
}

#[test]
fn requirement_conflict_is_reported_with_both_texts() {
    let harness = run_on_branches_and_merge(
        |harness| drop(run_round(harness, build_acceptance_update("A cup is 240 ml"))),
        |harness| drop(run_round(harness, build_acceptance_update("A cup is 284 ml"))),
    );
    harness
        .run_surety(&["rebuild"])
        .assert_exit_code(0)
        .assert_output_contains("ACC-1")
        .assert_output_contains("240 ml")
        .assert_output_contains("284 ml");

    run_round(&harness, build_acceptance_update("A cup is 250 ml"));
    assert!(harness.model.get_new_messages(0).contains("Changed on two branches"));
    assert!(!harness.read_file(".surety/requirements.md").contains("two branches"));
}

#[test]
fn corrupted_file_is_reported_with_fix_and_not_overwritten() {
    type Corruption = fn(&str) -> String;
    let corruptions: [(Corruption, &str); 5] = [
        (|text| text.replacen("cups", "mugs", 1), "edited"),
        (|text| text[..text.len() / 2].to_owned(), "cut short"),
        (|_| String::new(), "cut short"),
        (|text| format!("<<<<<<< ours\n{text}=======\n{text}>>>>>>> theirs\n"), "conflict markers"),
        (|text| text.replacen("\"format\": 1", "\"format\": 2", 1), "Update Surety"),
    ];
    let harness = create_round_fixture();
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    let records = STAGES.map(|stage| (find_record_path(&harness, 1, stage), true));
    let artifacts = ["requirements", "design", "validation"];
    for (path, is_record) in
        records.into_iter().chain(artifacts.map(|name| (format!(".surety/{name}.json"), false)))
    {
        let original = harness.read_file(&path);
        for (corrupt, expected_error) in corruptions {
            let corrupted = corrupt(&original);
            harness.write_file(&path, &corrupted);
            run_round(&harness, PINTS.build_round_responses())
                .assert_exit_code(2)
                .assert_output_contains(&path)
                .assert_output_contains(expected_error);
            harness
                .run_surety(&["verify", "--yes"])
                .assert_exit_code(2)
                .assert_output_contains(&path);
            if is_record || expected_error == "Update Surety" {
                harness.run_surety(&["rebuild"]).assert_exit_code(2).assert_output_contains(&path);
            }
            assert_eq!(harness.read_file(&path), corrupted);
        }
        std::fs::remove_file(harness.workspace.join(&path)).unwrap();
        harness.run_surety(&["verify", "--yes"]).assert_exit_code(2).assert_output_contains(&path);
        harness.write_file(&path, original);
    }
}

#[test]
fn rebuild_backs_up_edited_generated_page() {
    let harness = create_round_fixture();
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    let page = harness.read_file(".surety/design.md");
    harness.write_file(".surety/design.md", format!("{page}\nAsk about ladles.\n"));
    run_round(&harness, PINTS.build_round_responses())
        .assert_exit_code(2)
        .assert_output_contains("design.md was edited");

    harness.run_surety(&["rebuild"]).assert_exit_code(0).assert_output_contains("replaced");
    assert_eq!(harness.read_file(".surety/design.md"), page);
    assert!(harness.run_shell("grep -rl ladles \"$HOME\"").contains("design.md"));
}

#[test]
fn edited_round_page_is_not_overwritten_until_a_rebuild() {
    let harness = create_round_fixture();
    run_round(&harness, CUPS.build_specification_stage()).assert_status("pending");
    harness.run_shell("for page in .surety/rounds/*/README.md; do echo ladles >> $page; done");
    resume_round(&harness, CUPS.build_solution_stage())
        .assert_output_contains("README.md was edited");
    harness.run_surety(&["rebuild"]).assert_exit_code(0);
    assert!(harness.run_shell("grep -rl ladles \"$HOME\"").contains("README.md"));
    resume_round(&harness, []).assert_status("pending");
    assert!(read_round_page(&harness, 1).contains("A new function"));
}

#[test]
fn line_ending_and_indentation_changes_pass_integrity_check() {
    let harness = create_round_fixture();
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    for path in harness.run_shell("find .surety -name '*.json' -o -name '*.md'").lines() {
        harness
            .write_file(path, format!("\u{FEFF}{}", harness.read_file(path).replace('\n', "\r\n")));
    }
    let design = harness.read_file(".surety/design.json").replace("  ", "\t");
    harness.write_file(".surety/design.json", design);
    run_round(&harness, PINTS.build_round_responses()).assert_status("verified");
}

#[test]
fn round_fails_when_previous_record_is_missing() {
    let harness = create_round_fixture();
    run_round(&harness, CUPS.build_specification_stage()).assert_status("pending");
    harness.run_shell("mv .surety ../backup");
    resume_round(&harness, CUPS.build_solution_stage())
        .assert_status("failed")
        .assert_output_contains("specification.json is missing");
    harness.run_shell("mv ../backup .surety");
    resume_round(&harness, CUPS.build_solution_stage()).assert_status("pending");
    assert_eq!(list_recorded_stages(&harness, 1), STAGES[..2]);
}

#[test]
fn ids_of_unfinished_round_are_not_reused() {
    let harness = create_round_fixture();
    run_round(
        &harness,
        concat_responses([
            CUPS.build_specification_stage(),
            CUPS.build_solution_stage(),
            CUPS.build_implementation_stage(),
            vec![abort_run()],
        ]),
    );
    let evidence_count =
        read_record(&harness, 1, "implementation")["evidence"].as_array().unwrap().len();
    run_round(&harness, PINTS.build_round_responses()).assert_status("verified");
    assert_eq!(
        read_record(&harness, 2, "implementation")["evidence"][0]["id"],
        format!("EVD-{}", evidence_count + 1)
    );
    harness
        .run_surety(&["verify", "--yes"])
        .assert_exit_code(0)
        .assert_output_contains("1 passed, 0 failed, 1 not built");
}

#[test]
fn environment_secret_is_redacted_in_records() {
    let harness = create_round_fixture();
    harness
        .model
        .set_responses(concat_responses([CUPS.build_specification_stage(), vec![abort_run()]]));
    let mut command =
        harness.build_command(&["run", "--round", "--confirm", "any", "Add cups for barberry"]);
    ProcessOutput::from_command(command.env("DEPLOY_TOKEN", "barberry"));
    assert_eq!(read_record(&harness, 1, "specification")["request"], "Add cups for [secret]");
    resume_with_message(&harness, "/round abandon", [])
        .assert_output_contains("The round is abandoned");
}

#[test]
fn concurrent_commit_restarts_one_of_two_rounds() {
    let harness = create_round_fixture();
    let paused = [CUPS, PINTS].map(|feature| {
        harness.run_with_args(&["--round", REQUEST], feature.build_specification_stage())
    });
    harness.model.set_responses([abort_run(), abort_run()]);
    std::thread::scope(|scope| {
        for output in &paused {
            let id = output.get_conversation_id();
            let mut command = harness.build_command(&["run", "--resume", &id, "--confirm", "any"]);
            scope.spawn(move || ProcessOutput::from_command(&mut command));
        }
    });
    assert_eq!(harness.run_shell("ls .surety/rounds/*/specification.json").lines().count(), 1);
    harness.run_surety(&["verify"]).assert_exit_code(0);
}
