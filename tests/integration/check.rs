//! `surety check`: diagnostics, criterion flags, exit codes and `--since`.

use crate::harness::*;

const HEADING_SKIP_MARKDOWN: &str = "# Log\n\n### Dawn\n\nCalm sea.\n";

#[test]
fn diagnostics_are_printed_with_path_and_line() {
    let harness = TestHarness::new(&[
        ("log/a b.md", HEADING_SKIP_MARKDOWN),
        ("fine.md", "# Fine\n"),
        ("port.json", "{\n1}"),
    ]);
    let output = harness
        .run_surety(&["check"])
        .assert_exit_code(1)
        .assert_output_contains("PASSED structure of 1 more file");
    output
        .assert_output_contains("\nlog/a b.md:3: heading skips from level 1 to 3 [heading-skip]\n")
        .assert_output_contains("\nport.json:2: not valid JSON");
    harness.run_surety(&["check", "fine.md"]).assert_exit_code(0);
    harness
        .run_surety(&["check", "log", "*.json"])
        .assert_exit_code(1)
        .assert_output_contains("a b.md:3")
        .assert_output_contains("port.json:2");
}

#[test]
fn json_output_ends_with_result_object() {
    let output = TestHarness::new(&[("a.md", HEADING_SKIP_MARKDOWN)])
        .run_surety(&["check", "--json"])
        .assert_status("failed");
    let diagnostic = &output.find_rows("structure", "FAILED")[0]["problems"][0];
    assert_eq!((&diagnostic["rule"], &diagnostic["line"]), (&json!("heading-skip"), &json!(3)));
}

#[test]
fn each_flag_adds_a_criterion() {
    let harness =
        TestHarness::new(&[("a.md", HEADING_SKIP_MARKDOWN), ("board.md", "# Sea\n- [x] Row\n")]);
    harness
        .run_surety(&[
            "check",
            "--present",
            "Calm",
            "--absent",
            "--rough",
            "--command",
            "test -f a.md",
        ])
        .assert_exit_code(0);
    harness
        .run_surety(&["check", "--absent", "Calm"])
        .assert_exit_code(1)
        .assert_output_contains("\na.md:5: ");
    harness
        .run_surety(&["check", "a.md", "board.md", "--present", "Calm"])
        .assert_exit_code(1)
        .assert_output_contains("not found in board.md");
    harness
        .run_surety(&["check", "--command", "echo aground; exit 4"])
        .assert_exit_code(1)
        .assert_output_contains("exit 4: aground");
    harness.run_surety(&["check", "--card", "Row", "--list", "Sea", "--done"]).assert_exit_code(0);
    harness
        .run_surety(&["check", "board.md", "--card", "Row", "--list", "Sea"])
        .assert_exit_code(1)
        .assert_output_contains("box is [x]");
}

#[test]
fn usage_error_exits_2() {
    let harness = TestHarness::new(&[("a.md", HEADING_SKIP_MARKDOWN)]);
    harness
        .run_surety(&["check", "b.md", "--absent", "x"])
        .assert_exit_code(2)
        .assert_output_contains("b.md does not exist");
    harness
        .run_surety(&["check", ".."])
        .assert_exit_code(2)
        .assert_output_contains("outside the workspace");
    harness.run_surety(&["check", "--absent", ""]).assert_exit_code(2);
    harness
        .run_surety(&["check", "--card", "Row"])
        .assert_exit_code(2)
        .assert_output_contains("--list");
    harness.commit_all();
    harness
        .run_surety(&["check", "--since", "no-such-branch"])
        .assert_exit_code(2)
        .assert_output_contains("no-such-branch");
}

#[test]
fn since_fails_only_for_new_diagnostics_across_renames() {
    let harness = TestHarness::new(&[
        ("a.md", HEADING_SKIP_MARKDOWN),
        ("home.md", "![](map.png)\n"),
        ("map.png", "x"),
    ]);
    harness.commit_all();
    harness.run_shell("mkdir old && mv a.md old/b.md && echo Rain. >> old/b.md");
    harness
        .run_surety(&["check", "--since", "HEAD"])
        .assert_exit_code(0)
        .assert_output_contains("old/b.md:3: old: heading skips");
    harness.run_shell("rm map.png");
    harness
        .run_surety(&["check", "--since", "HEAD"])
        .assert_exit_code(1)
        .assert_output_contains("home.md:1: link to map.png");
}

#[test]
fn special_files_do_not_block_and_file_names_are_escaped() {
    let harness = TestHarness::new(&[("red\x1b[31m\nname.md", HEADING_SKIP_MARKDOWN)]);
    harness.run_shell("mkfifo pipe.md && ln -s . self && ln -s loop.md loop.md");
    let output = harness
        .run_surety(&["check"])
        .assert_exit_code(1)
        .assert_output_contains("red␛[31m␊name.md:3");
    assert!(!output.stdout.contains('\x1b'));
    harness
        .run_surety(&["check", "pipe.md", "--absent", "x"])
        .assert_exit_code(1)
        .assert_output_contains("not a regular file");
    harness
        .run_surety(&["check", "loop.md"])
        .assert_exit_code(2)
        .assert_output_contains("cannot be resolved");
}

#[test]
fn since_treats_all_diagnostics_as_new_before_first_commit() {
    let harness = TestHarness::new(&[("a.md", "# A\n")]);
    harness.run_shell("git init -q");
    harness.run_surety(&["check", "--since", "HEAD"]).assert_exit_code(0);
    harness.write_file("b.md", HEADING_SKIP_MARKDOWN.replace('\n', "\r"));
    harness
        .run_surety(&["check", "--since", "HEAD"])
        .assert_exit_code(1)
        .assert_output_contains("b.md:3: heading skips");
}

#[test]
fn report_is_colored_in_a_pipe_only_when_forced() {
    let harness = TestHarness::new(&[("note.md", HEADING_SKIP_MARKDOWN)]);
    let run_check = |variables: &[&str]| {
        let mut command = harness.build_command(&["check"]);
        command.envs(variables.iter().map(|name| (name, "1")));
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };
    assert!(run_check(&["CLICOLOR_FORCE"]).starts_with("\x1b[31mFAILED\x1b[0m "));
    assert!(run_check(&["CLICOLOR_FORCE", "NO_COLOR"]).starts_with("FAILED "));
    assert!(run_check(&[]).starts_with("FAILED "));
}
