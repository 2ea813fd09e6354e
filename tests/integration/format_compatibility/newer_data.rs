//! Valid data with an unknown variant or field is an error, and is never rewritten.

use std::fs;

use surety::internals::journal::Journal;

use super::data_directory::restore_fixture;
use crate::harness::*;
use crate::journal::{create_harness_with_journal, find_conversation_directory};
use crate::rounds::fixture::{CUPS, create_round_fixture, find_record_path, run_round};

#[track_caller]
fn assert_every_command_rejects_conversation(harness: &TestHarness) {
    let commands: [&[&str]; 3] = [
        &["run", "--resume", "last", "Continue."],
        &["undo", "--conversation", "last"],
        &["log", "last"],
    ];
    for arguments in commands {
        harness.run_surety(arguments).assert_exit_code(2).assert_output_contains("newer Surety");
    }
}

#[test]
fn journal_with_unknown_variant_or_field_is_rejected_and_unchanged() {
    let criterion = json!({"kind": "exists", "file": "a.md", "newer": 1});
    for newer_event in [
        json!("newer"),
        json!({"stopped": {"newer": 1}}),
        json!({"said": {"text": "Hello", "newer": 1}}),
        json!({"required": {"criteria": [criterion], "by_person": true}}),
    ] {
        let entries =
            [json!([{"said": {"text": REQUEST}}]), json!([newer_event]), json!(["started"])];
        let harness = create_harness_with_journal(&entries);
        assert_every_command_rejects_conversation(&harness);
        let directory = find_conversation_directory(&harness);
        assert_eq!(Journal::read_contents::<Value>(&directory).unwrap().entries, entries);
    }
}

#[test]
fn metadata_with_unknown_variant_or_field_is_rejected_and_unchanged() {
    let harness = TestHarness::new(&[]);
    harness.run_task([]);
    let metadata_path = find_conversation_directory(&harness).join("about.json");
    for content in [r#"{"format": 1, "status": "newer"}"#, r#"{"format": 1, "newer": 1}"#] {
        fs::write(&metadata_path, content).unwrap();
        assert_every_command_rejects_conversation(&harness);
        assert_eq!(fs::read_to_string(&metadata_path).unwrap(), content);
    }
}

#[test]
fn record_or_artifact_with_unknown_field_is_rejected_and_unchanged() {
    let harness = create_round_fixture();
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    for path in [".surety/design.json".to_owned(), find_record_path(&harness, 1, "solution")] {
        let original = harness.read_file(&path);
        let mut envelope: Value = serde_json::from_str(&original).unwrap();
        envelope["value"]["newer"] = json!(1);
        envelope["hash"] =
            blake3::hash(envelope["value"].to_string().as_bytes()).to_string().into();
        harness.write_file(&path, envelope.to_string());

        harness.run_surety(&["rebuild"]).assert_exit_code(2).assert_output_contains("newer Surety");
        harness.run_surety(&["verify", "--yes"]).assert_exit_code(2);
        assert_eq!(harness.read_file(&path), envelope.to_string());
        harness.write_file(&path, original);
    }
}

#[test]
fn transaction_with_unknown_field_is_not_rolled_back() {
    let harness = restore_fixture();
    let path = harness.run_shell("find \"$HOME\" -name placing.json").trim().to_owned();
    let content = fs::read_to_string(&path).unwrap().replacen('{', "{\"newer\":1,", 1);
    fs::write(&path, &content).unwrap();
    harness
        .run_surety(&["undo", "--conversation", "y5zv8x"])
        .assert_output_contains("newer Surety");
    assert_eq!(harness.run_shell("cat *"), "a two\nb one\n");
    assert_eq!(fs::read_to_string(path).unwrap(), content);
}
