//! The interface of a consistency search, its input, and the notes that it builds.

use crate::document::value_change::ValueChange;
use crate::document::{is_prose, list_cell_delimiters};
use crate::text_format::join_truncated;
use crate::verify::check_result::{CheckStatus, MAX_DETAIL_ITEMS};
use crate::verify::{CheckKind, CheckResult, Location};
use crate::workspace::RelPath;

const MAX_NOTE_LOCATIONS: usize = 100;

/// A search of the workspace's text files for several items.
pub(super) trait Search: Sync {
    /// Whether the search reads `path`.
    fn includes_file(&self, path: &RelPath) -> bool;
    fn find_matches(&self, path: &RelPath, text: &str) -> Vec<Match>;
    /// Builds the notes from the `matches` of all files, which are in the order of their paths.
    fn build_notes(&self, matches: &[Match]) -> Vec<CheckResult>;
}

#[derive(Debug)]
pub(super) struct Match {
    /// Identifies the item within its search.
    pub item_index: usize,
    pub location: Location,
    /// The matching text, if the note quotes it.
    pub text: String,
}

impl Match {
    pub(super) fn new(item_index: usize, path: &RelPath, line: usize) -> Self {
        Self { item_index, location: Location { path: path.clone(), line }, text: String::new() }
    }
}

/// A prose or CSV file that the work created, edited or deleted. A missing revision is empty.
pub(super) struct ChangedDocument {
    pub path: RelPath,
    pub old_text: String,
    pub new_text: String,
    pub value_changes: Vec<ValueChange>,
}

pub(super) fn has_statements(path: &RelPath) -> bool {
    is_prose(path) || !list_cell_delimiters(path).is_empty()
}

pub(super) fn create_note<'a>(
    kind: CheckKind,
    label: String,
    detail: String,
    matches: impl IntoIterator<Item = &'a Match>,
) -> CheckResult {
    let locations =
        matches.into_iter().map(|found| found.location.clone()).take(MAX_NOTE_LOCATIONS).collect();
    CheckResult {
        locations,
        ..CheckResult::new(kind, label).with_status(CheckStatus::Note, detail)
    }
}

/// Returns a `leftover` note for each of `quoted_items` that has `matches`.
pub(super) fn create_leftover_notes(
    quoted_items: &[String],
    matches: &[Match],
) -> Vec<CheckResult> {
    let mut matches: Vec<&Match> = matches.iter().collect();
    matches.sort_by_key(|found| found.item_index);
    matches.dedup_by_key(|found| (found.item_index, &found.location));
    let groups = matches.chunk_by(|first, second| first.item_index == second.item_index);
    let notes = groups.map(|group| {
        let label = format!("leftover {}", quoted_items[group[0].item_index]);
        let locations = join_truncated(group.iter().map(|found| &found.location), MAX_DETAIL_ITEMS);
        create_note(
            CheckKind::Leftover,
            label,
            format!("still in {locations}"),
            group.iter().copied(),
        )
    });
    notes.collect()
}
