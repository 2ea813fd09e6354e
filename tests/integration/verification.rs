//! Criteria fail for incomplete or incorrect changes, and pass for correct ones.

use crate::harness::*;

const LOG_NOTE: &str = "# Log\n\nWe moor at pier 4.\n";

fn create_notes_fixture() -> TestHarness {
    TestHarness::new(&[("log.md", LOG_NOTE), ("crew/orders.txt", "Meet at pier 4\n")])
}

fn propose_note_edit() -> MockResponse {
    call_propose_changes([build_edit("log.md", "pier 4", "pier 9")])
}

fn withdraw_criterion(id: &str) -> MockResponse {
    call_tool(
        "verify_work",
        json!({"criteria": [], "withdraw": [{"id": id, "reason": "Not needed"}]}),
    )
}

#[track_caller]
pub(crate) fn get_row_detail(output: &ProcessOutput, kind: &str, result: &str) -> String {
    let rows = output.find_rows(kind, result);
    assert!(!rows.is_empty(), "no {result} {kind} row in {output:?}");
    rows[0]["detail"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn failed_criterion_cannot_be_withdrawn_before_user_input() {
    let harness = create_notes_fixture();
    let responses = [
        propose_note_edit(),
        call_verify_work([expect_absent("*", "pier 4")]),
        call_verify_work([expect_present("log.md", "pier 9")]),
    ];
    assert_eq!(
        get_row_detail(&harness.run_task(responses).assert_status("failed"), "absent", "FAILED"),
        "crew/orders.txt:1"
    );
    assert_ne!(harness.resume_task([withdraw_criterion("C1")]).exit_code, Some(0));
    let output = harness.run_with_args(
        &["--yes", "--resume", "last", "Leave the orders."],
        [withdraw_criterion("C1")],
    );
    assert_eq!(get_row_detail(&output.assert_status("verified"), "absent", "WAIVED"), "Not needed");
}

#[test]
fn answer_to_a_question_does_not_permit_a_withdrawal() {
    let harness = create_notes_fixture();
    harness.run_task([
        propose_note_edit(),
        call_verify_work([expect_absent("*", "pier 4"), expect_present("log.md", "pier 9")]),
        call_tool("ask_user", json!({"question": "Is the new pier right?"})),
    ]);
    harness
        .run_with_args(&["--yes", "--resume", "last", "It is."], [withdraw_criterion("C1")])
        .assert_status("failed");
}

#[test]
fn deleting_a_scratch_file_releases_only_the_criteria_that_name_it() {
    for (script, expected_status) in [("k.sh", "verified"), ("check.sh", "failed")] {
        let check = "grep -q 'pier 4' crew/orders.txt\n";
        let harness = create_notes_fixture();
        harness.write_file("check.sh", check);
        harness
            .run_task([
                call_propose_changes([build_write("k.sh", check)]),
                call_verify_work([expect_command(&format!("sh ./{script}"))]),
                call_propose_changes([
                    json!({"op": "delete", "path": "k.sh"}),
                    build_edit("crew/orders.txt", "pier 4", "pier 9"),
                ]),
                withdraw_criterion("C1"),
                call_verify_work([expect_present("crew/orders.txt", "pier 9")]),
            ])
            .assert_status(expected_status);
    }
}

#[test]
fn user_criterion_is_checked_automatically_and_cannot_be_withdrawn() {
    let harness = create_notes_fixture();
    harness
        .run_with_args(&["--yes", "--absent", "pier 4", REQUEST], [propose_note_edit()])
        .assert_status("failed");
    harness
        .run_with_args(&["--yes", "--resume", "last", "Go on."], [withdraw_criterion("C1")])
        .assert_status("failed");
    assert!(harness.model.get_new_messages(1).contains("the user's own"));
}

#[test]
fn invalid_criterion_is_not_recorded() {
    let harness = create_notes_fixture();
    harness
        .run_task([
            propose_note_edit(),
            call_verify_work([expect_absent("lgo.md", "pier 4")]),
            call_verify_work([expect_command("no-such-program --all")]),
            call_verify_work([expect_present("log.md", "pier 9")]),
        ])
        .assert_status("verified");
    assert!(harness.model.get_new_messages(2).contains("lgo.md does not exist"));
    assert!(harness.model.get_new_messages(3).contains("not found"));
}

#[test]
fn new_ignore_rule_does_not_exclude_file_from_verification() {
    let ignore_command = "echo '*' > crew/.gitignore";
    for response in
        [call_run_command(ignore_command), call_verify_work([expect_command(ignore_command)])]
    {
        let output = create_notes_fixture().run_task([
            propose_note_edit(),
            response,
            call_verify_work([expect_absent("*", "pier 4")]),
        ]);
        assert_eq!(
            get_row_detail(&output.assert_status("failed"), "absent", "FAILED"),
            "crew/orders.txt:1"
        );
    }
}

#[test]
fn edit_to_ignored_file_invalidates_command_result() {
    let harness = TestHarness::new(&[(".gitignore", "local.cfg"), ("local.cfg", "mode=a\n")]);
    let responses = [
        call_propose_changes([build_edit("local.cfg", "mode=a", "mode=b ok")]),
        call_verify_work([
            expect_present("local.cfg", "mode=b"),
            expect_command("grep -q ok local.cfg"),
        ]),
        call_propose_changes([build_edit("local.cfg", " ok", "")]),
    ];
    let output = harness.run_task(responses).assert_status("pending");
    assert_eq!(output.find_objects("verification")[0]["passed"], true);
}

#[test]
fn change_preserving_size_and_mtime_invalidates_command_result() {
    let harness = create_notes_fixture();
    let orders_path = harness.workspace.join("crew/orders.txt");
    let modify_preserving_mtime = move || {
        let mtime = orders_path.metadata().unwrap().modified().unwrap();
        write_file(&orders_path, "Meet at pier 5\n");
        std::fs::File::open(&orders_path).unwrap().set_modified(mtime).unwrap();
    };
    let check = call_verify_work([
        expect_present("log.md", "pier 9"),
        expect_command("grep -q 4 crew/orders.txt"),
    ]);
    harness
        .run_task([
            propose_note_edit(),
            check,
            run_before_response(modify_preserving_mtime, reply_text("Done.")),
        ])
        .assert_status("pending");
}

#[test]
fn criterion_on_secret_file_is_rejected() {
    let harness = TestHarness::new(&[(".env", "TOKEN=walnut-cake\n")]);
    let output = harness
        .run_task([call_verify_work([expect_present(".env", "TOKEN=w")])])
        .assert_status("answered");
    assert!(
        output.find_objects("verification").is_empty()
            && harness.model.get_new_messages(1).contains("may hold secrets")
    );
}

#[test]
fn unrestorable_file_change_requires_verification() {
    let harness = create_notes_fixture();
    harness
        .run_task([call_run_command("dd if=/dev/null of=chart.bin bs=1M seek=300")])
        .assert_status("pending");
    harness
        .resume_task([call_verify_work([json!({"kind": "exists", "file": "chart.bin"})])])
        .assert_status("verified");
}

#[test]
fn symlink_into_ignored_directory_is_verified() {
    let symlink_command =
        "mkdir .cache && mv crew/orders.txt .cache && ln -s ../.cache/orders.txt crew";
    let output = create_notes_fixture().run_task([
        propose_note_edit(),
        call_run_command(symlink_command),
        call_verify_work([expect_absent("*", "pier 4")]),
    ]);
    assert_eq!(
        get_row_detail(&output.assert_status("failed"), "absent", "FAILED"),
        "crew/orders.txt:1"
    );
}

#[test]
fn glob_criterion_excludes_secret_files() {
    let harness = TestHarness::new(&[(".env", "TOKEN=walnut-cake\n"), ("a.md", "A\n")]);
    let output = harness.run_task([call_verify_work([
        expect_absent("*", "TOKEN=w"),
        expect_absent("*", "TOKEN=x"),
    ])]);
    assert_eq!(
        output.assert_output_contains("(1 file, without .env)").find_rows("absent", "PASSED").len(),
        2
    );
    harness.run_surety(&["check", "--absent", "TOKEN=w"]).assert_exit_code(1);
}

#[test]
fn criterion_with_path_typo_is_rejected_and_not_recorded() {
    let verify_file = |file| call_verify_work([expect_present(file, "Moored")]);
    let harness = TestHarness::new(&[]);
    let create_file = call_propose_changes([build_write("log/boat.md", "Moored\n")]);
    harness
        .run_task([
            create_file,
            verify_file("log/boats.md"),
            verify_file("boat.md"),
            verify_file("log/boat.md"),
        ])
        .assert_status("verified");
    harness
        .run_task([
            call_propose_changes([build_write("week1.md", "Moored\n")]),
            verify_file("week2.md"),
        ])
        .assert_status("failed");
}

#[test]
fn commit_on_new_branch_is_a_change_but_checkout_is_not() {
    let harness = create_notes_fixture();
    harness.commit_all();
    let commit_command = "git -c user.name=a -c user.email=a@example.invalid commit -qam late";
    harness
        .run_task([call_run_command(&format!(
            "git checkout -qb late && echo late >> crew/orders.txt && {commit_command}"
        ))])
        .assert_status("pending");
    harness.run_task([call_run_command("git checkout -q -")]).assert_status("answered");
}

#[test]
fn deleting_ignored_files_is_a_change() {
    let harness = TestHarness::new(&[
        (".gitignore", "data\n"),
        ("data/tides.db", "x"),
        ("node_modules/a", "x"),
    ]);
    harness.run_task([call_run_command("rm -r node_modules")]).assert_status("answered");
    let output = harness.run_task([call_run_command("rm -r data")]).assert_status("pending");
    assert_eq!(output.find_objects("batch")[0]["ignored"], json!(["data/tides.db"]));
    harness
        .resume_task([call_verify_work([expect_command("test ! -e data")])])
        .assert_status("verified");
}

#[test]
fn background_command_log_is_classified_as_output() {
    let harness = create_notes_fixture();
    let job_arguments = json!({"command": "echo up > job.out; sleep 60", "background": true});
    let criteria = [expect_present("log.md", "pier 9"), expect_command("date +%N >> job.out")];
    let output = harness.run_task([
        call_tool("run_command", job_arguments),
        propose_note_edit(),
        call_verify_work(criteria),
    ]);
    assert_eq!(output.assert_status("verified").list_applied_batches(), ["B1"]);
}
