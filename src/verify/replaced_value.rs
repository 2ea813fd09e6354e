//! Extracts the values that an edit replaced, and finds them in equivalent formats. No I/O.

use std::ops::Range;

use crate::document::value::Value;

/// A longer edit is treated as a rewrite, not as the replacement of a value.
const MAX_EDIT_BYTES: usize = 2000;
const MAX_WORDS: usize = 5;
/// A number below 100 is too common to search for without its unit.
const MIN_DISTINCTIVE_HUNDREDTHS: u64 = 100 * 100;

/// A date, amount or short phrase that an edit replaced.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ReplacedValue {
    Numeric(Value),
    Phrase(String),
}

impl ReplacedValue {
    /// Returns `None` if `value` is too common to search for.
    pub(crate) fn from_value(value: Value) -> Option<Self> {
        let is_common =
            matches!(value, Value::Amount { hundredths: ..MIN_DISTINCTIVE_HUNDREDTHS, unit: None });
        (!is_common).then_some(Self::Numeric(value))
    }

    /// Returns the values that occur in `old` but not in `new`, each with its source text in `old`.
    pub(crate) fn extract_from_edit<'a>(old: &'a str, new: &str) -> Vec<(Self, &'a str)> {
        if old.len() > MAX_EDIT_BYTES {
            return Vec::new();
        }
        let new_values: Vec<Value> = Value::find_values(new).map(|(value, _)| value).collect();
        let removed_values: Vec<_> = Value::find_values(old)
            .filter(|(value, range)| {
                !new_values.contains(value) && !is_parameter(&old[range.clone()])
            })
            .filter_map(|(value, range)| Some((Self::from_value(value)?, &old[range])))
            .collect();
        if !removed_values.is_empty() {
            return removed_values;
        }
        Vec::from_iter(
            find_changed_phrase(old, new).map(|phrase| (Self::Phrase(phrase.to_owned()), phrase)),
        )
    }

    /// Returns a regex that matches each line for which [`Self::occurs_in`] can hold.
    pub(crate) fn build_search_pattern(&self) -> String {
        match self {
            Self::Numeric(value) => value.build_search_pattern(),
            Self::Phrase(phrase) => regex::escape(phrase),
        }
    }

    pub(crate) fn occurs_in(&self, line: &str) -> bool {
        match self {
            Self::Phrase(phrase) => find_whole_words(line, phrase).next().is_some(),
            Self::Numeric(value) => Value::find_values(line).any(|(other, range)| {
                value.is_equivalent_to(&other) || is_amount_without_unit(value, &other, line, range)
            }),
        }
    }
}

/// Whether `text` has the form of a shell or SQL parameter or of a regex group, such as `$1`. An
/// edit may be in code, so such a price is searched for only if a changed sentence states it.
fn is_parameter(text: &str) -> bool {
    matches!(text.as_bytes(), [b'$', b'0'..=b'9'])
}

/// Whether `other`, at `range` in `line`, is `value` with its unit added or implied. A unit is
/// implied in a table cell, where the header has it, and for a large sum of money.
fn is_amount_without_unit(value: &Value, other: &Value, line: &str, range: Range<usize>) -> bool {
    let (
        Value::Amount { hundredths, unit },
        Value::Amount { hundredths: other_hundredths, unit: other_unit },
    ) = (value, other)
    else {
        return false;
    };
    let delimiters = [',', ';', '|', '\t'];
    let before = line[..range.start].trim_end_matches([' ', '"']);
    let after = line[range.end..].trim_start_matches([' ', '"', '\r', '\n']);
    let is_cell = (before.is_empty() || before.ends_with(delimiters))
        && (after.is_empty() || after.starts_with(delimiters));
    hundredths == other_hundredths
        && *hundredths >= MIN_DISTINCTIVE_HUNDREDTHS
        && match (unit, other_unit) {
            (None, _) => true,
            (Some(unit), None) => {
                is_cell || (unit.is_currency() && *hundredths >= 10 * MIN_DISTINCTIVE_HUNDREDTHS)
            }
            (Some(_), Some(_)) => false,
        }
}

/// Yields the byte offsets of `phrase` in `text`, except where it is part of a longer word.
pub(crate) fn find_whole_words<'a>(
    text: &'a str,
    phrase: &'a str,
) -> impl Iterator<Item = usize> + 'a {
    let is_word_character = |c: char| c.is_ascii_alphanumeric() || c == '_';
    memchr::memmem::find_iter(text.as_bytes(), phrase).filter(move |&offset| {
        !phrase.is_empty()
            && !text[..offset].ends_with(is_word_character)
            && !text[offset + phrase.len()..].starts_with(is_word_character)
    })
}

/// Returns `old` without the leading and trailing words that it shares with `new`, if the remainder
/// is a name or a short phrase.
fn find_changed_phrase<'a>(old: &'a str, new: &str) -> Option<&'a str> {
    let measure_common_prefix =
        |a: &mut dyn Iterator<Item = char>, b: &mut dyn Iterator<Item = char>| -> usize {
            a.zip(b).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
        };
    let is_token_character = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '-');
    let start = measure_common_prefix(&mut old.chars(), &mut new.chars());
    let end = old.len()
        - measure_common_prefix(&mut old[start..].chars().rev(), &mut new[start..].chars().rev());
    let start = old[..start].trim_end_matches(is_token_character).len();
    let end = old.len() - old[end..].trim_start_matches(is_token_character).len();
    let phrase = old[start..end].trim().trim_end_matches('.');
    let is_name = phrase.contains(|c: char| !c.is_ascii_lowercase() && c != ' ') || phrase == old;
    let is_short = !phrase.contains('\n') && phrase.split(' ').count() <= MAX_WORDS;
    let is_distinctive = phrase.chars().filter(|c| c.is_alphanumeric()).count() >= 3
        && !["true", "false", "none", "null"].contains(&phrase.to_lowercase().as_str());
    (is_name && is_short && is_distinctive && !new.contains(phrase)).then_some(phrase)
}
