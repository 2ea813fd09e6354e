//! Finds known secrets in dumps: text that spells out bytes, as `base64`, `xxd` and `od` do.
//!
//! Each tool adds its own offsets, spaces and line breaks. So only letters and digits are compared,
//! and a fragment of a few bytes is enough for a match.

use std::fmt::{self, Write};
use std::hint::select_unpredictable;
use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use rustc_hash::FxHashMap;

// The number of symbols in a fragment. A shorter one would match other text by chance.
const NUMERIC_LENGTH: usize = 12;
const BASE64_LENGTH: usize = 8;
const CHARACTER_LENGTH: usize = 5;

/// This keeps the rate of false positives at about 2%.
const PREFILTER_BITS_PER_FRAGMENT: usize = 64;

/// A way to spell bytes.
struct Notation {
    /// The number of bytes that are encoded together. A value can start anywhere in a group.
    group_size: usize,
    fragment_length: usize,
    encode_group: fn(&mut String, &[u8]) -> fmt::Result,
}

const NOTATIONS: &[Notation] = &[
    Notation::new(3, BASE64_LENGTH, |text, group| {
        BASE64_STANDARD_NO_PAD.encode_string(group, text);
        Ok(())
    }),
    Notation::new(1, CHARACTER_LENGTH, |text, group| text.write_char(group[0].into())),
    Notation::new(1, NUMERIC_LENGTH, |text, group| write!(text, "{:02x}", group[0])),
    Notation::new(1, NUMERIC_LENGTH, |text, group| write!(text, "{:02X}", group[0])),
    Notation::new(1, NUMERIC_LENGTH, |text, group| write!(text, "{:#04x}", group[0])),
    Notation::new(1, NUMERIC_LENGTH, |text, group| write!(text, "{:03o}", group[0])),
    Notation::new(1, NUMERIC_LENGTH, |text, group| write!(text, "{}", group[0])),
    Notation::new(2, NUMERIC_LENGTH, |text, group| {
        write!(text, "{:04x}", read_little_endian(group))
    }),
    Notation::new(2, NUMERIC_LENGTH, |text, group| {
        write!(text, "{:06o}", read_little_endian(group))
    }),
];

impl Notation {
    const fn new(
        group_size: usize,
        fragment_length: usize,
        encode_group: fn(&mut String, &[u8]) -> fmt::Result,
    ) -> Self {
        Self { group_size, fragment_length, encode_group }
    }

    /// Omits an incomplete last group, whose symbols also depend on the bytes that follow.
    fn encode_symbols(&self, bytes: &[u8]) -> Vec<u8> {
        let mut text = String::new();
        for group in bytes.chunks_exact(self.group_size) {
            // Writing to a string cannot fail.
            (self.encode_group)(&mut text, group).ok();
        }
        text.bytes().filter(|&byte| is_symbol(byte)).collect()
    }
}

#[derive(Debug, Default)]
pub(super) struct FragmentIndex {
    /// Maps each fragment, packed into an integer, to whether it is the end of a value.
    fragments: FxHashMap<u128, bool>,
    /// A bit set of the hashes of the fragments' ends. Its length is a power of two.
    prefilter: Vec<u64>,
}

/// The matches that end on one line.
struct LineMatch {
    /// From the first matching symbol to the end of the line, where a dump repeats its bytes as text.
    range: Range<usize>,
    /// Whether the value ends on this line.
    is_complete: bool,
}

impl FragmentIndex {
    pub(super) fn new(values: &[String]) -> Self {
        // Large values are sampled. Even at 256 KiB, each line of a dump has a sampled fragment.
        let stride = 1 + (values.iter().map(String::len).sum::<usize>() >> 10).isqrt();
        let mut index = Self::default();
        for notation in NOTATIONS {
            for alignment in 0..notation.group_size {
                for bytes in values.iter().filter_map(|value| value.as_bytes().get(alignment..)) {
                    let symbols = notation.encode_symbols(bytes);
                    index.add_fragments(&symbols, notation.fragment_length, stride);
                }
            }
        }
        let bit_count = index.fragments.len() * PREFILTER_BITS_PER_FRAGMENT;
        index.prefilter = vec![0; (bit_count / u64::BITS as usize).next_power_of_two()];
        for &fragment in index.fragments.keys() {
            let (word_index, mask) = locate_bit(fragment as u64, index.prefilter.len());
            index.prefilter[word_index] |= mask;
        }
        index
    }

