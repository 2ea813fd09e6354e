//! A selection list with a fuzzy filter input.

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use crate::text_format::truncate_line;
use crate::tui::action::Action;
use crate::tui::fuzzy;
use crate::tui::layout;
use crate::tui::text::{self, create_span};
use crate::tui::text_input::TextInput;
use crate::tui::theme::{DIM, PLAIN, TITLE};

const MAX_PASTE_LENGTH: usize = 2000;

pub(crate) struct ListItem<T> {
    pub name: String,
    /// Right-aligned text, which the filter also matches.
    pub details: Vec<Span<'static>>,
    pub value: T,
}

impl<T> ListItem<T> {
    pub(crate) fn new(name: impl Into<String>, detail: impl Into<String>, value: T) -> Self {
        Self { name: name.into(), details: vec![create_span(detail.into(), DIM)], value }
    }
}

pub(crate) struct FilterList<T> {
    filter: TextInput,
    items: Vec<ListItem<T>>,
    /// The indices of the `items` that match the filter, best match first.
    matching_indices: Vec<usize>,
    /// An index into `matching_indices`.
    selected_index: usize,
    area: Rect,
}

impl<T> FilterList<T> {
    pub(crate) fn new(placeholder: &str, items: Vec<ListItem<T>>) -> Self {
        let matching_indices = (0..items.len()).collect();
        Self {
            filter: TextInput::new(placeholder),
            items,
            matching_indices,
            selected_index: 0,
            area: Rect::ZERO,
        }
    }

    pub(crate) fn set_items(&mut self, items: Vec<ListItem<T>>) {
        self.items = items;
        self.update_matches();
    }

    pub(crate) fn get_query(&self) -> String {
        self.filter.text().trim().to_owned()
    }

    pub(crate) fn get_selected_value(&self) -> Option<&T> {
        Some(&self.items.get(*self.matching_indices.get(self.selected_index)?)?.value)
    }

    /// Selects the first match whose value satisfies `predicate`, if there is one.
    pub(crate) fn select_first(&mut self, predicate: impl Fn(&T) -> bool) {
        let is_match =
            |&index: &usize| self.items.get(index).is_some_and(|item| predicate(&item.value));
        if let Some(index) = self.matching_indices.iter().position(is_match) {
            self.selected_index = index;
        }
    }

    /// Moves the selection. Returns `false` if `action` is not a movement.
    pub(crate) fn handle_action(&mut self, action: Action) -> bool {
        let index = match action {
            Action::Previous | Action::WheelUp => self.selected_index.saturating_sub(1),
            Action::Next | Action::WheelDown => self.selected_index + 1,
            _ => return false,
        };
        self.selected_index = index.min(self.matching_indices.len().saturating_sub(1));
        true
    }

    pub(crate) fn handle_key(&mut self, key: KeyEvent) {
        self.filter.handle_key(key);
        self.update_matches();
    }

    pub(crate) fn handle_paste(&mut self, text: &str) {
        self.filter.insert_text(&truncate_line(text, MAX_PASTE_LENGTH));
        self.update_matches();
    }

    /// Selects the item at `point`. Returns whether it was already selected.
    pub(crate) fn handle_click(&mut self, point: Position) -> bool {
        let index = self.get_scroll_offset() + usize::from(point.y.saturating_sub(self.area.y));
        self.area.contains(point)
            && index < self.matching_indices.len()
            && std::mem::replace(&mut self.selected_index, index) == index
    }

    fn update_matches(&mut self) {
        let get_search_text = |item: &ListItem<T>| {
            item.details.iter().fold(item.name.clone() + " ", |text, span| text + &span.content)
        };
        self.matching_indices =
            fuzzy::rank_matches(&self.get_query(), self.items.iter().map(get_search_text));
        self.selected_index = 0;
    }

    fn get_scroll_offset(&self) -> usize {
        layout::compute_first_visible_index(
            self.selected_index,
            self.matching_indices.len(),
            self.area.height.into(),
        )
    }

    /// Draws the filter and its matches, or `empty_message` if none. Returns the cursor position.
    pub(crate) fn draw(
        &mut self,
        empty_message: &str,
        area: Rect,
        frame: &mut Buffer,
    ) -> Option<Position> {
        let filter_height = area.height.min(2);
        let prompt_width = area.width.min(2);
        self.area = Rect { y: area.y + filter_height, height: area.height - filter_height, ..area };
        let visible_matches =
            self.matching_indices.iter().enumerate().skip(self.get_scroll_offset());
        for ((index, &item_index), row) in visible_matches.zip(self.area.rows()) {
            let Some(item) = self.items.get(item_index) else { continue };
            let (marker, style) =
                if index == self.selected_index { ("▸ ", TITLE) } else { ("  ", PLAIN) };
            let name = [create_span(marker, style), Span::styled(&item.name, style)];
            let details = text::truncate_row(&item.details, usize::from(row.width) * 3 / 5);
            text::draw_rows(
                &[text::justify_row(&name, &details.spans, row.width.into())],
                row,
                frame,
            );
        }
        if self.matching_indices.is_empty() {
            text::draw_rows(
                &text::wrap_text(empty_message, DIM, area.width.into()),
                self.area,
                frame,
            );
        }
        text::draw_rows(&[create_span("›", TITLE).into()], area, frame);
        self.filter.draw(
            Rect {
                x: area.x + prompt_width,
                width: area.width - prompt_width,
                height: filter_height.min(1),
                ..area
            },
            frame,
        )
    }
}
