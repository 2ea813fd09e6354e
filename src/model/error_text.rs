//! Searching the text of an error response for phrases and numbers.

use std::ops::Range;

/// A lowercase field of an error response.
pub(super) struct ErrorText(String);

impl ErrorText {
    /// Removes `model_name` from `text`, because a name such as `llama3.2-vision` contains words
    /// and numbers that do not describe the error. A name that is a plain word is kept.
    pub(super) fn new(text: &str, model_name: &str) -> Self {
        let text = text.to_lowercase();
        if model_name.chars().all(char::is_alphabetic) {
            return Self(text);
        }
        Self(text.replace(&model_name.to_lowercase(), ""))
    }

    /// Whether one of the lowercase `phrases` occurs at the start of a word.
    pub(super) fn contains_any(&self, phrases: &[&str]) -> bool {
        let mut matches = phrases.iter().flat_map(|&phrase| self.0.match_indices(phrase));
        matches.any(|(offset, _)| !self.0[..offset].ends_with(char::is_alphanumeric))
    }

    /// Returns the number that directly follows the first of `prefixes` that has one.
    pub(super) fn parse_number_after(&self, prefixes: &[&str]) -> Option<u64> {
        prefixes.iter().find_map(|prefix| parse_numbers(self.0.split_once(prefix)?.1).next()?)
    }

    /// Returns the largest number that is in `range`.
    pub(super) fn find_max_number(&self, range: Range<u64>) -> Option<u64> {
        parse_numbers(&self.0).flatten().filter(|number| range.contains(number)).max()
    }
}

/// Splits `text` at every character that cannot be part of a number such as `128,000`, and parses
/// each segment.
fn parse_numbers(text: &str) -> impl Iterator<Item = Option<u64>> {
    let segments = text.split(|character: char| !character.is_ascii_digit() && character != ',');
    segments.map(|segment| segment.replace(',', "").parse().ok())
}
