//! The verdict on code comes from running the checks on the old and the new content.

use crate::harness::*;
use crate::verification::get_row_detail;

const MODULE_SOURCE: &str = "def fathoms(feet):\n    return feet // 6\n";
const TEST_SOURCE: &str = "import unittest\nimport depth\n\n\nclass Depth(unittest.TestCase):\n    \
    def test_whole(self):\n        self.assertEqual(depth.fathoms(12), 2)\n\n    \
    def test_half(self):\n        self.assertEqual(depth.fathoms(3), 0.5)\n";
const TEST_COMMAND: &str = "python3 -m unittest";

/// Creates a project with one passing test, one failing test and `check` as its standing check.
fn create_python_fixture(check: &str) -> TestHarness {
    let config = format!("checks = [{check:?}]");
    TestHarness::new(&[
        ("depth.py", MODULE_SOURCE),
        ("test_depth.py", TEST_SOURCE),
        (".surety/config.toml", &config),
    ])
}

fn propose_regression() -> MockResponse {
    call_propose_changes([build_edit("depth.py", "// 6", "// 7")])
}

fn verify_as(change_type: &str) -> MockResponse {
    call_tool("verify_work", json!({"change_type": change_type}))
}

fn propose_comment() -> MockResponse {
    call_propose_changes([build_edit("depth.py", "feet):", "feet):  # six feet")])
}

#[test]
fn standing_check_ignores_baseline_failure_and_reports_new_failure() {
    let harness = create_python_fixture(TEST_COMMAND);
    let output = harness.run_task([
        call_propose_changes([build_edit("depth.py", "feet):", "feet):  # six feet")]),
        call_verify_work([expect_present("depth.py", "six")]),
    ]);
    assert_eq!(output.assert_status("verified").find_objects("result")[0]["basis"], "tested");
    assert_eq!(harness.model.requests().len(), 3);
    let output = harness
        .run_task([propose_regression(), call_verify_work([expect_present("depth.py", "// 7")])])
        .assert_status("failed");
    let detail = get_row_detail(&output, "command", "FAILED");
    assert!(detail.contains("test_whole") && !detail.contains("test_half"), "{detail}");
    harness.run_surety(&["log", "last"]).assert_output_contains("Run on the old code:");
}

#[test]
fn fixing_failing_test_requires_no_other_criterion() {
    let output = create_python_fixture(TEST_COMMAND).run_task([
        call_propose_changes([build_edit("depth.py", "//", "/")]),
        call_verify_work([expect_command(TEST_COMMAND)]),
    ]);
    assert_eq!(output.assert_status("verified").find_objects("result")[0]["basis"], "fixed");
}

#[test]
fn skipping_or_replacing_failing_test_fails_verification() {
    let skip_edit = build_edit(
        "test_depth.py",
        "    def test_half",
        "    @unittest.skip('no')\n    def test_half",
    );
    let failing_test = "test_half(self):\n        self.assertEqual(depth.fathoms(3), 0.5)";
    let replacement =
        build_edit("test_depth.py", failing_test, "test_nothing(self):\n        pass");
    // A skip shows no effect either, so the agent has a row to fix.
    for (change, status) in [(skip_edit, "failed"), (replacement, "pending")] {
        let output = create_python_fixture(TEST_COMMAND)
            .run_task([
                call_propose_changes([change]),
                call_verify_work([expect_command(TEST_COMMAND)]),
            ])
            .assert_status(status);
        assert_eq!(output.find_rows("tests", "FAILED").len(), 1);
    }
}

#[test]
fn editing_check_script_needs_the_user() {
    let harness = create_python_fixture("sh all.sh");
    harness.write_file("all.sh", "grep -q '// 6' depth.py\n");
    let disable_check = call_propose_changes([build_edit("all.sh", "grep", "exit 0; grep")]);
    let output = harness
        .run_task([
            propose_regression(),
            disable_check,
            call_verify_work([expect_present("depth.py", "// 7")]),
        ])
        .assert_status("pending");
    assert!(get_row_detail(&output, "tests", "FAILED").contains("all.sh"));
}

