//! Greedy line wrapping by grapheme cluster and cell width.

use ratatui::buffer::CellWidth;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

const TAB_STOP: usize = 4;

/// Where a row may break.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WrapMode {
    /// Between words. A space that overflows the row is dropped.
    Word,
    /// Between tokens, preserving whitespace. Used for code, commands and output.
    Code,
    /// At any grapheme, preserving whitespace.
    Character,
}

/// Splits `text` into grapheme clusters. Unicode segmentation dominates the cost of a frame, so
/// it is skipped between two ASCII characters.
pub(crate) fn split_graphemes(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let length = match text.as_bytes() {
            [first, second, ..] if first.is_ascii() && second.is_ascii() => 1,
            _ => text.graphemes(true).next()?.len(),
        };
        let (grapheme, rest) = text.split_at(length);
        text = rest;
        Some(grapheme)
    })
}

/// Returns the width of `grapheme` in terminal cells.
pub(crate) fn measure_grapheme(grapheme: &str) -> usize {
    if grapheme.len() == 1 { 1 } else { grapheme.cell_width().into() }
}

struct Glyph<'a> {
    text: &'a str,
    style: Style,
    width: usize,
}

pub(crate) struct LineWrapper<'a> {
    width: usize,
    wrap_mode: WrapMode,
    rows: Vec<Line<'static>>,
    /// The glyphs of the current row.
    pending_glyphs: Vec<Glyph<'a>>,
    pending_width: usize,
}

impl<'a> LineWrapper<'a> {
    pub(crate) fn new(width: usize, wrap_mode: WrapMode) -> Self {
        Self {
            width: width.max(1),
            wrap_mode,
            rows: Vec::new(),
            pending_glyphs: Vec::new(),
            pending_width: 0,
        }
    }

    pub(crate) fn add_text(&mut self, text: &'a str, style: Style) {
        split_graphemes(text).for_each(|grapheme| self.add_grapheme(grapheme, style));
    }

    pub(crate) fn into_rows(mut self) -> Vec<Line<'static>> {
        self.end_row(self.pending_glyphs.len());
        self.rows
    }

    fn add_grapheme(&mut self, text: &'a str, style: Style) {
        match (text, measure_grapheme(text)) {
            ("\n", _) => self.end_row(self.pending_glyphs.len()),
            ("\t", _) => (self.pending_width % TAB_STOP..TAB_STOP)
                .for_each(|_| self.add_grapheme(" ", style)),
            // A combining mark without a base character has zero width and would be invisible.
            (_, 0) => self.add_grapheme("◌", style),
            (_, width) if width > self.width => self.add_grapheme("…", style),
            (" ", _) if self.wrap_mode == WrapMode::Word && self.pending_width >= self.width => {
                self.pending_glyphs.push(Glyph { text: "", style, width: 0 });
            }
            (_, width) => {
                while self.pending_width + width > self.width {
                    self.end_row(self.find_break_index(text, width));
                }
                self.pending_width += width;
                self.pending_glyphs.push(Glyph { text, style, width });
            }
        }
    }

    /// Returns how many pending glyphs stay on the current row. A break is also allowed next to a
    /// wide glyph, because scripts such as Chinese do not separate words with spaces.
    fn find_break_index(&self, next_text: &str, next_width: usize) -> usize {
        let glyph_count = self.pending_glyphs.len();
        if self.wrap_mode == WrapMode::Character || next_width != 1 {
            return glyph_count;
        } else if self.wrap_mode == WrapMode::Code {
            return self.find_token_boundary(next_text).unwrap_or(glyph_count);
        }
        let ends_word = |glyph: &Glyph| glyph.width != 1 || glyph.text == " ";
        self.pending_glyphs.iter().rposition(ends_word).map_or(glyph_count, |index| index + 1)
    }

    /// Returns the index after the last space in the second half of the row, or else the last index
    /// that is not inside a word. `None` means that one word fills the row.
    fn find_token_boundary(&self, next_text: &str) -> Option<usize> {
        let glyphs = &self.pending_glyphs;
        let get_text = |index: usize| glyphs.get(index).map_or(next_text, |glyph| glyph.text);
        let is_word_part = |index: usize| {
            get_text(index)
                .starts_with(|character: char| character.is_alphanumeric() || character == '_')
        };
        let is_after_space = |&index: &usize| get_text(index - 1) == " ";
        let is_between_tokens = |&index: &usize| {
            glyphs[index - 1].width != 1 || !is_word_part(index - 1) || !is_word_part(index)
        };
        let space_index = (glyphs.len() / 2 + 1..=glyphs.len()).rfind(is_after_space);
        space_index.or_else(|| (1..=glyphs.len()).rfind(is_between_tokens))
    }

    fn end_row(&mut self, glyph_count: usize) {
        let mut spans: Vec<Span<'static>> = Vec::new();
        for glyph in self.pending_glyphs.drain(..glyph_count) {
            self.pending_width -= glyph.width;
            match spans.last_mut() {
                Some(last) if last.style == glyph.style => {
                    last.content.to_mut().push_str(glyph.text)
                }
                _ => spans.push(Span::styled(glyph.text.to_owned(), glyph.style)),
            }
        }
        self.rows.push(Line::from(spans));
    }
}
