//! Wraps, truncates and draws text as rows of a given width, with control characters escaped.

use std::borrow::Cow;
use std::path::Path;
use std::time::Duration;

use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

pub(crate) use super::line_wrap::WrapMode;
use super::line_wrap::{LineWrapper, measure_grapheme, split_graphemes};
use super::theme::DIM;
use crate::text_format::escape_control_characters;

/// One row of the screen.
pub(crate) type Row = Line<'static>;

/// If fewer cells remain beside a prefix, text wraps without a hanging indent.
const MIN_HANGING_WIDTH: usize = 8;

pub(crate) fn create_span(text: impl Into<Cow<'static, str>>, style: Style) -> Span<'static> {
    Span::styled(text, style)
}

pub(crate) fn create_padding(width: usize) -> Span<'static> {
    Span::raw(" ".repeat(width))
}

pub(crate) fn render_rule(width: usize) -> Span<'static> {
    create_span("─".repeat(width), DIM)
}

/// Returns the width of `spans` in terminal cells.
pub(crate) fn measure_width(spans: &[Span]) -> usize {
    spans.iter().flat_map(|span| split_graphemes(&span.content)).map(measure_grapheme).sum()
}

/// Wraps `text` at word boundaries, in one `style`.
pub(crate) fn wrap_text(text: &str, style: Style, width: usize) -> Vec<Row> {
    wrap_spans(&[Span::styled(text, style)], width, WrapMode::Word)
}

/// Wraps `spans` to `width` cells. Returns at least one row.
pub(crate) fn wrap_spans(spans: &[Span], width: usize, wrap_mode: WrapMode) -> Vec<Row> {
    let texts: Vec<_> =
        spans.iter().map(|span| (escape_invisible_characters(&span.content), span.style)).collect();
    let mut wrapper = LineWrapper::new(width, wrap_mode);
    for (text, style) in &texts {
        wrapper.add_text(text, *style);
    }
    wrapper.into_rows()
}

/// Wraps `spans` with `prefix` before the first row and a hanging indent on the others.
pub(crate) fn wrap_with_prefix(
    prefix: &[Span<'static>],
    spans: &[Span],
    width: usize,
    wrap_mode: WrapMode,
) -> Vec<Row> {
    let indent = measure_width(prefix);
    if indent + MIN_HANGING_WIDTH > width {
        return wrap_spans(&[prefix, spans].concat(), width, wrap_mode);
    }
    let mut rows = wrap_spans(spans, width - indent, wrap_mode);
    for (index, row) in rows.iter_mut().enumerate() {
        match index {
            0 => drop(row.spans.splice(..0, prefix.iter().cloned())),
            _ => row.spans.insert(0, create_padding(indent)),
        }
    }
    rows
}

pub(crate) fn prefix_rows(mut rows: Vec<Row>, prefix: &Span<'static>) -> Vec<Row> {
    rows.iter_mut().for_each(|row| row.spans.insert(0, prefix.clone()));
    rows
}

/// Returns `spans` as one row, truncated with an ellipsis if it exceeds `width`.
pub(crate) fn truncate_row(spans: &[Span], width: usize) -> Row {
    // No glyph needs more than 32 bytes per cell, so this bounds the cost for a long line.
    let max_bytes = (width + 1) * 32;
    let spans: Vec<_> = spans
        .iter()
        .map(|Span { content, style }| {
            Span::styled(&content[..content.floor_char_boundary(max_bytes)], *style)
        })
        .collect();
    let mut rows = wrap_spans(&spans, width, WrapMode::Character);
    if rows.len() == 1 {
        return rows.swap_remove(0);
    }
    let mut row = match width {
        0 | 1 => Row::default(),
        _ => wrap_spans(&rows.swap_remove(0).spans, width - 1, WrapMode::Character).swap_remove(0),
    };
    row.push_span(create_span("…", DIM));
    row
}

/// Replaces the start of `text` with an ellipsis to fit `width`, which keeps a path's file name.
pub(crate) fn truncate_start(text: &str, width: usize) -> Cow<'_, str> {
    let mut suffix_width = 0;
    let mut graphemes = text.grapheme_indices(true).rev();
    let exceeds_width = |(_, grapheme): &(usize, &str)| {
        suffix_width += measure_grapheme(grapheme);
        suffix_width > width
    };
    match graphemes.find(exceeds_width) {
        Some((start, _)) => {
            format!("…{}", split_graphemes(&text[start..]).skip(2).collect::<String>()).into()
        }
        None => text.into(),
    }
}

/// Pads or truncates `row` to exactly `width` cells.
pub(crate) fn pad_row(mut row: Row, width: usize) -> Row {
    if measure_width(&row.spans) > width {
        row = if width == 0 { Row::default() } else { truncate_row(&row.spans, width) };
    }
    row.push_span(create_padding(width.saturating_sub(measure_width(&row.spans))));
    row
}

/// Returns one row with `left` and `right` aligned to its ends. `left` is truncated first.
pub(crate) fn justify_row(left: &[Span], right: &[Span], width: usize) -> Row {
    let right = truncate_row(right, width);
    let available_width = width.saturating_sub(measure_width(&right.spans));
    let left =
        if available_width > 1 { truncate_row(left, available_width - 1) } else { Row::default() };
    let mut row = pad_row(left, available_width);
    row.spans.extend(right.spans);
    row
}

