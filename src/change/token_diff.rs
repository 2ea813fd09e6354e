//! Diffs two texts by lines or by words.
//!
//! The result must be deterministic, because the hunks that the user selected are recomputed when
//! they are applied. The diff therefore has a token limit and no timeout.

use std::ops::Range;

use bstr::ByteSlice;
use similar::DiffTag;
use similar::algorithms::{Capture, Compact, Replace, myers};
use unicode_width::UnicodeWidthChar;

use crate::workspace::lines::find_line_start;

/// A region with this many tokens or more is reported as a single difference.
const MAX_TOKENS: usize = 1_000_000;
/// Comparing blocks of this size before single bytes lets `memcmp` do most of the work.
const COMPARISON_BLOCK_BYTES: usize = 256;

/// A range of the old text or list, and the range of the new one that replaces it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Difference {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

impl Difference {
    /// Extends both ranges to the end of `next`.
    fn extend_through(&mut self, next: &Self) {
        self.old.end = next.old.end;
        self.new.end = next.new.end;
    }
}

pub(crate) fn diff_lines(old: &[u8], new: &[u8]) -> Vec<Difference> {
    // Most changes are small, and skipping the common prefix and suffix is much faster than
    // splitting them into lines.
    let start = find_line_start(old, measure_common_prefix(old, new));
    let suffix = &old[old.len() - measure_common_suffix(&old[start..], &new[start..])..];
    let suffix_length = suffix.find_byte(b'\n').map_or(0, |offset| suffix.len() - offset - 1);
    let find_boundaries = |text: &[u8]| {
        let lines = text[start..text.len() - suffix_length].lines_with_terminator();
        compute_token_boundaries(start, lines.map(<[u8]>::len))
    };
    diff_tokens(old, &find_boundaries(old), new, &find_boundaries(new))
}

/// Differences separated only by spaces are joined, so a rewritten phrase is one difference.
pub(crate) fn diff_words(old: &[u8], new: &[u8]) -> Vec<Difference> {
    let old_boundaries = compute_token_boundaries(0, list_token_lengths(old));
    let new_boundaries = compute_token_boundaries(0, list_token_lengths(new));
    let mut differences: Vec<Difference> = Vec::new();
    for next in diff_tokens(old, &old_boundaries, new, &new_boundaries) {
        match differences.last_mut() {
            Some(last) if old[last.old.end..next.old.start].iter().all(|&byte| byte == b' ') => {
                last.extend_through(&next);
            }
            _ => differences.push(next),
        }
    }
    differences
}

/// Returns the length in bytes of the longest common prefix.
pub(crate) fn measure_common_prefix(left: &[u8], right: &[u8]) -> usize {
    let blocks = left.as_chunks::<COMPARISON_BLOCK_BYTES>().0.iter().zip(right.as_chunks().0);
    let length = count_leading_equal_pairs(blocks) * COMPARISON_BLOCK_BYTES;
    length + count_leading_equal_pairs(left[length..].iter().zip(&right[length..]))
}

/// Returns the length in bytes of the longest common suffix.
pub(crate) fn measure_common_suffix(left: &[u8], right: &[u8]) -> usize {
    let blocks =
        left.rchunks_exact(COMPARISON_BLOCK_BYTES).zip(right.rchunks_exact(COMPARISON_BLOCK_BYTES));
    let length = count_leading_equal_pairs(blocks) * COMPARISON_BLOCK_BYTES;
    let left_bytes = left[..left.len() - length].iter().rev();
    let right_bytes = right[..right.len() - length].iter().rev();
    length + count_leading_equal_pairs(left_bytes.zip(right_bytes))
}

fn count_leading_equal_pairs<T: PartialEq>(pairs: impl Iterator<Item = (T, T)>) -> usize {
    pairs.take_while(|(left, right)| left == right).count()
}

/// Returns the start offset of each token, followed by the end offset of the last token.
fn compute_token_boundaries(start: usize, lengths: impl Iterator<Item = usize>) -> Vec<usize> {
    let ends = lengths.scan(start, |offset, length| {
        *offset += length;
        Some(*offset)
    });
    std::iter::once(start).chain(ends).collect()
}

fn slice_tokens<'a>(text: &'a [u8], boundaries: &[usize]) -> Vec<&'a [u8]> {
    boundaries.array_windows().map(|&[start, end]| &text[start..end]).collect()
}

