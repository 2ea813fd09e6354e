//! Read-only mode: commands that keep no change, and the plan that ends the mode.

use crate::harness::*;

fn open_read_only_editor(harness: &TestHarness) -> MockEditor {
    let mut editor = MockEditor::open(harness);
    let params = json!({"sessionId": editor.session_id, "modeId": "read-only"});
    editor.send_request("session/set_mode", params);
    editor
}

#[test]
fn ask_runs_commands_and_keeps_no_change() {
    let harness = TestHarness::new(&[("list.md", "two tents\n")]);
    harness.commit_all();
    write_file(&harness.home.join("Documents/diary.txt"), "private words");
    harness.model.set_responses([
        call_run_command("rm list.md && git branch extra && git status --short && git branch"),
        call_run_command("cat list.md ~/Documents/diary.txt"),
        call_tool("run_command", json!({"command": "ls", "access": "full"})),
        call_set_work(&["pending"]),
    ]);
    harness.run_surety(&["ask", "What is packed?"]).assert_exit_code(0);
    let [removal, read, refusal] = [1, 2, 3].map(|index| harness.model.get_new_messages(index));
    assert!(removal.contains("D list.md") && removal.contains("extra"), "{removal}");
    assert!(read.contains("two tents") && !read.contains("private words"), "{read}");
    assert!(refusal.starts_with("Refused"), "{refusal}");
    assert_eq!(harness.run_shell("git status --short --ignored; git branch --list extra"), "");
}

#[cfg(target_os = "linux")]
#[test]
fn non_root_user_runs_command_on_overlay_without_capabilities() {
    let harness = TestHarness::new(&[("gear/list.md", "two tents\n")]);
    harness.model.set_responses([call_run_command(
        "rm -r gear && mkdir gear && echo x > gear/new && ls gear && grep CapEff /proc/self/status",
    )]);
    let binary = &harness.binary;
    harness.run_shell(&format!("unshare -U --map-user=1000 --map-group=1000 '{binary}' ask What"));
    assert_eq!(harness.model.get_new_messages(1), "new\nCapEff:\t0000000000000000\n[exit 0]");
    assert!(harness.has_file("gear/list.md"));
}

#[test]
fn ask_without_sandbox_refuses_commands() {
    let harness = TestHarness::new(&[]);
    harness.model.set_responses([call_run_command("touch a")]);
    harness.run_surety(&["ask", "--no-sandbox", "What is here?"]).assert_exit_code(0);
    assert!(harness.model.get_new_messages(1).starts_with("Refused") && !harness.has_file("a"));
}

#[test]
fn accepting_plan_leaves_read_only_mode_and_starts_work() {
    let harness = TestHarness::new(&[("list.md", "two tents\n")]);
    harness.model.set_responses([
        call_set_work(&["pending"]),
        reply_text("One step."),
        call_propose_changes([build_edit("list.md", "two", "three")]),
        call_tool(
            "verify_work",
            json!({"criteria": [expect_present("list.md", "three")], "finish_plan": true}),
        ),
    ]);
    let mut editor = open_read_only_editor(&harness);
    editor.option_ids = vec!["approve", "approve"];
    assert_eq!(editor.send_prompt("Plan one more tent"), "end_turn verified");
    editor.assert_received(&["request_permission", "Start this plan?"]);
    editor.assert_received(&["current_mode_update", "review"]);
    let requests = harness.model.requests();
    let can_propose =
        |index: usize| requests[index]["tools"].to_string().contains("propose_changes");
    assert!(!can_propose(1) && can_propose(2));
}

#[test]
fn feedback_revises_plan_and_rejection_keeps_read_only_mode() {
    let harness = TestHarness::new(&[]);
    harness.model.set_responses([call_set_work(&["pending"]), reply_text("One step.")]);
    let mut editor = open_read_only_editor(&harness);
    editor.option_ids = vec!["feedback", "reject"];
    editor.send_prompt("Plan the trip");
    harness.model.set_responses([call_set_work(&["pending", "pending"]), reply_text("Two steps.")]);
    assert_eq!(editor.send_prompt("Split it"), "end_turn pending");
    assert_eq!(harness.model.get_new_messages(0), "Split it");
    editor.send_prompt("How long does it take?");
    assert_eq!(editor.list_approvals().len(), 2);
    assert!(!harness.model.serialize_requests().contains("propose_changes"));
}
