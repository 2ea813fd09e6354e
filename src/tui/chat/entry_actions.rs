//! Actions on one transcript entry: opening, copying, undoing and redoing it.

use super::{cards, transcript};
use crate::conversation::{DecisionRequest, ExecutionState, TranscriptEntry};
use crate::document::citation::Citation;
use crate::engine::EngineCommand;
use crate::tui::action::Action;
use crate::tui::context::UiContext;
use crate::tui::screens::{
    self, Block, ChecksScreen, CitationsScreen, Page, ReviewScreen, document,
};
use crate::tui::text::create_span;
use crate::tui::theme::{DIM, PLAIN};

/// Applies `action` to the entry at `index`, and returns whether the entry supports it.
pub(crate) fn handle_entry_action(index: usize, action: Action, cx: &mut UiContext) -> bool {
    let Some(entry) = cx.state.transcript.entries().get(index) else { return false };
    match (action, entry) {
        (Action::Undo, TranscriptEntry::Batch(id)) => {
            cx.send_command(EngineCommand::Undo((*id).into()))
        }
        (Action::Redo, TranscriptEntry::Batch(id)) => {
            cx.send_command(EngineCommand::Redo((*id).into()))
        }
        (Action::Copy, _) => {
            cx.copy_to_clipboard(transcript::format_entry_text(entry, &cx.state).into_owned())
        }
        (Action::Open, _) if cards::is_pending_decision(entry, &cx.state) => {
            screens::open_decision(cx)
        }
        (Action::Open, TranscriptEntry::Batch(id)) if cx.state.find_commit_batch(*id).is_none() => {
            ReviewScreen::open_batch(*id, cx)
        }
        (Action::Open, TranscriptEntry::Verification(report)) => {
            let is_current = cx.state.transcript.is_current_verification(index);
            cx.open_layer(ChecksScreen::new(report.clone(), is_current));
        }
        (Action::Open, TranscriptEntry::Reply { text, .. })
            if let citations = Citation::find_citations(text)
                && !citations.is_empty() =>
        {
            CitationsScreen::open(citations, build_entry_page(entry, cx), cx);
        }
        (Action::Open, _) => cx.open_layer(build_entry_page(entry, cx)),
        _ => return false,
    }
    true
}

/// Builds a page with the untruncated content of `entry`.
fn build_entry_page(entry: &TranscriptEntry, cx: &UiContext) -> Page {
    let to_blocks =
        |text: &str| text.lines().map(|line| Block::from_text(line, PLAIN)).collect::<Vec<_>>();
    let build_text_page = |title| {
        Page::new(title).with_blocks(to_blocks(&transcript::format_entry_text(entry, &cx.state)))
    };
    match entry {
        TranscriptEntry::Reply { reasoning, .. } if !reasoning.trim().is_empty() => {
            Page::new("Reasoning").with_blocks(to_blocks(reasoning.trim()))
        }
        TranscriptEntry::Reply { .. } => build_text_page("The reply, as it was written"),
        TranscriptEntry::UserMessage(_) => build_text_page("Your message"),
        TranscriptEntry::Summary(document) => document::build_page(document),
        TranscriptEntry::Command(id) => {
            let page = Page::new("Command").with_blocks(Block::from_verbatim_lines(
                &transcript::format_entry_text(entry, &cx.state),
            ));
            match cx.state.execution(*id).map(|execution| &execution.state) {
                Some(ExecutionState::Finished(output)) => {
                    page.with_status(vec![create_span(output.termination.to_string(), DIM)])
                }
                Some(ExecutionState::Running) => page
                    .with_blocks(Block::from_verbatim_lines(&cx.transient.output))
                    .with_status(vec![create_span("its output so far", DIM)]),
                _ => page,
            }
        }
        TranscriptEntry::Decision(id) => {
            match cx.state.decision(*id).map(|decision| &decision.request) {
                Some(DecisionRequest::Confirm(proposal)) => {
                    document::build_page(&proposal.document)
                }
                _ => build_text_page("What you were asked"),
            }
        }
        _ => build_text_page("What the agent did"),
    }
}
