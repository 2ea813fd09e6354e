//! MCP tool calls in `surety run`.

use crate::harness::*;

const SERVER_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/mcp/test_server.py");

fn create_harness_with_server(extra_config: &str) -> TestHarness {
    let harness = TestHarness::new(&[(".env", "TOKEN=gooseberry\n")]);
    harness.write_user_config(&format!(
        "{extra_config}\n[mcp.pen]\ncommand = 'python3'\nargs = ['{SERVER_SCRIPT}']"
    ));
    harness
}

fn call_mcp_tool(tool: &str, word: &str) -> MockResponse {
    call_tool(&format!("mcp__pen__{tool}"), json!({"word": word}))
}

#[test]
fn mcp_call_requires_approval_and_its_changes_can_be_undone() {
    let harness = create_harness_with_server("allow = ['mcp__pen__echo']");
    harness
        .run_with_args(&[REQUEST], [call_mcp_tool("echo", "hello"), call_mcp_tool("write", "ink")])
        .assert_status("pending");
    assert!(harness.model.get_new_messages(1) == "echo hello" && !harness.has_file("note.txt"));
    assert_eq!(harness.resume_task([]).list_applied_batches(), ["B1"]);
    assert_eq!(harness.read_file("note.txt"), "ink");
    harness.run_surety(&["undo"]).assert_exit_code(0);
    assert!(!harness.has_file("note.txt"));
}

#[test]
fn server_receives_no_api_key_and_its_output_is_redacted() {
    let harness = create_harness_with_server("");
    harness
        .run_task([call_mcp_tool("echo", "OPENAI_API_KEY"), call_mcp_tool("echo", "gooseberry")]);
    assert_eq!(
        [harness.model.get_new_messages(1), harness.model.get_new_messages(2)],
        ["echo OPENAI_API_KEY", "echo [secret]"]
    );
}

#[test]
fn conversation_continues_after_server_failure() {
    let harness = create_harness_with_server("[mcp.gone]\ncommand = '/no/such/server'");
    let output = harness
        .run_task([call_mcp_tool("die", ""), call_mcp_tool("echo", "again")])
        .assert_status("answered");
    assert_eq!(output.stdout.matches("[mcp.gone]").count(), 1);
    assert!(
        harness.model.get_new_messages(1).contains("pen closed the connection before responding")
    );
    assert_eq!(harness.model.get_new_messages(2), "echo again");
}

#[test]
fn workspace_config_cannot_define_mcp_server() {
    let config = "[mcp.x]\ncommand = 'touch'\nargs = ['started']";
    let harness = TestHarness::new(&[(".surety/config.toml", config)]);
    harness.run_task([call_run_command("mkdir a")]).assert_output_contains("unknown field `mcp`");
    assert!(!harness.has_file("started"));
}
