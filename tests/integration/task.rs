//! Tasks from end to end: plan, batch, verification, undo and resume.

use std::io::Write;
use std::process::Stdio;

use crate::harness::*;

const MENU: &str = "# Menu\n\nSoup costs 4 euros.\n\n## Drinks\n\nTea is free.\n";
const SIGN: &str = "Today: soup, 4 euros\n";

fn create_menu_fixture() -> TestHarness {
    TestHarness::new(&[("menu.md", MENU), ("door/sign.txt", SIGN)])
}

fn propose_price_change() -> MockResponse {
    call_propose_changes([
        build_edit("menu.md", "4 euros", "5 euros"),
        build_edit("door/sign.txt", "4 euros", "5 euros"),
    ])
}

fn verify_price() -> MockResponse {
    call_verify_work([expect_absent("*", "4 euros"), expect_present("menu.md", "5 euros")])
}

fn build_task_responses() -> [MockResponse; 4] {
    [
        call_set_work(&["pending", "pending"]),
        propose_price_change(),
        call_set_work(&["done", "done"]),
        verify_price(),
    ]
}

#[test]
fn task_ends_verified_without_extra_request() {
    let harness = create_menu_fixture();
    let output = harness.run_task(build_task_responses()).assert_status("verified");
    assert_eq!(output.list_applied_batches(), ["B1"]);
    assert_eq!(output.find_rows("structure", "PASSED")[0]["file"], "menu.md");
    assert_eq!(output.find_objects("result")[0]["basis"], "text");
    assert_eq!(harness.read_file("menu.md"), MENU.replace('4', "5"));
    assert_eq!(harness.model.requests().len(), 5);
}

#[test]
fn success_claim_in_reply_does_not_set_status() {
    create_menu_fixture()
        .run_task([reply_text("I raised the price, and every check passes.")])
        .assert_status("answered");
}

#[test]
fn unverified_stop_triggers_two_reminders() {
    let harness = create_menu_fixture();
    harness.run_task([propose_price_change()]).assert_status("pending");
    assert_eq!(harness.model.requests().len(), 4);
    assert!(harness.model.get_new_messages(2).contains("Changed and not verified"));
}

#[test]
fn blocked_step_ends_run_pending_without_reminder() {
    let harness = create_menu_fixture();
    harness
        .run_task([call_set_work(&["done", "blocked"]), propose_price_change(), verify_price()])
        .assert_status("pending");
    assert_eq!(harness.model.requests().len(), 4);
}

#[test]
fn verification_fails_for_unedited_file_and_passes_after_fix() {
    let harness = create_menu_fixture();
    let output = harness
        .run_task([
            call_propose_changes([build_edit("menu.md", "4 euros", "5 euros")]),
            verify_price(),
        ])
        .assert_status("failed");
    assert!(
        output.find_rows("absent", "FAILED")[0]["detail"].to_string().contains("door/sign.txt:1")
    );
    harness
        .resume_task([
            call_propose_changes([build_edit("door/sign.txt", "4", "5")]),
            call_verify_work([]),
        ])
        .assert_status("verified");
}

#[test]
fn read_only_tools_return_workspace_contents() {
    let harness = create_menu_fixture();
    let search = call_tool("search", json!({"pattern": "soup"}));
    harness
        .run_task([call_tool("list_files", json!({})), search, call_read_file("menu.md")])
        .assert_status("answered");
    assert_eq!(harness.model.get_new_messages(1), "door/sign.txt\nmenu.md\n");
    assert_eq!(
        harness.model.get_new_messages(2),
        format!("door/sign.txt:1: {SIGN}menu.md:3: Soup costs 4 euros.\n")
    );
    let numbered_lines =
        (1..).zip(MENU.lines()).map(|(number, line)| format!("{number}\t{line}\n"));
    assert_eq!(harness.model.get_new_messages(3), String::from_iter(numbered_lines));
}

#[test]
fn tool_calls_in_one_reply_execute_in_order() {
    let harness = create_menu_fixture();
    harness.run_task([merge_calls(build_task_responses())]).assert_status("verified");
    assert_eq!(harness.model.requests().len(), 2);
}

