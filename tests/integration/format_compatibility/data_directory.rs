//! `data-1` is a workspace and its data directory, as release 0.1.0 left them after two crashes.
//!
//! Conversation `z7tk8k` was killed while its command ran, after the command deleted `c.txt`.
//! Conversation `y5zv8x` was killed in a transaction, after it wrote `a.txt` and before `b.txt`.

use crate::harness::*;
use crate::journal::find_conversation_directory;

const FIXTURE_DIRECTORY: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/format_compatibility/data-1");

pub(crate) fn restore_fixture() -> TestHarness {
    let harness = TestHarness::new(&[]);
    // The name of the data directory depends on the workspace path, so a first run creates it.
    harness.run_task([]);
    let conversation_directory = find_conversation_directory(&harness);
    let data_directory = conversation_directory.ancestors().nth(2).unwrap().display();
    harness.run_shell(&format!(
        "rm -r '{data_directory}' && cp -R '{FIXTURE_DIRECTORY}/data' '{data_directory}' \
         && cp -R '{FIXTURE_DIRECTORY}/workspace/.' . && chmod -R u=rwX,go=rX ."
    ));
    harness
}

#[test]
fn metadata_files_are_listed() {
    let conversations =
        restore_fixture().run_surety(&["log", "--json"]).find_objects("conversation");
    let metadata = conversations.iter().find(|metadata| metadata["id"] == "z7tk8k").unwrap();
    assert_eq!(metadata["title"], "Remove c.txt");
    assert_eq!(metadata["folder"], "/home/user/notes");
    assert_eq!(metadata["status"], "pending");
    assert_eq!(metadata["batches"], 1);
}

#[test]
fn interrupted_transaction_is_recovered_and_undone() {
    let harness = restore_fixture();
    harness.run_with_args(&["--yes", "--resume", "y5zv8x"], []);
    assert_eq!(harness.run_shell("ls -A; cat *"), "a.txt\nb.txt\na two\nb two\n");
    harness.run_surety(&["undo", "--conversation", "y5zv8x"]).assert_exit_code(0);
    assert_eq!(harness.run_shell("cat *"), "a one\nb one\n");
}

#[test]
fn deleted_file_is_restored_from_snapshot() {
    let harness = restore_fixture();
    harness.run_surety(&["undo", "B1", "--conversation", "z7tk8k"]).assert_exit_code(0);
    assert_eq!(harness.run_shell("cat *"), "a one\nb one\nc one\n");
}

#[test]
fn allowlisted_command_and_standing_check_need_no_approval() {
    let harness = restore_fixture();
    harness.write_file(".surety/config.toml", "checks = ['test -s a.txt']");
    let responses = [
        call_run_command("touch d.txt"),
        call_verify_work([json!({"kind": "exists", "file": "d.txt"})]),
    ];
    let output = harness.run_with_args(&[REQUEST], responses).assert_status("verified");
    assert_eq!(output.find_rows("command", "PASSED")[0]["command"], "test -s a.txt");
}
