//! The decisions and engine commands that keys and clicks produce.

use std::assert_matches;

use crossterm::event;

use super::fixtures::{
    set_up_failed_verification, set_up_nested_review, set_up_passed_verification,
    set_up_pending_batch, set_up_pending_command, set_up_pending_question,
};
use super::harness::{TuiHarness, build_write_operation};
use crate::change::{Amendment, HunkSelection};
use crate::conversation::{DecisionResponse, Event, StopReason};
use crate::engine::{EngineCommand, Update};
use crate::id::{BatchId, CriterionId};
use crate::session::UndoTarget;
use crate::tui::effect::Effect;
use crate::workspace::RelPath;

#[test]
fn keys_within_input_guard_interval_do_not_answer_decision() {
    let mut harness = TuiHarness::new();
    set_up_pending_batch(&mut harness)
        .press_key_immediately("Ctrl+y")
        .press_key_immediately("Ctrl+n");
    harness
        .press_keys(&["y", "n", "Enter"])
        .press_key_immediately("Enter")
        .type_text("yes")
        .assert_screen_contains("Review B1");
    assert_eq!(harness.take_responses(), [DecisionResponse::Reject("yn".into())]);
    assert_eq!(harness.press_keys(&["y"]).take_responses(), [DecisionResponse::Approve]);
}

#[test]
fn excluded_files_and_hunks_are_sent_as_amendments() {
    let mut harness = TuiHarness::new();
    set_up_pending_batch(&mut harness)
        .press_keys(&["Enter", " ", "Tab", " ", "y"])
        .assert_screen_contains("Nothing is kept");
    let build_amendment =
        |path, selection| Amendment { path: RelPath::new(path).unwrap(), selection };
    let expected = vec![
        build_amendment("sign.txt", HunkSelection::Nothing),
        build_amendment("trees.md", HunkSelection::Hunks(vec![1])),
    ];
    assert_eq!(
        harness.press_keys(&["Tab", "Tab", " ", "y"]).take_responses(),
        [DecisionResponse::Amend(expected)]
    );
}

#[test]
fn click_in_file_tree_toggles_a_file_but_not_a_directory() {
    let mut harness = TuiHarness::new();
    set_up_nested_review(&mut harness).render_frame();
    harness.press_keys(&["g"]).click_position(1, 4).click_position(1, 5);
    let path = RelPath::new("src/harvest/report.rs").unwrap();
    assert_eq!(
        harness.press_keys(&["y"]).take_responses(),
        [DecisionResponse::Amend(vec![Amendment { path, selection: HunkSelection::Nothing }])]
    );
}

#[test]
fn screen_closes_when_its_decision_is_no_longer_pending() {
    let mut harness = TuiHarness::new();
    set_up_pending_command(&mut harness, "make frost")
        .press_keys(&["Enter"])
        .send_events([Event::DecisionMade(DecisionResponse::Approve)]);
    set_up_pending_command(&mut harness, "make trouble")
        .press_keys(&["y"])
        .assert_screen_contains("› y");
    assert_eq!(harness.take_responses(), []);
}

#[test]
fn approving_truncated_command_opens_it_instead() {
    let mut harness = TuiHarness::new();
    set_up_pending_command(&mut harness, &format!("make trouble{}make frost", "\n".repeat(40)));
    assert_eq!(
        harness
            .press_keys(&["Ctrl+y"])
            .assert_screen_contains("$ make trouble")
            .assert_screen_contains("↓ more")
            .take_responses(),
        []
    );
    assert_eq!(
        set_up_pending_command(&mut TuiHarness::new(), "make frost")
            .press_keys(&["Ctrl+y"])
            .take_responses(),
        [DecisionResponse::Approve]
    );
}

#[test]
fn digit_selects_option_and_enter_submits_it() {
    let mut harness = TuiHarness::new();
    assert_eq!(
        set_up_pending_question(&mut harness).press_keys(&["Enter", "2"]).take_responses(),
        []
    );
    assert_eq!(
        harness.press_keys(&["Enter"]).take_responses(),
        [DecisionResponse::Text("After the harvest".into())]
    );
}

#[test]
fn buttons_and_footer_hints_respond_to_clicks() {
    let mut harness = TuiHarness::new();
    assert!(matches!(
        set_up_passed_verification(&mut harness).click_text("Undo").take_commands()[..],
        [EngineCommand::Undo(UndoTarget { batch: Some(BatchId(1)), .. })]
    ));
    harness
        .click_text("Diff")
        .assert_screen_contains("+ The Bramley row")
        .click_text("back")
        .assert_screen_contains("[ Diff ]");
}

