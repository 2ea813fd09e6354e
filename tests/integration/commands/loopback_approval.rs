//! Which commands may reach the user's servers on loopback, and what a refusal means for a verdict.

use std::io::Write;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::harness::*;

struct MockDatabase {
    port: u16,
    connection_count: Arc<AtomicUsize>,
}

impl MockDatabase {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let connection_count = Arc::new(AtomicUsize::new(0));
        let counter = connection_count.clone();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                counter.fetch_add(1, Ordering::SeqCst);
                client.write_all(b"row\n").ok();
            }
        });
        Self { port, connection_count }
    }

    /// The command `sh query` connects once, and succeeds even if that fails.
    fn create_harness(&self) -> TestHarness {
        let script = format!("bash -c 'cat </dev/tcp/127.0.0.1/{}' 2>&-; true\n", self.port);
        TestHarness::new(&[("query", &script)])
    }

    fn take_connection_count(&self) -> usize {
        self.connection_count.swap(0, Ordering::SeqCst)
    }
}

fn open_editor(harness: &TestHarness, mode: &str, responses: Vec<MockResponse>) -> MockEditor {
    harness.write_user_config(&format!("mode = '{mode}'"));
    harness.model.set_responses(responses);
    let mut editor = MockEditor::open(harness);
    editor.option_ids = vec!["approve"; 5];
    editor
}

fn call_with_loopback(command: &str) -> MockResponse {
    call_tool("run_command", json!({"command": command, "access": "loopback"}))
}

/// A work without a change needs no verdict.
fn call_add_note() -> MockResponse {
    call_propose_changes([build_write("note.txt", "tide")])
}

fn call_verify_note(commands: &[&str]) -> MockResponse {
    let criteria = commands.iter().map(|command| expect_command(command));
    call_verify_work(criteria.chain([expect_present("note.txt", "tide")]))
}

#[test]
fn yes_reaches_a_server_only_through_the_users_config_or_a_flag() {
    let database = MockDatabase::start();
    let harness = database.create_harness();
    harness.run_task([call_run_command("sh query"), call_with_loopback("sh query")]);
    assert!(harness.model.get_new_messages(1).contains(&format!("port {}", database.port)));
    assert!(harness.model.get_new_messages(2).contains("nobody is here to ask"));
    assert_eq!(database.take_connection_count(), 0);

    harness.run_with_args(&["--yes", "--allow-network", REQUEST], [call_run_command("sh query")]);
    assert_eq!(database.take_connection_count(), 1);
    for config in [format!("loopback_ports = [{}]", database.port), "allow = ['sh query']".into()] {
        harness.write_user_config(&config);
        harness.run_task([call_run_command("sh query")]);
        assert_eq!(database.take_connection_count(), 1, "{config}");
    }
}

#[test]
fn run_with_a_refused_port_is_no_verdict() {
    let database = MockDatabase::start();
    let harness = database.create_harness();
    let output = harness.run_task([call_add_note(), call_verify_note(&["sh query"])]);
    let rows = output.assert_status("pending").find_rows("command", "STALE");
    assert!(rows[0].to_string().contains(&format!("port {}", database.port)), "{rows:?}");
    assert_eq!(database.take_connection_count(), 0);
}

#[test]
fn criterion_of_the_user_reaches_a_server() {
    let database = MockDatabase::start();
    let responses = [call_add_note(), call_verify_note(&[])];
    (database.create_harness())
        .run_with_args(&["--yes", "--command", "sh query", REQUEST], responses)
        .assert_status("verified");
    assert!(database.take_connection_count() > 0);
}

#[test]
fn approved_command_reaches_a_server() {
    let database = MockDatabase::start();
    let harness = database.create_harness();
    let responses = vec![call_run_command("sh query"), call_run_command("sh query 2>&1")];
    let mut editor = open_editor(&harness, "review", responses);
    editor.send_prompt(REQUEST);
    assert_eq!(editor.list_approvals().len(), 1);
    assert_eq!(database.take_connection_count(), 2);
}

#[test]
fn one_approval_in_auto_mode_covers_later_commands_and_checks() {
    let database = MockDatabase::start();
    let harness = database.create_harness();
    let responses = vec![
        call_run_command("sh query"),
        call_with_loopback("sh query"),
        call_run_command("sh query a"),
        call_add_note(),
        call_verify_note(&["sh query b"]),
    ];
    let mut editor = open_editor(&harness, "auto", responses);
    assert_eq!(editor.send_prompt(REQUEST), "end_turn verified");
    assert_eq!(editor.list_approvals().len(), 1);
    assert_eq!(database.take_connection_count(), 3);
}

#[test]
fn verification_asks_once_for_checks_that_are_refused() {
    let database = MockDatabase::start();
    let harness = database.create_harness();
    let responses = vec![call_add_note(), call_verify_note(&["sh query a", "sh query b"])];
    let mut editor = open_editor(&harness, "auto", responses);
    assert_eq!(editor.send_prompt(REQUEST), "end_turn verified");
    assert_eq!(editor.list_approvals().len(), 1);
    editor.assert_received(&["request_permission", "your servers on loopback"]);
    assert_eq!(database.take_connection_count(), 2);
}
