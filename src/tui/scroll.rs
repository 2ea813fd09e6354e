//! A scrollable, searchable list that lays out only its visible items.

use std::borrow::Cow;

use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::Rect;
use regex::{Regex, RegexBuilder};

use super::action::Action;
use super::text::{self, Row};
use super::theme::{ACCENT, SEARCH_MATCH};

const ROWS_PER_WHEEL_STEP: usize = 3;

/// The items of a [`ScrollView`].
pub(crate) trait ScrollContent {
    fn item_count(&self) -> usize;
    /// Returns the rows of the item at index `item`, which can be empty.
    fn layout_item(&mut self, item: usize) -> &[Row];
    /// Returns the searchable text of `item`, so that a search lays out only matching items.
    fn get_search_text(&self, item: usize) -> Cow<'_, str>;
}

/// A row index relative to an item, so that the position is stable while other items grow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ScrollPosition {
    pub item: usize,
    pub row: usize,
}

impl ScrollPosition {
    pub(crate) fn from_item(item: usize) -> Self {
        Self { item, row: 0 }
    }
}

#[derive(Default)]
pub(crate) struct ScrollView {
    top: ScrollPosition,
    /// Whether a view that is at the end stays there as the list grows.
    follows_end: bool,
    is_at_end: bool,
    area: Rect,
    /// The position that each row of `area` displayed in the last frame.
    visible_rows: Vec<ScrollPosition>,
    pattern: Option<Regex>,
    current_match: Option<ScrollPosition>,
}

impl ScrollView {
    pub(crate) fn with_auto_scroll() -> Self {
        Self { follows_end: true, is_at_end: true, ..Self::default() }
    }

    pub(crate) fn is_at_end(&self) -> bool {
        self.is_at_end
    }

    pub(crate) fn top(&self) -> ScrollPosition {
        self.top
    }

    pub(crate) fn area(&self) -> Rect {
        self.area
    }

    pub(crate) fn visible_rows(&self) -> &[ScrollPosition] {
        &self.visible_rows
    }

    /// Returns the indices of the first and the last visible item.
    pub(crate) fn get_visible_item_bounds(&self) -> Option<(usize, usize)> {
        Some((self.visible_rows.first()?.item, self.visible_rows.last()?.item))
    }

    /// Returns the position displayed at screen row `y`.
    pub(crate) fn get_position_at(&self, y: u16) -> Option<ScrollPosition> {
        self.visible_rows.get(usize::from(y.checked_sub(self.area.y)?)).copied()
    }

    /// Draws a bar left of each visible row whose item index satisfies `is_selected`.
    pub(crate) fn draw_marker(&self, is_selected: impl Fn(usize) -> bool, frame: &mut Buffer) {
        for (position, row) in self.visible_rows.iter().zip(self.area.rows()) {
            if is_selected(position.item)
                && let Some(x) = row.x.checked_sub(1)
            {
                text::draw_rows(&[text::create_span("▎", ACCENT).into()], Rect { x, ..row }, frame);
            }
        }
    }

    pub(crate) fn scroll_to(&mut self, top: ScrollPosition) {
        self.top = top;
        self.is_at_end = false;
    }

    pub(crate) fn scroll_to_end(&mut self) {
        self.top = ScrollPosition::from_item(usize::MAX);
        self.is_at_end = true;
    }

    /// Applies a scroll or search `action`. Returns `false` for any other action.
    pub(crate) fn handle_action(&mut self, action: Action, items: &mut impl ScrollContent) -> bool {
        let page_height = usize::from(self.area.height).saturating_sub(2).max(1);
        let top = self.top.min(self.get_max_top(items));
        match action {
            Action::Up => self.scroll_to(step_backward(items, top, 1)),
            Action::Down => self.scroll_to(step_forward(items, top, 1)),
            Action::WheelUp => self.scroll_to(step_backward(items, top, ROWS_PER_WHEEL_STEP)),
            Action::WheelDown => self.scroll_to(step_forward(items, top, ROWS_PER_WHEEL_STEP)),
            Action::PageUp => self.scroll_to(step_backward(items, top, page_height)),
            Action::PageDown => self.scroll_to(step_forward(items, top, page_height)),
            Action::Top => self.scroll_to(ScrollPosition::default()),
            Action::Bottom => self.scroll_to_end(),
            Action::RepeatSearch => _ = self.find_next_match(items, self.follows_end),
            Action::NextMatch => _ = self.find_next_match(items, false),
            Action::PreviousMatch => _ = self.find_next_match(items, true),
            _ => return false,
        }
        true
    }

