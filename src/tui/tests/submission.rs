//! Submitting drafts, and the background tasks that slash commands start.

use std::sync::mpsc;

use crossterm::event;

use super::fixtures::set_up_rebound_keys;
use super::harness::TuiHarness;
use crate::engine::EngineCommand;
use crate::tui::effect::Effect;

fn paste_text(harness: &mut TuiHarness, text: &str) {
    harness.app.handle_input(event::Event::Paste(text.to_owned()));
}

#[test]
fn multiline_paste_with_shell_prefix_is_a_message_even_after_recall() {
    const PASTE: &str = "!important\nrm notes.md";
    let mut harness = TuiHarness::new();
    paste_text(&mut harness, PASTE);
    let mut commands = harness.press_keys(&["Enter"]).take_commands();
    commands.extend(harness.send_user_message(PASTE).press_keys(&["↑", "Enter"]).take_commands());
    assert!(
        matches!(&commands[..], [EngineCommand::SendMessage { text: first, .. }, EngineCommand::SendMessage { text: second, .. }]
            if first == PASTE && second == PASTE),
        "{commands:?}"
    );
}

#[test]
fn typed_shell_prefix_runs_pasted_script_even_after_recall() {
    let mut harness = TuiHarness::new();
    paste_text(harness.type_text("!"), "make\nmake check");
    for keys in [&["Enter"][..], &["↑", "Enter"]] {
        let commands = harness.press_keys(keys).take_commands();
        assert!(
            matches!(&commands[..], [EngineCommand::RunShellCommand(script)] if script == "make\nmake check"),
            "{commands:?}"
        );
    }
}

#[test]
fn dropped_image_becomes_a_mention_except_in_a_command() {
    for (typed_text, expected) in
        [("See", "See @\"/a/b c.png\" "), ("!file ", "!file '/a/b c.png'")]
    {
        let mut harness = TuiHarness::new();
        paste_text(harness.type_text(typed_text), "'/a/b c.png'");
        assert_eq!(harness.app.chat.composer.text(), expected);
    }
}

#[test]
fn rebound_keys_replace_the_default_ones() {
    let mut harness = TuiHarness::new();
    set_up_rebound_keys(&mut harness).press_keys(&["a", "Enter", "b", "Shift+Tab", "Ctrl+s"]);
    let commands = harness.take_commands();
    assert!(
        matches!(&commands[..], [EngineCommand::SendMessage { text, .. }] if text == "a\nb"),
        "{commands:?}"
    );
}

#[test]
fn external_editor_result_replaces_draft() {
    let mut harness = TuiHarness::new();
    harness.type_text("prune").press_keys(&["Ctrl+g"]);
    let Some(Effect::EditContent { content, result_sender, .. }) = harness.app.cx.effects.pop()
    else {
        panic!("Ctrl+G did not request the editor");
    };
    assert_eq!(content, b"prune");
    result_sender.send(b"prune the pears\n".to_vec()).unwrap();
    harness.assert_screen_contains("› prune the pears");
}

#[test]
fn input_is_handled_while_a_task_blocks() {
    let mut harness = TuiHarness::new();
    let (sender, receiver) = mpsc::channel();
    harness.app.cx.spawn_task(move || receiver.recv(), |cx, message: &str| cx.show_info(message));
    harness.type_text("prune").assert_screen_contains("› prune");
    sender.send("Task finished").unwrap();
    harness.app.cx.join_tasks();
    harness.assert_screen_contains("Task finished");
}
