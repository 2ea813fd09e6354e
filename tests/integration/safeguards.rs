//! Protection of the user's files and secrets: interruption, overwriting and logging.

use std::fs::{self, File};

use crate::harness::*;

const NOTE: &str = "one\ntwo\nthree\nfour\n";

#[test]
fn sigint_while_waiting_for_write_lock_exits_pending_without_changes() {
    let harness = TestHarness::new(&[("note.txt", NOTE)]);
    // The first write creates the lock file.
    harness.run_task([call_propose_changes([build_write("other.txt", "text\n")])]);
    let lock_path = harness.run_shell("find \"$HOME\" -name writer.lock");
    let lock_file = File::open(lock_path.trim()).unwrap();
    lock_file.lock().unwrap();

    harness.model.set_responses([call_propose_changes([build_edit("note.txt", "one", "1")])]);
    let stdout_path = harness.temp_directory.path().join("stdout");
    let mut command = harness.build_command(&["run", "--json", "--yes", REQUEST]);
    command.stdout(File::create(&stdout_path).unwrap());
    let mut child = ChildGuard(command.spawn().unwrap());
    let read_stdout = || fs::read_to_string(&stdout_path).unwrap();
    wait_until("the batch is proposed", || read_stdout().contains("\"proposed\""));
    harness.run_shell(&format!("kill -INT {}", child.0.id()));

    // A lock timeout would fail the run, with exit code 1.
    assert_eq!(child.0.wait().unwrap().code(), Some(3), "{}", read_stdout());
    assert_eq!(harness.read_file("note.txt"), NOTE);
}

#[test]
fn overwrite_requires_reading_every_line() {
    let harness = TestHarness::new(&[("note.txt", NOTE)]);
    let read_two_lines = |offset: usize| {
        call_tool("read_file", json!({"path": "note.txt", "offset": offset, "limit": 2}))
    };
    let overwrite = |content| call_propose_changes([build_write("note.txt", content)]);
    let output = harness.run_task([
        read_two_lines(1),
        overwrite("rejected\n"),
        read_two_lines(3),
        overwrite("accepted\n"),
    ]);
    let rejection = harness.model.get_new_messages(2);
    assert!(rejection.contains("you have not read all of it"), "{rejection}");
    assert_eq!(output.list_applied_batches(), ["B1"]);
    assert_eq!(harness.read_file("note.txt"), "accepted\n");
}

#[test]
fn log_file_has_entries_and_redacts_secrets() {
    let harness = TestHarness::new(&[(".env", "TOKEN=gooseberry\n")]);
    harness.model.set_responses([call_run_command(&format!("echo gooseberry {API_KEY}"))]);
    let log_path = harness.temp_directory.path().join("surety.log");
    let mut command = harness.build_command(&["run", "--json", "--yes", REQUEST]);
    ProcessOutput::from_command(command.env("SURETY_LOG", &log_path)).assert_status("answered");
    let log = fs::read_to_string(log_path).unwrap();
    assert!(log.contains("tool call") && log.contains("echo [secret]"), "{log}");
    assert!(!log.contains("gooseberry") && !log.contains(API_KEY), "{log}");
}
