//! Finds dates, amounts and quantities in text, whatever their format.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use super::unit::Unit;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// Matches common date and number formats. A capture group is named `y`, `m` or `d`, followed by
/// the number of its format.
static NUMERIC_PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let month = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*";
    let ordinal = "(?:st|nd|rd|th)?";
    let formats = [
        r"(?<y1>\d{4})[-/.](?<m1>\d\d?)[-/.](?<d1>\d\d?)(?:T\d\d)?".to_owned(),
        r"(?<d2>\d\d?)[-/.](?<m2>\d\d?)[-/.](?<y2>\d{4})".to_owned(),
        format!(r"(?<d3>\d\d?){ordinal}(?:\.? | of |-)(?<m3>{month})(?:\.?,?[ -](?<y3>\d{{4}}))?"),
        format!(r"(?<m4>{month})\.? (?<d4>\d\d?){ordinal}(?:,? (?<y4>\d{{4}}))?"),
        r"\d{1,3}(?: \d{3})+(?:[.,]\d\d)?".to_owned(),
    ];
    // A unit can follow directly, so a number needs no word boundary at its end.
    let number = r"\d+(?:[.,']\d+)*";
    Regex::new(&format!(r"(?i-u)\b(?:(?:{})\b|{number})", formats.join("|"))).ok()
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Value {
    /// `is_order_ambiguous` is set for a date such as `03/05/2027`, whose day and month may be
    /// swapped.
    Date {
        year: Option<u32>,
        month: u32,
        day: u32,
        is_order_ambiguous: bool,
    },
    Amount {
        hundredths: u64,
        unit: Option<&'static Unit>,
    },
}

impl Value {
    /// Yields each value in `text` with its byte range, which includes its unit.
    pub(crate) fn find_values(text: &str) -> impl Iterator<Item = (Self, Range<usize>)> {
        let has_digit = text.contains(|c: char| c.is_ascii_digit());
        let regex = if has_digit { NUMERIC_PATTERN.as_ref() } else { None };
        let matches = regex.into_iter().flat_map(|regex| regex.captures_iter(text.as_bytes()));
        matches.flat_map(|captures| {
            let range = captures.get_match().range();
            if let Some(date) = parse_date(&captures) {
                return vec![(date, range)];
            } else if let Some(amount) = parse_amount(text, range.clone()) {
                return vec![amount];
            }
            // Commas that are not thousands separators are treated as CSV delimiters.
            let cells = text[range].split(',').filter_map(|cell| text.substr_range(cell));
            cells.filter_map(|range| parse_amount(text, range.into())).collect()
        })
    }

    /// Whether both are dates, or amounts of the same dimension.
    pub(crate) fn is_comparable_to(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Date { .. }, Self::Date { .. }) => true,
            (Self::Amount { unit, .. }, Self::Amount { unit: other_unit, .. }) => {
                unit.map(|unit| unit.dimension) == other_unit.map(|unit| unit.dimension)
            }
            _ => false,
        }
    }

    pub(crate) fn is_bare_number(&self) -> bool {
        matches!(self, Self::Amount { unit: None, .. })
    }

    /// Returns a regex that matches part of every usual spelling of this value, and little else.
    pub(crate) fn build_search_pattern(&self) -> String {
        match *self {
            Self::Date { month, day, .. } => {
                let name =
                    |month: u32| MONTHS.get(month as usize - 1).map_or("-", |name| &name[..3]);
                let build_pattern = |month, day| {
                    let name = name(month);
                    format!(
                        r"{day}(?:st|nd|rd|th)?(?:\.? | of |-)(?i:{name})|(?i:{name})[a-zA-Z]*\.? 0?{day}|{month}[-/.]0?{day}"
                    )
                };
                format!("{}|{}", build_pattern(month, day), build_pattern(day, month))
            }
            Self::Amount { hundredths, unit } => {
                let digits: Vec<String> =
                    (hundredths / 100).to_string().chars().map(String::from).collect();
                let number = digits.join("[.,' ]?");
                match unit {
                    Some(unit) if digits.len() < 3 => {
                        let unit = unit.build_search_pattern();
                        format!(r"{unit}\s?{number}|{number}(?:[.,][0-9]+)?[\s-]?{unit}")
                    }
                    _ => number,
                }
            }
        }
    }

    pub(crate) fn is_equivalent_to(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Date { year, month, day, is_order_ambiguous },
                Self::Date {
                    year: other_year,
                    month: other_month,
                    day: other_day,
                    is_order_ambiguous: is_other_ambiguous,
                },
            ) => {
                let is_swapped = is_order_ambiguous != is_other_ambiguous
                    && (month, day) == (other_day, other_month);
                year.zip(*other_year).is_none_or(|(year, other_year)| year == other_year)
                    && ((month, day) == (other_month, other_day) || is_swapped)
            }
            (
                Self::Amount { hundredths, unit },
                Self::Amount { hundredths: other_hundredths, unit: other_unit },
            ) => {
                let scale = |hundredths: u64, unit: Option<&Unit>| {
                    u128::from(hundredths) * unit.map_or(1, |unit| unit.factor)
                };
                self.is_comparable_to(other)
                    && scale(*hundredths, *unit) == scale(*other_hundredths, *other_unit)
            }
            _ => false,
        }
    }
}

fn parse_date(captures: &Captures) -> Option<Value> {
    let format_number =
        (1..=4).find(|format_number| captures.name(&format!("d{format_number}")).is_some())?;
    let get_group = |name: char| {
        str::from_utf8(captures.name(&format!("{name}{format_number}"))?.as_bytes()).ok()
    };
    let month_text = get_group('m')?.to_ascii_lowercase();
    let find_month_by_name =
        || MONTHS.iter().zip(1..).find(|(name, _)| name.starts_with(&month_text));
    let mut month: u32 = month_text.parse().ok().or_else(|| Some(find_month_by_name()?.1))?;
    let mut day: u32 = get_group('d')?.parse().ok()?;
    if format_number == 2 && month > 12 {
        std::mem::swap(&mut month, &mut day);
    }
    let year = get_group('y').and_then(|year| year.parse().ok());
    let is_order_ambiguous =
        format_number == 2 && day <= 12 && !captures.get(0)?.as_bytes().contains(&b'.');
    ((1..=12).contains(&month) && (1..=31).contains(&day)).then_some(Value::Date {
        year,
        month,
        day,
        is_order_ambiguous,
    })
}

/// Parses the number at `range` in `text`, and extends the range over its unit.
fn parse_amount(text: &str, range: Range<usize>) -> Option<(Value, Range<usize>)> {
    let hundredths = parse_hundredths(&text[range.clone()])?;
    let (unit, range) = match Unit::find_adjacent_unit(text, range.clone()) {
        Some((unit, range)) => (Some(unit), range),
        // The digits are the start of a word, such as a hash.
        None if text[range.end..].starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') => {
            return None;
        }
        None => (None, range),
    };
    Some((Value::Amount { hundredths, unit }, range))
}

/// One or two digits after the last separator are a fraction. Every other separator must be a
/// thousands separator.
fn parse_hundredths(text: &str) -> Option<u64> {
    let (integer, fraction) = match text.rsplit_once(['.', ',']) {
        Some((integer, fraction)) if fraction.len() <= 2 => (integer, fraction),
        _ => (text, ""),
    };
    let groups: Vec<&str> = integer.split(['.', ',', '\'', ' ']).collect();
    if groups.iter().skip(1).any(|group| group.len() != 3) {
        return None;
    }
    let hundredths = format!("{}{fraction:0<2}", groups.concat());
    hundredths.parse().ok()
}
