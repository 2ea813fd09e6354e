//! `surety audit` and the hooks verify changes that were made outside Surety.

use std::fs::File;

use crate::harness::*;
use crate::verification::get_row_detail;

const SOURCE: &str =
    "def fathoms(feet):\n    return feet // 6\n\n\ndef knots(speed):\n    return speed\n";
const TESTS: &str = "import unittest, depth\n\n\nclass Depth(unittest.TestCase):\n    \
    def test_whole(self):\n        self.assertEqual(depth.fathoms(12), 2)\n";
const NEW_TEST: &str =
    "\n    def test_sign(self):\n        self.assertEqual(depth.fathoms(-6), 1)\n";

fn create_repository() -> TestHarness {
    let harness = TestHarness::new(&[("depth.py", SOURCE), ("test_depth.py", TESTS)]);
    harness.commit_all();
    harness
}

/// Also commits the executable `script` at `path`, and a config whose only check is `check`.
fn create_repository_with_script(path: &str, script: &str, check: &str) -> TestHarness {
    let harness = create_repository();
    harness.write_file(path, script);
    harness.write_file(".surety/config.toml", format!("checks = ['{check}']"));
    harness.run_shell(&format!("chmod +x {path}"));
    run_git(&harness, "add -A");
    run_git(&harness, "commit -qm script");
    harness
}

fn add_regression(harness: &TestHarness) {
    harness.write_file("depth.py", SOURCE.replace('6', "7"));
}

fn run_git(harness: &TestHarness, arguments: &str) {
    harness.run_shell(&format!("git -c user.name=a -c user.email=a@example.invalid {arguments}"));
}

fn run_audit(harness: &TestHarness, arguments: &[&str]) -> ProcessOutput {
    harness.run_surety(&[&["audit", "--json"], arguments].concat())
}

fn run_hook_with_input(harness: &TestHarness, event: &str, input: &str) -> ProcessOutput {
    let path = harness.home.join("input.json");
    write_file(&path, input);
    let mut command = harness.build_command(&["hook", event]);
    ProcessOutput::from_command(command.stdin(File::open(path).unwrap()))
}

fn run_hook(harness: &TestHarness, event: &str, session_id: &str) -> ProcessOutput {
    let input = json!({"session_id": session_id, "cwd": harness.workspace});
    run_hook_with_input(harness, event, &input.to_string())
}

#[test]
fn audit_reports_the_basis_and_the_hunks_that_no_test_notices() {
    let harness = create_repository();
    let source = SOURCE.replace("feet //", "abs(feet) //").replace("return speed", "return +speed");
    harness.write_file("depth.py", source + "\n# The end\n");
    harness.write_file("test_depth.py", [TESTS, NEW_TEST].concat());
    harness.write_file("README.md", "# Depth\n");
    let output = run_audit(&harness, &[]).assert_status("verified");
    assert_eq!(output.find_objects("result")[0]["basis"], "fixed");
    assert_eq!(
        get_row_detail(&output, "untested", "NOTE"),
        "2 of 2 changed hunks probed; no test fails without depth.py:6"
    );
    harness.run_surety(&["log", "last"]).assert_exit_code(2);
}

#[test]
fn change_type_demands_a_failing_test_only_if_it_is_given() {
    let harness = create_repository();
    harness.write_file("depth.py", SOURCE.replace("// 6", "// 2 // 3"));
    run_audit(&harness, &["--probe-seconds", "0"]).assert_status("verified");
    run_audit(&harness, &["--change-type", "fix"]).assert_status("failed");
}

#[test]
fn branch_is_compared_with_the_merge_base_and_cannot_turn_checks_off() {
    let harness = create_repository();
    run_git(&harness, "branch base");
    add_regression(&harness);
    harness.write_file(".surety/config.toml", "checks = []");
    run_git(&harness, "add -A");
    run_git(&harness, "commit -qm change");
    run_audit(&harness, &[]).assert_exit_code(3);
    let output = run_audit(&harness, &["--since", "base"]).assert_status("failed");
    assert!(get_row_detail(&output, "command", "FAILED").contains("test_whole"));
}

#[test]
fn changes_cannot_turn_structure_rules_off() {
    let harness = create_repository();
    run_hook(&harness, "start", "a").assert_exit_code(0);
    harness.write_file("guide.md", "# Guide\n\n[Units](units.md)\n");
    harness.write_file(".surety/config.toml", "[structure]\nexclude = ['*.md']");
    run_hook(&harness, "stop", "a").assert_exit_code(2);
    run_audit(&harness, &[]).assert_status("failed");
    harness.run_shell("echo .surety >> .git/info/exclude");
    run_audit(&harness, &[]).assert_exit_code(0);
    run_git(&harness, "add -Af .surety");
    run_audit(&harness, &[]).assert_status("failed");
}

#[test]
fn executable_check_script_runs_on_the_baseline() {
    let script = "#!/bin/sh\ngrep -q '// 6' depth.py\n";
    let harness = create_repository_with_script("check.sh", script, "./check.sh");
    harness.write_file("check.sh", "#!/bin/sh\ngrep -q '// [6]' depth.py\n");
    run_audit(&harness, &[]).assert_status("verified");
}

