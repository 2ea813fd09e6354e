//! `format-1.json` is the journal and workspace of a conversation with a task and a round.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use surety::internals::journal::Journal;

use crate::harness::*;
use crate::journal::{create_harness_with_journal, find_conversation_directory};
use crate::rounds::fixture::{CUPS, create_round_fixture};

#[derive(Serialize, Deserialize)]
struct FormatFixture {
    journal: Vec<Value>,
    /// Maps each workspace path, including Records and Artifacts, to its content.
    files: BTreeMap<String, String>,
}

#[test]
fn format_1_fixture_opens_without_data_loss() {
    let fixture: FormatFixture = serde_json::from_str(include_str!("format-1.json")).unwrap();
    let harness = create_harness_with_journal(&fixture.journal);
    let output = harness.run_surety(&["log", "last", "--json"]).assert_exit_code(0);
    assert!(!output.stdout.contains("damaged"), "{output:?}");
    assert_eq!(output.list_applied_batches(), ["B1", "B3"]);
    assert_eq!(output.find_objects("confirmation").len(), 2);
    assert_eq!(output.find_objects("summary").len(), 1);
    assert_eq!(output.find_objects("result")[0]["status"], "verified");

    fixture.files.iter().for_each(|(name, text)| harness.write_file(name, text));
    harness.run_surety(&["verify", "--yes"]).assert_exit_code(0).assert_output_contains("ACC-1");
    harness.run_surety(&["rebuild"]).assert_exit_code(0);
}

#[test]
#[ignore = "writes the fixture for a new format version to CARGO_TARGET_TMPDIR"]
fn generate_current_format_fixture() {
    let harness = create_round_fixture();
    let responses = [
        call_set_work(&["done"]),
        call_propose_changes([build_write("larder.md", "# Larder\n\nFlour\n")]),
        call_run_command("echo salt > shelf.txt"),
        call_verify_work([
            expect_present("larder.md", "Flour"),
            expect_command("grep salt shelf.txt"),
        ]),
        call_tool("ask_user", json!({"question": "Keep the shelf?"})),
    ];
    harness.run_task(responses).assert_status("pending");
    harness.run_surety(&["undo", "B2"]).assert_exit_code(0);
    let withdraw = json!({"withdraw": [{"id": "C2", "reason": "The shelf is gone"}]});
    harness
        .run_with_args(&["--yes", "--resume", "last", "No."], [call_tool("verify_work", withdraw)])
        .assert_status("verified");
    let round_args = ["--yes", "--resume", "last", "--round", "--confirm", "any", "Add cups."];
    harness.run_with_args(&round_args, CUPS.build_round_responses()).assert_status("verified");

    let files = harness
        .run_shell("find . -type f")
        .lines()
        .map(|name| (name[2..].to_owned(), harness.read_file(name)))
        .collect();
    let journal = Journal::read_contents(&find_conversation_directory(&harness)).unwrap().entries;
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("format.json");
    write_file(&path, serde_json::to_string(&FormatFixture { journal, files }).unwrap() + "\n");
}
