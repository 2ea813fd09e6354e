//! Command approval, background jobs and secret redaction in `surety run`.

use super::fixture::{HOLD_LOCK_COMMAND, is_lock_held};
use crate::harness::*;

fn call_run_command_with(command: &str, key: &str, value: Value) -> MockResponse {
    call_tool("run_command", json!({"command": command, key: value}))
}

#[test]
fn without_yes_only_allowlisted_commands_run() {
    let harness = TestHarness::new(&[]);
    harness.write_user_config("allow = ['touch']");
    harness
        .run_with_args(
            &[REQUEST],
            [call_run_command("touch a"), call_run_command("touch b && mkdir c")],
        )
        .assert_status("pending");
    assert!(harness.has_file("a") && !harness.has_file("b"));
    harness.resume_task([]);
    assert!(harness.has_file("b") && harness.has_file("c"));
}

#[test]
fn access_is_granted_by_access_flags_not_by_yes() {
    let harness = TestHarness::new(&[]);
    let write_outside = || [call_run_command_with("touch ../outside", "access", json!("full"))];
    let request_network = || [call_run_command_with("touch inside", "access", json!("network"))];
    harness.run_task(write_outside().into_iter().chain(request_network()));
    assert!(
        harness.model.get_new_messages(1).contains("--no-sandbox") && !harness.has_file("inside")
    );
    harness.run_with_args(
        &["--yes", "--allow-network", REQUEST],
        write_outside().into_iter().chain(request_network()),
    );
    assert!(!harness.has_file("../outside") && harness.has_file("inside"));
    harness.run_with_args(&["--yes", "--no-sandbox", REQUEST], write_outside());
    assert!(harness.has_file("../outside"));
}

#[test]
fn kill_terminates_command_and_resume_does_not_rerun_it() {
    for flags in [&["--yes", REQUEST][..], &["--yes", "--no-sandbox", REQUEST]] {
        let harness = TestHarness::new(&[]);
        let command_line = format!("echo once >> count; {HOLD_LOCK_COMMAND}; touch up; sleep 600");
        let child = harness.spawn_task(flags, [call_run_command(&command_line)]);
        wait_until("the command has started", || harness.has_file("up"));
        drop(child);
        wait_until("the command has terminated", || !is_lock_held(&harness.workspace));
        harness.resume_task([call_run_command(&command_line)]).assert_status("pending");
        assert!(harness.model.get_new_messages(1).contains("not run again unasked"));
        assert_eq!(harness.read_file("count"), "once\n");
    }
}

#[test]
fn background_job_terminates_on_exit_and_is_not_evidence() {
    let harness = TestHarness::new(&[]);
    let start_job =
        |command_line: &str| call_run_command_with(command_line, "background", json!(true));
    let responses = [
        start_job(&format!("{HOLD_LOCK_COMMAND}; sleep 600")),
        call_run_command("until [ -s held ]; do sleep 0.01; done"),
        start_job("exit 3"),
        call_verify_work([expect_command("exit 3")]),
    ];
    assert_eq!(
        harness.run_task(responses).assert_status("failed").find_rows("command", "FAILED").len(),
        1
    );
    assert!(harness.model.get_new_messages(1).starts_with("J1 is running"));
    assert!(!is_lock_held(&harness.workspace));
}

#[test]
fn no_tool_sends_api_key_or_secret_to_model() {
    for flags in [&["--yes", REQUEST][..], &["--yes", "--no-sandbox", REQUEST]] {
        let harness = TestHarness::new(&[(".env", "TOKEN=gooseberry\n"), ("a.md", "# A\n")]);
        let responses = [
            call_run_command("env; cat .env"),
            call_tool("search", json!({"pattern": "TOKEN"})),
            call_read_file(".env"),
            call_propose_changes([build_edit(".env", "TOKEN=x", "y")]),
            call_propose_changes([json!({"op": "move", "path": ".env", "to": "plain"})]),
            call_verify_work([expect_absent("*", "TOKEN"), expect_command("! cat .env")]),
        ];
        let output = harness.run_with_args(flags, responses);
        for text in [harness.model.serialize_requests(), output.stdout] {
            assert!(!text.contains("gooseberry") && !text.contains(API_KEY), "{text}");
        }
        assert!(harness.model.is_exhausted());
    }
}

#[test]
fn suretyignore_change_takes_effect_immediately() {
    let harness = TestHarness::new(&[("pay.csv", "ann,51000\n"), ("a.md", "# A\n")]);
    let ignore_path = harness.workspace.join(".suretyignore");
    harness.run_task([
        call_read_file("a.md"),
        run_before_response(move || write_file(&ignore_path, "*.csv\n"), call_read_file("pay.csv")),
    ]);
    assert!(
        harness.model.get_new_messages(2).starts_with("Refused")
            && !harness.model.serialize_requests().contains("51000")
    );
}

#[test]
fn check_result_includes_failing_test_name() {
    let test_source =
        "import unittest\nclass Hive(unittest.TestCase):\n def test_hum(self): self.fail()\n";
    let harness = TestHarness::new(&[("test_hive.py", test_source)]);
    let output = harness
        .run_task([call_verify_work([expect_command("python3 -m unittest || true")])])
        .assert_status("failed");
    assert!(
        output.find_rows("command", "FAILED")[0]["detail"].as_str().unwrap().contains("test_hum")
    );
}

#[test]
fn home_credentials_are_masked_when_home_is_workspace() {
    let harness = TestHarness::new(&[
        (".config/gh/hosts.yml", "lingonberry"),
        (".npmrc", "_auth=cloudberry"),
    ]);
    harness.model.set_responses([
        call_run_command("mv .config open"),
        call_run_command("cat .config/gh/* open/gh/* .npmrc; env"),
    ]);
    let mut command = harness.build_command(&["run", "--yes", REQUEST]);
    command
        .env("HOME", &harness.workspace)
        .env("DATABASE_URL", "postgres://app:dewberry@localhost");
    ProcessOutput::from_command(command.env("DEPLOY_TOKEN", "barberry"));
    let messages = harness.model.get_new_messages(2);
    assert!(messages.contains("app:[secret]@") && !messages.contains("DEPLOY_TOKEN"), "{messages}");
    assert!(!harness.model.serialize_requests().contains("berry"), "{messages}");
}

#[test]
fn placeholder_copy_of_masked_file_fails_exists_criterion() {
    let harness = TestHarness::new(&[(".gitignore", ".env*\n"), (".env", "TOKEN=sloe-berry\n")]);
    // The sleep lets the secret file scan run before the command exits.
    let copy_secret = call_run_command("cp .env .env.old; sleep 0.2");
    let output = harness
        .run_task([copy_secret, call_verify_work([json!({"kind": "exists", "file": ".env.old"})])]);
    output.assert_status("failed").assert_output_contains(".env.old holds a stand-in");
}

#[test]
fn check_failing_without_secrets_names_the_secret_file() {
    let config_file = (".surety/config.toml", "checks = ['grep -q TOKEN .env']");
    let harness = TestHarness::new(&[config_file, (".env", "TOKEN=sloe-berry\n")]);
    harness
        .run_task([
            call_propose_changes([build_write("a.md", "A\n")]),
            call_verify_work([expect_present("a.md", "A")]),
        ])
        .assert_status("pending")
        .assert_output_contains("it opened .env, which the sandbox hides");
}
