//! Damage to a stored conversation is reported, and never redirects an undo.

use std::fs;
use std::path::PathBuf;

use crate::harness::*;
use crate::journal::find_conversation_directory;

const WARNING: &str = "The journal was damaged";

/// Returns a conversation that applied one batch, and whose journal lost its last reply.
fn create_truncated_conversation() -> (TestHarness, String) {
    let harness = TestHarness::new(&[("a.txt", "one\n")]);
    let output = harness.run_task([
        call_propose_changes([build_edit("a.txt", "one", "two")]),
        call_verify_work([expect_present("a.txt", "two")]),
        reply_text(&"Done. ".repeat(500)),
    ]);
    fs::write(find_conversation_directory(&harness).join("long"), "").unwrap();
    let id = output.find_objects("result")[0]["conversation"].as_str().unwrap().to_owned();
    (harness, id)
}

#[test]
fn truncation_is_reported_once_by_each_headless_command() {
    let commands: [&[&str]; 4] = [
        &["run", "--resume", "last"],
        &["run", "--resume", "last", "--json"],
        &["undo"],
        &["log", "last"],
    ];
    for arguments in commands {
        let (harness, _) = create_truncated_conversation();
        let output = harness.run_surety(arguments);
        let warning_count = (output.stdout.clone() + &output.stderr).matches(WARNING).count();
        assert_eq!(warning_count, 1, "{arguments:?}: {output:?}");
        harness.run_surety(&["log", "last"]).assert_output_contains(WARNING);
    }
}

#[test]
fn truncation_is_reported_over_acp() {
    let (harness, id) = create_truncated_conversation();
    let mut editor = MockEditor::start(&harness);
    editor.session_id = id.as_str().into();
    let params = json!({"sessionId": id, "cwd": harness.workspace, "mcpServers": []});
    editor.send_request("session/load", params);
    editor.send_prompt("/undo");
    editor.assert_received(&[WARNING]);
}

#[test]
fn truncation_is_reported_with_backup_path_after_workspace_rename() {
    let (mut harness, id) = create_truncated_conversation();
    let renamed_workspace = harness.workspace.with_file_name("renamed");
    fs::rename(&harness.workspace, &renamed_workspace).unwrap();
    harness.workspace = renamed_workspace;
    let output = harness.run_surety(&["undo", "--conversation", &id]);
    let backup_directory = harness.run_shell("find \"$HOME\" -name 'damaged-*'");
    output.assert_output_contains(WARNING).assert_output_contains(backup_directory.trim());
}

/// Creates one conversation that edits `a.txt`, then one that edits `b.txt`. Returns the ID of the
/// second and the path of its metadata file.
fn create_two_conversations() -> (TestHarness, String, PathBuf) {
    let harness = TestHarness::new(&[("a.txt", "one\n"), ("b.txt", "one\n")]);
    let [_, output] = ["a.txt", "b.txt"]
        .map(|path| harness.run_task([call_propose_changes([build_edit(path, "one", "two")])]));
    let id = output.find_objects("result")[0]["conversation"].as_str().unwrap().to_owned();
    let metadata_path = harness.run_shell(&format!("find \"$HOME\" -path '*/{id}/about.json'"));
    (harness, id, metadata_path.trim().into())
}

#[test]
fn undo_with_damaged_metadata_reverts_latest_conversation_and_rebuilds_metadata() {
    for damaged_content in ["", "{\"format\":1,\"fol", "{}"] {
        let (harness, _, metadata_path) = create_two_conversations();
        fs::write(&metadata_path, damaged_content).unwrap();
        harness.run_surety(&["undo"]).assert_exit_code(0);
        assert_eq!(harness.run_shell("cat a.txt b.txt"), "two\none\n");

        let metadata: Value = serde_json::from_slice(&fs::read(metadata_path).unwrap()).unwrap();
        assert_eq!(metadata["folder"], json!(harness.workspace.canonicalize().unwrap()));
        assert_eq!(metadata["title"], REQUEST);
        assert_eq!(metadata["batches"], 1);
    }
}

#[test]
fn undo_with_newer_metadata_reverts_nothing() {
    let (harness, _, metadata_path) = create_two_conversations();
    fs::write(metadata_path, "{\"format\": 2}").unwrap();
    harness.run_surety(&["undo"]).assert_exit_code(2).assert_output_contains("newer Surety");
    assert_eq!(harness.run_shell("cat a.txt b.txt"), "two\ntwo\n");
}

#[test]
fn conversation_with_damaged_metadata_is_not_moved_to_another_workspace() {
    let (harness, id, metadata_path) = create_two_conversations();
    fs::write(metadata_path, "").unwrap();
    let other_workspace = harness.workspace.with_file_name("other");
    fs::create_dir(&other_workspace).unwrap();
    let mut command = harness.build_command(&["undo", "--conversation", &id]);
    ProcessOutput::from_command(command.current_dir(other_workspace))
        .assert_exit_code(2)
        .assert_output_contains("belongs to workspace");
}
