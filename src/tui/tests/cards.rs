//! What a card shows, and what decides a pending one from the chat.

use std::assert_matches;

use super::fixtures::{set_up_long_batch, set_up_pending_batch, set_up_pending_command};
use super::harness::{TuiHarness, build_edit_operation, build_write_operation};
use crate::conversation::{CommandInitiator, DecisionResponse, Event};
use crate::engine::EngineCommand;
use crate::id::RunId;
use crate::shell::{CommandOutput, CommandRequest, Termination};
use crate::tui::app::AUTO_RELEASE_DELAY;
use crate::verify::{RunContext, TreeKind};
use crate::workspace::Hash;

#[track_caller]
fn assert_shortcut_opens_review(harness: &mut TuiHarness) {
    let screen = harness.render_screen_text();
    assert!(!screen.contains("Ctrl+Y"), "{screen}");
    assert_eq!(harness.press_keys(&["Ctrl+y"]).take_responses(), []);
    harness.assert_screen_contains("Review B1");
}

/// Returns whether a release is requested once its delay has elapsed.
fn is_released_after_delay(harness: &mut TuiHarness) -> bool {
    harness.app.cx.now += AUTO_RELEASE_DELAY;
    harness.render_frame();
    let commands = harness.take_commands();
    commands.iter().any(|command| matches!(command, EngineCommand::ReleaseDecision))
}

#[test]
fn visible_diff_is_approved_and_stays_in_transcript() {
    let mut harness = TuiHarness::new();
    set_up_pending_batch(&mut harness).assert_screen_contains("+ Start at the Bramley row.");
    assert_eq!(harness.press_keys(&["Ctrl+y"]).take_responses(), [DecisionResponse::Approve]);
    harness.apply_batch().assert_screen_contains("− Start at the east row.");
}

#[test]
fn diff_is_approved_only_in_a_terminal_that_fits_it() {
    assert_shortcut_opens_review(set_up_long_batch(&mut TuiHarness::new()));

    let mut harness = TuiHarness::new();
    set_up_long_batch(&mut harness).render_frame();
    harness.size = (160, 50);
    assert_eq!(harness.press_keys(&["Ctrl+y"]).take_responses(), [DecisionResponse::Approve]);
}

#[test]
fn abridged_card_shows_short_diffs_whole_and_the_start_of_long_ones() {
    let long_text = "weed\n".repeat(50);
    let files = [("a.txt", &*long_text), ("b.txt", "sow"), ("c.txt", "reap"), ("d.txt", "rest")];
    let operations = files.map(|(path, content)| build_write_operation(path, content));
    let mut harness = TuiHarness::new();
    harness.send_user_message("Go").propose_batch("Plan", &operations);
    for text in ["6 + weed", "…", "+ sow", "+ reap", "+ rest"] {
        harness.assert_screen_contains(text);
    }
}

#[test]
fn card_that_is_scrolled_away_or_covered_is_not_approved() {
    for key in ["PgUp", "Ctrl+o"] {
        let mut harness = TuiHarness::new();
        harness.send_user_message("Count").send_reply(&"tree\n\n".repeat(40));
        assert_shortcut_opens_review(set_up_pending_batch(&mut harness).press_keys(&[key]));
    }
}

#[test]
fn card_is_not_approved_before_its_diff_is_drawn() {
    let mut harness = TuiHarness::new();
    set_up_pending_batch(&mut harness).app.cx.now += AUTO_RELEASE_DELAY;
    assert_eq!(harness.press_key_immediately("Ctrl+y").take_responses(), []);
}

#[test]
fn card_omits_secret_files_and_very_long_lines() {
    for operation in [
        build_edit_operation("notes.txt", "short", &"walnut".repeat(400)),
        build_write_operation(".env", "TOKEN=walnut\n"),
    ] {
        let mut harness = TuiHarness::new();
        harness.size = (160, 50);
        harness.write_file("notes.txt", "short\n").send_user_message("Go");
        let screen = harness.propose_batch("Edit", &[operation]).render_screen_text();
        assert!(!screen.contains("walnut"), "{screen}");
        assert_shortcut_opens_review(&mut harness);
    }
}

#[test]
fn typed_message_is_feedback_unless_the_card_has_just_appeared() {
    let mut harness = TuiHarness::new();
    set_up_pending_command(&mut harness, "make frost").type_text("also rain");
    assert_matches!(
        &harness.press_key_immediately("Enter").take_commands()[..],
        [EngineCommand::SendMessage { text, .. }] if text == "also rain"
    );
    assert_eq!(
        harness.type_text("use the cache").press_keys(&["Enter"]).take_responses(),
        [DecisionResponse::Reject("use the cache".into())]
    );
}

#[test]
fn auto_mode_releases_the_card_only_if_it_stays_selected() {
    for (keys, expected) in [
        (&["Shift+Tab"][..], true),
        (&["Shift+Tab", "Shift+Tab"], false),
        (&["Enter", " ", "Shift+Tab"], false),
    ] {
        let mut harness = TuiHarness::new();
        set_up_pending_batch(&mut harness).press_keys(keys);
        assert_eq!(is_released_after_delay(&mut harness), expected, "{keys:?}");
    }
}

#[test]
fn release_does_not_apply_to_a_later_decision() {
    let mut harness = TuiHarness::new();
    set_up_pending_batch(&mut harness).press_keys(&["Shift+Tab"]);
    assert!(!is_released_after_delay(set_up_pending_command(&mut harness, "make frost")));
}

#[test]
fn run_on_the_old_code_shows_its_command_and_its_label_at_any_width() {
    let command = "python3 -m pytest tests/test_a.py";
    let mut harness = TuiHarness::new();
    harness.send_user_message("Fix it").send_events([
        Event::CommandStarted {
            request: CommandRequest::new(command),
            initiator: CommandInitiator::Check,
            fingerprint: Hash::from_content(""),
            context: RunContext {
                tree: TreeKind::BaselineSource,
                is_repeat: true,
                ..RunContext::default()
            },
        },
        Event::CommandFinished {
            run: RunId(1),
            output: CommandOutput::from_text(Termination::Exited(1), String::new()),
        },
    ]);
    for width in [60, 80, 200] {
        harness.size = (width, 24);
        harness
            .assert_screen_contains(command)
            .assert_screen_contains("again on the old code with the new tests");
    }
}
