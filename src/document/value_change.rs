//! Finds the values that an edit changed, and the statements that conflict with them.

use std::collections::HashSet;
use std::ops::Range;

use super::searchable_text::SearchableText;
use super::statement::{Statement, list_statements};
use super::value::Value;
use crate::workspace::RelPath;

/// Bounds the pairing of old and new statements in a file that was rewritten.
const MAX_CHANGED_STATEMENTS: usize = 500;

/// A statement whose value a change replaced.
#[derive(Debug, Clone)]
pub struct ValueChange {
    pub old: Statement,
    pub new: Statement,
    /// The values of the similar statements beside `new`. They belong to other subjects, so a copy
    /// of one is no conflict.
    sibling_values: Vec<Value>,
}

impl ValueChange {
    /// Pairs the statements of `path` that describe the same subject with a different value.
    pub fn find_changes(path: &RelPath, old_text: &str, new_text: &str) -> Vec<Self> {
        // Most edits change no value, and listing statements is much slower than finding values.
        let list_values = |text| Value::find_values(text).map(|(value, _)| value);
        if list_values(old_text).eq(list_values(new_text)) {
            return Vec::new();
        }
        let old_statements = list_statements(path, old_text);
        let new_statements = list_statements(path, new_text);
        let removed =
            list_unique_statements((&old_statements, old_text), (&new_statements, new_text));
        let added =
            list_unique_statements((&new_statements, new_text), (&old_statements, old_text));
        let is_stated = |statements: &[&Statement], passage: &Range<usize>, value: &Value| {
            statements
                .iter()
                .any(|other| other.passage == *passage && other.value.is_equivalent_to(value))
        };
        let pair_statement = |&new: &&Statement| {
            let candidates = removed.iter().filter(|old| {
                old.value.is_comparable_to(&new.value)
                    && (old.subject.words == new.subject.words || old.has_similar_subject(new))
                    && !is_stated(&removed, &old.passage, &new.value)
                    && !is_stated(&added, &new.passage, &old.value)
            });
            let old = candidates.min_by_key(|old| {
                (
                    !old.has_similar_subject(new),
                    !old.subject.has_same_labels_as(&new.subject),
                    old.subject.words.symmetric_difference(&new.subject.words).count(),
                    old.range.start.abs_diff(new.range.start),
                )
            })?;
            let siblings = new_statements
                .iter()
                .filter(|other| other.is_parallel_to(new) && new.has_similar_subject(other));
            let sibling_values = siblings.map(|other| other.value).collect();
            Some(Self { old: (*old).clone(), new: new.clone(), sibling_values })
        };
        // A statement that was only reformatted or moved is no change.
        let is_kept = |new: &Statement| {
            removed.iter().any(|old| {
                old.value.is_equivalent_to(&new.value) && old.subject.words == new.subject.words
            })
        };
        added.iter().filter(|new| !is_kept(new)).filter_map(pair_statement).collect()
    }

    /// Returns those of `statements`, all from one file, that give the subject a third value.
    pub(crate) fn find_conflicts<'a>(
        &self,
        statements: &'a [Statement],
    ) -> impl Iterator<Item = &'a Statement> {
        let is_old_or_new = |other: &Statement| {
            other.value.is_equivalent_to(&self.old.value)
                || other.value.is_equivalent_to(&self.new.value)
        };
        let passages = statements.chunk_by(|first, second| first.passage == second.passage);
        // A passage that also has the old or the new value describes a range or a history.
        passages.filter(move |passage| !passage.iter().any(is_old_or_new)).filter_map(|passage| {
            passage.iter().find(|other| {
                other.value.is_comparable_to(&self.new.value)
                    && self.new.has_same_subject(other)
                    && !self.sibling_values.contains(&other.value)
            })
        })
    }

    /// Returns `false` only if [`Self::find_conflicts`] finds nothing in the file `text`.
    pub(crate) fn may_conflict_with(&self, text: &SearchableText) -> bool {
        self.new.subject.may_occur_in(text)
    }

    pub(crate) fn count_subject_words(&self) -> usize {
        self.new.subject.words.len()
    }
}

/// Returns the first of each pair's statements whose passage is not among those of the second.
fn list_unique_statements<'a>(
    (statements, text): (&'a [Statement], &str),
    (other_statements, other_text): (&[Statement], &str),
) -> Vec<&'a Statement> {
    let other_passages: HashSet<&str> =
        other_statements.iter().map(|other| &other_text[other.passage.clone()]).collect();
    let unique = statements
        .iter()
        .filter(|statement| !other_passages.contains(&text[statement.passage.clone()]));
    unique.take(MAX_CHANGED_STATEMENTS).collect()
}
