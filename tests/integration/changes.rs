//! Batches, undo, crash recovery and the data that they store.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::harness::*;

const WORKSPACE_FILES: &[(&str, &str)] = &[
    ("beds.md", "# Beds\n\nSow beans on 3 May, then water them.\n\nSee [tools](shed/tools.md).\n"),
    ("shed/tools.md", "# Tools\n\nA rake.\n"),
    ("old.txt", "Last year.\n"),
];

impl TestHarness {
    /// Returns every path in the workspace, followed by the content of every file.
    fn dump_workspace(&self) -> String {
        self.run_shell("find . | sort; find . -type f | sort | xargs cat")
    }

    /// Returns the paths under the home directory whose file name matches the glob `name`.
    fn find_data_paths(&self, name: &str) -> Vec<PathBuf> {
        self.run_shell(&format!("find \"$HOME\" -name '{name}'"))
            .lines()
            .map(PathBuf::from)
            .collect()
    }

    fn has_stored_text(&self, text: &str) -> bool {
        !self.run_shell(&format!("grep -rl '{text}' \"$HOME\" || true")).is_empty()
    }
}

/// Builds a batch with an edit, a move, a delete and a write. Its journal entry is large enough to
/// be stored in a separate file.
fn build_mixed_batch() -> [MockResponse; 2] {
    let changes = [
        build_edit("beds.md", "3 May", "9 May"),
        json!({"op": "move", "path": "shed", "to": "barn/left"}),
        json!({"op": "delete", "path": "old.txt"}),
        build_write("new/list.txt", &"seeds\n".repeat(400)),
    ];
    [call_read_file("old.txt"), call_propose_changes(changes)]
}

fn dump_workspace_before_and_after() -> (String, String) {
    let harness = TestHarness::new(WORKSPACE_FILES);
    let before = harness.dump_workspace();
    harness.run_task(build_mixed_batch());
    (before, harness.dump_workspace())
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "fault injection requires a debug build")]
fn kill_at_any_write_applies_batch_atomically_on_resume() {
    let (before, after) = dump_workspace_before_and_after();
    let mut outcome_counts = [0, 0];
    for write_number in 1.. {
        let harness = TestHarness::new(WORKSPACE_FILES);
        harness.model.set_responses(build_mixed_batch());
        if !harness.run_until_killed_at_write(write_number, &["run", "--yes", REQUEST]) {
            break;
        }
        let was_proposed = harness.run_surety(&["log", "last"]).stdout.contains("B1");
        let resumed = harness.resume_task([]);

        let is_applied = harness.dump_workspace() == after;
        assert!(is_applied || !was_proposed, "{write_number}: {resumed:?}");
        assert_eq!(
            harness.run_surety(&["undo"]).exit_code == Some(0),
            is_applied,
            "{write_number}: {resumed:?}"
        );
        assert_eq!(harness.dump_workspace(), before, "write {write_number}");
        outcome_counts[usize::from(is_applied)] += 1;
    }
    assert!(outcome_counts[0] > 5 && outcome_counts[1] > 25, "{outcome_counts:?}");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "fault injection requires a debug build")]
fn kill_at_any_write_leaves_undo_atomic() {
    let harness = TestHarness::new(WORKSPACE_FILES);
    let before = harness.dump_workspace();
    harness.run_task(build_mixed_batch());
    let after = harness.dump_workspace();
    let mut outcome_counts = [0, 0];
    for write_number in
        (1..).take_while(|&write_number| harness.run_until_killed_at_write(write_number, &["undo"]))
    {
        let was_undone = harness.run_surety(&["redo"]).exit_code == Some(0);
        assert_eq!(harness.dump_workspace(), after, "write {write_number}");
        outcome_counts[usize::from(was_undone)] += 1;
    }
    assert_eq!(harness.dump_workspace(), before);
    assert!(outcome_counts[0] > 15 && outcome_counts[1] > 2, "{outcome_counts:?}");
}

#[test]
fn undo_and_redo_preserve_user_edits() {
    let harness = TestHarness::new(WORKSPACE_FILES);
    let move_operation = json!({"op": "move", "path": "beds.md", "to": "2027/beds.md"});
    harness.run_task([
        call_propose_changes([build_edit("beds.md", "3 May", "9 May")]),
        call_propose_changes([move_operation]),
    ]);
    harness.run_shell("sed -i.bak 's/water them/weed/' 2027/beds.md");
    harness.run_surety(&["undo", "B1"]).assert_exit_code(0);
    assert!(harness.read_file("2027/beds.md").contains("on 3 May, then weed."));
    harness.run_surety(&["undo", "B1"]).assert_exit_code(1).assert_output_contains("B1 is undone");
    harness.resume_task([]);
    assert!(harness.model.get_new_messages(0).contains("The user undid B1"));

    harness.run_shell("sed -i.bak 's/3 May/5 May/' 2027/beds.md");
    harness
        .run_surety(&["redo"])
        .assert_exit_code(1)
        .assert_output_contains("2027/beds.md")
        .assert_output_contains("line 3")
        .assert_output_contains("5 May");
    harness.run_shell("sed -i.bak 's/5 May/3 May/' 2027/beds.md");
    harness.run_surety(&["redo"]).assert_exit_code(0);
    assert!(harness.read_file("2027/beds.md").contains("on 9 May, then weed."));
}

