//! The TUI in a real pseudo-terminal.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use rustix::process::{Pid, Signal, kill_process};

use crate::harness::*;

const SURETY_BINARY: &str = env!("CARGO_BIN_EXE_surety");
const WORKSPACE_FILES: &[(&str, &str)] = &[("hives.md", "# Hives\n\nThere are four.\n")];
const ENTER: &str = "\r";

struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    input_writer: Box<dyn Write + Send>,
    parser: Arc<Mutex<vt100::Parser>>,
}

impl Terminal {
    fn open(harness: &TestHarness, argv: &[&str], variables: &[(&str, &str)]) -> Self {
        let size = PtySize { rows: 30, cols: 110, ..PtySize::default() };
        let pty = portable_pty::native_pty_system().openpty(size).unwrap();
        let mut command = CommandBuilder::from_argv(argv.iter().map(Into::into).collect());
        command.env_clear();
        command.cwd(&harness.workspace);
        harness.build_environment().into_iter().for_each(|(name, value)| command.env(name, value));
        variables.iter().for_each(|(name, value)| command.env(name, value));
        let child = pty.slave.spawn_command(command).unwrap();

        let parser =
            vt100::Parser::new(size.rows.try_into().unwrap(), size.cols.try_into().unwrap(), 0);
        let parser = Arc::new(Mutex::new(parser));
        let mut output_reader = pty.master.try_clone_reader().unwrap();
        let shared_parser = parser.clone();
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output_reader.read(&mut bytes) {
                shared_parser.lock().unwrap().process(&bytes[..length]);
            }
        });
        Self { child, input_writer: pty.master.take_writer().unwrap(), master: pty.master, parser }
    }

    fn spawn_surety(harness: &TestHarness, arguments: &[&str]) -> Self {
        let mut terminal = Self::open(harness, &[&[SURETY_BINARY], arguments].concat(), &[]);
        terminal.wait_for_text("›");
        terminal
    }

    fn screen(&self) -> vt100::Screen {
        self.parser.lock().unwrap().screen().clone()
    }

    #[track_caller]
    fn wait_for_text(&mut self, text: &str) -> &mut Self {
        let start_time = Instant::now();
        while !self.screen().contents().contains(text) {
            assert!(
                start_time.elapsed().as_secs() < 60,
                "timed out waiting for {text:?} in\n{}",
                self.screen().contents()
            );
            std::thread::sleep(Duration::from_millis(5));
        }
        self
    }

    fn send_keys(&mut self, keys: &str) -> &mut Self {
        self.input_writer.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Sends `key` after the interval during which a new decision prompt ignores input.
    fn send_decision_key(&mut self, key: &str) -> &mut Self {
        std::thread::sleep(Duration::from_millis(350));
        self.send_keys(key)
    }

    fn send_signal(&self, signal: Signal) {
        let id = self.child.process_id().unwrap().try_into().unwrap();
        kill_process(Pid::from_raw(id).unwrap(), signal).unwrap();
    }

    fn is_restored(&self) -> bool {
        let screen = self.screen();
        let has_mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
        !(screen.alternate_screen()
            || screen.hide_cursor()
            || screen.bracketed_paste()
            || has_mouse)
    }

    #[track_caller]
    fn assert_restored_after_exit(&mut self) {
        wait_until("Surety exits", || self.child.try_wait().unwrap().is_some());
        wait_until("the terminal is restored", || self.is_restored());
        let flags = format!("{:?}", self.master.get_termios().unwrap().local_flags);
        assert!(flags.contains("ICANON"), "still in raw mode: {flags}");
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
        }
    }
}

fn propose_count_edit() -> MockResponse {
    call_propose_changes([build_edit("hives.md", "four", "five")])
}

#[test]
fn task_is_reviewed_verified_and_undone() {
    let harness = TestHarness::new(WORKSPACE_FILES);
    harness.model.set_responses([
        propose_count_edit(),
        call_verify_work([expect_present("hives.md", "five")]),
    ]);
    let mut terminal = Terminal::spawn_surety(&harness, &[]);
    terminal
        .send_keys("Count again\r")
        .wait_for_text("[ Review ]")
        .send_keys(ENTER)
        .wait_for_text("+ There are five.");
    assert_eq!(harness.read_file("hives.md"), WORKSPACE_FILES[0].1);
    terminal
        .send_decision_key("y")
        .wait_for_text("done and verified")
        .send_keys("\tkku")
        .wait_for_text("[ Redo ]");
    assert_eq!(harness.read_file("hives.md"), WORKSPACE_FILES[0].1);
    terminal.send_keys("\x03\x03").assert_restored_after_exit();
    terminal.wait_for_text("surety resume");
}

