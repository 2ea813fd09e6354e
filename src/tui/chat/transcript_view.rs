//! The transcript's viewport: its scroll position and the focused entry.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::cards;
use super::entry_actions::handle_entry_action;
use super::transcript::{self, TranscriptLayout, to_body_item, to_entry_index};
use crate::conversation::TranscriptEntry;
use crate::id::DecisionId;
use crate::tui::action::Action;
use crate::tui::context::UiContext;
use crate::tui::markdown;
use crate::tui::scroll::{ScrollContent, ScrollPosition, ScrollView};

#[derive(Clone, Copy)]
struct Focus {
    entry_index: usize,
    /// The number of `Action::CopyCode` actions on this entry, which selects the next code block.
    copied_block_count: usize,
}

/// A scrollable view of the transcript in which one entry can have the keyboard focus.
pub(crate) struct TranscriptView {
    layout: TranscriptLayout,
    scroll: ScrollView,
    focus: Option<Focus>,
    /// The pending decision, if the last frame showed everything that it covers.
    visible_decision: Option<DecisionId>,
}

impl Default for TranscriptView {
    fn default() -> Self {
        Self {
            layout: TranscriptLayout::default(),
            scroll: ScrollView::with_auto_scroll(),
            focus: None,
            visible_decision: None,
        }
    }
}

impl TranscriptView {
    pub(crate) fn area(&self) -> Rect {
        self.scroll.area()
    }

    pub(crate) fn is_at_end(&self) -> bool {
        self.scroll.is_at_end()
    }

    pub(crate) fn scroll_to_end(&mut self) {
        self.scroll.scroll_to_end();
    }

    /// Returns whether `action` is a scroll or search action.
    pub(crate) fn handle_scroll_action(&mut self, action: Action, cx: &UiContext) -> bool {
        self.scroll.handle_action(action, &mut self.layout.as_items(cx))
    }

    /// Returns whether `query` was found.
    pub(crate) fn search_text(&mut self, query: &str, cx: &UiContext) -> bool {
        self.scroll.search_text(query, &mut self.layout.as_items(cx))
    }

    pub(crate) fn has_focus(&self) -> bool {
        self.focus.is_some()
    }

    pub(crate) fn clear_focus(&mut self) {
        self.focus = None;
    }