    /// Scrolls the minimum distance that shows `item`, or its first rows if it exceeds the view.
    pub(crate) fn scroll_into_view(&mut self, item: usize, items: &mut impl ScrollContent) {
        let end =
            step_backward(items, ScrollPosition::from_item(item + 1), self.area.height.into());
        self.scroll_to(self.top.max(end).min(ScrollPosition::from_item(item)));
    }

    pub(crate) fn draw(&mut self, items: &mut impl ScrollContent, area: Rect, frame: &mut Buffer) {
        self.area = area;
        let max_top = self.get_max_top(items);
        self.is_at_end = self.top >= max_top || (self.follows_end && self.is_at_end);
        self.top = if self.is_at_end { max_top } else { step_forward(items, self.top, 0) };
        self.visible_rows.clear();
        let mut row_areas = area.rows();
        'fill: for item in self.top.item..items.item_count() {
            let first_row = if item == self.top.item { self.top.row } else { 0 };
            for (row, line) in items.layout_item(item).iter().enumerate().skip(first_row) {
                let Some(row_area) = row_areas.next() else { break 'fill };
                text::draw_rows([line], row_area, frame);
                if let Some(pattern) = &self.pattern {
                    highlight_matches(pattern, row_area, frame);
                }
                self.visible_rows.push(ScrollPosition { item, row });
            }
        }
    }

    /// Highlights every occurrence of `query` and scrolls to the nearest. Returns `false` if there
    /// is none. An empty `query` clears the search; one with no uppercase letter ignores case.
    pub(crate) fn search_text(&mut self, query: &str, items: &mut impl ScrollContent) -> bool {
        self.current_match = None;
        if query.is_empty() {
            self.pattern = None;
            return true;
        }
        self.pattern = RegexBuilder::new(&regex::escape(query))
            .case_insensitive(!query.contains(char::is_uppercase))
            .build()
            .ok();
        self.find_next_match(items, self.follows_end)
    }

    fn find_next_match(&mut self, items: &mut impl ScrollContent, is_backward: bool) -> bool {
        let Some(pattern) = &self.pattern else { return false };
        let item_count = items.item_count();
        if item_count == 0 {
            return false;
        }
        let edge = if is_backward { self.visible_rows.last() } else { self.visible_rows.first() };
        let start = self.current_match.or(edge.copied()).unwrap_or_default();
        // The start item is visited twice: the last step covers its remaining rows.
        for step in 0..=item_count {
            let item =
                (start.item + if is_backward { item_count - step } else { step }) % item_count;
            if !pattern.is_match(&items.get_search_text(item)) {
                continue;
            }
            let matching_rows = items
                .layout_item(item)
                .iter()
                .enumerate()
                .filter(|(_, row)| pattern.is_match(&row.to_string()));
            let mut positions: Vec<_> =
                matching_rows.map(|(row, _)| ScrollPosition { item, row }).collect();
            if positions.is_empty() {
                // The match is in collapsed text, or spans two rows.
                positions.push(ScrollPosition::from_item(item));
            }
            positions.retain(|&position| match position.cmp(&start) {
                _ if step > 0 => true,
                std::cmp::Ordering::Equal => self.current_match.is_none(),
                ordering => ordering.is_lt() == is_backward,
            });
            if let Some(&position) = if is_backward { positions.last() } else { positions.first() }
            {
                self.current_match = Some(position);
                self.scroll_to(step_backward(items, position, usize::from(self.area.height / 3)));
                return true;
            }
        }
        false
    }

    /// Returns the top position at which the last row is at the bottom of the view.
    fn get_max_top(&self, items: &mut impl ScrollContent) -> ScrollPosition {
        let end = ScrollPosition::from_item(items.item_count());
        step_backward(items, end, self.area.height.into())
    }
}

