//! Finds and replaces literal text. Matching is exact, except that LF, CRLF and CR are equivalent.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use bstr::ByteSlice;
use memchr::memmem::Finder;

use crate::change::text::replace_ranges;
use crate::change::token_diff::{measure_common_prefix, measure_common_suffix};

const MAX_PASSAGE_LINES: usize = 30;

/// A compiled replacement of `old` with `new`. Their common prefix and suffix are not rewritten,
/// which preserves the file's line endings there.
pub(crate) struct Substitution {
    finder: Finder<'static>,
    prefix_length: usize,
    suffix_length: usize,
    /// `new` without the common prefix and suffix, with LF line endings.
    replacement: Vec<u8>,
    new_text: String,
}

impl Substitution {
    /// Returns `None` if `old` is empty, not counting a byte order mark.
    pub(crate) fn new(old: &str, new: &str) -> Option<Self> {
        let normalize = |text: &str| {
            LfNormalized::new(text.trim_start_matches('\u{FEFF}').as_bytes()).text.into_owned()
        };
        let old_bytes = normalize(old);
        let new_bytes = normalize(new);
        if old_bytes.is_empty() {
            return None;
        }
        let prefix_length = measure_common_prefix(&old_bytes, &new_bytes);
        let suffix_length =
            measure_common_suffix(&old_bytes[prefix_length..], &new_bytes[prefix_length..]);
        Some(Self {
            finder: Finder::new(&old_bytes).into_owned(),
            prefix_length,
            suffix_length,
            replacement: new_bytes[prefix_length..new_bytes.len() - suffix_length].to_vec(),
            new_text: new.to_owned(),
        })
    }

    pub(crate) fn find_matches<'a>(&'a self, body: &'a [u8]) -> Matches<'a> {
        let normalized = LfNormalized::new(body);
        let offsets = self.finder.find_iter(&normalized.text).collect();
        Matches { substitution: self, body, normalized, offsets }
    }
}

/// The non-overlapping matches of a [`Substitution`] in one text.
pub(crate) struct Matches<'a> {
    substitution: &'a Substitution,
    body: &'a [u8],
    normalized: LfNormalized<'a>,
    /// The start offset of each match in `normalized`.
    offsets: Vec<usize>,
}

impl Matches<'_> {
    pub(crate) fn is_empty(&self) -> bool {
        self.offsets.is_empty()
    }

    pub(crate) fn new_text(&self) -> &str {
        &self.substitution.new_text
    }

    /// Returns the line number of each match. If there is only one, an occurrence that overlaps it
    /// is listed too, because that also makes an edit ambiguous.
    pub(crate) fn list_line_numbers(&self) -> Vec<usize> {
        let text = &self.normalized.text;
        let overlapping_offset = match self.offsets[..] {
            [first] => {
                let search_start = first + 1;
                let offset = self.substitution.finder.find(&text[search_start..]);
                offset.map(|offset| search_start + offset)
            }
            _ => None,
        };
        let mut previous_offset = 0;
        let mut line_number = 1;
        let advance_to = |offset| {
            line_number += memchr::memchr_iter(b'\n', &text[previous_offset..offset]).count();
            previous_offset = offset;
            line_number
        };
        self.offsets.iter().copied().chain(overlapping_offset).map(advance_to).collect()
    }

    /// Estimates the inserted bytes, so that an oversized result is rejected before allocation.
    pub(crate) fn estimate_growth(&self) -> usize {
        self.offsets.len().saturating_mul(self.substitution.replacement.len())
    }

    /// Returns the text with every match replaced.
    pub(crate) fn apply_substitution(&self) -> Vec<u8> {
        let Substitution { finder, prefix_length, suffix_length, replacement, .. } =
            self.substitution;
        let edits = self.offsets.iter().map(|offset| {
            let match_end = offset + finder.needle().len();
            let start = self.normalized.to_original_offset(offset + prefix_length);
            let end = self.normalized.to_original_offset(match_end - suffix_length);
            (start..end, self.convert_line_endings(replacement, start..end))
        });
        replace_ranges(self.body, edits)
    }

    /// Converts each LF in `text` to the corresponding line ending in `range` of the body. Any
    /// additional LF gets the next line ending after `range`, or else the body's first.
    fn convert_line_endings<'t>(&self, text: &'t [u8], range: Range<usize>) -> Cow<'t, [u8]> {
        let is_lf_only = matches!(self.normalized.text, Cow::Borrowed(_));
        if is_lf_only || !text.contains(&b'\n') {
            return text.into();
        }
        let default_ending = find_line_endings(&self.body[range.end..])
            .chain(find_line_endings(self.body))
            .next()
            .unwrap_or(b"\n");
        let mut replaced_endings = find_line_endings(&self.body[range]);
        let mut result = Vec::with_capacity(text.len());
        for &byte in text {
            match byte {
                b'\n' => result.extend(replaced_endings.next().unwrap_or(default_ending)),
                _ => result.push(byte),
            }
        }
        result.into()
    }
}