#[test]
fn failed_check_opens_its_location_and_can_be_waived() {
    let mut harness = TuiHarness::new();
    set_up_failed_verification(&mut harness).press_keys(&["Tab", "Enter", "Enter"]);
    harness.app.cx.join_tasks();
    let effect = harness.app.cx.effects.pop();
    assert!(
        matches!(&effect, Some(Effect::Edit { file, line: Some(1) }) if file.ends_with("map.txt")),
        "{effect:?}"
    );
    assert!(matches!(
        harness.press_keys(&["w"]).take_commands()[..],
        [EngineCommand::WaiveCriterion(CriterionId(1))]
    ));
}

#[test]
fn rejected_input_is_restored_to_composer() {
    let mut harness = TuiHarness::new();
    harness
        .type_text("/rond prune")
        .press_keys(&["Enter"])
        .assert_screen_contains("no command /rond")
        .assert_screen_contains("› /rond prune");
    harness.press_keys(&["Ctrl+c"]).type_text("/etc/hosts is wrong").press_keys(&["Enter"]);
    assert!(matches!(harness.take_commands()[..], [EngineCommand::SendMessage { .. }]));
    harness.app.handle_update(Update::Rejected("no".into()));
    harness.assert_screen_contains("› /etc/hosts is wrong");
}

#[test]
fn scroll_position_is_stable_while_reply_streams() {
    let mut harness = TuiHarness::new();
    let build_delta = |range: std::ops::Range<usize>| Event::ReplyDelta {
        text: range.map(|number| format!("tree {number}\n\n")).collect(),
        reasoning: String::new(),
    };
    let expected = harness
        .send_user_message("Count")
        .send_events([build_delta(0..50)])
        .press_keys(&["PgUp"])
        .render_screen_text();
    assert_eq!(harness.send_events([build_delta(50..99)]).render_screen_text(), expected);
    harness.press_keys(&["Ctrl+f"]).type_text("tree 3").assert_screen_contains("tree 3");
}

#[test]
fn discarded_reply_is_removed_from_transcript() {
    let build_delta =
        |text: &str| Event::ReplyDelta { text: text.into(), reasoning: String::new() };
    let mut harness = TuiHarness::new();
    harness
        .send_user_message("Why?")
        .send_events([build_delta("First\n\ntry\n")])
        .assert_screen_contains("First");
    let screen = harness
        .send_events([Event::ReplyDiscarded, build_delta("A second and longer try")])
        .render_screen_text();
    assert!(screen.contains("A second") && !screen.contains("First"), "{screen}");
}

#[test]
fn copy_key_cycles_through_code_blocks() {
    let mut harness = TuiHarness::new();
    harness
        .send_user_message("How?")
        .send_reply("```\ndig\n```\nthen\n```\nsow\n```")
        .press_keys(&["Tab", "b", "b"]);
    assert_matches!(
        &harness.app.cx.effects[..],
        [Effect::Copy(first), Effect::Copy(second)] if first == "dig\n" && second == "sow\n"
    );
}

#[test]
fn large_diffs_and_pastes_are_not_truncated() {
    let lines: String = (1..=100_000).map(|number| format!("row {number}\n")).collect();
    let mut harness = TuiHarness::new();
    harness.send_user_message("Go").propose_batch(
        "Much",
        &[
            build_write_operation("a.txt", &lines),
            build_write_operation("b.txt", &("x".repeat(1 << 20) + "END")),
        ],
    );
    harness
        .press_keys(&["Enter", "Ctrl+f"])
        .app
        .handle_input(event::Event::Paste("row 100000".into()));
    harness
        .assert_screen_contains("100000 + row 100000")
        .press_keys(&["Esc", "G"])
        .assert_screen_contains("xEND")
        .press_keys(&["Esc"]);

    let paste = lines.repeat(10);
    harness
        .send_events([Event::Stopped(StopReason::AwaitingInput)])
        .app
        .handle_input(event::Event::Paste(paste.clone()));
    assert!(harness.assert_screen_contains("[Text 1: 1000000 lines]").take_commands().is_empty());
    assert_matches!(
        &harness.press_keys(&["Enter"]).take_commands()[..],
        [EngineCommand::SendMessage { text, .. }] if *text == paste
    );
    harness.send_user_message(&paste).assert_screen_contains("1000000 lines in all");
}
