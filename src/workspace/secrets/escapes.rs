//! Decodes the escape sequences of URLs, string literals, shells and HTML, so that a known secret
//! is found however a program quotes it.

use std::ops::Range;

const FIXED_SEQUENCES: &[(&str, char)] = &[
    (r"'\''", '\''),
    (r#"'"'"'"#, '\''),
    ("&amp;", '&'),
    ("&lt;", '<'),
    ("&gt;", '>'),
    ("&quot;", '"'),
    ("&#39;", '\''),
    ("&#x27;", '\''),
];

/// A text whose escape sequences are decoded.
pub(super) struct UnescapedText {
    pub bytes: Vec<u8>,
    /// The end of each sequence, as an offset in `bytes` and one in the source.
    sequence_ends: Vec<(usize, usize)>,
}

impl UnescapedText {
    /// Returns `None` if `source` has no escape sequence.
    pub(super) fn decode(source: &str) -> Option<Self> {
        let mut text = Self { bytes: Vec::new(), sequence_ends: Vec::new() };
        let mut copied_length = 0;
        let bytes = source.as_bytes();
        let mut offsets = Vec::from_iter(memchr::memchr3_iter(b'\\', b'%', b'&', bytes));
        offsets.extend(memchr::memchr_iter(b'\'', bytes));
        offsets.sort();
        for offset in offsets {
            if offset >= copied_length
                && let Some((length, decoded)) = decode_sequence(&source[offset..])
            {
                text.bytes.extend(&bytes[copied_length..offset]);
                text.bytes.extend(decoded);
                copied_length = offset + length;
                text.sequence_ends.push((text.bytes.len(), copied_length));
            }
        }
        if text.sequence_ends.is_empty() {
            return None;
        }
        text.bytes.extend(&bytes[copied_length..]);
        Some(text)
    }

    /// Converts a `range` of whole characters in `bytes` to the range in the source.
    pub(super) fn to_source_range(&self, range: Range<usize>) -> Range<usize> {
        let to_source_offset = |offset: usize| {
            let count = self.sequence_ends.partition_point(|&(end, _)| end <= offset);
            let previous_end = self.sequence_ends[..count].last();
            previous_end.map_or(offset, |(end, source_end)| source_end + (offset - end))
        };
        to_source_offset(range.start)..to_source_offset(range.end)
    }
}

/// Returns the length and the value of the escape sequence at the start of `text`.
fn decode_sequence(text: &str) -> Option<(usize, Vec<u8>)> {
    let parse_hex = |range: Range<usize>| {
        text.get(range)?
            .chars()
            .try_fold(0, |number, digit| Some(number * 16 + digit.to_digit(16)?))
    };
    let (length, character) = match text.as_bytes() {
        [b'%', ..] => return Some((3, vec![parse_hex(1..3)?.try_into().ok()?])),
        [b'\\', b'x', ..] => return Some((4, vec![parse_hex(2..4)?.try_into().ok()?])),
        [b'\\', b'u', ..] => (6, char::from_u32(parse_hex(2..6)?)?),
        &[b'\\', byte, ..] if byte == b' ' || byte.is_ascii_punctuation() => (2, byte.into()),
        _ => FIXED_SEQUENCES.iter().find_map(|&(sequence, character)| {
            text.starts_with(sequence).then_some((sequence.len(), character))
        })?,
    };
    Some((length, character.to_string().into_bytes()))
}