fn step_backward(
    items: &mut impl ScrollContent,
    mut position: ScrollPosition,
    mut row_count: usize,
) -> ScrollPosition {
    while row_count > position.row && position.item > 0 {
        row_count -= position.row;
        position.item -= 1;
        position.row = items.layout_item(position.item).len();
    }
    ScrollPosition { row: position.row.saturating_sub(row_count), ..position }
}

fn step_forward(
    items: &mut impl ScrollContent,
    mut position: ScrollPosition,
    row_count: usize,
) -> ScrollPosition {
    position.row += row_count;
    while position.item < items.item_count() {
        let Some(row) = position.row.checked_sub(items.layout_item(position.item).len()) else {
            break;
        };
        position = ScrollPosition { item: position.item + 1, row };
    }
    position
}

/// Returns the text of `frame` in the one-row `row_area`, and the screen column of each byte.
pub(crate) fn read_row(row_area: Rect, frame: &Buffer) -> (String, Vec<u16>) {
    let mut text = String::new();
    let mut columns = Vec::new();
    let mut x = row_area.x;
    while x < row_area.right()
        && let Some(cell) = frame.cell((x, row_area.y))
    {
        text.push_str(cell.symbol());
        columns.resize(text.len(), x);
        x = x.saturating_add(cell.cell_width().max(1));
    }
    (text, columns)
}

fn highlight_matches(pattern: &Regex, row_area: Rect, frame: &mut Buffer) {
    let (text, columns) = read_row(row_area, frame);
    for matched in pattern.find_iter(&text) {
        for &x in columns.get(matched.range()).unwrap_or_default() {
            frame[(x, row_area.y)].set_style(SEARCH_MATCH);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Item `n` has the two rows `na` and `nb`.
    #[derive(Default)]
    struct NumberedItems {
        item_count: usize,
        rows: Vec<Row>,
        layout_count: usize,
    }

    impl ScrollContent for NumberedItems {
        fn item_count(&self) -> usize {
            self.item_count
        }

        fn layout_item(&mut self, item: usize) -> &[Row] {
            self.rows = vec![format!("{item}a").into(), format!("{item}b").into()];
            self.layout_count += 1;
            &self.rows
        }

        fn get_search_text(&self, item: usize) -> Cow<'_, str> {
            format!("{item}a {item}b").into()
        }
    }

    fn render_view(scroll: &mut ScrollView, items: &mut NumberedItems) -> String {
        let mut frame = Buffer::empty(Rect::new(0, 0, 7, 3));
        scroll.draw(items, frame.area, &mut frame);
        let rows = frame.area.rows().map(|row| read_row(row, &frame).0.trim().to_owned());
        rows.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn view_auto_scrolls_until_scrolled_up() {
        let mut scroll = ScrollView::with_auto_scroll();
        let mut items = NumberedItems { item_count: 10_000, ..NumberedItems::default() };
        assert_eq!(render_view(&mut scroll, &mut items), "9998b 9999a 9999b");
        assert!(items.layout_count < 10, "{} items were laid out", items.layout_count);
        scroll.handle_action(Action::Up, &mut items);
        items.item_count += 1;
        assert_eq!(render_view(&mut scroll, &mut items), "9998a 9998b 9999a");
        scroll.handle_action(Action::WheelDown, &mut items);
        render_view(&mut scroll, &mut items);
        items.item_count += 1;
        assert_eq!(render_view(&mut scroll, &mut items), "10000b 10001a 10001b");
    }

    #[test]
    fn search_wraps_around() {
        let mut scroll = ScrollView::default();
        let mut items = NumberedItems { item_count: 20, ..NumberedItems::default() };
        render_view(&mut scroll, &mut items);
        assert!(scroll.search_text("7b", &mut items));
        for expected in ["7a 7b 8a", "17a 17b 18a", "7a 7b 8a"] {
            assert_eq!(render_view(&mut scroll, &mut items), expected);
            scroll.handle_action(Action::NextMatch, &mut items);
        }
        assert!(!scroll.search_text("7B", &mut items));
    }
}