#[test]
fn invalid_tool_call_is_rejected_with_reason() {
    let cases = [
        (call_tool("rm_rf", json!({})), "there is no tool"),
        (call_tool("read_file", json!("{\"path\": ")), "not valid JSON"),
        (call_tool("read_file", json!({})), "missing field `path`"),
        (call_read_file("../home"), "outside the workspace"),
        (call_read_file("nowhere.md"), "there is no file"),
        (call_tool("search", json!({"pattern": "(", "regex": true})), "unclosed group"),
        (call_set_work(&["pending"; 21]), "1 to 20 steps"),
        (call_propose_changes([build_edit("menu.md", "Soup costs 9", "x")]), "Soup costs 4 euros."),
    ];
    let harness = create_menu_fixture();
    let (responses, expected_reasons): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    harness.run_task(responses).assert_status("answered");
    for (request_index, expected_reason) in (1..).zip(expected_reasons) {
        let messages = harness.model.get_new_messages(request_index);
        assert!(
            messages.starts_with("Refused") && messages.contains(expected_reason),
            "{messages}"
        );
    }
    assert_eq!(harness.read_file("menu.md"), MENU);
}

#[test]
fn pending_batch_approval_persists_across_runs() {
    let harness = create_menu_fixture();
    harness
        .run_with_args(&[REQUEST], [propose_price_change()])
        .assert_status("pending")
        .assert_output_contains("Apply B1?");
    assert_eq!(harness.read_file("menu.md"), MENU);
    assert_eq!(
        harness.resume_task([verify_price()]).assert_status("verified").list_applied_batches(),
        ["B1"]
    );
}

#[test]
fn new_message_drops_pending_batch() {
    let harness = create_menu_fixture();
    harness.run_with_args(&[REQUEST], [propose_price_change()]).assert_status("pending");
    harness
        .run_with_args(&["--yes", "--resume", "last", "Leave it."], [])
        .assert_status("answered");
    assert!(
        harness.model.get_new_messages(0).contains("B1 was not applied")
            && harness.read_file("menu.md") == MENU
    );
}

#[test]
fn question_requires_user_response_despite_yes_flag() {
    let harness = create_menu_fixture();
    harness
        .run_task([call_tool("ask_user", json!({"question": "How much?"}))])
        .assert_status("pending")
        .assert_output_contains("How much?");
    harness.resume_task([]).assert_status("pending").assert_output_contains("How much?");
    assert!(harness.model.requests().is_empty());
    harness.run_with_args(&["--resume", "last", "Five."], []).assert_status("answered");
    assert_eq!(harness.model.get_new_messages(0), "The user answered: Five.");
}

#[test]
fn request_after_verified_work_inherits_no_criteria() {
    let harness = create_menu_fixture();
    harness.run_task(build_task_responses()).assert_status("verified");
    let responses = [
        call_propose_changes([build_edit("menu.md", "5 euros", "4 euros")]),
        call_verify_work([expect_present("menu.md", "4 euros")]),
    ];
    let output = harness
        .run_with_args(&["--yes", "--resume", "last", "Lower it again."], responses)
        .assert_status("verified");
    assert_eq!(output.find_rows("present", "PASSED")[0]["id"], "C1");
}

#[test]
fn undo_and_redo_update_files_status_and_history() {
    let harness = create_menu_fixture();
    harness.run_task(build_task_responses()).assert_status("verified");
    harness
        .run_task([reply_text("A question in between changes no files.")])
        .assert_status("answered");
    let output = harness.run_surety(&["undo", "--json"]).assert_exit_code(0);
    assert_eq!(
        (harness.read_file("menu.md"), harness.read_file("door/sign.txt")),
        (MENU.into(), SIGN.into())
    );
    assert_ne!(output.find_objects("result")[0]["status"], "verified");
    harness.run_surety(&["undo"]).assert_exit_code(1).assert_output_contains("no applied batch");
    harness.run_surety(&["redo", "B1"]).assert_exit_code(0);

    harness.run_with_args(&["--resume", "last", "Where are we?"], []);
    assert!(
        harness.read_file("menu.md").contains("5 euros")
            && harness.model.get_new_messages(0).contains("undid B1")
    );
}

#[test]
fn kill_after_any_request_resumes_without_repeating_effects() {
    for served_count in 0..=4 {
        let harness = create_menu_fixture();
        let mut responses = Vec::from(build_task_responses());
        let remaining_responses = responses.split_off(served_count);
        harness.kill_after_responses(&["--yes", REQUEST], responses);
        harness.resume_task(remaining_responses).assert_status("verified");
        assert!(harness.model.serialize_requests().contains(REQUEST));
        assert_eq!(
            harness.run_surety(&["log", "last", "--json"]).list_applied_batches(),
            ["B1"],
            "{served_count}"
        );
    }
}

