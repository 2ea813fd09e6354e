//! A pager with sections, for proposals, commands, command output and help. It truncates nothing.

use std::borrow::Cow;
use std::sync::mpsc::Receiver;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use ratatui::text::Span;

use super::block::Block;
use crate::conversation::{DecisionRequest, DecisionResponse};
use crate::id::DecisionId;
use crate::tui::action::{Action, KeyHint, KeyScope};
use crate::tui::cache::LayoutCache;
use crate::tui::context::{Layer, UiContext};
use crate::tui::layout;

use crate::tui::scroll::{ScrollContent, ScrollPosition, ScrollView};
use crate::tui::text::{self, Row, create_span};
use crate::tui::theme::{DIM, PLAIN, TITLE};

#[derive(Default)]
struct BlockList {
    items: Vec<Block>,
    cache: LayoutCache,
}

impl ScrollContent for BlockList {
    fn item_count(&self) -> usize {
        self.items.len()
    }

    fn layout_item(&mut self, index: usize) -> &[Row] {
        self.cache.get_or_layout(index, 0, |width| {
            self.items.get(index).map(|block| block.render_rows(width)).unwrap_or_default()
        })
    }

    fn get_search_text(&self, index: usize) -> Cow<'_, str> {
        self.items.get(index).map(Block::to_plain_text).unwrap_or_default().into()
    }
}

struct Section {
    title: String,
    first_block_index: usize,
}

#[derive(Default)]
pub(crate) struct Page {
    title: String,
    status: Vec<Span<'static>>,
    blocks: BlockList,
    sections: Vec<Section>,
    /// The explicitly selected section, which may be too close to the end to scroll to the top.
    selected_section: Option<usize>,
    sidebar: Rect,
    scroll: ScrollView,
    /// The decision that this page requests, and the label of its approve hint.
    pending_decision: Option<(DecisionId, &'static str)>,
    /// The text that the user can edit as a response to the decision. Empty if there is none.
    editable_text: String,
    editor_result: Option<Receiver<Vec<u8>>>,
    /// An action that closes this page, in addition to [`Action::Back`].
    close_action: Option<Action>,
}

impl Page {
    pub(crate) fn new(title: impl Into<String>) -> Self {
        Self::default().with_title(title)
    }

    pub(super) fn title(&self) -> &str {
        &self.title
    }

    pub(crate) fn with_title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    pub(crate) fn with_status(self, status: Vec<Span<'static>>) -> Self {
        Self { status, ..self }
    }

    pub(crate) fn with_decision(self, id: DecisionId, approve_label: &'static str) -> Self {
        Self { pending_decision: Some((id, approve_label)), ..self }
    }

    pub(crate) fn with_editable_text(self, text: &str) -> Self {
        Self { editable_text: text.to_owned(), ..self }
    }

    pub(crate) fn with_close_action(self, action: Action) -> Self {
        Self { close_action: Some(action), ..self }
    }

    pub(crate) fn with_blocks(mut self, blocks: impl IntoIterator<Item = Block>) -> Self {
        self.blocks.items.extend(blocks);
        self
    }

    pub(crate) fn with_section(
        mut self,
        title: &str,
        blocks: impl IntoIterator<Item = Block>,
    ) -> Self {
        let items = &mut self.blocks.items;
        if !items.is_empty() {
            items.push(Block::from_text("", PLAIN));
        }
        self.sections.push(Section { title: title.to_owned(), first_block_index: items.len() });
        self.with_blocks([Block::from_text(title, TITLE)]).with_blocks(blocks)
    }

    fn get_current_section_index(&self) -> usize {
        let started_count = self
            .sections
            .partition_point(|section| section.first_block_index <= self.scroll.top().item);
        self.selected_section.unwrap_or(started_count.saturating_sub(1))
    }

    fn select_section(&mut self, index: usize) {
        if let Some(section) = self.sections.get(index) {
            self.scroll.scroll_to(ScrollPosition::from_item(section.first_block_index));
            self.selected_section = Some(index);
        }
    }

    fn get_sidebar_offset(&self) -> usize {
        layout::compute_first_visible_index(
            self.get_current_section_index(),
            self.sections.len(),
            self.sidebar.height.into(),
        )
    }

    /// Returns the preferred sidebar width, which is 0 for fewer than three sections.
    fn measure_sidebar(&self) -> usize {
        if self.sections.len() < 3 {
            return 0;
        }
        self.sections.iter().map(|section| section.title.chars().count() + 2).max().unwrap_or(0)
    }

    fn can_always_allow(&self, cx: &UiContext) -> bool {
        let request = self
            .pending_decision
            .and_then(|(id, _)| cx.state.decision(id))
            .map(|decision| &decision.request);
        match request {
            Some(DecisionRequest::Command { prefixes, .. }) => !prefixes.is_empty(),
            Some(DecisionRequest::Tool { .. }) => true,
            _ => false,
        }
    }
}

impl Layer for Page {
    fn key_scopes(&self) -> &'static [KeyScope] {
        &[KeyScope::Approval, KeyScope::Pager]
    }

