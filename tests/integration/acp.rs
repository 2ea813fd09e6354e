//! `surety acp`, driven by a mock editor.

use crate::harness::*;

const PACKING_LIST: &str = "# Packing\n\n- two tents\n";

fn propose_tent_edit() -> MockResponse {
    call_propose_changes([build_edit("list.md", "two tents", "three tents")])
}

#[test]
fn task_sends_plan_diff_and_report_and_session_reloads() {
    let harness = TestHarness::new(&[("list.md", PACKING_LIST)]);
    harness.model.set_responses([
        call_set_work(&["done"]),
        propose_tent_edit(),
        call_run_command("sleep 0"),
        call_verify_work([expect_present("list.md", "three")]),
    ]);
    let mut editor = MockEditor::open(&harness);
    editor.option_ids = vec!["approve", "approve"];
    assert_eq!(editor.send_prompt("One more tent"), "end_turn verified");
    editor.assert_received(&["\"plan\"", "Part 1"]);
    editor.assert_received(&["request_permission", "oldText", "three tents"]);
    editor.assert_received(&["Verification PASSED"]);

    let params =
        json!({"sessionId": editor.session_id, "cwd": harness.workspace, "mcpServers": []});
    drop(editor);
    let mut editor = MockEditor::start(&harness);
    let response = editor.send_request("session/list", json!({"cwd": harness.workspace}));
    assert_eq!(response["result"]["sessions"][0]["title"], "One more tent");
    editor.session_id = params["sessionId"].clone();
    editor.send_request("session/load", params);
    editor.assert_received(&["user_message_chunk", "One more tent"]);
    editor.assert_received(&["B1 applied"]);
    editor.send_prompt("/undo B1");
    assert_eq!(harness.read_file("list.md"), PACKING_LIST);
}

#[test]
fn next_prompt_is_used_as_feedback_or_answer() {
    let harness = TestHarness::new(&[("list.md", PACKING_LIST)]);
    harness.model.set_responses([
        propose_tent_edit(),
        call_tool("ask_user", json!({"question": "How many?"})),
    ]);
    let mut editor = MockEditor::open(&harness);
    editor.option_ids = vec!["feedback"];
    assert_eq!(editor.send_prompt("More tents"), "end_turn pending");
    assert_eq!(editor.send_prompt("Not three"), "end_turn pending");
    editor.assert_received(&["How many?"]);
    assert_eq!(editor.send_prompt("Two will do"), "end_turn answered");
    assert!(
        harness.model.get_new_messages(1).contains("Not three")
            && harness.model.get_new_messages(2).contains("Two will do")
    );
    assert_eq!(harness.read_file("list.md"), PACKING_LIST);
}

#[test]
fn session_accepts_prompt_after_cancellation() {
    let harness = TestHarness::new(&[]);
    harness.model.set_responses([MockResponse::Hang, reply_text("Here I am")]);
    let mut editor = MockEditor::open(&harness);
    assert_eq!(editor.send_prompt("Hello"), "cancelled pending");
    assert_eq!(editor.send_prompt("Again"), "end_turn answered");
    editor.assert_received(&["Here I am"]);
}

#[test]
fn unsaved_buffer_is_read_and_verified_but_not_overwritten() {
    let harness = TestHarness::new(&[("list.md", PACKING_LIST)]);
    harness.model.set_responses([
        call_read_file("list.md"),
        propose_tent_edit(),
        call_verify_work([expect_present("list.md", "a stove")]),
    ]);
    let mut editor = MockEditor::open(&harness);
    editor.unsaved_buffer = Some("# Packing\n\n- two tents\n- a stove\n");
    editor.send_prompt("Is there a stove?");
    assert!(harness.model.get_new_messages(1).contains("a stove"));
    assert!(harness.model.get_new_messages(2).contains("unsaved text in list.md"));
    editor.assert_received(&["Verification PASSED", "unsaved text", "list.md"]);
    assert_eq!(harness.read_file("list.md"), PACKING_LIST);
}

#[test]
fn malformed_message_returns_error_and_session_continues() {
    let harness = TestHarness::new(&[]);
    let mut editor = MockEditor::open(&harness);
    editor.write_line("{not json");
    let mut get_error =
        |method, params| editor.send_request(method, params)["error"]["message"].to_string();
    assert!(
        get_error("session/prompt", json!({"sessionId": "abc", "prompt": []})).contains("not open")
    );
    assert!(
        get_error("session/new", json!({"cwd": "/no/such", "mcpServers": []})).contains("/no/such")
    );
    assert_ne!(get_error("session/prompt", json!({"prompt": 7})), "null");
    assert_ne!(get_error("no/such_method", json!({})), "null");
    assert_eq!(editor.send_prompt("Still there?"), "end_turn answered");
    editor.assert_received(&["-32700"]);
}

#[test]
fn undo_of_batch_from_earlier_work_sends_batch_update() {
    let harness = TestHarness::new(&[]);
    harness.write_user_config("mode = 'auto'");
    let mut editor = MockEditor::open(&harness);
    for note in ["a.md", "b.md"] {
        harness.model.set_responses([
            call_propose_changes([build_write(note, "Sown\n")]),
            call_verify_work([expect_present(note, "Sown")]),
        ]);
        assert_eq!(editor.send_prompt("Sow"), "end_turn verified");
    }
    editor.send_prompt("/undo B1");
    editor.assert_received(&["B1 undone"]);
}

#[test]
fn closed_stdout_exits_successfully() {
    let harness = TestHarness::new(&[]);
    let (stdin_reader, mut stdin_writer) = std::io::pipe().unwrap();
    let (_, stdout_writer) = std::io::pipe().unwrap();
    std::io::Write::write_all(&mut stdin_writer, b"{not json\n").unwrap();
    let mut command = harness.build_command(&["acp"]);
    let output = ProcessOutput::from_command(command.stdin(stdin_reader).stdout(stdout_writer));
    assert_eq!(output.assert_exit_code(0).stderr, "");
}
