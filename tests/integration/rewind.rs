//! `surety rewind`, and the status after a whole work is undone.

use crate::harness::*;
use crate::rounds::fixture::{CUPS, create_round_fixture, run_round};

const PLAN: &str = "# Plan\n\nDue 3 May.\n\nAt the mill.\n";
const SECOND_MESSAGE: &str = "Book the barn.";

/// Creates two verified works. The first changes the date with a proposal. The second changes the
/// venue and creates a file with a command.
fn create_conversation() -> TestHarness {
    let harness = TestHarness::new(&[("plan.md", PLAN)]);
    let edit = call_propose_changes([build_edit("plan.md", "3 May", "9 May")]);
    harness.run_task([edit, call_verify_work([expect_present("plan.md", "9 May")])]);
    let responses = [
        call_run_command("sed -i.bak s/mill/barn/ plan.md; rm plan.md.bak; echo barn > sign.txt"),
        call_verify_work([expect_present("plan.md", "barn"), expect_present("sign.txt", "barn")]),
    ];
    harness.send_next_message(SECOND_MESSAGE, responses).assert_status("verified");
    harness
}

impl TestHarness {
    fn send_next_message(
        &self,
        text: &str,
        responses: impl IntoIterator<Item = MockResponse>,
    ) -> ProcessOutput {
        self.run_with_args(&["--yes", "--resume", "last", text], responses)
    }

    /// Opens the last conversation, which recovers it, and returns whether it has each effect of
    /// [`SECOND_MESSAGE`]: the edit, the new file and the message itself.
    fn find_second_work(&self) -> [bool; 3] {
        self.run_surety(&["run", "--resume", "last"]);
        [
            self.read_file("plan.md").contains("barn"),
            self.has_file("sign.txt"),
            self.run_surety(&["log", "last"]).stdout.contains(SECOND_MESSAGE),
        ]
    }
}

#[test]
fn rewind_restores_the_previous_work_and_can_be_undone() {
    let harness = create_conversation();
    let output = harness.run_surety(&["rewind", "--json"]).assert_exit_code(0);
    assert_eq!(output.find_objects("result")[0]["status"], "verified");
    assert_eq!(harness.find_second_work(), [false; 3]);

    harness.send_next_message("Write a list.", [call_propose_changes([build_write("list", "x")])]);
    let request = harness.model.requests()[0].to_string();
    assert!(request.contains(REQUEST) && !request.contains("barn"), "{request}");

    harness.run_surety(&["rewind", "--undo"]).assert_exit_code(0);
    assert_eq!(harness.find_second_work(), [true; 3]);
    assert!(!harness.has_file("list"));
    harness.run_surety(&["run", "--resume", "last"]).assert_exit_code(0);
}

#[test]
fn either_half_is_rewound_alone() {
    let harness = create_conversation();
    harness.run_surety(&["rewind", "--only", "conversation"]).assert_exit_code(0);
    assert_eq!(harness.find_second_work(), [true, true, false]);
    harness.run_surety(&["undo"]).assert_exit_code(0);
    assert_eq!(harness.find_second_work(), [false; 3]);

    let harness = create_conversation();
    harness.run_surety(&["rewind", "--only", "files"]).assert_exit_code(0);
    assert_eq!(harness.find_second_work(), [false, false, true]);
    harness.send_next_message("What happened?", []);
    assert!(harness.model.get_new_messages(0).contains("The user rewound the files"));
}

#[test]
fn conflict_and_invalid_count_change_nothing() {
    let harness = create_conversation();
    harness.write_file("plan.md", harness.read_file("plan.md").replace("9 May", "12 May"));
    harness
        .run_surety(&["rewind", "2"])
        .assert_exit_code(1)
        .assert_output_contains("conflicting later edit at line 3")
        .assert_output_contains("first undo B1");
    harness.run_surety(&["rewind", "3"]).assert_exit_code(1).assert_output_contains("has 2");
    harness.run_surety(&["rewind", "0"]).assert_exit_code(2);
    harness.run_surety(&["rewind", "--undo"]).assert_exit_code(1);
    assert_eq!(harness.find_second_work(), [true; 3]);

    harness.run_surety(&["rewind"]).assert_exit_code(0);
    assert_eq!(harness.read_file("plan.md"), PLAN.replace("3 May", "12 May"));
}

#[test]
fn rewind_drops_a_batch_that_waits_for_approval() {
    let harness = create_conversation();
    let edit = call_propose_changes([build_edit("plan.md", "Plan", "Agenda")]);
    harness.run_with_args(&["--resume", "last", "Rename it."], [edit]).assert_status("pending");
    harness.run_surety(&["rewind"]).assert_exit_code(0);
    harness.resume_task([]).assert_status("verified");
    harness.run_surety(&["rewind", "--undo"]).assert_exit_code(0);
    harness.resume_task([]);
    assert!(harness.model.get_new_messages(0).contains("rewound"));
    assert!(harness.read_file("plan.md").starts_with("# Plan"));
}

#[test]
fn rewind_stops_at_the_last_record_of_a_round() {
    let harness = create_round_fixture();
    run_round(&harness, CUPS.build_round_responses()).assert_status("verified");
    let hash_files = || harness.run_shell("find . -type f -exec cksum {} + | sort");
    let expected = hash_files();
    harness.send_next_message("Add a list.", [call_propose_changes([build_write("list", "x")])]);
    harness.run_surety(&["rewind", "2"]).assert_exit_code(1).assert_output_contains("Record");
    assert!(harness.has_file("list"));
    harness.run_surety(&["rewind"]).assert_exit_code(0);
    assert_eq!(hash_files(), expected);
    harness.resume_task([]).assert_status("verified");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build kills itself")]
fn kill_at_any_write_leaves_a_rewind_atomic() {
    let harness = create_conversation();
    let mut outcome_counts = [0, 0];
    for write in (1..).take_while(|&write| harness.run_until_killed_at_write(write, &["rewind"])) {
        let effects = harness.find_second_work();
        assert_eq!(effects, [effects[0]; 3], "write {write}");
        assert_eq!(harness.run_shell("find . -name '.surety-*'"), "", "write {write}");
        let was_rewound = !effects[0];
        if was_rewound {
            harness.run_surety(&["rewind", "--undo"]).assert_exit_code(0);
        }
        outcome_counts[usize::from(was_rewound)] += 1;
    }
    assert_eq!(harness.find_second_work(), [false; 3]);
    assert!(outcome_counts[0] > 5 && outcome_counts[1] > 2, "{outcome_counts:?}");
}

#[test]
fn undone_work_is_not_failed_and_is_not_resumed() {
    let harness = create_conversation();
    let output = harness.run_surety(&["undo", "--json"]).assert_exit_code(0);
    assert_eq!(output.find_objects("result")[0]["status"], "undone");
    harness.resume_task([]).assert_status("undone");
    assert!(harness.model.requests().is_empty());
    harness.run_surety(&["redo"]).assert_exit_code(0);
    harness.resume_task([]).assert_status("verified");

    harness.run_surety(&["undo"]).assert_exit_code(0);
    harness.send_next_message("Why?", []).assert_status("answered");
}