#[test]
fn rewind_stops_a_job_keeps_the_users_command_and_can_be_forked() {
    let harness = TestHarness::new(WORKSPACE_FILES);
    let job = json!({"command": "sleep 600", "background": true});
    harness.model.set_responses([
        call_tool("run_command", job),
        propose_count_edit(),
        call_verify_work([expect_present("hives.md", "five")]),
    ]);
    let mut terminal = Terminal::spawn_surety(&harness, &["--mode", "auto"]);
    terminal.send_keys("Count again\r").wait_for_text("done and verified");
    terminal.send_keys("!echo mine > own.txt\r").wait_for_text("A own.txt");
    // The key line offers to interrupt until the command's turn has ended.
    terminal.wait_for_text("Enter send").send_keys("/rewind\r").wait_for_text("M hives.md");
    terminal.send_keys(ENTER).wait_for_text("Stopped 1 background command");
    terminal.wait_for_text("› Count again");
    assert_eq!(harness.read_file("hives.md"), WORKSPACE_FILES[0].1);
    assert!(harness.has_file("own.txt"));

    terminal.send_keys("\x15/fork\r").wait_for_text("Forked from");
    terminal.send_keys("/rewind\r").wait_for_text("abandoned branch");
    terminal.send_keys(ENTER).wait_for_text("done and verified");
    assert!(harness.read_file("hives.md").contains("five"));
    assert_eq!(harness.run_surety(&["log"]).stdout.lines().count(), 2);
}

#[test]
fn undo_of_a_loss_withdraws_its_card() {
    let harness = TestHarness::new(WORKSPACE_FILES);
    harness.commit_all();
    harness.model.set_responses([
        propose_count_edit(),
        call_verify_work([expect_present("hives.md", "five")]),
        call_run_command("rm -rf .git/objects"),
    ]);
    Terminal::spawn_surety(&harness, &["--mode", "auto"])
        .send_keys("Count again\r")
        .wait_for_text("Accept the loss?")
        .send_decision_key("/undo\r")
        .wait_for_text("done and verified");
    assert_eq!(harness.run_shell("git status --short"), " M hives.md\n");
}

#[test]
fn external_editor_controls_terminal_and_its_edit_is_applied() {
    let harness = TestHarness::new(WORKSPACE_FILES);
    harness.model.set_responses([propose_count_edit()]);
    let editor =
        r#"f() { echo Which?; read word; printf '# Hives\n\nThere are %s.\n' "$word" > "$1"; }; f"#;
    let mut terminal = Terminal::open(&harness, &[SURETY_BINARY], &[("EDITOR", editor)]);
    terminal
        .wait_for_text("›")
        .send_keys("Count again\r")
        .wait_for_text("[ Review ]")
        .send_keys(ENTER)
        .wait_for_text("five");
    assert!(terminal.send_decision_key("e").wait_for_text("Which?").is_restored());
    terminal
        .send_keys("six\n")
        .wait_for_text("edited by you")
        .send_keys("y")
        .wait_for_text("applied");
    assert_eq!(harness.read_file("hives.md"), "# Hives\n\nThere are six.\n");
}

#[test]
fn signal_restores_terminal_and_saves_draft() {
    let harness = TestHarness::new(WORKSPACE_FILES);
    for (signal, draft) in [(Signal::TERM, "wax"), (Signal::HUP, "comb"), (Signal::INT, "smoke")] {
        let mut terminal = Terminal::spawn_surety(&harness, &[]);
        terminal.send_keys(draft).wait_for_text(draft).send_signal(signal);
        terminal.assert_restored_after_exit();
        Terminal::spawn_surety(&harness, &["resume", "last"])
            .wait_for_text(&format!("› {draft}"))
            .send_keys("\x15\x04")
            .assert_restored_after_exit();
    }
}

