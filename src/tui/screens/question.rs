//! The screen for a multiple-choice question.

use std::borrow::Cow;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::conversation::DecisionResponse;
use crate::id::DecisionId;
use crate::tui::action::{Action, KeyHint, KeyScope};
use crate::tui::cache::LayoutCache;
use crate::tui::context::{Layer, UiContext};
use crate::tui::layout;
use crate::tui::scroll::{ScrollContent, ScrollView};
use crate::tui::text::{self, Row, WrapMode, create_span};
use crate::tui::theme::{DIM, PLAIN, TITLE};

pub(crate) struct QuestionScreen {
    id: DecisionId,
    /// Whether the response is the index of the option instead of its text.
    responds_with_index: bool,
    content: QuestionContent,
    scroll: ScrollView,
}

struct QuestionContent {
    /// The question at index 0, followed by its options.
    items: Vec<String>,
    selected_index: usize,
    cache: LayoutCache,
}

impl ScrollContent for QuestionContent {
    fn item_count(&self) -> usize {
        self.items.len()
    }

    fn layout_item(&mut self, index: usize) -> &[Row] {
        let text = self.items.get(index).cloned().unwrap_or_default();
        let is_selected = index == self.selected_index;
        let style = if is_selected { TITLE } else { PLAIN };
        self.cache.get_or_layout(index, is_selected.into(), |width| match index {
            0 => text::wrap_text(&(text + "\n"), PLAIN, width),
            _ => text::wrap_with_prefix(
                &[create_span(format!("{index}. "), DIM)],
                &[create_span(text, style)],
                width,
                WrapMode::Word,
            ),
        })
    }

    fn get_search_text(&self, index: usize) -> Cow<'_, str> {
        self.items.get(index).map_or("", String::as_str).into()
    }
}

impl QuestionScreen {
    pub(crate) fn new(
        id: DecisionId,
        question: &str,
        options: &[String],
        responds_with_index: bool,
    ) -> Self {
        let items = [&[question.to_owned()], options].concat();
        Self {
            id,
            responds_with_index,
            content: QuestionContent { items, selected_index: 1, cache: LayoutCache::default() },
            scroll: ScrollView::default(),
        }
    }

    /// Selects the option at the zero-based `option_index`, if there is one.
    pub(crate) fn with_default(mut self, option_index: usize) -> Self {
        if option_index < self.content.item_count() - 1 {
            self.content.selected_index = option_index + 1;
        }
        self
    }

    fn select_option(&mut self, index: usize) {
        if (1..self.content.item_count()).contains(&index) {
            self.content.selected_index = index;
            self.scroll.scroll_into_view(index, &mut self.content);
        }
    }
}

impl Layer for QuestionScreen {
    fn key_scopes(&self) -> &'static [KeyScope] {
        &[KeyScope::Lists, KeyScope::Pager]
    }

    fn handle_action(&mut self, action: Action, cx: &mut UiContext) -> bool {
        let selected_index = self.content.selected_index;
        match (action, self.content.items.get(selected_index)) {
            (Action::Previous, _) if selected_index == 1 => {
                _ = self.scroll.handle_action(Action::Up, &mut self.content)
            }
            (Action::Previous, _) => self.select_option(selected_index - 1),
            (Action::Next, _) => self.select_option(selected_index + 1),
            (Action::Open, Some(_)) if self.responds_with_index => {
                cx.submit_decision(self.id, DecisionResponse::Selected(selected_index - 1))
            }
            (Action::Open, Some(text)) => {
                cx.submit_decision(self.id, DecisionResponse::Text(text.clone()))
            }
            _ => return self.scroll.handle_action(action, &mut self.content),
        }
        true
    }

    fn handle_key(&mut self, key: KeyEvent, _: &mut UiContext) {
        if let KeyCode::Char(digit @ '1'..='9') = key.code {
            self.select_option(digit as usize - '0' as usize);
        }
    }

    fn handle_click(&mut self, point: Position, _: &mut UiContext) {
        self.select_option(self.scroll.get_position_at(point.y).unwrap_or_default().item);
    }

    fn draw(&mut self, area: Rect, frame: &mut Buffer, _: &UiContext) -> Option<Position> {
        let body = layout::draw_screen_frame("Question", &[], area, frame);
        self.content.cache.set_width(body.width);
        self.scroll.draw(&mut self.content, body, frame);
        self.scroll.draw_marker(|index| index == self.content.selected_index, frame);
        layout::draw_bottom_rule(self.scroll.is_at_end(), area, frame);
        None
    }

    fn list_hints(&self, _: &UiContext) -> Vec<KeyHint> {
        let create_hint = |action| KeyHint::new(KeyScope::Lists, action);
        let mut hints = Vec::new();
        if self.content.item_count() > 1 {
            hints.extend([
                create_hint(Action::Open).with_label("answer"),
                create_hint(Action::Previous),
                create_hint(Action::Next),
            ]);
        }
        hints.push(KeyHint::back().with_label("type your own answer"));
        hints
    }

    fn decision_id(&self) -> Option<DecisionId> {
        Some(self.id)
    }
}