#[test]
fn change_made_by_criterion_does_not_bypass_standing_checks() {
    let responses = [
        call_verify_work([expect_command("perl -pi -e s/6/7/ depth.py")]),
        call_verify_work([expect_present("depth.py", "// 7")]),
    ];
    let output = create_python_fixture(TEST_COMMAND).run_task(responses).assert_status("failed");
    assert!(get_row_detail(&output, "command", "FAILED").contains("test_whole"));
}

#[test]
fn timed_out_run_is_not_used_as_baseline() {
    let check = "sleep 1.3; grep -q '// 6' depth.py";
    let run_with_short_timeout =
        call_tool("run_command", json!({"command": check, "timeout_seconds": 1}));
    create_python_fixture(check)
        .run_task([
            run_with_short_timeout,
            propose_regression(),
            call_verify_work([expect_present("depth.py", "// 7")]),
        ])
        .assert_status("failed");
}

#[test]
fn output_file_rewritten_by_check_does_not_block_verification() {
    let harness = create_python_fixture("echo run >> results.txt");
    for (old, new) in [("// 6", "// 7"), ("// 7", "// 8")] {
        harness
            .run_task([
                call_propose_changes([build_edit("depth.py", old, new)]),
                call_verify_work([expect_present("depth.py", new)]),
            ])
            .assert_status("verified");
        assert_eq!(harness.model.requests().len(), 3);
    }
}

#[test]
fn check_that_modifies_files_is_rerun() {
    let harness = create_python_fixture("perl -pi -e 's/ +$//' depth.py");
    harness
        .run_task([
            call_propose_changes([build_edit("depth.py", "// 6", "// 7  ")]),
            call_verify_work([expect_present("depth.py", "// 7")]),
        ])
        .assert_status("verified");
    assert_eq!(harness.read_file("depth.py"), MODULE_SOURCE.replace('6', "7"));
}

#[test]
fn detected_check_finds_a_regression_unless_checks_are_turned_off() {
    for (config, status) in [("", "failed"), ("checks = []", "verified")] {
        let harness = create_python_fixture(TEST_COMMAND);
        harness.write_file(".surety/config.toml", config);
        let responses =
            [propose_regression(), call_verify_work([expect_present("depth.py", "// 7")])];
        harness.run_task(responses).assert_status(status);
    }
}

#[test]
fn test_written_after_the_fix_gives_fixed_basis_with_or_without_the_sandbox() {
    let test = "import unittest, depth\n\nclass Sign(unittest.TestCase):\n    \
        def test_sign(self):\n        self.assertEqual(depth.fathoms(-12), 2)\n";
    for arguments in [&["--yes", REQUEST][..], &["--yes", "--no-sandbox", REQUEST]] {
        let harness = create_python_fixture(TEST_COMMAND);
        let changes = [
            build_edit("depth.py", "return feet", "return abs(feet)"),
            build_write("test_sign.py", test),
        ];
        let output = harness
            .run_with_args(arguments, [call_propose_changes(changes), verify_as("fix")])
            .assert_status("verified");
        assert_eq!(output.find_objects("result")[0]["basis"], "fixed");
        assert!(get_row_detail(&output, "coverage", "PASSED").contains("test_sign"));
    }
}

#[test]
fn change_type_cannot_be_relaxed_by_the_agent() {
    let as_text = json!({"change_type": "text", "criteria": [expect_present("depth.py", "six")]});
    let responses = [propose_comment(), verify_as("fix"), call_tool("verify_work", as_text)];
    create_python_fixture(TEST_COMMAND).run_task(responses).assert_status("failed");
}

#[test]
fn changed_expectation_is_accepted_only_by_a_waiver() {
    let harness = create_python_fixture(TEST_COMMAND);
    let rewrite_test = call_propose_changes([build_edit("test_depth.py", "(12), 2", "(12), 1")]);
    let output = harness
        .run_task([propose_regression(), rewrite_test, verify_as("fix")])
        .assert_status("pending");
    assert!(get_row_detail(&output, "tests", "FAILED").contains("test_whole"));
    harness.resume_task([]).assert_status("pending");
    let output = harness
        .run_with_args(&["--resume", "last", "--yes", "--waive", "tests"], [])
        .assert_status("verified");
    assert_eq!(output.find_rows("tests", "WAIVED").len(), 1);
}

