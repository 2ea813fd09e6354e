//! Replaces known and detected secrets in text with a marker.

use std::borrow::Cow;
use std::ops::Range;

use aho_corasick::AhoCorasick;

use super::detector::{detect_secrets, find_pending_offset, list_contexts_after};
use super::escapes::UnescapedText;
use super::fragments::FragmentIndex;

pub(super) const REDACTION_MARKER: &str = "[secret]";

/// The most streamed text that is held back for one detection, which bounds memory.
const MAX_PENDING_BYTES: usize = 64 << 10;

/// The most text of an unterminated line that is held back because it may be an encoded value.
const MAX_PENDING_ENCODED_BYTES: usize = 1024;

/// The distance between two characters in the output of `od -c`.
const DUMP_COLUMN_WIDTH: usize = 4;

/// Whether `[` after `character` opens a subscript or macro call in code. The redactor never puts
/// a marker there, so such code is not mistaken for redacted text.
pub(super) fn precedes_subscript(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_!)]".contains(character)
}

#[derive(Debug, Default)]
pub struct Redactor {
    /// Sorted and deduplicated.
    values: Vec<String>,
    /// `None` if `values` is empty.
    matcher: Option<AhoCorasick>,
    fragments: FragmentIndex,
    /// The content of the files that the user revealed. Nothing in it is detected as a secret.
    revealed_text: String,
}

impl Redactor {
    pub(super) fn new(values: impl IntoIterator<Item = String>, revealed_text: String) -> Self {
        let mut values: Vec<String> = values.into_iter().collect();
        values.sort_unstable();
        values.dedup();
        // Construction fails only above billions of states, which do not fit in memory.
        let matcher = if values.is_empty() { None } else { AhoCorasick::new(&values).ok() };
        Self { fragments: FragmentIndex::new(&values), values, matcher, revealed_text }
    }

    pub(crate) fn values(&self) -> &[String] {
        &self.values
    }

    /// Replaces each secret in `text` with `[secret]`. Line breaks are preserved.
    pub(crate) fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let ranges = self.find_secret_ranges(text);
        if ranges.is_empty() {
            return text.into();
        }
        let mut redacted = String::with_capacity(text.len());
        let mut offset = 0;
        for range in ranges {
            redacted.extend([&text[offset..range.start], REDACTION_MARKER]);
            offset = range.end;
        }
        redacted.push_str(&text[offset..]);
        redacted.into()
    }

    /// Returns the sorted, disjoint ranges of `text` that each become one marker.
    pub(super) fn find_secret_ranges(&self, text: &str) -> Vec<Range<usize>> {
        let detected = (detect_secrets(text).into_iter().flat_map(|detection| detection.secrets))
            .filter(|range| !self.revealed_text.contains(&text[range.clone()]));
        let mut ranges = self.find_value_ranges(text);
        ranges.extend(self.fragments.find_ranges(text).chain(detected));
        ranges.sort_unstable_by_key(|range| range.start);
        let mut merged: Vec<Range<usize>> = Vec::new();
        for range in ranges {
            let previous_end = merged.last().map_or(0, |previous| previous.end);
            let gap = text.get(previous_end..range.start).unwrap_or_default();
            let start = previous_end + gap.trim_end_matches(precedes_subscript).len();
            match merged.last_mut() {
                Some(previous) if start == previous_end => previous.end = range.end.max(start),
                _ => merged.push(start..range.end),
            }
        }
        let split_lines = |range: Range<usize>| {
            text[range.clone()].split('\n').scan(range.start, |start, line| {
                let line_range = *start..*start + line.len();
                *start = line_range.end + 1;
                Some(line_range)
            })
        };
        merged.into_iter().flat_map(split_lines).filter(|range| !range.is_empty()).collect()
    }

    /// Returns the length of the prefix of streamed `text` that can be redacted now. The remainder
    /// may be the start of a secret, so it must wait for the next chunk.
    pub(crate) fn find_safe_prefix_length(&self, text: &str) -> usize {
        let mut split = find_pending_offset(text)
            .min(self.find_partial_value_offset(text))
            .min(self.find_partial_encoding_offset(text));
        let max_value_length = self.matcher.as_ref().map_or(0, AhoCorasick::max_pattern_len);
        let mut contexts = list_contexts_after(text, split.saturating_sub(max_value_length));
        // A match spans at most two lines more than its value, and most text has none to scan for.
        let prefix = &text.as_bytes()[..split.saturating_sub(max_value_length)];
        let tail_start = memchr::memrchr_iter(b'\n', prefix).nth(2).unwrap_or_default();
        if !self.list_value_contexts(&text[tail_start..]).is_empty() {
            contexts.extend(self.list_value_contexts(text));
        }
        // The split must not fall inside a match. Moving it can put it inside an earlier one.
        contexts.sort_unstable_by_key(|context| context.start);
        for context in contexts.iter().rev() {
            if context.contains(&split) && text.len() - context.start <= MAX_PENDING_BYTES {
                split = context.start;
            }
        }
        split
    }

    /// Returns the ranges around known values in which streamed `text` must not be split.
    fn list_value_contexts(&self, text: &str) -> Vec<Range<usize>> {
        // These include the line break, since they grow until it arrives.
        let dump_ranges = self.fragments.find_ranges(text).map(|range| range.start..range.end + 1);
        dump_ranges.chain(self.find_value_ranges(text)).collect()
    }

    /// Returns the occurrences of known values in `text`, with and without escape sequences.
    fn find_value_ranges(&self, text: &str) -> Vec<Range<usize>> {
        let Some(matcher) = &self.matcher else { return Vec::new() };
        // Include overlapping matches, so that redacting one value cannot leave part of another.
        let mut ranges =
            Vec::from_iter(matcher.find_overlapping_iter(text).map(|found| found.range()));
        if let Some(unescaped) = UnescapedText::decode(text) {
            let occurrences = matcher.find_overlapping_iter(&unescaped.bytes);
            ranges.extend(occurrences.map(|found| unescaped.to_source_range(found.range())));
        }
        ranges
    }

    /// Returns the offset of the unterminated last line of `text`, if it may end inside an encoded
    /// value. A row of progress dots does not.
    fn find_partial_encoding_offset(&self, text: &str) -> usize {
        let start = text.floor_char_boundary(text.len().saturating_sub(MAX_PENDING_ENCODED_BYTES));
        let line = text[start..].rsplit('\n').next().unwrap_or_default();
        let mut last_bytes = line.bytes().rev().take(DUMP_COLUMN_WIDTH);
        let is_pending = self.matcher.is_some()
            && last_bytes.any(|byte| byte.is_ascii_alphanumeric() || b"%\\".contains(&byte));
        if is_pending { text.len() - line.len() } else { text.len() }
    }

    /// Returns the offset of the longest suffix of `text` that is a proper prefix of a known value.
    fn find_partial_value_offset(&self, text: &str) -> usize {
        let Some(matcher) = &self.matcher else { return text.len() };
        let window_start = text.len().saturating_sub(matcher.max_pattern_len());
        let starts_partial_value = |&start: &usize| {
            let Some(suffix) = text.get(start..) else { return false };
            let next_index = self.values.partition_point(|value| **value <= *suffix);
            self.values.get(next_index).is_some_and(|value| value.starts_with(suffix))
        };
        (window_start..text.len()).find(starts_partial_value).unwrap_or(text.len())
    }
}