#[test]
fn suspend_restores_terminal_and_resume_redraws() {
    let harness = TestHarness::new(WORKSPACE_FILES);
    let script = r#""$0"; echo Suspended; read _; fg"#;
    let mut terminal = Terminal::open(&harness, &["bash", "-mc", script, SURETY_BINARY], &[]);
    assert!(
        terminal.wait_for_text("›").send_keys("wax\x1a").wait_for_text("Suspended").is_restored()
    );
    terminal
        .send_keys("\n")
        .wait_for_text("› wax")
        .send_keys("\x03\x03")
        .assert_restored_after_exit();
}

#[test]
fn rapid_key_input_is_not_dropped() {
    let harness = TestHarness::new(WORKSPACE_FILES);
    let message = "bee ".repeat(400);
    harness.model.set_responses([reply_text("Heard")]);
    Terminal::spawn_surety(&harness, &[]).send_keys(&format!("{message}\r")).wait_for_text("Heard");
    assert!(harness.model.serialize_requests().contains(message.trim()));
}

#[test]
fn paste_without_markers_is_one_draft() {
    let harness = TestHarness::new(WORKSPACE_FILES);
    harness.model.set_responses([reply_text("Heard")]);
    let mut terminal = Terminal::spawn_surety(&harness, &[]);
    terminal.send_keys("Rename:\rqueen\tto\rdrone\r").wait_for_text("drone");
    terminal.send_keys(ENTER).wait_for_text("Heard");
    assert!(harness.model.get_new_messages(0).contains("Rename:\nqueen\tto\ndrone"));
}

#[test]
fn typed_feedback_rejects_a_batch_and_auto_mode_releases_the_next() {
    let harness = TestHarness::new(&[WORKSPACE_FILES[0], ("count.txt", "Counted six")]);
    harness.model.set_responses([
        propose_count_edit(),
        call_propose_changes([build_edit("hives.md", "four", "six")]),
        call_verify_work([expect_present("hives.md", "six")]),
    ]);
    Terminal::spawn_surety(&harness, &[])
        .send_keys("Count again\r")
        .wait_for_text("+ There are five.")
        .send_decision_key("No, see @count.txt now\r")
        .wait_for_text("+ There are six.")
        .send_keys("\x1b[Z")
        .wait_for_text("done and verified");
    let messages = harness.model.get_new_messages(1);
    assert!(messages.contains("No, see") && messages.contains("Counted six"), "{messages}");
}

#[test]
fn feedback_on_a_rejected_check_reaches_the_model() {
    let harness =
        TestHarness::new(&[WORKSPACE_FILES[0], (".surety/config.toml", "checks = ['true']")]);
    harness.model.set_responses([
        propose_count_edit(),
        call_verify_work([expect_present("hives.md", "five")]),
    ]);
    let mut terminal = Terminal::spawn_surety(&harness, &["--mode", "auto"]);
    terminal
        .send_keys("Count again\r")
        .wait_for_text("standing check")
        .send_decision_key("Use make instead\r")
        .wait_for_text("rejected");
    wait_until("the feedback is sent", || harness.model.serialize_requests().contains("Use make"));
}

#[test]
fn invalid_key_binding_is_reported_with_the_config_path() {
    let harness = TestHarness::new(WORKSPACE_FILES);
    harness.write_user_config("keys.global.help = 'Ctrl+C'");
    Terminal::open(&harness, &[SURETY_BINARY], &[])
        .wait_for_text("config.toml: keys.global.help: Ctrl+C is also the key of global.cancel");
}

#[test]
fn conversations_are_searched_opened_and_deleted() {
    let harness = TestHarness::new(WORKSPACE_FILES);
    harness.run_with_args(&["About swarms"], [reply_text("They leave in May")]);
    harness.run_with_args(&["About mites"], [reply_text("Treat in August")]);
    let mut terminal = Terminal::spawn_surety(&harness, &["resume"]);
    terminal
        .wait_for_text("About swarms")
        .send_keys("mites\x18")
        .wait_for_text("again deletes")
        .send_keys("\x18")
        .wait_for_text("None matches");
    terminal
        .send_keys("\x15swarms\r")
        .wait_for_text("They leave in May")
        .send_keys("/export swarms.md\r")
        .wait_for_text("Saved as");
    assert!(harness.read_file("swarms.md").contains("They leave in May"));
    assert!(!harness.run_surety(&["log"]).stdout.contains("mites"));
}

#[test]
fn missing_terminal_error_suggests_run_command() {
    TestHarness::new(WORKSPACE_FILES)
        .run_surety(&[])
        .assert_exit_code(2)
        .assert_output_contains("surety run");
}