#[test]
fn change_of_the_executable_bit_is_audited_unless_git_ignores_it() {
    let harness = create_repository_with_script("start.sh", "#!/bin/sh\n", "test -x start.sh");
    let unchanged_exit_code = run_audit(&harness, &[]).exit_code;
    harness.run_shell("chmod -x start.sh");
    run_audit(&harness, &[]).assert_status("failed");
    run_git(&harness, "config core.fileMode false");
    assert_eq!(run_audit(&harness, &[]).exit_code, unchanged_exit_code);
}

#[test]
fn changed_expectation_stays_text_in_both_reports() {
    let harness = create_repository();
    add_regression(&harness);
    harness.write_file("test_depth.py", TESTS.replace("(12), 2)", "(12), 1, '``` <b>')"));
    harness.write_file("<a|b>.json", "{");
    let arguments = ["--markdown", "../audit.md", "--junit", "../audit.xml"];
    run_audit(&harness, &arguments).assert_status("failed");
    let markdown = harness.read_file("../audit.md");
    assert!(markdown.contains(r"\<a\|b\>.json") && markdown.contains("\n````\n"), "{markdown}");
    assert!(harness.read_file("../audit.xml").contains("&lt;a|b&gt;.json"));
    harness.run_shell("rm *.json");
    run_audit(&harness, &[]).assert_status("pending");
    run_audit(&harness, &["--waive", "tests", "--probe-seconds", "0"]).assert_status("verified");
}

#[test]
fn code_without_any_check_needs_the_user() {
    let harness = TestHarness::new(&[("depth.py", SOURCE)]);
    harness.commit_all();
    add_regression(&harness);
    run_audit(&harness, &[]).assert_status("pending").assert_output_contains("no check that runs");
}

#[test]
fn unusable_baseline_is_an_error_that_names_the_cause() {
    let assert_error = |harness: &TestHarness, arguments: &[&str], cause: &str| {
        run_audit(harness, arguments).assert_exit_code(2).assert_output_contains(cause);
    };
    assert_error(&TestHarness::new(&[]), &[], "not in a git repository");
    let harness = create_repository();
    assert_error(&harness, &["--since", "nowhere"], "`nowhere`");
    harness.run_shell("git rev-parse HEAD > .git/shallow");
    assert_error(&harness, &["--since", "origin/main"], "shallow clone");
    harness.run_shell("git rev-parse HEAD > .git/MERGE_HEAD");
    assert_error(&harness, &[], "a merge is in progress");
}

#[test]
fn stop_hook_refuses_three_times_and_then_tells_the_user() {
    let harness = TestHarness::new(&[("depth.py", SOURCE), ("test_depth.py", TESTS)]);
    run_hook(&harness, "start", "a").assert_exit_code(0);
    add_regression(&harness);
    for _ in 0..3 {
        run_hook(&harness, "stop", "a").assert_exit_code(2).assert_output_contains("test_whole");
        // Codex sends a refusal as a new prompt.
        run_hook(&harness, "start", "a").assert_exit_code(0);
    }
    run_hook(&harness, "stop", "a").assert_exit_code(0).assert_output_contains("gave up");
    run_hook(&harness, "start", "a");
    assert_eq!(run_hook(&harness, "stop", "a").assert_exit_code(0).stdout, "");
}

#[test]
fn stop_hook_finds_its_workspace_from_a_subdirectory_and_names_another_agent() {
    let harness = create_repository();
    run_hook(&harness, "start", "a");
    run_hook(&harness, "start", "b");
    add_regression(&harness);
    harness.write_file("notes/a.md", "# A\n");
    let input = json!({"session_id": "a", "cwd": harness.workspace.join("notes")}).to_string();
    run_hook_with_input(&harness, "stop", &input)
        .assert_exit_code(2)
        .assert_output_contains("Another agent");
    harness.write_file("test_depth.py", TESTS.replace("(12), 2", "(12), 1"));
    run_hook(&harness, "stop", "a")
        .assert_exit_code(0)
        .assert_output_contains("only you can decide");
}

#[test]
fn hook_never_blocks_on_its_own_error() {
    let harness = create_repository();
    run_hook_with_input(&harness, "stop", "{").assert_exit_code(0).assert_output_contains("JSON");
    run_hook(&harness, "stop", "a").assert_exit_code(0).assert_output_contains("not recorded");
    harness.write_file(".surety/config.toml", "checks = 1");
    run_hook(&harness, "start", "a").assert_exit_code(0).assert_output_contains("config.toml");
}

#[test]
fn installation_is_idempotent_and_its_removal_restores_the_settings() {
    let path = ".gemini/settings.json";
    let settings = "{\n  // Mine\n  \"hooks\": {\n    \"AfterAgent\": [\n      \
        {\"hooks\": [{\"command\": \"say done\"}]}\n    ]\n  }\n}\n";
    let harness = TestHarness::new(&[(path, settings)]);
    let run = |action| harness.run_surety(&["hook", action, "gemini"]).assert_exit_code(0);
    run("install").assert_output_contains("+    \"BeforeAgent\"").assert_output_contains("900000");
    let installed = harness.read_file(path);
    assert!(installed.contains("// Mine") && installed.contains("say done"), "{installed}");
    run("install");
    assert_eq!(harness.read_file(path).matches("hook stop").count(), 1);
    run("uninstall");
    assert_eq!(harness.read_file(path), settings);

    for invalid in ["{\"hooks\": ", "{\"hooks\": []}"] {
        harness.write_file(path, invalid);
        harness.run_surety(&["hook", "install", "gemini"]).assert_exit_code(2);
        assert_eq!(harness.read_file(path), invalid);
    }
}