    /// Returns the ranges of `text` to redact. Each ends at the end of a line.
    pub(super) fn find_ranges(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let matches = if self.fragments.is_empty() { Vec::new() } else { self.find_matches(text) };
        // The remainder of a value on the next line may be too short to match.
        matches.into_iter().map(|LineMatch { range, is_complete }| {
            if is_complete { range } else { range.start..find_line_end(text, range.end + 1) }
        })
    }

    fn add_fragments(&mut self, symbols: &[u8], length: usize, stride: usize) {
        let pack_symbols = |fragment: &[u8]| {
            fragment.iter().fold(0, |packed, &symbol| (packed << 8) | u128::from(symbol))
        };
        let mut fragments = symbols.windows(length).map(pack_symbols);
        self.fragments.extend(fragments.next_back().map(|last| (last, true)));
        for fragment in fragments.step_by(stride) {
            self.fragments.entry(fragment).or_default();
        }
    }

    fn find_matches(&self, text: &str) -> Vec<LineMatch> {
        let mut matches: Vec<LineMatch> = Vec::new();
        let mut window = 0;
        for (offset, byte) in text.bytes().enumerate() {
            // Symbols and separators alternate unpredictably, so neither test is a branch of its own.
            window = select_unpredictable(is_symbol(byte), (window << 8) | u64::from(byte), window);
            let (word_index, mask) = locate_bit(window, self.prefilter.len());
            if (self.prefilter[word_index] & mask == 0) | !is_symbol(byte) {
                continue;
            }
            let Some((start, is_complete)) = self.find_fragment(&text.as_bytes()[..=offset]) else {
                continue;
            };
            match matches.last_mut() {
                Some(last) if last.range.contains(&offset) => last.is_complete = is_complete,
                _ => matches
                    .push(LineMatch { range: start..find_line_end(text, offset), is_complete }),
            }
        }
        matches
    }

    /// Returns the offset of a fragment that ends with `bytes`, and whether it ends a value.
    fn find_fragment(&self, bytes: &[u8]) -> Option<(usize, bool)> {
        let offsets = (0..bytes.len()).rev().filter(|&offset| is_symbol(bytes[offset]));
        let mut fragment = 0;
        // Plain characters count only as `od -c` prints them, since they may be a common word.
        let mut are_columns = true;
        for (index, offset) in offsets.take(NUMERIC_LENGTH).enumerate() {
            fragment |= u128::from(bytes[offset]) << (8 * index);
            are_columns &= bytes[..offset].ends_with(b"   ") && !bytes[..offset].ends_with(b"    ");
            let is_candidate = match index + 1 {
                CHARACTER_LENGTH => are_columns && !bytes[offset..].contains(&b'\n'),
                BASE64_LENGTH | NUMERIC_LENGTH => true,
                _ => false,
            };
            if is_candidate && let Some(&is_complete) = self.fragments.get(&fragment) {
                return Some((offset, is_complete));
            }
        }
        None
    }
}

/// `x` is excluded because it is a prefix in `\x41` and `0x41`.
fn is_symbol(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() & (byte != b'x')
}

/// Hashes as many of the last packed `symbols` as the shortest fragment has. Returns the index and
/// the mask of that bit in a prefilter of `word_count` words.
fn locate_bit(symbols: u64, word_count: usize) -> (usize, u64) {
    let suffix = symbols & ((1 << (8 * CHARACTER_LENGTH)) - 1);
    let hash = suffix.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((hash >> 36) as usize & (word_count - 1), 1 << (hash >> 58))
}

fn read_little_endian(pair: &[u8]) -> u16 {
    u16::from_le_bytes([pair[0], pair[1]])
}

fn find_line_end(text: &str, offset: usize) -> usize {
    let remainder = text.as_bytes().get(offset..).unwrap_or_default();
    memchr::memchr(b'\n', remainder).map_or(text.len(), |index| offset + index)
}
