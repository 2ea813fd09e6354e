//! The chat's key hints.

use super::frame::ChatFrame;
use super::status;
use super::transcript_view::TranscriptView;
use crate::conversation::{BatchState, DecisionRequest, TranscriptEntry};
use crate::tui::action::{Action, KeyHint, KeyScope};
use crate::tui::composer::Composer;
use crate::tui::context::UiContext;
use crate::tui::styles;

/// Returns whether `request` can be approved or rejected without opening its screen.
pub(crate) fn has_decision_shortcut(request: &DecisionRequest) -> bool {
    matches!(
        request,
        DecisionRequest::Batch { .. }
            | DecisionRequest::Command { .. }
            | DecisionRequest::Tool { .. }
            | DecisionRequest::Plan(_)
            | DecisionRequest::Commit(_)
    )
}

/// Lists the hints that apply while the composer has the focus.
pub(crate) fn list_composer_hints(
    composer: &Composer,
    transcript: &TranscriptView,
    frame: &ChatFrame,
    cx: &UiContext,
) -> Vec<KeyHint> {
    let create_hint = |action| KeyHint::new(KeyScope::Composer, action);
    if composer.completion.is_open() {
        return vec![
            create_hint(Action::Send).with_label("take"),
            create_hint(Action::FocusCards).with_label("complete"),
            create_hint(Action::Down).with_label("next"),
            KeyHint::back().with_label("close"),
        ];
    }
    let is_empty = composer.input.is_empty();
    let mut hints = Vec::new();
    if let Some(label) = get_enter_label(is_empty, cx) {
        hints.push(create_hint(Action::Send).with_label(label));
    }
    if cx.state.pending_decision().is_some_and(|decision| has_decision_shortcut(&decision.request))
    {
        if transcript.is_pending_decision_visible(cx) {
            hints.push(KeyHint::new(KeyScope::PendingDecision, Action::Approve));
        }
        hints.push(KeyHint::new(KeyScope::PendingDecision, Action::Reject));
    }
    if cx.is_working() {
        hints.push(KeyHint::back().with_label("interrupt"));
    }
    if !transcript.is_at_end() {
        hints.push(create_hint(Action::Bottom));
    }
    if is_empty && !cx.state.message_queue.is_empty() {
        hints.push(create_hint(Action::Up).with_label("take back"));
    }
    if !cx.state.transcript.entries().is_empty() {
        hints.push(create_hint(Action::FocusCards));
    }
    hints.push(if is_empty { create_hint(Action::Complete) } else { KeyHint::new_line() });
    if frame.is_panel_collapsed() && styles::render_work_status(cx).is_some() {
        hints.push(create_hint(Action::TogglePanel));
    }
    if frame.is_transcript_hidden() {
        hints.push(create_hint(Action::TogglePanel).with_label("conversation"));
    }
    hints.extend([create_hint(Action::Mention), KeyHint::new(KeyScope::Global, Action::Help)]);
    hints
}

/// Returns `None` if Enter has no effect.
fn get_enter_label(is_composer_empty: bool, cx: &UiContext) -> Option<&'static str> {
    match cx.state.pending_decision().map(|decision| &decision.request) {
        Some(DecisionRequest::Question { options, .. }) if options.is_empty() => Some("answer"),
        Some(DecisionRequest::Question { .. } | DecisionRequest::Choice { .. }) => {
            Some(if is_composer_empty { "choose" } else { "answer" })
        }
        Some(_) if is_composer_empty => Some("review"),
        Some(_) if cx.state.is_running => Some("reject with this feedback"),
        _ if is_composer_empty && status::has_resume_button(cx) => Some("resume"),
        _ if cx.state.is_running => (!is_composer_empty).then_some("queue"),
        _ => Some("send"),
    }
}

/// Lists the hints that apply while `entry` has the focus.
pub(crate) fn list_entry_hints(entry: &TranscriptEntry, cx: &UiContext) -> Vec<KeyHint> {
    let entry_action = match entry {
        TranscriptEntry::Batch(id) => match cx.state.batch(*id).map(|batch| batch.state) {
            Some(BatchState::Applied) => Some(Action::Undo),
            Some(BatchState::Undone) => Some(Action::Redo),
            _ => None,
        },
        TranscriptEntry::Reply { text, .. } if text.contains("```") => Some(Action::CopyCode),
        _ => None,
    };
    [Action::Previous, Action::Next, Action::Open]
        .into_iter()
        .chain(entry_action)
        .chain([Action::Copy])
        .map(|action| KeyHint::new(KeyScope::Cards, action))
        .chain([KeyHint::new(KeyScope::Pager, Action::Find), KeyHint::back()])
        .collect()
}