#[test]
fn undo_of_batch_captured_after_crash_requires_explicit_id() {
    let harness = TestHarness::new(WORKSPACE_FILES);
    let child = harness.spawn_task(&["--yes", REQUEST], [call_run_command("rm old.txt; sleep 60")]);
    wait_until("the command has started", || !harness.has_file("old.txt"));
    drop(child);
    harness.write_file("mine.md", "An afternoon's work.\n");
    harness
        .run_surety(&["undo"])
        .assert_exit_code(1)
        .assert_output_contains("your own edits: mine.md, old.txt");
    assert!(harness.has_file("mine.md"));
    harness.run_surety(&["undo", "B1"]).assert_exit_code(0);
    assert_eq!(harness.read_file("old.txt"), "Last year.\n");
}

#[test]
fn change_to_oversized_file_is_tracked_as_unrestorable() {
    let harness = TestHarness::new(WORKSPACE_FILES);
    fs::File::create(harness.workspace.join("film.mov")).unwrap().set_len(300 << 20).unwrap();
    harness.run_task([call_run_command("rm film.mov")]).assert_status("pending");
    harness
        .run_surety(&["undo", "B1"])
        .assert_exit_code(1)
        .assert_output_contains("no copy was kept of film.mov");
}

#[test]
fn concurrent_conversations_undo_only_their_own_edits() {
    let harness = TestHarness::new(WORKSPACE_FILES);
    let first_child = harness.spawn_task(
        &["--yes", REQUEST],
        [call_propose_changes([build_edit("beds.md", "3", "9")]), MockResponse::Hang],
    );
    wait_until("the first conversation awaits a reply", || harness.model.is_exhausted());
    harness.run_surety(&["undo"]).assert_output_contains("open in another Surety");
    let second_id = harness
        .run_task([call_propose_changes([build_edit("beds.md", "beans", "peas")])])
        .get_conversation_id();
    drop(first_child);
    harness.run_surety(&["undo", "--conversation", &second_id]).assert_exit_code(0);
    assert!(harness.read_file("beds.md").contains("beans on 9 May"));
}

#[test]
fn deleting_conversation_removes_unreferenced_blobs() {
    let harness = TestHarness::new(WORKSPACE_FILES);
    let first_id = harness
        .run_task([call_propose_changes([build_edit("beds.md", "beans", "lentils")])])
        .get_conversation_id();
    let second_id = harness
        .run_task([
            call_propose_changes([build_edit("beds.md", "lentils", "peas")]),
            call_run_command("ls"),
        ])
        .get_conversation_id();
    let third_child = harness.spawn_task(&["--yes", REQUEST], [MockResponse::Hang]);
    wait_until("the third conversation awaits a reply", || harness.model.is_exhausted());
    harness.run_surety(&["log", &first_id, "--delete"]).assert_exit_code(0);
    drop(third_child);
    assert!(!harness.has_stored_text("Sow beans"));
    harness.run_surety(&["undo", "--conversation", &second_id]).assert_exit_code(0);
    harness.run_surety(&["log", &second_id, "--delete"]).assert_exit_code(0);
    assert!(!harness.has_stored_text("Sow ") && !harness.has_stored_text("A rake"));
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "fault injection requires a debug build")]
fn workspace_renamed_during_undo_keeps_history() {
    let mut harness = TestHarness::new(WORKSPACE_FILES);
    let before = harness.dump_workspace();
    let id = harness.run_task(build_mixed_batch()).get_conversation_id();
    (1..).find(|&write_number| {
        harness.run_until_killed_at_write(write_number, &["undo"])
            && !harness.has_file("new/list.txt")
    });
    harness.run_shell("mv ../workspace ../renamed");
    harness.workspace.set_file_name("renamed");
    harness.run_surety(&["undo", "--conversation", &id]).assert_exit_code(0);
    assert_eq!(harness.dump_workspace(), before);
}

#[test]
fn emptied_journal_is_reported_as_damaged() {
    for truncated_files in [&["db"][..], &["db", "mark"]] {
        let harness = TestHarness::new(WORKSPACE_FILES);
        harness.run_task(build_mixed_batch());
        let after = harness.dump_workspace();
        truncated_files
            .iter()
            .for_each(|name| fs::write(&harness.find_data_paths(name)[0], "").unwrap());
        for arguments in [&["log", "last"][..], &["undo"], &["run", "--resume", "last"]] {
            harness.run_surety(arguments).assert_exit_code(2).assert_output_contains("damaged");
        }
        assert_eq!(harness.dump_workspace(), after);
    }
}

#[test]
fn data_directories_have_owner_only_permissions() {
    let harness = TestHarness::new(WORKSPACE_FILES);
    harness.run_task(build_mixed_batch());
    for name in ["conversations", "contents-*", "transactions-*"] {
        assert_eq!(
            harness.find_data_paths(name)[0].metadata().unwrap().permissions().mode() & 0o077,
            0
        );
    }
}