fn find_line_endings(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr::memchr2_iter(b'\r', b'\n', text).filter_map(|offset| match text[offset..] {
        [b'\r', b'\n', ..] => Some(&text[offset..offset + 2]),
        [b'\n', ..] if text[..offset].ends_with(b"\r") => None,
        _ => Some(&text[offset..=offset]),
    })
}

/// A text with each CRLF and CR converted to LF.
struct LfNormalized<'a> {
    text: Cow<'a, [u8]>,
    /// The offset in `text` of each LF that was a CRLF.
    crlf_offsets: Vec<usize>,
}

impl<'a> LfNormalized<'a> {
    fn new(body: &'a [u8]) -> Self {
        let mut crlf_offsets = Vec::new();
        if !body.contains(&b'\r') {
            return Self { text: body.into(), crlf_offsets };
        }
        let edits = memchr::memchr_iter(b'\r', body).map(|offset| {
            let is_crlf = body.get(offset + 1) == Some(&b'\n');
            if is_crlf {
                crlf_offsets.push(offset - crlf_offsets.len());
            }
            (offset..offset + 1, if is_crlf { "" } else { "\n" })
        });
        Self { text: replace_ranges(body, edits).into(), crlf_offsets }
    }

    fn to_original_offset(&self, offset: usize) -> usize {
        offset + self.crlf_offsets.partition_point(|&crlf_offset| crlf_offset < offset)
    }
}

/// Returns the first line number and the text of the passage of `body` that shares the most
/// trigrams with `query`, or `None` if it shares less than a quarter of them.
pub(crate) fn find_closest_passage(body: &[u8], query: &str) -> Option<(usize, String)> {
    let normalized = LfNormalized::new(body);
    let lines: Vec<&[u8]> = normalized.text.lines().collect();
    let window_size = query.trim().lines().count().clamp(1, MAX_PASSAGE_LINES).min(lines.len());
    let query: String = query.trim().split_inclusive('\n').take(window_size).collect();
    let query_trigrams: HashSet<[u8; 3]> = list_trigrams(query.as_bytes()).collect();
    let trigrams_by_line: Vec<Vec<[u8; 3]>> = lines
        .iter()
        .map(|line| {
            list_trigrams(line).filter(|trigram| query_trigrams.contains(trigram)).collect()
        })
        .collect();

    // A sliding window of lines is scored by the number of distinct query trigrams in it.
    let mut window_counts: HashMap<[u8; 3], usize> = HashMap::new();
    let mut best_score = 0;
    let mut best_start = 0;
    for (index, trigrams) in trigrams_by_line.iter().enumerate() {
        for &trigram in trigrams {
            *window_counts.entry(trigram).or_default() += 1;
        }
        let Some(start) = (index + 1).checked_sub(window_size) else { continue };
        if window_counts.len() > best_score {
            best_score = window_counts.len();
            best_start = start;
        }
        for trigram in &trigrams_by_line[start] {
            if let Some(count @ 2..) = window_counts.remove(trigram) {
                window_counts.insert(*trigram, count - 1);
            }
        }
    }
    if best_score == 0 || best_score * 4 < query_trigrams.len() {
        return None;
    }
    let passage = bstr::join("\n", &lines[best_start..best_start + window_size]);
    Some((best_start + 1, passage.to_str_lossy().into_owned()))
}

/// Returns the lowercased trigrams of each trimmed line of `text`.
fn list_trigrams(text: &[u8]) -> impl Iterator<Item = [u8; 3]> {
    text.lines()
        .flat_map(|line| line.trim_ascii().array_windows())
        .map(|trigram: &[u8; 3]| trigram.map(|byte| byte.to_ascii_lowercase()))
}