fn diff_tokens(
    old: &[u8],
    old_boundaries: &[usize],
    new: &[u8],
    new_boundaries: &[usize],
) -> Vec<Difference> {
    let to_difference = |old_tokens: Range<usize>, new_tokens: Range<usize>| Difference {
        old: old_boundaries[old_tokens.start]..old_boundaries[old_tokens.end],
        new: new_boundaries[new_tokens.start]..new_boundaries[new_tokens.end],
    };
    let old_tokens = slice_tokens(old, old_boundaries);
    let new_tokens = slice_tokens(new, new_boundaries);
    let differences = diff_lists(&old_tokens, &new_tokens).into_iter();
    differences.map(|tokens| to_difference(tokens.old, tokens.new)).collect()
}

/// Returns the index ranges of the items that differ.
///
/// Every diff goes through this function, and names its algorithm statically, because each
/// instantiation of `similar` adds hundreds of kilobytes to the binary.
fn diff_lists(old: &[&[u8]], new: &[&[u8]]) -> Vec<Difference> {
    if old.len().max(new.len()) >= MAX_TOKENS {
        return vec![Difference { old: 0..old.len(), new: 0..new.len() }];
    }
    let mut hook = Compact::new(Replace::new(Capture::new()), old, new);
    let Ok(()) = myers::diff(&mut hook, old, 0..old.len(), new, 0..new.len());
    let mut differences: Vec<Difference> = Vec::new();
    // The indexes are accumulated here, because the old index of an insertion and the new index
    // of a deletion that `similar` reports are only approximate.
    let mut old_index = 0;
    let mut new_index = 0;
    for operation in hook.into_inner().into_inner().into_ops() {
        let old_end = old_index + operation.old_range().len();
        let new_end = new_index + operation.new_range().len();
        if operation.tag() != DiffTag::Equal {
            let next = Difference { old: old_index..old_end, new: new_index..new_end };
            match differences.last_mut() {
                Some(last) if last.old.end == next.old.start => last.extend_through(&next),
                _ => differences.push(next),
            }
        }
        old_index = old_end;
        new_index = new_end;
    }
    differences
}

/// Corresponding index ranges of two lists. Either or both may be empty.
pub(crate) struct Segment {
    pub is_equal: bool,
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// Splits two lists of lines into segments that are alternately equal and different.
pub(crate) fn align_lines(old: &[&str], new: &[&str]) -> Vec<Segment> {
    let [old, new] =
        [old, new].map(|lines| Vec::from_iter(lines.iter().map(|line| line.as_bytes())));
    let mut segments = Vec::new();
    let mut old_index = 0;
    let mut new_index = 0;
    for Difference { old, new } in diff_lists(&old, &new) {
        segments.push(Segment {
            is_equal: true,
            old: old_index..old.start,
            new: new_index..new.start,
        });
        old_index = old.end;
        new_index = new.end;
        segments.push(Segment { is_equal: false, old, new });
    }
    segments.push(Segment { is_equal: true, old: old_index..old.len(), new: new_index..new.len() });
    segments
}

/// Returns the length in bytes of each token of `text`: a word, a CRLF or any other character.
fn list_token_lengths(mut text: &[u8]) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let length = match measure_word(text) {
            0 if text.starts_with(b"\r\n") => 2,
            0 => text.char_indices().next()?.1,
            length => length,
        };
        text = &text[length..];
        Some(length)
    })
}

/// Returns the length in bytes of the word at the start of `text`, or 0 if there is none.
///
/// A date, decimal number or path is one word, so that a merge cannot combine parts of two values
/// into a third. Wide characters are excluded: their scripts have no spaces between words, so
/// each one is a token of its own.
fn measure_word(text: &[u8]) -> usize {
    let is_word_character = |character: char| match character.width() {
        _ if character.is_ascii() => character.is_ascii_alphanumeric() || character == '_',
        Some(0) => true,
        Some(1) => character.is_alphanumeric() || character == char::REPLACEMENT_CHARACTER,
        _ => false,
    };
    let is_connector = |character| matches!(character, '.' | '-' | ':' | '/' | '\'');
    let mut length = 0;
    for (start, end, character) in text.char_indices() {
        if is_word_character(character) {
            length = end;
        } else if start == 0 || start > length || !is_connector(character) {
            break;
        }
    }
    length
}
