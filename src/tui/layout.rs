//! Splits the frame into areas and draws the rules between them.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::Span;

use super::styles::render_labeled_rule;
use super::text::{self, Row, create_span};
use super::theme::{BOLD, DIM, WARNING};
use crate::text_format::truncate_line;

/// A screen with fewer rows omits its horizontal rules.
const MIN_HEIGHT_FOR_RULES: u16 = 7;

/// Draws the title and the rules of a screen, and returns the area between them.
pub(crate) fn draw_screen_frame(
    title: &str,
    status: &[Span],
    mut area: Rect,
    frame: &mut Buffer,
) -> Rect {
    draw_bottom_rule(true, area, frame);
    let inset = Margin::new(1, 0);
    let has_rules = area.height >= MIN_HEIGHT_FOR_RULES;
    let width = usize::from(area.inner(inset).width);
    let status = text::truncate_row(status, width / 2).spans;
    let title_width = width.saturating_sub(text::measure_width(&status) + 1);
    let mut rows = text::wrap_text(&truncate_line(title, 1000), BOLD, title_width);
    if let Some(first_row) = rows.first_mut() {
        *first_row = text::justify_row(&first_row.spans, &status, width);
    }
    let height = rows.len().min((area.height / 4).max(1).into());
    text::draw_rows(&rows, split_off_top(&mut area, height).inner(inset), frame);
    let top_rule = Row::from(text::render_rule(area.width.into()));
    text::draw_rows(&[top_rule], split_off_top(&mut area, has_rules), frame);
    split_off_bottom(&mut area, has_rules);
    area.inner(inset)
}

/// Draws a screen's bottom rule, with a `↓ more` indicator unless `is_at_end`.
pub(crate) fn draw_bottom_rule(is_at_end: bool, mut area: Rect, frame: &mut Buffer) {
    let indicator = (!is_at_end).then(|| create_span("↓ more", WARNING.not_dim()));
    let has_rule = area.height >= MIN_HEIGHT_FOR_RULES;
    let row = render_labeled_rule(&[], indicator.as_slice(), DIM, area.width.into());
    text::draw_rows(&[row], split_off_bottom(&mut area, has_rule), frame);
}

/// Removes up to `row_count` rows from the top of `area`, and returns them.
pub(crate) fn split_off_top(area: &mut Rect, row_count: impl TryInto<u16>) -> Rect {
    let top = Rect { height: row_count.try_into().unwrap_or(u16::MAX).min(area.height), ..*area };
    *area = Rect { y: top.bottom(), height: area.height - top.height, ..*area };
    top
}

/// Removes up to `row_count` rows from the bottom of `area`, and returns them.
pub(crate) fn split_off_bottom(area: &mut Rect, row_count: impl TryInto<u16>) -> Rect {
    let height = row_count.try_into().unwrap_or(u16::MAX).min(area.height);
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

/// Draws a vertical line in column `x` over the height of `area`.
pub(crate) fn draw_divider(x: u16, area: Rect, frame: &mut Buffer) {
    let bar = Row::from(create_span("│", DIM));
    text::draw_rows(std::iter::repeat(&bar), Rect { x, width: 1, ..area }, frame);
}

/// Splits `area` into a left sidebar of `width` columns and the main area, and draws the divider.
/// The sidebar is empty if `area` is too narrow for both.
pub(crate) fn split_sidebar(width: u16, area: Rect, frame: &mut Buffer) -> (Rect, Rect) {
    if width == 0 || area.width < width + 64 {
        return (Rect::ZERO, area);
    }
    draw_divider(area.x + width + 1, area, frame);
    let main_offset = width + 4;
    (
        Rect { width, ..area },
        Rect { x: area.x + main_offset, width: area.width - main_offset, ..area },
    )
}

/// Computes the scroll offset that centers `selected_index` in a viewport of `height` rows,
/// without scrolling past `item_count`.
pub(crate) fn compute_first_visible_index(
    selected_index: usize,
    item_count: usize,
    height: usize,
) -> usize {
    selected_index.saturating_sub(height / 2).min(item_count.saturating_sub(height))
}
