//! Instruction files, skills, and the command-line conventions that scripts rely on.

use std::process::Stdio;

use crate::harness::*;

fn get_system_prompt(harness: &TestHarness) -> String {
    harness.model.requests()[0]["messages"][0]["content"].to_string()
}

#[test]
fn instructions_load_at_root_and_once_per_accessed_directory() {
    let harness = TestHarness::new(&[
        ("AGENTS.md", "\u{FEFF}Use metres.\r\n"),
        ("CLAUDE.md", "Use feet."),
        ("maps/CLAUDE.md", "North is up."),
        ("maps/old/a.txt", "a"),
        ("other/AGENTS.md", "Never seen."),
    ]);
    harness
        .run_task([call_read_file("maps/old/a.txt"), call_read_file("maps/old/a.txt")])
        .assert_status("answered");
    assert!(
        get_system_prompt(&harness).contains("Use metres.")
            && !harness.model.serialize_requests().contains("Use feet.")
    );
    assert!(
        harness.model.get_new_messages(1).contains("North is up.")
            && !harness.model.get_new_messages(2).contains("North")
    );
    assert!(!harness.model.serialize_requests().contains("Never seen."));
}

#[test]
fn skill_is_listed_by_description_and_read_on_demand() {
    let path = ".agents/skills/knots/SKILL.md";
    let skill =
        "---\r\nname: knots\r\ndescription: >\r\n  Ties\r\n  knots\r\n---\r\nLeft over right.";
    let harness = TestHarness::new(&[(path, skill)]);
    harness.run_task([call_read_file(path)]);
    let system_prompt = get_system_prompt(&harness);
    assert!(
        system_prompt.contains("Ties knots")
            && system_prompt.contains(path)
            && !system_prompt.contains("Left over")
    );
    assert!(harness.model.get_new_messages(1).contains("Left over right."));
}

#[test]
fn invalid_instructions_and_skills_produce_warnings() {
    let harness = TestHarness::new(&[
        ("AGENTS.md", &"Be brief. ".repeat(100_000)),
        (".agents/skills/bare/SKILL.md", "No front matter"),
        (".agents/skills/torn/SKILL.md", "---\nname: [\n---\n"),
    ]);
    harness
        .run_task([])
        .assert_status("answered")
        .assert_output_contains("first 32 KiB of AGENTS.md")
        .assert_output_contains("bare/SKILL.md")
        .assert_output_contains("torn/SKILL.md");
    assert!(get_system_prompt(&harness).len() < 40_000);
}

#[test]
fn instructions_linking_to_secret_or_outside_workspace_are_not_sent() {
    for target in [".env", "../home/diary"] {
        let harness =
            TestHarness::new(&[(".env", "PIN=private-words"), ("../home/diary", "private-words")]);
        harness.run_shell(&format!("ln -s {target} AGENTS.md"));
        harness
            .run_task([])
            .assert_status("answered")
            .assert_output_contains("AGENTS.md is not used");
        assert!(!harness.model.serialize_requests().contains("private-words"));
    }
}

#[test]
fn progress_goes_to_stderr_and_piped_output_has_no_color() {
    let harness = TestHarness::new(&[("a.txt", "old")]);
    harness.model.set_responses([
        call_propose_changes([build_edit("a.txt", "old", "new")]),
        call_verify_work([expect_present("a.txt", "new")]),
    ]);
    let output = harness.run_surety(&["run", "--yes", REQUEST]).assert_exit_code(0);
    assert!(output.stderr.contains("B1 applied") && !output.stdout.contains("B1"), "{output:?}");
    assert!(
        output.stdout.contains("PASSED") && output.stdout.contains("done and verified"),
        "{output:?}"
    );
    assert!(!output.stdout.contains('\x1b') && !output.stderr.contains('\x1b'));
}

#[test]
fn closed_stdout_pipe_exits_141_without_error_output() {
    let harness = TestHarness::new(&[("a.md", "# A\n")]);
    harness.run_task([]);
    let commands: [&[&str]; 5] =
        [&["run", "--json", REQUEST], &["log"], &["check"], &["completions", "zsh"], &["man"]];
    for arguments in commands {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = ProcessOutput::from_command(
            harness.build_command(arguments).stdout(writer).stderr(Stdio::piped()),
        );
        assert_eq!(output.assert_exit_code(141).stderr, "", "{arguments:?}");
    }
}

#[test]
fn sigterm_leaves_run_pending_and_resumable() {
    let harness = TestHarness::new(&[]);
    let mut child = harness.spawn_task(&[REQUEST], [MockResponse::Hang]);
    wait_until("the reply is streaming", || harness.model.is_exhausted());
    harness.run_shell(&format!("kill -TERM {}", child.0.id()));
    assert_eq!(child.0.wait().unwrap().code(), Some(3));
    harness.resume_task([]).assert_status("answered");
}

#[test]
fn completions_and_man_page_include_flags() {
    let harness = TestHarness::new(&[]);
    harness
        .run_surety(&["completions", "bash"])
        .assert_exit_code(0)
        .assert_output_contains("--allow-network");
    harness
        .run_surety(&["man"])
        .assert_exit_code(0)
        .assert_output_contains(".TH surety")
        .assert_output_contains("\\-\\-confirm");
}