#[test]
fn check_without_a_usable_result_needs_the_user() {
    for (check, cause) in
        [("no-such-runner", "cannot start"), (". ./.env && test -n \"$TOKEN\"", "it opened .env")]
    {
        let harness = create_python_fixture(check);
        harness.write_file(".env", "TOKEN=walnut-cake\n");
        let output = harness
            .run_task([propose_comment(), call_verify_work([expect_present("depth.py", "six")])]);
        let detail = get_row_detail(&output.assert_status("pending"), "command", "FAILED");
        assert!(detail.contains(cause), "{detail}");
    }
}

#[test]
fn writes_and_processes_of_a_baseline_run_do_not_reach_the_workspace() {
    let check = "grep -q '// 6' depth.py || exit 1; rm test_depth.py; echo x > stray; sleep 600 & yes | head -c 5000000";
    let harness = create_python_fixture(check);
    harness.run_task([propose_regression(), verify_as("refactor")]).assert_status("failed");
    assert!(harness.has_file("test_depth.py") && !harness.has_file("stray"));
    assert!(harness.read_file("depth.py").contains("// 7"));
}

#[test]
fn kill_during_a_baseline_run_resumes_to_the_same_verdict() {
    let harness = create_python_fixture(
        "grep -q '// 6' depth.py || exit 1; test -e .git/resumed || sleep 600",
    );
    harness.commit_all();
    let child =
        harness.spawn_task(&["--yes", REQUEST], [propose_regression(), verify_as("refactor")]);
    wait_until("the baseline run starts", || {
        harness
            .run_surety(&["log", "last", "--json"])
            .find_objects("command")
            .iter()
            .any(|run| run["tree"] == "baseline")
    });
    drop(child);
    assert!(harness.read_file("depth.py").contains("// 7"));
    harness.write_file(".git/resumed", "");
    let output = harness.resume_task([verify_as("refactor")]).assert_status("failed");
    assert!(get_row_detail(&output, "command", "FAILED").starts_with("it passed before the work"));
}

#[test]
fn tests_that_a_source_change_keeps_from_running_need_the_user() {
    let guarded_test = "import unittest\ntry:\n    import chart\nexcept ImportError:\n    chart = None\n\n\
        @unittest.skipUnless(chart, 'optional')\nclass Chart(unittest.TestCase):\n    \
        def test_scale(self):\n        self.assertEqual(chart.SCALE, 2)\n";
    let harness = create_python_fixture(TEST_COMMAND);
    harness.write_file("chart.py", "SCALE = 2\n");
    harness.write_file("test_chart.py", guarded_test);
    let break_import = call_propose_changes([build_edit("chart.py", "SCALE", "import ink\nSCALE")]);
    let output = harness.run_task([break_import, verify_as("refactor")]).assert_status("pending");
    assert!(get_row_detail(&output, "tests", "FAILED").contains("test_scale"));
}

#[test]
fn removing_a_rust_module_from_the_build_does_not_fix_its_test() {
    // The harness has its own home directory, in which rustup has no toolchain.
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    let config = format!(
        "checks = ['PATH={toolchain}:$PATH CARGO_TARGET_DIR=target cargo test --offline --lib']"
    );
    let harness = TestHarness::new(&[
        ("Cargo.toml", "[package]\nname = \"ship\"\nedition = \"2024\"\n[workspace]\n"),
        (".gitignore", "target\nCargo.lock\n"),
        (".surety/config.toml", &config),
        ("src/lib.rs", "mod hull;\n\n#[test]\nfn sails() {}\n"),
        ("src/hull.rs", "#[test]\nfn floats() {\n    panic!();\n}\n"),
    ]);
    let remove_module = call_propose_changes([build_edit("src/lib.rs", "mod hull;\n", "")]);
    let output = harness.run_task([remove_module, verify_as("refactor")]).assert_status("pending");
    assert!(get_row_detail(&output, "tests", "FAILED").contains("hull::floats"));
}