    fn handle_action(&mut self, action: Action, cx: &mut UiContext) -> bool {
        let section_count = self.sections.len().max(1);
        match (action, self.decision_id()) {
            (Action::Approve, Some(id)) => cx.submit_decision(id, DecisionResponse::Approve),
            (Action::AlwaysAllow, Some(id)) if self.can_always_allow(cx) => {
                cx.submit_decision(id, DecisionResponse::Always)
            }
            (Action::Reject, Some(id)) => cx.open_feedback_prompt(id),
            (Action::Edit, Some(_)) if !self.editable_text.is_empty() => {
                let content = self.editable_text.clone().into_bytes();
                self.editor_result = Some(cx.edit_content("proposal.toml", content));
            }
            (Action::Next, _) => {
                self.select_section((self.get_current_section_index() + 1) % section_count)
            }
            (Action::Previous, _) => self.select_section(
                (self.get_current_section_index() + section_count - 1) % section_count,
            ),
            (Action::Find, _) => cx.open_search_prompt(""),
            (Action::Copy, _) => cx.copy_to_clipboard(
                self.blocks.items.iter().map(|block| block.to_plain_text() + "\n").collect(),
            ),
            _ if self.close_action == Some(action) => cx.close_layer(),
            _ => {
                self.selected_section = None;
                return self.scroll.handle_action(action, &mut self.blocks);
            }
        }
        true
    }

    fn poll_tasks(&mut self, cx: &mut UiContext) {
        if let Some(Ok(content)) = self.editor_result.as_ref().map(Receiver::try_recv)
            && let Some(id) = self.decision_id()
            && content != self.editable_text.as_bytes()
        {
            let text = String::from_utf8_lossy(&content).into_owned();
            cx.submit_decision(id, DecisionResponse::Edited(text));
        }
    }

    fn draw(&mut self, area: Rect, frame: &mut Buffer, _: &UiContext) -> Option<Position> {
        let body = layout::draw_screen_frame(&self.title, &self.status, area, frame);
        let sidebar_width = self.measure_sidebar().min(usize::from(area.width) / 4);
        let (sidebar, body) = layout::split_sidebar(sidebar_width as u16, body, frame);
        self.sidebar = sidebar;
        self.blocks.cache.set_width(body.width);
        self.scroll.draw(&mut self.blocks, body, frame);
        layout::draw_bottom_rule(self.scroll.is_at_end(), area, frame);

        let current_index = self.get_current_section_index();
        let visible_sections = self.sections.iter().enumerate().skip(self.get_sidebar_offset());
        for ((index, section), row) in visible_sections.zip(sidebar.rows()) {
            let (marker, style) =
                if index == current_index { ("▸ ", TITLE) } else { ("  ", DIM) };
            let title = create_span(format!("{marker}{}", section.title), style);
            text::draw_rows(&[text::truncate_row(&[title], row.width.into())], row, frame);
        }
        None
    }

    fn list_hints(&self, cx: &UiContext) -> Vec<KeyHint> {
        let approval_hint = |action| KeyHint::new(KeyScope::Approval, action);
        let pager_hint = |action| KeyHint::new(KeyScope::Pager, action);
        let mut hints = Vec::new();
        if let Some((_, approve_label)) = self.pending_decision {
            hints.push(approval_hint(Action::Approve).with_label(approve_label));
            hints.extend(self.can_always_allow(cx).then(|| approval_hint(Action::AlwaysAllow)));
            let is_confirmation = approve_label == "confirm";
            let reject_hint = approval_hint(Action::Reject);
            hints.push(if is_confirmation {
                reject_hint.with_label("revise with feedback")
            } else {
                reject_hint
            });
            hints.extend((!self.editable_text.is_empty()).then(|| approval_hint(Action::Edit)));
        }
        hints.extend((!self.scroll.is_at_end()).then(|| pager_hint(Action::Down)));
        hints.push(pager_hint(Action::Find));
        hints.extend((self.sections.len() > 1).then(|| pager_hint(Action::Next)));
        hints.extend([pager_hint(Action::Copy), KeyHint::back()]);
        hints
    }

    fn handle_click(&mut self, point: Position, _: &mut UiContext) {
        if self.sidebar.contains(point) {
            self.select_section(self.get_sidebar_offset() + usize::from(point.y - self.sidebar.y));
        }
    }

    fn search_text(&mut self, query: &str, _: &UiContext) -> bool {
        self.selected_section = None;
        self.scroll.search_text(query, &mut self.blocks)
    }

    fn decision_id(&self) -> Option<DecisionId> {
        self.pending_decision.map(|(id, _)| id)
    }

    fn text_area(&self) -> Option<Rect> {
        Some(self.scroll.area())
    }
}
