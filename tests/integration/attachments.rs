//! Files that a message mentions, and input on stdin.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use crate::harness::*;

const SEED_LIST: (&str, &str) = ("beds/seed list.md", "beans\nchard\ndill\nendive\n");

/// Sends `message`, and returns the output and the first request's messages.
fn send_message(harness: &TestHarness, message: &str) -> (ProcessOutput, String) {
    let output = harness.run_with_args(&[message], [reply_text("Noted")]).assert_status("answered");
    (output, harness.model.get_new_messages(0))
}

#[test]
fn line_range_is_attached_with_the_instructions_of_its_directory() {
    let harness = TestHarness::new(&[SEED_LIST, ("beds/AGENTS.md", "Use Latin names")]);
    let (output, messages) = send_message(&harness, r#"Sow @"beds/seed list.md":2-3."#);
    output.assert_output_contains("Attached beds/seed list.md (lines 2–3 of 4)");
    assert!(messages.contains("2\tchard\n3\tdill\n") && !messages.contains("endive"), "{messages}");
    assert!(messages.contains("Use Latin names"), "{messages}");

    harness.run_with_args(&["--resume", "last", "Thanks"], [reply_text("Welcome")]);
    assert_eq!(harness.model.serialize_requests().matches("chard").count(), 1);
}

#[test]
fn attached_file_counts_as_read() {
    let harness = TestHarness::new(&[("a.txt", "one\n")]);
    let rewrite = call_propose_changes([build_write("a.txt", "two\n")]);
    harness.run_with_args(&["--yes", "Rewrite @a.txt"], [rewrite]);
    assert_eq!(harness.read_file("a.txt"), "two\n");
}

#[test]
fn text_and_images_outside_the_workspace_are_attached() {
    let harness = TestHarness::new(&[]);
    write_file(&harness.home.join("my bed.gif"), "GIF89a");
    write_file(&harness.home.join("frost.txt"), "Last frost: 12 May");
    let (_, messages) = send_message(&harness, r"See @~/my\ bed.gif and @../home/frost.txt");
    assert!(
        messages.contains("data:image/gif;base64,") && messages.contains("12 May"),
        "{messages}"
    );
}

#[test]
fn secret_files_are_refused_and_their_values_are_redacted() {
    let harness =
        TestHarness::new(&[(".env", "TOKEN=walnut-42\n"), ("log.txt", "got walnut-42\n")]);
    write_file(&harness.home.join(".aws/credentials"), "key = pecan-77");
    harness.run_shell("ln -s .env settings.txt");
    let (output, messages) =
        send_message(&harness, "See @.env @settings.txt @log.txt @~/.aws/credentials");
    assert_eq!(output.stdout.matches("may hold secrets").count(), 3, "{output:?}");
    assert!(messages.contains("got [secret]"), "{messages}");
    assert!(!messages.contains("walnut") && !messages.contains("pecan"), "{messages}");
}

#[test]
fn reason_is_given_for_each_file_that_is_not_attached() {
    let harness = TestHarness::new(&[SEED_LIST, ("a.txt", "one\n"), ("a.bin", "\0\0")]);
    harness.write_file("huge.gif", "GIF89a".repeat(1 << 20));
    let (output, messages) =
        send_message(&harness, "@ana: @b.txt @beds @a.bin @huge.gif @a.txt:5 @a.txt:3-1");
    for reason in [
        "there is no file b.txt",
        "beds is a directory",
        "a.bin is a binary file",
        "huge.gif is an image of 6144 KiB",
        "a.txt ends at line 1",
        "a.txt:3-1 is not a line range",
    ] {
        assert!(
            output.stdout.contains(reason) && messages.contains(reason),
            "{reason}: {output:?}"
        );
    }
    assert_eq!(messages.matches("Not attached").count(), 6);
}

#[test]
fn large_file_is_truncated_and_leaves_budget_for_the_next() {
    let harness = TestHarness::new(&[("big.txt", &"row\n".repeat(100_000)), ("b.txt", "last one")]);
    let (output, messages) = send_message(&harness, "@big.txt @b.txt");
    output.assert_output_contains(" of 100000), b.txt");
    assert!(messages.contains("last one") && messages.len() < 60_000);
}

/// Runs `surety ask` with `stdin`, and calls `on_idle` once it has reported that stdin is idle.
fn ask_with_idle_stdin(
    harness: &TestHarness,
    prompt: &str,
    stdin: impl Into<Stdio>,
    on_idle: impl FnOnce(),
) -> String {
    harness.model.set_responses([reply_text("Noted")]);
    let log_path = harness.home.join("stderr");
    let mut command = harness.build_command(&["ask", prompt]);
    command.stdin(stdin).stdout(Stdio::null()).stderr(std::fs::File::create(&log_path).unwrap());
    let mut child = ChildGuard(command.spawn().unwrap());
    wait_until("stdin is reported as idle", || log_path.metadata().unwrap().len() > 0);
    on_idle();
    wait_until("Surety exits", || child.0.try_wait().unwrap().is_some());
    harness.model.get_new_messages(0)
}

#[test]
fn idle_socket_is_ignored_if_there_is_a_prompt() {
    let harness = TestHarness::new(&[]);
    let (_parent_end, child_end) = UnixStream::pair().unwrap();
    let messages = ask_with_idle_stdin(&harness, "When?", OwnedFd::from(child_end), || ());
    assert!(messages.contains("When?"), "{messages}");
}

#[test]
fn slow_socket_is_read_if_it_is_the_prompt() {
    let harness = TestHarness::new(&[]);
    let (mut parent_end, child_end) = UnixStream::pair().unwrap();
    let write = move || parent_end.write_all(b"When?").unwrap();
    assert!(ask_with_idle_stdin(&harness, "-", OwnedFd::from(child_end), write).contains("When?"));
}

#[test]
fn slow_pipe_is_read_and_its_mentions_are_not_attached() {
    let harness = TestHarness::new(&[("a.txt", "hidden row")]);
    let (reader, mut writer) = std::io::pipe().unwrap();
    let write = move || writer.write_all(b"late output @a.txt").unwrap();
    let messages = ask_with_idle_stdin(&harness, "Why?", reader, write);
    assert!(messages.contains("late output") && !messages.contains("hidden row"), "{messages}");
}
