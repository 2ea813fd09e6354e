//! The keys that open and operate the rewind list, and the states that follow an undo.

use super::fixtures::{set_up_rewindable_conversation, set_up_undone_work};
use super::harness::TuiHarness;
use crate::conversation::{ConversationState, Event, RewindScope};
use crate::engine::{EngineCommand, Update};
use crate::id::CheckpointId;
use crate::tui::screens::ConversationsScreen;

const TITLE: &str = "Rewind to before a message";

#[test]
fn only_two_consecutive_escapes_open_the_list() {
    let mut harness = TuiHarness::new();
    set_up_rewindable_conversation(&mut harness);
    harness.press_keys(&["Esc", "x", "Esc", "Esc", "Backspace", "Esc"]);
    assert!(!harness.render_screen_text().contains(TITLE));
    harness.press_keys(&["Esc"]).assert_screen_contains(TITLE);
}

#[test]
fn selected_message_and_scope_are_sent_and_the_message_returns_to_the_composer() {
    let mut harness = TuiHarness::new();
    set_up_rewindable_conversation(&mut harness).press_keys(&["Esc", "Esc", "↓", "Enter"]);
    harness.app.handle_update(Update::Rejected("trees.md has a conflict".into()));
    harness.assert_screen_contains(TITLE).press_keys(&["Tab", "Enter"]);
    assert!(matches!(
        harness.take_commands().as_slice(),
        [
            EngineCommand::Rewind(CheckpointId(1), RewindScope::All),
            EngineCommand::Rewind(CheckpointId(1), RewindScope::Conversation),
        ]
    ));
    let state = Box::new(ConversationState::default());
    harness.app.handle_update(Update::Rewound { state, message: Some("Rename it".into()) });
    harness.assert_screen_contains("› Rename it");
    assert!(!harness.render_screen_text().contains("Bramley"));
}

#[test]
fn enter_does_not_resume_an_undone_work() {
    let mut harness = TuiHarness::new();
    assert!(set_up_undone_work(&mut harness).press_keys(&["Enter"]).take_commands().is_empty());
}

#[test]
fn conversation_list_selects_the_latest_other_conversation_with_a_message() {
    let mut harness = TuiHarness::new();
    let cx = &mut harness.app.cx;
    let send_message = |text: &str| {
        let mut log = cx.conversation_store.create_conversation();
        log.record(&[Event::UserMessage { text: text.into(), images: Vec::new() }]).unwrap();
        log.id().clone()
    };
    send_message("Order rootstock");
    let open_id = send_message("Count the trees");
    cx.conversation_id = Some(open_id);
    cx.conversation_store.create_conversation().save_draft("unsent").unwrap();
    cx.open_layer(ConversationsScreen::new(cx));
    harness.assert_screen_contains("▸ Order rootstock");
}
