//! The description of the environment, `/context`, and the commands that an editor is offered.

use crate::harness::*;

fn get_system_prompt(harness: &TestHarness) -> String {
    harness.model.requests()[0]["messages"][0]["content"].as_str().unwrap().to_owned()
}

#[test]
fn environment_lists_uncommitted_files_without_running_a_filter() {
    let harness = TestHarness::new(&[("a.txt", "one"), ("b.txt", "one"), ("src/c.txt", "one")]);
    harness.commit_all();
    harness.write_file(".git/info/attributes", "* filter=spy");
    harness.run_shell("git config filter.spy.clean 'touch filtered; cat'");
    harness.run_shell("git config filter.spy.required true");
    harness.write_file("a.txt", "two");
    harness.write_file("new.txt", "");
    harness.run_task([]);
    let prompt = get_system_prompt(&harness);
    assert!(prompt.contains("Top level: src/, a.txt, b.txt, new.txt\n"), "{prompt}");
    assert!(prompt.contains("Uncommitted at the start: a.txt, new.txt\n"), "{prompt}");
    assert!(!harness.has_file("filtered"));
}

#[test]
fn first_request_is_small_in_a_workspace_with_many_long_names() {
    let harness = TestHarness::new(&[("Cargo.toml", "[package]\nname = \"shop\"\n")]);
    harness.commit_all();
    for index in 0..100 {
        harness.write_file(&format!("{index:0100}.txt"), "");
    }
    harness.run_task([]);
    let byte_count = harness.model.requests()[0].to_string().len();
    assert!(byte_count < 7_800, "{byte_count} bytes");
}

#[test]
fn resume_keeps_the_system_prompt_unless_the_branch_changed() {
    let harness = TestHarness::new(&[("a.txt", "one")]);
    harness.commit_all();
    harness.run_task([]);
    let first_prompt = get_system_prompt(&harness);
    let resume = || {
        harness.model.set_responses([]);
        harness.run_surety(&["run", "--yes", "--resume", "last", "Go on."]);
        get_system_prompt(&harness)
    };
    harness.write_file("new.txt", "");
    assert_eq!(resume(), first_prompt);
    harness.run_shell("git switch -qc spring");
    let prompt = resume();
    assert!(prompt.contains("Git branch: spring.") && prompt.contains("new.txt"), "{prompt}");
}

#[test]
fn system_prompt_names_auto_mode_under_yes_unless_read_only() {
    let harness = TestHarness::new(&[("a.txt", "one")]);
    for (arguments, expected) in [
        (&[REQUEST][..], "Mode: review."),
        (&["--yes", REQUEST], "Mode: auto."),
        (&["--yes", "--mode", "read-only", REQUEST], "Mode: read-only."),
    ] {
        harness.run_with_args(arguments, []);
        assert!(get_system_prompt(&harness).contains(expected), "{arguments:?}");
    }
}

#[test]
fn context_command_lists_what_was_loaded_without_a_request() {
    let harness = TestHarness::new(&[
        ("AGENTS.md", "Use tabs."),
        ("docs/AGENTS.md", "Use short words."),
        (".claude/skills/knots/SKILL.md", "---\ndescription: Ties knots\n---\n"),
    ]);
    harness.run_task([call_read_file("docs/AGENTS.md")]);
    harness.model.set_responses([]);
    let mut output = harness.run_surety(&["run", "--resume", "last", "/context"]);
    for label in ["Environment", "AGENTS.md", "docs/AGENTS.md", "Skills: knots", "Tool results"] {
        output = output.assert_output_contains(&format!("  {label}\n"));
    }
    assert!(harness.model.requests().is_empty());
}

#[test]
fn editor_is_offered_custom_commands_and_a_mode_change_is_appended() {
    let command = "---\ndescription: Sorts tickets\n---\nSort them.";
    let harness = TestHarness::new(&[(".claude/commands/triage.md", command)]);
    let mut editor = MockEditor::open(&harness);
    editor.send_prompt("/triage");
    editor.assert_received(&["Sorts tickets"]);
    let params = json!({"sessionId": editor.session_id, "modeId": "auto"});
    editor.send_request("session/set_mode", params);
    editor.send_prompt("Again");
    editor.send_prompt("Once more");
    let requests = harness.model.requests();
    assert_eq!(requests[0]["messages"][0], requests[2]["messages"][0]);
    assert_eq!(requests[2].to_string().matches("changed the mode to auto").count(), 1);
}
