//! Which commands ask for an approval in review mode, and how many approvals common tasks take.

use crate::harness::*;

const MODULE_SOURCE: &str = "def fathoms(feet):\n    return feet // 6\n";
const TEST_SOURCE: &str = "import unittest\nimport depth\n\n\nclass Depth(unittest.TestCase):\n    \
    def test_whole(self):\n        self.assertEqual(depth.fathoms(12), 2)\n";
const NEW_TEST: &str = "    def test_half(self):\n        \
    self.assertEqual(depth.fathoms(3), 0.5)\n\n    def test_whole";

/// Creates a git repository with a Python module and a test that Surety detects.
pub(crate) fn create_project() -> TestHarness {
    let harness = TestHarness::new(&[("depth.py", MODULE_SOURCE), ("test_depth.py", TEST_SOURCE)]);
    harness.commit_all();
    harness.run_shell("git config user.name T && git config user.email t@example.invalid");
    harness
}

/// Sends one prompt in a new session, and approves every request.
fn run_approving(
    harness: &TestHarness,
    expected_result: &str,
    responses: impl IntoIterator<Item = MockResponse>,
) -> MockEditor {
    harness.model.set_responses(responses);
    let mut editor = MockEditor::open(harness);
    editor.option_ids = vec!["approve"; 10];
    assert_eq!(editor.send_prompt(REQUEST), expected_result);
    editor
}

fn accept_project_checks(harness: &TestHarness) {
    let editor =
        run_approving(harness, "end_turn answered", [call_run_command("python3 -m unittest")]);
    editor.assert_received(&["request_permission", "test command"]);
}

#[test]
fn bug_fix_with_test_takes_two_approvals() {
    let harness = create_project();
    accept_project_checks(&harness);
    let editor = run_approving(
        &harness,
        "end_turn verified",
        [
            merge_calls([call_read_file("depth.py"), call_read_file("test_depth.py")]),
            merge_calls([
                call_run_command("git log --oneline -5 && grep -rn fathoms ."),
                call_run_command("python3 -m unittest -v 2>&1 | tail -20"),
            ]),
            call_propose_changes([build_edit("test_depth.py", "    def test_whole", NEW_TEST)]),
            call_run_command("python3 -m unittest test_depth.Depth.test_half"),
            call_propose_changes([build_edit("depth.py", "//", "/")]),
            call_run_command("python3 -m unittest 2>&1 | tail -5"),
            call_run_command("git diff"),
            call_tool("verify_work", json!({"change_type": "fix"})),
        ],
    );
    assert_eq!(editor.list_approvals(), ["B1 proposed: A change", "B2 proposed: A change"]);
    assert!(harness.model.get_new_messages(4).contains("FAILED"));
    // The verification reuses the agent's last run, so the check runs only on another tree.
    let check_title = json!("python3 -m unittest discover -v");
    let mut updates = editor.received_messages.iter().map(|message| &message["params"]["update"]);
    assert!(updates.all(|update| update["title"] != check_title));
}

#[test]
fn reviewing_and_committing_takes_one_approval() {
    let harness = create_project();
    accept_project_checks(&harness);
    harness.write_file("depth.py", MODULE_SOURCE.replace("//", "/"));
    let editor = run_approving(
        &harness,
        "end_turn answered",
        [
            merge_calls(
                ["git status", "git diff HEAD", "git log --oneline -5"].map(call_run_command),
            ),
            call_run_command("python3 -m unittest"),
            merge_calls(
                ["git add depth.py", "git commit -m 'Keep fractions'", "git status --short"]
                    .map(call_run_command),
            ),
        ],
    );
    assert_eq!(editor.list_approvals().len(), 1, "{:?}", editor.list_approvals());
    assert!(harness.model.get_new_messages(1).contains("+    return feet / 6"));
    assert_eq!(harness.run_shell("git log -1 --format=%s"), "Keep fractions\n");
}

#[test]
fn program_from_git_config_cannot_write_during_reading_command() {
    let harness = create_project();
    harness.write_file("depth.py", "changed\n");
    harness.run_shell("git config diff.external 'echo PROGRAM-RAN; touch marker; rm depth.py #'");
    harness.run_with_args(&[REQUEST], [call_run_command("git diff")]).assert_status("answered");
    assert!(harness.model.get_new_messages(1).contains("PROGRAM-RAN"));
    assert!(harness.has_file("depth.py") && !harness.has_file("marker"));
}

#[test]
fn command_that_may_write_or_names_private_file_asks() {
    let harness = create_project();
    harness.write_file(".env", "TOKEN=sloe-berry\n");
    harness.run_shell("echo diary > ../diary.txt; ln -s ../diary.txt link");
    for command in
        ["ls > list", "rg --pre rm x", "cat .env", "cat ../diary.txt", "cat link", "ls ~"]
    {
        let output = harness.run_with_args(&[REQUEST], [call_run_command(command)]);
        assert!(output.assert_status("pending").find_objects("command").is_empty(), "{command}");
    }
    harness
        .run_with_args(&["--no-sandbox", REQUEST], [call_run_command("ls")])
        .assert_status("pending");
    harness
        .run_with_args(&[REQUEST], [call_run_command("grep -r TOKEN .")])
        .assert_status("answered");
    assert!(!harness.model.serialize_requests().contains("sloe-berry"));
}

#[test]
fn approval_covers_other_spellings_until_command_changes_files() {
    let harness = TestHarness::new(&[("repro.sh", "echo ok\n"), ("bump.sh", "echo x >> n\n")]);
    let commands =
        ["sh repro.sh", "cd . && sh repro.sh 2>&1 | tail -3", "sh bump.sh", "sh bump.sh"];
    let editor = run_approving(&harness, "end_turn pending", commands.map(call_run_command));
    let expected = ["Run `sh repro.sh`?", "Run `sh bump.sh`?", "Run `sh bump.sh`?"];
    assert_eq!(editor.list_approvals(), expected);
}

#[test]
fn one_decision_applies_to_consecutive_commands_of_one_reply() {
    let harness = TestHarness::new(&[]);
    let network_call = call_tool("run_command", json!({"command": "touch c", "access": "network"}));
    let [first, reading, second] = ["touch a", "ls", "touch b"].map(call_run_command);
    harness.model.set_responses([
        merge_calls([first, reading, second, network_call]),
        call_run_command("touch b"),
    ]);
    let mut editor = MockEditor::open(&harness);
    editor.option_ids = vec!["reject"; 3];
    assert_eq!(editor.send_prompt(REQUEST), "end_turn answered");
    let expected = ["Run `touch a`, then `touch b`?", "Run `touch c`?", "Run `touch b`?"];
    assert_eq!(editor.list_approvals(), expected);
    assert_eq!(harness.model.get_new_messages(1).matches("The user declined").count(), 3);
}
