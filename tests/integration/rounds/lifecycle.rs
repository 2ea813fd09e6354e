//! Complete rounds: step order, committed files and crash recovery.

use super::fixture::*;
use crate::harness::*;

#[test]
fn round_runs_every_step_and_writes_records() {
    let harness = create_round_fixture();
    let output = run_round(&harness, CUPS.build_round_responses()).assert_status("verified");

    let format_step = |step: &Value| {
        format!("{}:{}", &get_string(&step["stage"])[..4], get_string(&step["step"]))
    };
    assert_eq!(
        output.find_objects("step").iter().map(format_step).collect::<Vec<_>>().join(" "),
        "spec:prepare spec:analyze spec:check_scope spec:draft spec:check spec:confirm spec:commit \
         solu:prepare solu:analyze solu:check_analysis solu:design solu:check solu:confirm \
         solu:commit impl:prepare impl:implement impl:verify impl:check impl:commit \
         vali:prepare vali:verify vali:assess vali:check vali:commit"
    );
    assert_eq!(
        (harness.model.requests().len(), output.find_objects("confirmation").len()),
        (10, 2)
    );

    let mut previous_hash = Value::Null;
    for stage in STAGES {
        let envelope = read_envelope(&harness, &find_record_path(&harness, 1, stage));
        assert_eq!(
            (&envelope["format"], &envelope["value"]["builds_on"]),
            (&json!(1), &previous_hash)
        );
        previous_hash = envelope["hash"].clone();
    }
    let specification = read_record(&harness, 1, "specification");
    assert_eq!(specification["snapshot"], read_artifact(&harness, "requirements")["objects"]);
    assert_eq!(specification["confirmation"]["by"], "flag");
    assert!(specification.to_string().contains("CRIT-1"));
    assert!(!harness.read_file(".surety/requirements.json").contains("CRIT-1"));

    let implementation = read_record(&harness, 1, "implementation");
    assert_eq!(implementation["operations"][0]["files"], json!([SCRIPT_PATH]));
    assert_eq!(implementation["changes"][0]["path"], SCRIPT_PATH);
    assert_eq!(implementation["candidate"], read_record(&harness, 1, "validation")["candidate"]);
}

#[test]
fn each_artifact_is_written_by_its_own_stage_and_implementation_writes_none() {
    let harness = create_round_fixture();
    let checksum_artifacts = || harness.run_shell("cd .surety && cat *.json | cksum && ls *.json");
    run_round(
        &harness,
        concat_responses([CUPS.build_specification_stage(), CUPS.build_solution_stage()]),
    )
    .assert_status("pending");
    let after_solution = checksum_artifacts();
    assert!(after_solution.ends_with("design.json\nrequirements.json\n"));

    resume_round(&harness, CUPS.build_implementation_stage()).assert_status("pending");
    assert_eq!(
        (list_recorded_stages(&harness, 1).len(), checksum_artifacts()),
        (3, after_solution)
    );

    resume_round(&harness, [CUPS.submit_assessment("verified")]).assert_status("verified");
    assert_eq!(read_artifact(&harness, "validation")["acceptance"][0]["verdict"], "verified");
}

#[test]
fn round_resumes_after_kill_at_every_request() {
    for served_count in 0..CUPS.build_round_responses().len() {
        let harness = create_round_fixture();
        let mut responses = CUPS.build_round_responses();
        let remaining_responses = responses.split_off(served_count);
        harness.kill_after_responses(ROUND_ARGS, responses);
        resume_round(&harness, remaining_responses).assert_status("verified");
        assert_eq!(
            harness.read_file(SCRIPT_PATH).matches("cups()").count(),
            1,
            "after {served_count}"
        );
        assert_eq!(list_recorded_stages(&harness, 1), STAGES, "after {served_count}");
    }
}

#[test]
fn kill_at_any_write_commits_record_and_artifact_atomically() {
    // Covers only the first commit: commits share one code path, and a full round takes minutes.
    let mut outcomes = std::collections::BTreeSet::new();
    for write_number in 1.. {
        let harness = create_round_fixture();
        let paused = harness
            .run_with_args(&["--round", REQUEST], CUPS.build_specification_stage())
            .assert_status("pending");
        let version = get_string(&paused.find_objects("confirmation")[0]["version"]);
        harness.model.set_responses([abort_run()]);
        let mut command =
            harness.build_command(&["run", "--resume", "last", "--confirm", &version]);
        if ProcessOutput::from_command(
            command.env("SURETY_KILL_AT_WRITE", write_number.to_string()),
        )
        .exit_code
        .is_some()
        {
            break;
        }
        harness.run_with_args(&["--resume", "last"], [abort_run()]);
        let is_committed = list_recorded_stages(&harness, 1) == ["specification"];
        assert_eq!(
            harness.has_file(".surety/requirements.json"),
            is_committed,
            "write {write_number}"
        );
        outcomes.insert(is_committed);
        if !is_committed {
            resume_round(&harness, [abort_run()]);
        }
        assert_eq!(list_recorded_stages(&harness, 1), ["specification"], "write {write_number}");
    }
    assert_eq!(outcomes.len(), 2, "expected kills both before and after the confirmation");
}

#[test]
fn next_round_requires_only_repository_files() {
    let harness = create_round_fixture();
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    let clone_harness = TestHarness::new(&[]);
    clone_harness.run_shell(&format!("cp -R '{}/.' .", harness.workspace.display()));
    run_round(&clone_harness, PINTS.build_round_responses()).assert_status("verified");
    assert_eq!(read_record(&clone_harness, 2, "validation")["reconfirmed"], json!(["VER-1"]));
    assert!(
        clone_harness
            .model
            .get_new_messages(0)
            .contains("cups 2 prints 500 (verified in round 001-")
    );
}

#[test]
fn demo_replays_round() {
    let output =
        TestHarness::new(&[]).run_surety(&["demo", "--round", "--json"]).assert_status("verified");
    let reports = output.find_objects("verification");
    assert_eq!(Vec::from_iter(reports.iter().map(|report| &report["passed"])), [false, true, true]);
}
