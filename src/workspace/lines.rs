//! Converts byte offsets to line numbers and line boundaries.

use memchr::{memchr, memchr_iter, memrchr};

/// Returns the 1-based number of the line that contains `offset`.
pub(crate) fn get_line_number(text: &[u8], offset: usize) -> usize {
    memchr_iter(b'\n', &text[..offset]).count() + 1
}

/// Returns the start offset of the line that contains `offset`.
pub(crate) fn find_line_start(text: &[u8], offset: usize) -> usize {
    memrchr(b'\n', &text[..offset]).map_or(0, |index| index + 1)
}

/// Returns the end offset of the line that contains `offset`, including its line ending.
pub(crate) fn find_line_end(text: &[u8], offset: usize) -> usize {
    memchr(b'\n', &text[offset..]).map_or(text.len(), |index| offset + index + 1)
}

/// Maps ascending `offsets` to 1-based line numbers in one pass over `text`.
pub(crate) fn get_line_numbers(
    text: &[u8],
    offsets: impl Iterator<Item = usize>,
) -> impl Iterator<Item = usize> {
    let mut previous_offset = 0;
    let mut line_number = 1;
    offsets.map(move |offset| {
        let skipped_bytes = text.get(previous_offset..offset).unwrap_or_default();
        line_number += memchr_iter(b'\n', skipped_bytes).count();
        previous_offset = offset;
        line_number
    })
}

/// Like [`get_line_numbers`], but without duplicates.
pub(crate) fn get_unique_line_numbers(
    text: &[u8],
    offsets: impl Iterator<Item = usize>,
) -> Vec<usize> {
    let mut previous = 0;
    get_line_numbers(text, offsets)
        .filter(|&line_number| std::mem::replace(&mut previous, line_number) != line_number)
        .collect()
}

/// Returns the byte offset of the 1-based `line_number`, clamped to the last non-blank line.
pub(crate) fn find_line_offset(text: &str, line_number: usize) -> usize {
    let newlines = text.trim_end().match_indices('\n').take(line_number.saturating_sub(1));
    newlines.last().map_or(0, |(offset, _)| offset + 1)
}
