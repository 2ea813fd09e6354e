//! The footer's input field, for a search query or for feedback on a rejection.

use crossterm::event::KeyEvent;

use super::action::{Action, KeyHint, KeyScope};
use super::composer::Composer;
use super::context::{Layer, UiContext};
use super::key_name::format_key_name;
use crate::conversation::DecisionResponse;
use crate::id::DecisionId;

/// The actions that a prompt handles. Keys bound to any other action edit its text.
const PROMPT_ACTIONS: [Action; 9] = [
    Action::Back,
    Action::Cancel,
    Action::Send,
    Action::NewLine,
    Action::Undo,
    Action::Up,
    Action::Down,
    Action::PageUp,
    Action::PageDown,
];

/// An input field that receives keys instead of the top layer.
pub(crate) struct Prompt {
    pub composer: Composer,
    /// The decision that the feedback rejects, or `None` for a search prompt.
    rejected_decision: Option<DecisionId>,
}

impl Prompt {
    pub(crate) fn for_search(query: &str, layer: &mut dyn Layer, cx: &mut UiContext) -> Self {
        let mut prompt = Self { composer: Composer::new(""), rejected_decision: None };
        prompt.handle_paste(query, layer, cx);
        prompt
    }

    pub(crate) fn for_feedback(id: DecisionId) -> Self {
        Self {
            composer: Composer::new("What should be different? This can be left empty"),
            rejected_decision: Some(id),
        }
    }

    pub(crate) fn label(&self) -> &'static str {
        if self.rejected_decision.is_some() { "feedback " } else { "find " }
    }

    pub(crate) fn list_hints(&self) -> Vec<KeyHint> {
        let create_hint = |action| KeyHint::new(KeyScope::Composer, action);
        match self.rejected_decision {
            Some(_) => {
                vec![
                    create_hint(Action::Send).with_label("reject"),
                    KeyHint::new_line(),
                    KeyHint::back(),
                ]
            }
            None => vec![
                create_hint(Action::Send).with_label("next"),
                create_hint(Action::Up).with_label("above"),
                create_hint(Action::Down).with_label("below"),
                KeyHint::back().with_label("close"),
            ],
        }
    }

    /// Returns whether the prompt stays open.
    pub(crate) fn handle_key(
        &mut self,
        key: KeyEvent,
        layer: &mut dyn Layer,
        cx: &mut UiContext,
    ) -> bool {
        let key_name = format_key_name(key);
        match cx.keymap.find_action(&[KeyScope::Composer, KeyScope::Global], &key_name) {
            Some(action) if PROMPT_ACTIONS.contains(&action) => {
                self.handle_action(action, layer, cx)
            }
            _ => {
                let previous_text = self.composer.input.text();
                self.composer.handle_key(key);
                if self.composer.input.text() != previous_text {
                    self.update_search(layer, cx);
                }
                true
            }
        }
    }

    /// Returns whether the prompt stays open.
    pub(crate) fn handle_action(
        &mut self,
        action: Action,
        layer: &mut dyn Layer,
        cx: &mut UiContext,
    ) -> bool {
        match (action, self.rejected_decision) {
            (Action::Back | Action::Cancel, _) => {
                layer.search_text("", cx);
                return false;
            }
            (Action::Send, Some(id)) => {
                cx.submit_decision(id, DecisionResponse::Reject(self.composer.take_text()));
                return false;
            }
            (Action::NewLine, Some(_)) => self.composer.input.insert_text("\n"),
            (Action::Up | Action::Down, Some(_)) => {
                _ = self.composer.input.move_cursor_vertically(action == Action::Up)
            }
            (Action::Undo, _) => self.composer.input.undo_edit(),
            (Action::Up, None) => _ = layer.handle_action(Action::PreviousMatch, cx),
            (Action::Down, None) => _ = layer.handle_action(Action::NextMatch, cx),
            (Action::Send, None) => _ = layer.handle_action(Action::RepeatSearch, cx),
            (Action::NewLine, None) => {}
            _ => _ = layer.handle_action(action, cx),
        }
        true
    }

    pub(crate) fn handle_paste(&mut self, text: &str, layer: &mut dyn Layer, cx: &mut UiContext) {
        self.composer.insert_paste(text);
        self.update_search(layer, cx);
    }

    fn update_search(&self, layer: &mut dyn Layer, cx: &mut UiContext) {
        if self.rejected_decision.is_none() && !layer.search_text(&self.composer.input.text(), cx) {
            cx.show_info("No match");
        }
    }
}
