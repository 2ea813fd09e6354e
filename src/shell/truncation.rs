//! Truncates long text to its head and tail.

use std::fmt;

const HEAD_BYTES: usize = 6 << 10;
const TAIL_BYTES: usize = 14 << 10;

/// The maximum distance that a truncation point moves to align with a line boundary.
const MAX_LINE_ALIGNMENT_BYTES: usize = 512;

/// A bounded buffer that retains the head and the tail of a stream. `Display` joins them with a
/// truncation marker.
#[derive(Debug, Default)]
pub(crate) struct HeadTailBuffer {
    head: String,
    /// Trimmed only at twice [`TAIL_BYTES`], to amortize the cost.
    tail: String,
    total_bytes: usize,
}

impl HeadTailBuffer {
    /// Replaces the middle of `text` with a marker if it is longer than `max_bytes`.
    pub(crate) fn truncate_middle(text: &str, max_bytes: usize) -> String {
        if text.len() <= max_bytes {
            return text.to_owned();
        }
        let head = &text[..text.floor_char_boundary(max_bytes / 3)];
        join_head_and_tail(head, get_suffix(text, max_bytes - head.len()), text.len())
    }

    pub(crate) fn push(&mut self, text: &str) {
        let head_capacity = if self.tail.is_empty() { HEAD_BYTES - self.head.len() } else { 0 };
        let (head, tail) = text.split_at(text.floor_char_boundary(head_capacity));
        self.head.push_str(head);
        self.tail.push_str(get_suffix(tail, 2 * TAIL_BYTES));
        self.total_bytes += text.len();
        if self.tail.len() > 2 * TAIL_BYTES {
            self.tail.drain(..self.tail.len() - get_suffix(&self.tail, TAIL_BYTES).len());
        }
    }

    /// Whether nothing has been truncated.
    pub(crate) fn is_complete(&self) -> bool {
        self.has_capacity_for("")
    }

    /// Whether `text` can be pushed without truncation.
    pub(crate) fn has_capacity_for(&self, text: &str) -> bool {
        self.total_bytes + text.len() <= HEAD_BYTES + TAIL_BYTES
    }
}

impl fmt::Display for HeadTailBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_complete() {
            return write!(f, "{}{}", self.head, self.tail);
        }
        let tail = get_suffix(&self.tail, TAIL_BYTES);
        f.write_str(&join_head_and_tail(&self.head, tail, self.total_bytes))
    }
}

fn join_head_and_tail(head: &str, tail: &str, total_bytes: usize) -> String {
    let head = match head.rsplit_once('\n') {
        Some((lines, partial_line)) if partial_line.len() < MAX_LINE_ALIGNMENT_BYTES => lines,
        _ => head,
    };
    let tail = match tail.split_once('\n') {
        Some((partial_line, lines)) if partial_line.len() < MAX_LINE_ALIGNMENT_BYTES => lines,
        _ => tail,
    };
    let omitted_bytes = total_bytes - head.len() - tail.len();
    format!("{head}\n[… {omitted_bytes} bytes left out …]\n{tail}")
}

fn get_suffix(text: &str, max_bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncation_is_independent_of_chunk_boundaries() {
        let text: String = (0..20_000).map(|number| format!("行 {number}\n")).collect();
        let mut chunked = HeadTailBuffer::default();
        text.split_inclusive('7').for_each(|chunk| chunked.push(chunk));
        let mut unchunked = HeadTailBuffer::default();
        unchunked.push(&text);
        let truncated = chunked.to_string();
        assert_eq!(truncated, unchunked.to_string());
        assert!(truncated.starts_with("行 0\n") && truncated.ends_with("行 19999\n"));
        assert!(truncated.len() < 21 << 10);
        assert_eq!(truncated.lines().filter(|line| !line.starts_with("行 ")).count(), 1);
    }

    #[test]
    fn only_text_above_the_limit_is_truncated() {
        let text = "é".repeat((HEAD_BYTES + TAIL_BYTES) / 2);
        let mut buffer = HeadTailBuffer::default();
        buffer.push(&text);
        assert_eq!(buffer.to_string(), text);
        assert_eq!(HeadTailBuffer::truncate_middle("ééééé", 10), "ééééé");
        assert_eq!(HeadTailBuffer::truncate_middle("ééééé", 7), "é\n[… 4 bytes left out …]\néé");
    }
}