    pub(crate) fn get_focused_entry<'a>(&self, cx: &'a UiContext) -> Option<&'a TranscriptEntry> {
        cx.state.transcript.entries().get(self.focus?.entry_index)
    }

    pub(crate) fn focus_last_visible_entry(&mut self, cx: &UiContext) {
        let last_row = self.scroll.visible_rows().last();
        let last_index = last_row.map_or(0, |position| to_entry_index(position.item));
        self.focus_first_entry((0..=last_index).rev(), cx);
    }

    /// Focuses the first entry among `indices` that is neither blank nor an unfolded notice.
    fn focus_first_entry(&mut self, mut indices: impl Iterator<Item = usize>, cx: &UiContext) {
        let entries = cx.state.transcript.entries();
        let can_focus = |entry: &TranscriptEntry| {
            !transcript::is_blank(entry, &cx.state)
                && (transcript::is_folded(entry)
                    || !matches!(entry, TranscriptEntry::Notice { .. }))
        };
        if let Some(entry_index) = indices.find(|&index| entries.get(index).is_some_and(can_focus))
        {
            self.focus = Some(Focus { entry_index, copied_block_count: 0 });
            self.scroll.scroll_into_view(to_body_item(entry_index), &mut self.layout.as_items(cx));
        }
    }

    /// Moves the focus or applies `action` to the focused entry. Returns whether it was consumed.
    pub(crate) fn handle_focus_action(&mut self, action: Action, cx: &mut UiContext) -> bool {
        let Some(Focus { entry_index, .. }) = self.focus else { return false };
        let entry_count = cx.state.transcript.entries().len();
        match action {
            Action::Previous => self.focus_first_entry((0..entry_index).rev(), cx),
            Action::Next => self.focus_first_entry(entry_index + 1..entry_count, cx),
            Action::Top => self.focus_first_entry(0..entry_count, cx),
            Action::Bottom => self.focus_first_entry((0..entry_count).rev(), cx),
            Action::Back | Action::Cancel => {
                self.clear_focus();
                self.scroll_to_end();
            }
            Action::CopyCode => return self.copy_next_code_block(cx),
            _ => return handle_entry_action(entry_index, action, cx),
        }
        true
    }

    /// Returns whether the focused entry has a code block.
    fn copy_next_code_block(&mut self, cx: &mut UiContext) -> bool {
        let Some(TranscriptEntry::Reply { text, .. }) = self.get_focused_entry(cx) else {
            return false;
        };
        let Some(focus) = &mut self.focus else { return false };
        let mut blocks = markdown::extract_code_blocks(text);
        let block_count = blocks.len();
        let Some(index) = focus.copied_block_count.checked_rem(block_count) else { return false };
        focus.copied_block_count += 1;
        cx.copy_to_clipboard(blocks.swap_remove(index));
        cx.show_info(format!("Copied code block {} of {block_count}", index + 1));
        true
    }

    /// Triggers the button at `position`, or else opens the card or the reasoning there.
    pub(crate) fn handle_click(&mut self, position: Position, cx: &mut UiContext) {
        let area = self.area();
        if !area.contains(position) {
            return;
        }
        let Some(ScrollPosition { item, row }) = self.scroll.get_position_at(position.y) else {
            return;
        };
        let entry_index = to_entry_index(item);
        let Some(entry) = cx.state.transcript.entries().get(entry_index) else { return };
        let is_body = item == to_body_item(entry_index);
        let is_last_row = row + 1 == self.layout.as_items(cx).layout_item(item).len();
        let action = match entry {
            TranscriptEntry::Reply { reasoning, .. }
                if !is_body && is_last_row && !reasoning.is_empty() =>
            {
                Action::Open
            }
            _ if !is_body => return,
            _ if transcript::is_folded(entry) => Action::Open,
            TranscriptEntry::UserMessage(_)
            | TranscriptEntry::Reply { .. }
            | TranscriptEntry::Notice { .. } => return,
            _ if is_last_row => {
                let column = usize::from(position.x - area.x);
                cards::find_button_at(entry, &cx.state, column, area.width.into())
                    .unwrap_or(Action::Open)
            }
            _ => Action::Open,
        };
        handle_entry_action(entry_index, action, cx);
    }

    pub(crate) fn is_loading(&self) -> bool {
        self.layout.batch_diffs.is_loading()
    }

    pub(crate) fn poll_tasks(&mut self) {
        self.layout.poll_tasks();
    }

    /// Returns whether the last frame showed everything that the pending decision covers.
    pub(crate) fn is_pending_decision_visible(&self, cx: &UiContext) -> bool {
        cx.state
            .pending_decision()
            .is_some_and(|decision| self.visible_decision == Some(decision.id))
    }

    /// Starts a frame, which may not draw the transcript.
    pub(crate) fn forget_visible_decision(&mut self) {
        self.visible_decision = None;
    }

    /// Returns whether the pending decision's card is unabridged and has every row in view.
    fn is_pending_card_visible(&mut self, cx: &UiContext) -> bool {
        let is_pending = |entry| cards::is_pending_decision(entry, &cx.state);
        let Some(entry_index) = cx.state.transcript.entries().iter().rposition(is_pending) else {
            return false;
        };
        if let TranscriptEntry::Batch(id) = cx.state.transcript.entries()[entry_index]
            && !self.layout.batch_diffs.is_complete(id)
        {
            return false;
        }
        let item = to_body_item(entry_index);
        let last_row = self.layout.as_items(cx).layout_item(item).len().saturating_sub(1);
        let visible_rows = self.scroll.visible_rows();
        [0, last_row].iter().all(|&row| visible_rows.contains(&ScrollPosition { item, row }))
    }

    pub(crate) fn draw(&mut self, area: Rect, frame: &mut Buffer, cx: &UiContext) {
        self.layout.set_size(area.as_size());
        let mut items = self.layout.as_items(cx);
        self.scroll.draw(&mut items, area, frame);
        if let Some(Focus { entry_index, .. }) = self.focus {
            let body_item = to_body_item(entry_index);
            let is_body_empty = items.layout_item(body_item).is_empty();
            let is_marked =
                |item| item == body_item || (is_body_empty && to_entry_index(item) == entry_index);
            self.scroll.draw_marker(is_marked, frame);
        }
        if let Some(decision) = cx.state.pending_decision()
            && self.is_pending_card_visible(cx)
        {
            self.visible_decision = Some(decision.id);
        }
    }
}
