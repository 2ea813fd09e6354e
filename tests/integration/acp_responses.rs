//! The stop reasons, error codes and settings of `surety acp`.

use crate::harness::*;

fn build_finished_reply(finish_reason: &str) -> MockResponse {
    let choice = json!({"message": {"content": "The first half"}, "finish_reason": finish_reason});
    MockResponse::Http(200, json!({"choices": [choice]}).to_string())
}

#[test]
fn stop_reason_names_the_limit_that_ended_the_turn() {
    let harness = TestHarness::new(&[]);
    harness.write_user_config("max_requests = 1");
    let mut editor = MockEditor::open(&harness);
    for (response, expected) in [
        (build_finished_reply("length"), "max_tokens answered"),
        (build_finished_reply("content_filter"), "refusal failed"),
        (call_read_file("missing.md"), "max_turn_requests pending"),
        (reply_text("Done."), "end_turn answered"),
    ] {
        harness.model.set_responses([response]);
        assert_eq!(editor.send_prompt(REQUEST), expected);
    }
}

#[test]
fn error_code_distinguishes_missing_session_from_invalid_parameter() {
    let harness = TestHarness::new(&[]);
    let mut editor = MockEditor::start(&harness);
    let build_params = |id| json!({"sessionId": id, "cwd": harness.workspace, "mcpServers": []});
    for (method, params, expected_code) in [
        ("session/prompt", json!({"sessionId": "missing", "prompt": []}), -32002),
        ("session/load", build_params("z7tk8k"), -32002),
        ("session/load", build_params("not an ID"), -32002),
        ("session/new", json!({"cwd": ".", "mcpServers": []}), -32602),
    ] {
        let response = editor.send_request(method, params);
        assert_eq!(response["error"]["code"], expected_code, "{method}: {response}");
    }
}

#[test]
fn effort_command_applies_to_later_requests() {
    let harness = TestHarness::new(&[]);
    let mut editor = MockEditor::open(&harness);
    for (command, expected) in [("/effort low", json!("low")), ("/effort default", Value::Null)] {
        harness.model.set_responses([]);
        editor.send_prompt(command);
        editor.send_prompt(REQUEST);
        assert_eq!(harness.model.requests()[0]["reasoning_effort"], expected);
    }
}
