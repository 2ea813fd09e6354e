//! The currencies and units of measurement that an amount can have.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dimension {
    /// Holds the currency's symbol. Amounts in different currencies are not comparable.
    Currency(char),
    Percentage,
    Data,
    Time,
    /// A month has no fixed number of days.
    CalendarTime,
    Length,
    Mass,
    Volume,
    Pixels,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Unit {
    pub dimension: Dimension,
    /// The size of this unit in the smallest unit of its dimension.
    pub factor: u128,
    /// Matched without regard to case, with an optional plural `s` if longer than two letters.
    spellings: &'static [&'static str],
}

const fn define_unit(
    dimension: Dimension,
    factor: u128,
    spellings: &'static [&'static str],
) -> Unit {
    Unit { dimension, factor, spellings }
}

static UNITS: &[Unit] = {
    use Dimension::*;
    &[
        define_unit(Currency('$'), 1, &["$", "usd", "dollar"]),
        define_unit(Currency('€'), 1, &["€", "eur", "euro"]),
        define_unit(Currency('£'), 1, &["£", "gbp"]),
        define_unit(Currency('¥'), 1, &["¥", "jpy", "yen"]),
        define_unit(Currency('₹'), 1, &["₹", "inr", "rupee"]),
        define_unit(Percentage, 1, &["%", "percent"]),
        define_unit(Data, 1, &["byte"]),
        define_unit(Data, 1 << 10, &["kb", "kib", "kilobyte"]),
        define_unit(Data, 1 << 20, &["mb", "mib", "megabyte"]),
        define_unit(Data, 1 << 30, &["gb", "gib", "gigabyte"]),
        define_unit(Data, 1 << 40, &["tb", "tib", "terabyte"]),
        define_unit(Time, 1, &["ms", "millisecond"]),
        define_unit(Time, 1000, &["s", "sec", "second"]),
        define_unit(Time, 60_000, &["min", "minute"]),
        define_unit(Time, 3_600_000, &["h", "hr", "hrs", "hour"]),
        define_unit(Time, 86_400_000, &["day"]),
        define_unit(Time, 604_800_000, &["week"]),
        define_unit(CalendarTime, 1, &["month"]),
        define_unit(CalendarTime, 12, &["year"]),
        define_unit(Length, 1, &["mm"]),
        define_unit(Length, 10, &["cm"]),
        define_unit(Length, 1000, &["meter", "metre"]),
        define_unit(Length, 1_000_000, &["km", "kilometer", "kilometre"]),
        define_unit(Length, 1_609_344, &["mile"]),
        define_unit(Mass, 1, &["mg"]),
        define_unit(Mass, 1000, &["g", "gram"]),
        define_unit(Mass, 453_592, &["lb", "lbs"]),
        define_unit(Mass, 1_000_000, &["kg", "kilo", "kilogram"]),
        define_unit(Volume, 1, &["ml"]),
        define_unit(Volume, 1000, &["l", "liter", "litre"]),
        define_unit(Pixels, 1, &["px", "pixel"]),
    ]
};

impl Unit {
    /// Returns the unit after, or the currency before, the number at `range` in `text`. The
    /// returned range covers both.
    pub(crate) fn find_adjacent_unit(
        text: &str,
        range: Range<usize>,
    ) -> Option<(&'static Self, Range<usize>)> {
        let before =
            text[..range.start].strip_suffix([' ', '\u{A0}']).unwrap_or(&text[..range.start]);
        let prefix_length = measure_token(before.chars().rev());
        let prefix_start = before.len() - prefix_length;
        if let Some(unit) = Self::parse(&before[prefix_start..]).filter(|unit| unit.is_currency())
            && !before[..prefix_start].trim_end().ends_with(|c: char| c.is_ascii_digit())
        {
            return Some((unit, prefix_start..range.end));
        }
        let after =
            text[range.end..].strip_prefix([' ', '\u{A0}', '-']).unwrap_or(&text[range.end..]);
        let suffix = &after[..measure_token(after.chars())];
        Some((Self::parse(suffix)?, range.start..text.len() - after.len() + suffix.len()))
    }

    fn parse(token: &str) -> Option<&'static Self> {
        let singular = token.strip_suffix(['s', 'S']).filter(|singular| singular.len() > 2);
        let is_match = |spelling: &&str| {
            token.eq_ignore_ascii_case(spelling)
                || singular.is_some_and(|singular| singular.eq_ignore_ascii_case(spelling))
        };
        UNITS.iter().find(|unit| unit.spellings.iter().any(is_match))
    }

    pub(crate) fn is_currency(&self) -> bool {
        matches!(self.dimension, Dimension::Currency(_))
    }

    /// Returns a regex that matches the start of each spelling.
    pub(crate) fn build_search_pattern(&self) -> String {
        let spellings: Vec<String> = self.spellings.iter().copied().map(regex::escape).collect();
        format!("(?i:{})", spellings.join("|"))
    }
}

/// Returns the byte length of the word, or else of the one symbol, that `characters` start with.
fn measure_token(mut characters: impl Iterator<Item = char>) -> usize {
    match characters.next() {
        Some(first) if first.is_alphabetic() => {
            first.len_utf8()
                + characters.take_while(|c| c.is_alphanumeric()).map(char::len_utf8).sum::<usize>()
        }
        first => first.map_or(0, char::len_utf8),
    }
}
