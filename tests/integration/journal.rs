//! Resuming from a truncated journal, and rejecting a newer format version.

use std::fs;
use std::path::{Path, PathBuf};

use surety::internals::journal::Journal;

use crate::harness::*;

const FILES: &[(&str, &str)] = &[
    ("tally.txt", "one\n"),
    ("notes/AGENTS.md", "Count in words.\n"),
    (".surety/config.toml", "checks = [\"test -s tally.txt\"]\n"),
];

/// Returns the directory of the only conversation that `harness` has stored.
pub(crate) fn find_conversation_directory(harness: &TestHarness) -> PathBuf {
    let metadata_path = harness.run_shell("find \"$HOME\" -name about.json");
    Path::new(metadata_path.trim()).parent().unwrap().to_owned()
}

/// Creates a harness with one conversation whose journal contains exactly `entries`.
pub(crate) fn create_harness_with_journal(entries: &[Value]) -> TestHarness {
    let harness = TestHarness::new(FILES);
    harness.run_task([]);
    let directory = find_conversation_directory(&harness);
    fs::remove_dir_all(directory.join("events")).unwrap();
    fs::remove_file(directory.join("mark")).unwrap();
    let (mut journal, _) = Journal::open::<Value>(&directory).unwrap();
    entries.iter().for_each(|entry| journal.append(entry).unwrap());
    harness
}

#[test]
fn every_journal_prefix_resumes_with_valid_message_history() {
    let harness = TestHarness::new(FILES);
    let responses = [
        merge_calls([
            call_read_file("notes/AGENTS.md"),
            call_set_work(&["done"]),
            call_propose_changes([build_edit("tally.txt", "one", "two")]),
        ]),
        merge_calls([
            call_run_command("echo three >> tally.txt"),
            call_tool("ask_user", json!({"question": "More?"})),
        ]),
    ];
    harness
        .run_with_args(&["--yes", "--present", "three", REQUEST], responses)
        .assert_status("pending");
    let responses = [call_verify_work([expect_command("grep -q two tally.txt")])];
    harness
        .run_with_args(&["--yes", "--resume", "last", "No."], responses)
        .assert_status("verified");
    harness.run_surety(&["undo", "B2"]).assert_exit_code(0);

    let entries =
        Journal::read_contents::<Value>(&find_conversation_directory(&harness)).unwrap().entries;
    assert!(entries.len() > 30);
    for length in 1..=entries.len() {
        let harness = create_harness_with_journal(&entries[..length]);
        let message: &[&str] = if length % 2 == 0 { &["Go on."] } else { &[] };
        let output = harness.run_with_args(&[&["--yes", "--resume", "last"], message].concat(), []);
        assert_eq!(output.find_objects("result").len(), 1, "after {length} entries: {output:?}");
    }
}

#[test]
fn newer_format_version_is_rejected_without_modification() {
    let harness = TestHarness::new(&[]);
    harness.run_task([]);
    let metadata_path = find_conversation_directory(&harness).join("about.json");
    fs::write(&metadata_path, "{\"format\": 99}").unwrap();
    harness.resume_task([]).assert_exit_code(2).assert_output_contains("newer Surety");
    assert_eq!(fs::read_to_string(metadata_path).unwrap(), "{\"format\": 99}");
}
