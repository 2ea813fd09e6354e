//! `/review`, `/commit`, and the status after a commit.

use crate::approvals::create_project;
use crate::harness::*;

const RESUME_ARGUMENTS: [&str; 3] = ["--yes", "--resume", "last"];

fn create_verified_work() -> TestHarness {
    run_verified_work(create_project())
}

/// Runs a work that edits `depth.py` and creates `[a] b.md`.
fn run_verified_work(harness: TestHarness) -> TestHarness {
    let changes = [
        build_edit("depth.py", "feet):", "feet):  # six feet"),
        build_write("[a] b.md", "Six feet.\n"),
    ];
    let criteria = [expect_present("depth.py", "six"), expect_present("*", "Six feet")];
    harness
        .run_task([call_propose_changes(changes), call_verify_work(criteria)])
        .assert_status("verified");
    harness
}

fn send_message(
    harness: &TestHarness,
    text: &str,
    responses: impl IntoIterator<Item = MockResponse>,
) -> ProcessOutput {
    harness.run_with_args(&[&RESUME_ARGUMENTS[..], &[text]].concat(), responses)
}

#[test]
fn work_stays_verified_after_commit_request_and_follows_files() {
    let harness = create_verified_work();
    send_message(&harness, "Why six?", []).assert_status("answered");
    send_message(&harness, "Commit it", [call_run_command("git add -A && git commit -m Explain")])
        .assert_status("verified");
    let id = harness.run_shell("git rev-parse --short=7 HEAD");
    harness
        .run_surety(&["log", "last"])
        .assert_output_contains(&format!("Committed {}: Explain", id.trim()));

    harness.write_file("depth.py", "");
    send_message(&harness, "/verify", []).assert_status("failed");
}

#[test]
fn commit_of_other_files_does_not_claim_verification() {
    let harness = create_verified_work();
    send_message(&harness, "Commit", [call_run_command("git commit --allow-empty -m Empty")])
        .assert_status("answered");
}

#[test]
fn commit_command_commits_only_files_of_work() {
    let harness = create_project();
    harness.run_shell("echo '# mine' >> test_depth.py; git add test_depth.py; echo x > 'a b.md'");
    let harness = run_verified_work(harness);
    let message = "Say it's `six` $(feet)";
    send_message(&harness, "/commit", [reply_text(&format!("```\n{message}\n```"))])
        .assert_status("verified");
    assert!(harness.model.serialize_requests().contains("+Six feet."));
    let expected = format!("{message}\n\n[a] b.md\ndepth.py\n");
    assert_eq!(harness.run_shell("git show --format=%s --name-only"), expected);
    assert_eq!(harness.run_shell("git status --short"), "M  test_depth.py\n?? \"a b.md\"\n");
    send_message(&harness, "/commit Again", []).assert_output_contains("no uncommitted file");

    harness.run_surety(&["undo"]).assert_exit_code(0);
    assert_eq!(harness.run_shell("git log --format=%s"), "all\n");
}

#[test]
fn commit_command_commits_a_change_of_the_executable_bit() {
    let harness = create_project();
    harness.run_task([call_run_command("chmod +x depth.py")]);
    send_message(&harness, "/commit Make it executable", []);
    assert!(harness.run_shell("git show --summary").contains("100644 => 100755 depth.py"));
}

#[test]
fn pending_commit_takes_feedback_and_resumes() {
    let harness = create_verified_work();
    for (text, message) in [("/commit", "First try"), ("Shorter", "Second")] {
        let output = harness.run_with_args(&["--resume", "last", text], [reply_text(message)]);
        output.assert_status("pending").assert_output_contains(message);
    }
    assert!(harness.model.serialize_requests().contains("and said: Shorter"));
    harness.resume_task([]).assert_status("verified");
    assert_eq!(harness.run_shell("git log -1 --format=%s"), "Second\n");
}

#[test]
fn review_shows_audit_and_changes_neither_files_nor_status() {
    let harness = create_verified_work();
    let responses = [
        call_run_command("rm depth.py"),
        call_propose_changes([build_write("new.md", "x")]),
        reply_text("No findings."),
    ];
    let output = send_message(&harness, "/review", responses).assert_status("verified");
    assert!(!output.find_rows("command", "PASSED").is_empty(), "{output:?}");
    let message = harness.model.get_new_messages(0);
    assert!(message.contains("+Six feet.") && message.contains("unittest"), "{message}");
    assert!(harness.has_file("depth.py") && !harness.has_file("new.md"));
}

#[test]
fn review_since_revision_reports_failing_check_and_keeps_its_output_out() {
    let harness = create_project();
    harness.run_surety(&["run", "/review"]).assert_output_contains("No change is uncommitted");
    harness.run_surety(&["run", "/review missing"]).assert_output_contains("missing");
    harness.write_file("depth.py", "open('output.txt', 'w')\ndef fathoms(feet):\n    return 0\n");
    harness.run_shell("git commit -qam break");
    let output = harness.run_with_args(&["--yes", "/review HEAD~1"], []).assert_status("answered");
    assert_eq!(output.find_rows("command", "FAILED").len(), 1);
    assert!(!harness.has_file("output.txt"));
}

#[test]
fn kill_during_review_restores_work() {
    let harness = create_verified_work();
    harness.kill_after_responses(&[&RESUME_ARGUMENTS[..], &["/review"]].concat(), []);
    harness.resume_task([]).assert_status("verified");
}
