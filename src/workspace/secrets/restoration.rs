//! Maps redacted text that the model sends back to the original, so that files stay editable.

use std::collections::HashMap;

use super::Redactor;
use super::redactor::{REDACTION_MARKER, precedes_subscript};

/// Counts the redaction markers in `text`. A subscript such as `values[secret]` is not one.
pub(crate) fn count_markers(text: &str) -> usize {
    let offsets = text.match_indices(REDACTION_MARKER).map(|(offset, _)| offset);
    offsets.filter(|&offset| !text[..offset].ends_with(precedes_subscript)).count()
}

/// Replaces each line of `text` that equals a line of `redacted` with that line of `original`.
/// A line that stands for several different lines keeps its marker.
pub(crate) fn restore_lines(text: &str, redacted: &str, original: &str) -> String {
    let mut original_lines = HashMap::new();
    for (redacted_line, original_line) in redacted.lines().zip(original.lines()) {
        let entry = original_lines.entry(redacted_line).or_insert(original_line);
        if *entry != original_line {
            *entry = redacted_line;
        }
    }
    let mut restored = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let content = line.trim_end_matches(['\r', '\n']);
        restored.push_str(original_lines.get(content).unwrap_or(&content));
        restored.push_str(&line[content.len()..]);
    }
    restored
}

impl Redactor {
    /// Returns the part of `text` that is redacted to `excerpt`, if there is exactly one.
    pub(crate) fn find_original<'a>(&self, text: &'a str, excerpt: &str) -> Option<&'a str> {
        let ranges = self.find_secret_ranges(text);
        let to_original_offset = |mut offset: usize| {
            for range in &ranges {
                if offset > range.start {
                    offset =
                        range.end + offset.checked_sub(range.start + REDACTION_MARKER.len())?;
                }
            }
            Some(offset)
        };
        let redacted = self.redact(text);
        let start =
            redacted.find(excerpt).filter(|&start| redacted.rfind(excerpt) == Some(start))?;
        text.get(to_original_offset(start)?..to_original_offset(start + excerpt.len())?)
    }
}