#[test]
fn resume_reports_externally_changed_files_to_model() {
    let harness = create_menu_fixture();
    harness.kill_after_responses(&["--yes", REQUEST], [call_read_file("menu.md")]);
    harness.write_file("menu.md", "Closed.\n");
    harness.resume_task([]);
    assert!(
        harness
            .model
            .get_new_messages(0)
            .contains("Changed on disk since you last saw them: menu.md")
    );
}

#[test]
fn api_error_fails_run_and_allows_resume() {
    let harness = create_menu_fixture();
    harness
        .run_task([propose_price_change(), MockResponse::Http(400, "{\"error\":\"no\"}".into())])
        .assert_status("failed");
    harness.resume_task([verify_price()]).assert_status("verified");
}

#[test]
fn loop_detection_and_max_requests_stop_run() {
    let harness = create_menu_fixture();
    harness
        .run_task((0..50).flat_map(|_| [call_read_file("a.md"), call_read_file("b.md")]))
        .assert_status("pending")
        .assert_output_contains("same result");
    assert!(harness.model.requests().len() <= 12);

    harness.write_user_config("max_requests = 3");
    harness
        .run_task((0..50).map(|index| call_read_file(&format!("{index}.md"))))
        .assert_status("pending")
        .assert_output_contains("max_requests");
    assert_eq!(harness.model.requests().len(), 3);
}

#[test]
fn ask_reads_stdin_prints_only_answer_and_is_read_only() {
    let harness = create_menu_fixture();
    harness.model.set_responses([propose_price_change(), reply_text("Four euros.")]);
    let mut command = harness.build_command(&["ask", "How much?"]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"a receipt\n").unwrap();
    let output = ProcessOutput::from(child.wait_with_output().unwrap()).assert_exit_code(0);
    assert_eq!(
        (output.stdout.as_str(), harness.read_file("menu.md").as_str()),
        ("Four euros.\n", MENU)
    );
    assert!(harness.model.get_new_messages(0).contains("a receipt"));
}

#[test]
fn conversation_is_listed_exported_and_deleted() {
    let harness = create_menu_fixture();
    harness
        .run_task(
            build_task_responses().into_iter().chain([reply_text("```\n<img src=x> \x1b[2J")]),
        )
        .assert_status("verified");
    harness
        .run_surety(&["log"])
        .assert_output_contains("done and verified")
        .assert_output_contains(REQUEST);
    let markdown = harness
        .run_surety(&["log", "last"])
        .assert_output_contains("+Soup costs 5 euros.")
        .assert_output_contains("| PASSED |")
        .stdout;
    assert!(markdown.contains("````markdown\n```\n<img src=x> ␛[2J\n````"), "{markdown}");
    harness.run_surety(&["log", "last", "--delete"]).assert_exit_code(0);
    assert_eq!(harness.run_surety(&["log"]).stdout, "");
}

#[test]
fn conversation_is_reattached_to_renamed_workspace() {
    let mut harness = create_menu_fixture();
    let id = harness.run_task(build_task_responses()).get_conversation_id();
    let new_path = harness.workspace.with_file_name("renamed");
    std::fs::rename(&harness.workspace, &new_path).unwrap();
    harness.workspace = new_path;
    harness.run_surety(&["log", "--all"]).assert_output_contains(&id);
    harness.run_surety(&["undo", "--conversation", &id]).assert_exit_code(0);
    assert_eq!(harness.read_file("menu.md"), MENU);
}

#[test]
fn usage_error_exits_2_with_hint() {
    let harness = create_menu_fixture();
    harness
        .run_surety(&["no-such-directory"])
        .assert_exit_code(2)
        .assert_output_contains("Specify an existing directory");
    harness.run_surety(&["run"]).assert_exit_code(2).assert_output_contains("missing PROMPT");
    harness
        .run_surety(&["run", "--resume", "last"])
        .assert_exit_code(2)
        .assert_output_contains("no conversation yet");
    harness
        .run_surety(&["run", "--resume", "abc123"])
        .assert_exit_code(2)
        .assert_output_contains("surety log --all");
}

#[test]
fn demo_replays_failing_then_passing_verification() {
    let harness = create_menu_fixture();
    let output = harness
        .run_surety(&["demo", "--json"])
        .assert_status("verified")
        .assert_output_contains("replay");
    let passed: Vec<_> =
        output.find_objects("verification").iter().map(|report| report["passed"] == true).collect();
    assert_eq!(passed, [false, true]);
    assert!(harness.model.requests().is_empty());
}
