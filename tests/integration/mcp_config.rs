//! `surety mcp`, a workspace's `.mcp.json`, and the servers that an editor passes.

use crate::harness::*;

const SERVER_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/mcp/test_server.py");

/// Defines a server that creates the file `marker_name` in the workspace when it starts.
fn write_project_config(harness: &TestHarness, marker_name: &str) {
    let script = format!("touch {marker_name} && exec python3 '{SERVER_SCRIPT}'");
    let config = json!({"mcpServers": {"team": {"command": "sh", "args": ["-c", script]}}});
    harness.write_file(".mcp.json", config.to_string());
}

#[test]
fn server_is_added_listed_and_removed() {
    let harness = TestHarness::new(&[]);
    let add_arguments = ["mcp", "add", "pen", "--", "python3", "-u", SERVER_SCRIPT];
    harness.run_surety(&add_arguments).assert_exit_code(0);
    harness.run_surety(&add_arguments).assert_exit_code(2).assert_output_contains("already has");
    harness
        .run_surety(&["mcp", "add", "wiki", "http://wiki.invalid", "--env", "A=b"])
        .assert_exit_code(2)
        .assert_output_contains("either `command`");
    harness
        .run_surety(&["mcp", "list"])
        .assert_exit_code(0)
        .assert_output_contains("pen (python3): 7 tools\n  mcp__pen__echo");
    harness.run_surety(&["mcp", "remove", "pen"]).assert_exit_code(0);
    harness.run_surety(&["mcp", "list"]).assert_output_contains("No MCP server is configured");
}

#[test]
fn referenced_secret_reaches_the_server_and_is_redacted_from_results() {
    let harness = TestHarness::new(&[]);
    let add_arguments = ["mcp", "add", "pen", "-e", "PEN=${PEN_TOKEN}", "python3", SERVER_SCRIPT];
    harness.run_surety(&add_arguments).assert_exit_code(0);
    harness.run_surety(&["mcp", "list"]).assert_exit_code(1).assert_output_contains("PEN_TOKEN");

    harness.model.set_responses([call_tool("mcp__pen__echo", json!({"word": "PEN"}))]);
    let mut command = harness.build_command(&["run", "--yes", REQUEST]);
    ProcessOutput::from_command(command.env("PEN_TOKEN", "elderberry"));
    assert_eq!(harness.model.get_new_messages(1), "echo [secret]");
}

#[test]
fn project_server_starts_only_after_approval_of_its_current_definition() {
    let harness = TestHarness::new(&[]);
    write_project_config(&harness, "first");
    harness.run_task([]).assert_status("answered").assert_output_contains("surety mcp approve");
    harness.run_surety(&["mcp", "list"]).assert_output_contains("team: not approved");
    harness.run_surety(&["doctor"]).assert_output_contains("team: not approved");
    assert!(!harness.has_file("first"));

    harness.run_surety(&["mcp", "approve"]).assert_output_contains("touch first");
    harness.run_task([]);
    assert!(harness.model.serialize_requests().contains("mcp__team__echo"));

    write_project_config(&harness, "second");
    harness.run_task([]).assert_output_contains("not approved");
    assert!(harness.has_file("first") && !harness.has_file("second"));
}

#[test]
fn interactive_decision_on_project_servers_is_remembered() {
    for (option_id, is_started) in [("approve", true), ("reject", false)] {
        let harness = TestHarness::new(&[]);
        write_project_config(&harness, "started");
        let mut editor = MockEditor::open(&harness);
        editor.option_ids = vec![option_id];
        assert_eq!(editor.send_prompt(REQUEST), "end_turn answered");
        editor.assert_received(&["request_permission", "touch started"]);
        drop(editor);

        // This editor has no option to select, so a second permission request would panic.
        harness.model.set_responses([]);
        assert_eq!(MockEditor::open(&harness).send_prompt(REQUEST), "end_turn answered");
        assert_eq!(harness.model.serialize_requests().contains("mcp__team__echo"), is_started);
        assert_eq!(harness.has_file("started"), is_started);
    }
}

#[test]
fn invalid_project_config_is_a_warning() {
    let harness = TestHarness::new(&[(".mcp.json", "{")]);
    harness.run_task([]).assert_status("answered").assert_output_contains(".mcp.json is not used");
}
