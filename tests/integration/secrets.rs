//! Redaction of what `surety run` sends, stores and exports.

use std::fs::{self, File};

use crate::harness::*;

const TOKEN: &str = "q7Zk2LmX9vB4nT6yR1wE8uHs";

#[test]
fn file_content_is_redacted_in_requests_and_exports() {
    let settings = format!("port = 1\ntoken = '{TOKEN}'\n");
    let harness = TestHarness::new(&[
        (".env", "PASSWORD=gooseberry\nLOG_LEVEL=debug\n"),
        ("AGENTS.md", "Log in with gooseberry.\n"),
        ("debug.txt", "LOG_LEVEL=debug, login gooseberry\n"),
        ("app.py", &settings),
    ]);
    harness.run_task([
        call_read_file("debug.txt"),
        call_tool("search", json!({"pattern": "token|login", "regex": true})),
        call_propose_changes([build_edit(
            "app.py",
            "1\ntoken = '[secret]'",
            "2\ntoken = '[secret]'",
        )]),
    ]);
    assert_eq!(harness.read_file("app.py"), settings.replace("= 1", "= 2"));
    let requests = harness.model.serialize_requests();
    assert!(requests.contains("LOG_LEVEL=debug, login [secret]"), "{requests}");
    let export = harness.run_surety(&["log", "last"]).assert_output_contains("+port = 2").stdout;
    for text in [requests, export] {
        assert!(!text.contains("gooseberry") && !text.contains(TOKEN), "{text}");
    }
}

#[test]
fn piped_input_is_redacted_but_the_prompt_is_not() {
    let harness = TestHarness::new(&[(".env", "PASSWORD=gooseberry\n")]);
    let input_path = harness.temp_directory.path().join("input");
    fs::write(&input_path, format!("gooseberry {API_KEY} ghp_{TOKEN}")).unwrap();
    harness.model.set_responses([reply_text("Yes.")]);
    let mut command = harness.build_command(&["ask", "Is gooseberry weak?"]);
    let output = command.stdin(File::open(input_path).unwrap()).output().unwrap();
    ProcessOutput::from(output).assert_exit_code(0);
    let messages = harness.model.get_new_messages(0);
    assert!(messages.contains("Is gooseberry weak?"), "{messages}");
    assert!(messages.contains("[secret] [secret] [secret]"), "{messages}");
}

#[test]
fn file_that_an_editor_attaches_is_redacted() {
    let harness = TestHarness::new(&[(".env", "PASSWORD=gooseberry\n")]);
    harness.model.set_responses([reply_text("Yes.")]);
    let mut editor = MockEditor::open(&harness);
    let resource = json!({"uri": "file:///debug.log", "text": "login gooseberry"});
    let prompt = json!([{"type": "resource", "resource": resource}]);
    editor
        .send_request("session/prompt", json!({"sessionId": editor.session_id, "prompt": prompt}));
    assert!(harness.model.get_new_messages(0).contains("login [secret]"));
}
