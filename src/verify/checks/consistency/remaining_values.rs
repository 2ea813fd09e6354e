//! Finds the remaining occurrences of the values that the work replaced.

use regex::Regex;

use super::search::{ChangedDocument, Match, Search, create_leftover_notes};
use crate::change::Replacement;
use crate::document::value::Value;
use crate::verify::CheckResult;
use crate::verify::criterion::quote_text;
use crate::verify::replaced_value::ReplacedValue;
use crate::workspace::RelPath;
use crate::workspace::lines::{find_line_end, find_line_start, get_line_numbers};

const MAX_VALUES: usize = 20;

struct ValueSearch {
    values: Vec<ReplacedValue>,
    quoted_values: Vec<String>,
    /// Finds the lines that can contain any of `values`.
    prefilter: Regex,
}

/// The values come from the changed sentences, which have their units, and from the edits.
pub(super) fn create_search(
    replacements: &[Replacement],
    documents: &[ChangedDocument],
) -> Option<Box<dyn Search>> {
    let stated_values = documents.iter().flat_map(|document| {
        document.value_changes.iter().filter_map(|change| {
            Some((
                ReplacedValue::from_value(change.old.value)?,
                &document.old_text[change.old.range.clone()],
            ))
        })
    });
    let edited_values = replacements
        .iter()
        .flat_map(|Replacement { old, new }| ReplacedValue::extract_from_edit(old, new));
    let mut values: Vec<ReplacedValue> = Vec::new();
    let mut quoted_values = Vec::new();
    for (value, source_text) in stated_values.chain(edited_values) {
        if values.len() < MAX_VALUES
            && !values.iter().any(|existing| is_same_value(existing, &value))
        {
            values.push(value);
            quoted_values.push(quote_text(source_text));
        }
    }
    if values.is_empty() {
        return None;
    }
    let patterns: Vec<String> = values.iter().map(ReplacedValue::build_search_pattern).collect();
    let prefilter = Regex::new(&patterns.join("|")).ok()?;
    Some(Box::new(ValueSearch { values, quoted_values, prefilter }))
}

/// An edit can quote a number without its unit, or a date without its year.
fn is_same_value(existing: &ReplacedValue, other: &ReplacedValue) -> bool {
    use ReplacedValue::Numeric;
    match (existing, other) {
        (
            Numeric(Value::Amount { hundredths, .. }),
            Numeric(Value::Amount { hundredths: other, unit: None }),
        ) => hundredths == other,
        (Numeric(existing), Numeric(other)) => existing.is_equivalent_to(other),
        _ => existing == other,
    }
}

impl Search for ValueSearch {
    fn includes_file(&self, _path: &RelPath) -> bool {
        true
    }

    fn find_matches(&self, path: &RelPath, text: &str) -> Vec<Match> {
        let mut lines = Vec::new();
        let mut line_end = 0;
        while let Some(found) = self.prefilter.find_at(text, line_end) {
            line_end = find_line_end(text.as_bytes(), found.start());
            lines.push(find_line_start(text.as_bytes(), found.start())..line_end);
        }
        let line_numbers = get_line_numbers(text.as_bytes(), lines.iter().map(|line| line.start));
        let matches = lines.iter().zip(line_numbers).flat_map(|(line, line_number)| {
            let values = self.values.iter().enumerate();
            values
                .filter(|(_, value)| value.occurs_in(&text[line.clone()]))
                .map(move |(index, _)| Match::new(index, path, line_number))
        });
        matches.collect()
    }

    fn build_notes(&self, matches: &[Match]) -> Vec<CheckResult> {
        create_leftover_notes(&self.quoted_values, matches)
    }
}
