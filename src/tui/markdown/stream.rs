//! Incremental rendering of a streaming reply.
//!
//! Text that later input cannot affect is committed and rendered once. Only the remaining tail is
//! rendered again. Its length is bounded, so a delta has constant cost in a reply of any length.

use super::renderer::{MAX_HIGHLIGHTED_BYTES, render_fragment};
use crate::tui::text::Row;

/// A longer tail is committed, even in the middle of a block.
const MAX_TAIL_BYTES: usize = 4096;
/// The limit inside a code block is lower, because highlighting is slow.
const MAX_CODE_TAIL_BYTES: usize = 512;

#[derive(Default)]
pub(crate) struct StreamRenderer {
    width: usize,
    rows: Vec<Row>,
    /// The length of the text that `rows` represents.
    rendered_bytes: usize,
    /// The offset where the tail starts.
    committed_bytes: usize,
    /// The number of rows before the tail.
    committed_row_count: usize,
    /// The opening fence of the code block in which the tail starts, or an empty string.
    tail_fence: String,
    /// The length of the text that was scanned for commit points.
    scanned_bytes: usize,
    /// The opening fence of the code block that is open at `scanned_bytes`.
    open_fence: Option<String>,
    is_after_blank_line: bool,
}

impl StreamRenderer {
    /// Returns the rows of `text`, which must start with the text of the previous call.
    pub(crate) fn render_text(&mut self, text: &str, width: usize) -> &[Row] {
        if self.width != width || !text.is_char_boundary(self.rendered_bytes) {
            *self = Self { width, ..Self::default() };
        }
        if self.rendered_bytes != text.len() {
            self.render_appended_text(text);
        }
        &self.rows
    }

    fn render_appended_text(&mut self, text: &str) {
        self.rows.truncate(self.committed_row_count);
        for line in
            text[self.scanned_bytes..].split_inclusive('\n').filter(|line| line.ends_with('\n'))
        {
            self.scan_line(text, line);
        }
        if text.len() - self.scanned_bytes > MAX_TAIL_BYTES {
            let last_space =
                text[self.scanned_bytes..].rfind(' ').filter(|&offset| offset > MAX_TAIL_BYTES / 2);
            self.scanned_bytes =
                last_space.map_or(text.len(), |offset| self.scanned_bytes + offset + 1);
            self.commit_scanned_text(text, false);
        }
        self.render_tail(text, text.len());
        self.rendered_bytes = text.len();
    }

    /// Commits the text before `line` if `line` starts a block or the tail exceeds its limit.
    fn scan_line(&mut self, text: &str, line: &str) {
        let tail_bytes = self.scanned_bytes - self.committed_bytes;
        let trimmed = line.trim();
        let marker = get_fence_marker(trimmed);
        if let Some(fence) = &self.open_fence {
            let is_closing_fence =
                trimmed.starts_with(get_fence_marker(fence)) && trimmed == marker;
            if is_closing_fence {
                self.open_fence = None;
            } else if tail_bytes > MAX_CODE_TAIL_BYTES {
                self.commit_scanned_text(text, false);
            }
        } else if !trimmed.is_empty() {
            let starts_block = self.is_after_blank_line && !line.starts_with([' ', '\t']);
            if starts_block || tail_bytes > MAX_TAIL_BYTES {
                self.commit_scanned_text(text, self.is_after_blank_line);
            }
            let is_inline_code = trimmed.starts_with('`') && trimmed[marker.len()..].contains('`');
            self.open_fence =
                (marker.len() >= 3 && !is_inline_code).then(|| format!("{trimmed}\n"));
        }
        self.is_after_blank_line = trimmed.is_empty() && self.open_fence.is_none();
        self.scanned_bytes += line.len();
    }

    fn commit_scanned_text(&mut self, text: &str, needs_blank_row: bool) {
        self.render_tail(text, self.scanned_bytes);
        if needs_blank_row && !self.rows.is_empty() {
            self.rows.push(Row::default());
        }
        self.tail_fence = self.open_fence.clone().unwrap_or_default();
        self.committed_bytes = self.scanned_bytes;
        self.committed_row_count = self.rows.len();
    }

    /// Renders the tail up to offset `end`. Only code near the end of `text` is highlighted.
    fn render_tail(&mut self, text: &str, end: usize) {
        let markdown = format!("{}{}", self.tail_fence, &text[self.committed_bytes..end]);
        let highlight_budget = MAX_HIGHLIGHTED_BYTES.saturating_sub(text.len() - end);
        self.rows.extend(render_fragment(&markdown, self.width, highlight_budget));
    }
}

/// Returns the leading backticks or tildes of `line`.
fn get_fence_marker(line: &str) -> &str {
    let delimiter = if line.starts_with('~') { '~' } else { '`' };
    &line[..line.len() - line.trim_start_matches(delimiter).len()]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::markdown::render_markdown;
    use crate::tui::text::to_plain_text;

    fn stream_by_word(text: &str) -> (StreamRenderer, usize) {
        let mut stream = StreamRenderer::default();
        let mut max_tail_bytes = 0;
        for word in text.split_inclusive(' ') {
            stream.render_text(&text[..stream.rendered_bytes + word.len()], 40);
            max_tail_bytes = max_tail_bytes.max(stream.rendered_bytes - stream.committed_bytes);
        }
        (stream, max_tail_bytes)
    }

    #[test]
    fn streamed_rendering_equals_complete_rendering() {
        let code = "let a = 1;\n\n# b\n".repeat(60);
        let text = format!(
            "\n# Été\n\nSome **bold** text\n\n1. a\n2. b\n\n   c\n\n````\n{code}```\n````\n\n| a |\n|-|\n| b |\n\nEnd"
        );
        assert_eq!(
            to_plain_text(stream_by_word(&text).0.render_text(&text, 40)),
            to_plain_text(&render_markdown(&text, 40))
        );
    }

    #[test]
    fn tail_length_is_bounded_for_every_block_type() {
        for (prefix, fragment) in
            [("", "wordwordword "), ("", "- an-item-of-a-list\n"), ("```\n", "a b\n")]
        {
            let (_, max_tail_bytes) = stream_by_word(&format!("{prefix}{}", fragment.repeat(1000)));
            assert!(max_tail_bytes < MAX_TAIL_BYTES + 100, "{fragment:?}: {max_tail_bytes}");
        }
    }
}
