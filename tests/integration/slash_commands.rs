//! Slash commands on the command line and over ACP.

use crate::harness::*;

#[test]
fn run_executes_slash_command_from_prompt_but_not_from_stdin() {
    let harness = TestHarness::new(&[("list.md", "two tents\n")]);
    harness.run_task([
        call_propose_changes([build_edit("list.md", "two", "three")]),
        call_verify_work([expect_present("list.md", "three")]),
    ]);
    harness.model.set_responses([reply_text("Received as a message")]);
    let binary = env!("CARGO_BIN_EXE_surety");
    let output =
        harness.run_shell(&format!("echo '/undo B1' | '{binary}' run --resume last || true"));
    assert!(output.contains("Received as a message"), "{output}");
    assert_eq!(harness.read_file("list.md"), "three tents\n");

    harness.run_surety(&["run", "--resume", "last", "/undo B1"]);
    assert_eq!(harness.read_file("list.md"), "two tents\n");
}

#[test]
fn run_rejects_tui_command_before_calling_model() {
    let harness = TestHarness::new(&[]);
    let output = harness.run_surety(&["run", "/diff"]);
    assert!(output.stderr.contains("/diff works only in the TUI"), "{output:?}");
    assert!(harness.model.requests().is_empty());
}

#[test]
fn acp_continue_resumes_cancelled_work() {
    let harness = TestHarness::new(&[]);
    harness.model.set_responses([MockResponse::Hang, reply_text("Here I am")]);
    let mut editor = MockEditor::open(&harness);
    assert_eq!(editor.send_prompt("Hello"), "cancelled pending");
    assert_eq!(editor.send_prompt("/resume"), "end_turn pending");
    assert_eq!(editor.send_prompt("/continue"), "end_turn answered");
    for expected in ["Send /continue", "works only in the TUI", "Here I am"] {
        editor.assert_received(&[expected]);
    }
}
