//! Finds the passages that give the subject of a changed value a third value.

use std::collections::HashSet;

use regex::regex;

use super::search::{ChangedDocument, Match, Search, create_note, has_statements};
use crate::document::searchable_text::SearchableText;
use crate::document::statement::list_statements;
use crate::document::value_change::ValueChange;
use crate::text_format::join_truncated;
use crate::verify::check_result::MAX_DETAIL_ITEMS;
use crate::verify::criterion::quote_text;
use crate::verify::{CheckKind, CheckResult, Location};
use crate::workspace::RelPath;
use crate::workspace::lines::get_line_number;

const MAX_CHANGES: usize = 20;
/// A subject with more values is a field of many records, such as the date of each meeting.
const MAX_DISTINCT_VALUES: usize = 2;

struct ConflictSearch {
    changes: Vec<LocatedChange>,
}

struct LocatedChange {
    change: ValueChange,
    location: Location,
    quoted_value: String,
}

pub(super) fn create_search(documents: &[ChangedDocument]) -> Option<Box<dyn Search>> {
    let locate_change = |document: &ChangedDocument, change: &ValueChange| {
        let line = get_line_number(document.new_text.as_bytes(), change.new.range.start);
        LocatedChange {
            change: change.clone(),
            location: Location { path: document.path.clone(), line },
            quoted_value: quote_text(&document.new_text[change.new.range.clone()]),
        }
    };
    let documents = documents
        .iter()
        .filter(|document| !document.value_changes.is_empty() && !is_history(&document.path));
    let changes = documents.flat_map(|document| {
        let changes =
            document.value_changes.iter().filter(|change| change.count_subject_words() > 1);
        changes.map(move |change| locate_change(document, change))
    });
    let changes: Vec<LocatedChange> = changes.take(MAX_CHANGES).collect();
    if changes.is_empty() { None } else { Some(Box::new(ConflictSearch { changes })) }
}

/// Whether `path` states former values: it is a changelog or a migration guide, or is in an archive
/// or a dated directory.
fn is_history(path: &RelPath) -> bool {
    let file_name = regex!(r"(?i)^(?:change|history|migrat|news|release|upgrad|whats-?new)");
    let directory = regex!(
        r"(?i)(?:^|/)(?:[._]?archives?|changelogs?|history|releases|release[-_]?notes|20\d\d-?\d\d-?\d\d[^/]*)/"
    );
    file_name.is_match(path.file_name()) || directory.is_match(path.as_str())
}

impl Search for ConflictSearch {
    fn includes_file(&self, path: &RelPath) -> bool {
        has_statements(path) && !is_history(path)
    }

    fn find_matches(&self, path: &RelPath, text: &str) -> Vec<Match> {
        let searchable_text = SearchableText::new(path, text);
        if !self.changes.iter().any(|located| located.change.may_conflict_with(&searchable_text)) {
            return Vec::new();
        }
        let statements = list_statements(path, text);
        let mut matches = Vec::new();
        for (index, LocatedChange { change, location, .. }) in self.changes.iter().enumerate() {
            let conflicts = change
                .find_conflicts(&statements)
                .filter(|other| *path != location.path || !other.is_parallel_to(&change.new));
            matches.extend(conflicts.map(|other| Match {
                text: quote_text(&text[other.range.clone()]),
                ..Match::new(index, path, get_line_number(text.as_bytes(), other.range.start))
            }));
        }
        matches
    }

    fn build_notes(&self, matches: &[Match]) -> Vec<CheckResult> {
        let mut reported = HashSet::new();
        let mut notes = Vec::new();
        for (index, LocatedChange { location, quoted_value, .. }) in self.changes.iter().enumerate()
        {
            let mut conflicts: Vec<&Match> =
                matches.iter().filter(|found| found.item_index == index).collect();
            let value_count =
                conflicts.iter().map(|found| &found.text).collect::<HashSet<_>>().len();
            // The same value can have been changed in several files.
            conflicts.retain(|found| reported.insert((quoted_value, &found.location)));
            if !conflicts.is_empty() && value_count <= MAX_DISTINCT_VALUES {
                let label = format!("conflict with {quoted_value} in {location}");
                let details =
                    conflicts.iter().map(|found| format!("{} has {}", found.location, found.text));
                notes.push(create_note(
                    CheckKind::Conflict,
                    label,
                    join_truncated(details, MAX_DETAIL_ITEMS),
                    conflicts,
                ));
            }
        }
        notes
    }
}