/// Draws `rows` from the top of `area`, clipped to it.
pub(crate) fn draw_rows<'a>(
    rows: impl IntoIterator<Item = &'a Row>,
    area: Rect,
    frame: &mut Buffer,
) {
    let area = area.intersection(frame.area);
    for (row, y) in rows.into_iter().zip(area.top()..area.bottom()) {
        let mut x = area.x;
        for Span { content, style } in &row.spans {
            for grapheme in
                split_graphemes(content).filter(|text| !text.starts_with(char::is_control))
            {
                let next_x = x.saturating_add(grapheme.cell_width());
                if next_x > x && next_x <= area.right() {
                    frame[(x, y)].set_symbol(grapheme).set_style(*style);
                }
                x = next_x;
            }
        }
    }
}

/// Formats `duration` as `8s` or `2m 05s`.
pub(crate) fn format_duration(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds => format!("{}m {:02}s", seconds / 60, seconds % 60),
    }
}

/// Capitalizes `text` if its first word has only ASCII letters, so that a file name is unchanged.
pub(crate) fn capitalize_sentence(text: &str) -> String {
    let word = text.split(' ').next().unwrap_or_default();
    match text.split_at_checked(1) {
        Some((first, rest)) if word.bytes().all(|byte| byte.is_ascii_lowercase()) => {
            first.to_uppercase() + rest
        }
        _ => text.to_owned(),
    }
}

/// Formats `path` with `~` in place of the home directory.
pub(crate) fn abbreviate_home(path: &Path) -> String {
    let relative_path = std::env::home_dir().and_then(|home| path.strip_prefix(home).ok());
    match relative_path {
        Some(rest) if rest.as_os_str().is_empty() => "~".to_owned(),
        Some(rest) => format!("~/{}", rest.display()),
        None => path.display().to_string(),
    }
}

/// Like [`escape_control_characters`], but also escapes each joiner or variation selector that
/// does not modify the preceding character.
fn escape_invisible_characters(text: &str) -> Cow<'_, str> {
    let is_selector = |character| matches!(character, '\u{FE00}'..='\u{FE0F}' | '\u{34F}');
    let is_hidden =
        |character| is_selector(character) || matches!(character, '\u{200C}' | '\u{200D}');
    let text = escape_control_characters(text);
    if text.is_ascii() || !text.contains(is_hidden) {
        return text;
    }
    let mut escaped = String::new();
    let mut previous = ' ';
    for (offset, character) in text.char_indices() {
        let is_keycap = text[offset..].starts_with("\u{FE0F}\u{20E3}");
        let is_repeated = is_hidden(previous) && (is_selector(character) || !is_selector(previous));
        if is_hidden(character) && !is_keycap && (previous.is_ascii() || is_repeated) {
            escaped.push_str(&format!("<U+{:04X}>", u32::from(character)));
            previous = '>';
        } else {
            escaped.push(character);
            previous = character;
        }
    }
    escaped.into()
}

#[cfg(test)]
pub(crate) fn to_plain_text(rows: &[Row]) -> String {
    let rows: Vec<_> = rows.iter().map(|row| row.to_string().trim_end().to_owned()).collect();
    rows.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::theme::PLAIN;

    #[test]
    fn text_wraps_by_cell_width_and_escapes_control_characters() {
        for (text, width, expected) in [
            ("one two three", 7, "one two\nthree"),
            ("unbreakable", 5, "unbre\nakabl\ne"),
            ("庭の計画です", 5, "庭の\n計画\nです"),
            ("a\tb\r\nc", 9, "a   b\nc"),
            ("\x1b[2J", 9, "␛[2J"),
            ("ad\u{200D}min", 20, "ad<U+200D>min"),
            ("👨‍👩‍👧 ❤️‍🔥 1️⃣", 20, "👨‍👩‍👧 ❤️‍🔥 1️⃣"),
            ("庭", 1, "…"),
        ] {
            assert_eq!(to_plain_text(&wrap_text(text, PLAIN, width)), expected, "{text:?}");
        }
    }

    #[test]
    fn code_wraps_between_tokens_and_keeps_whitespace() {
        for (code, width, expected) in [
            ("let total = net_price + tax;", 16, &["let total = ", "net_price + tax;"][..]),
            ("  rows.first_item().name", 12, &["  rows.", "first_item()", ".name"]),
            ("a  b    c", 4, &["a  ", "b   ", " c"]),
            ("x=0123456789", 8, &["x=", "01234567", "89"]),
        ] {
            let rows = wrap_spans(&[Span::raw(code)], width, WrapMode::Code);
            assert_eq!(rows.iter().map(Row::to_string).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn wrapping_respects_width_and_preserves_characters() {
        let fragments =
            ["a", "word", " ", "  ", "\t", "\n", "庭", "e\u{301}", "👨‍👩‍👧", "مرحبا", "\x07"];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let text: String = (0..30).filter_map(|_| random.choice(fragments)).collect();
            let width = random.usize(2..30);
            let wrap_mode =
                random.choice([WrapMode::Word, WrapMode::Code, WrapMode::Character]).unwrap();
            let rows = wrap_spans(&[Span::raw(&text)], width, wrap_mode);
            assert!(rows.iter().all(|row| measure_width(&row.spans) <= width), "{text:?} {width}");
            let strip_whitespace = |text: &str| text.split_whitespace().collect::<String>();
            assert_eq!(
                strip_whitespace(&to_plain_text(&rows)),
                strip_whitespace(&escape_control_characters(&text))
            );
            assert!(measure_width(&truncate_row(&[Span::raw(&text)], width).spans) <= width);
        }
    }

    #[test]
    fn justify_row_truncates_left_side_first() {
        let row = justify_row(&[Span::raw("a long title")], &[Span::raw("ok")], 10);
        assert_eq!(row.to_string(), "a long… ok");
    }
}
