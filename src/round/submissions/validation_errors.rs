//! Accumulates the errors of a submission, so that the model can fix all of them in one retry.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::round::Id;
use crate::text_format::{join_truncated, truncate_line};

/// The maximum number of valid IDs that an error about an invalid ID lists.
const MAX_SUGGESTED_IDS: usize = 12;

/// Error messages for the model, displayed as a bullet list.
///
/// The `require_*` methods take a `label`, which names the validated field in the message.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ValidationErrors(Vec<String>);

impl ValidationErrors {
    pub(crate) fn from_message(message: impl Into<String>) -> Self {
        Self(vec![message.into()])
    }

    pub fn push(&mut self, message: impl Into<String>) {
        self.0.push(message.into());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns `Ok(value)` if there are no errors, and `Err(self)` otherwise.
    pub(crate) fn into_result<T>(self, value: T) -> Result<T, Self> {
        if self.is_empty() { Ok(value) } else { Err(self) }
    }

    /// Returns `text` trimmed, and adds an error if it is blank.
    pub(super) fn require_text(&mut self, text: &str, label: impl fmt::Display) -> String {
        let text = text.trim();
        if text.is_empty() {
            self.push(format!("{label} is empty"));
        }
        text.to_owned()
    }

    /// Parses `text` as an ID. Adds an error and returns `None` unless it is in `valid_ids`.
    pub(super) fn require_id(
        &mut self,
        text: &str,
        valid_ids: &BTreeSet<Id>,
        label: impl fmt::Display,
    ) -> Option<Id> {
        let id = text.parse().ok().filter(|id| valid_ids.contains(id));
        if id.is_none() {
            let hint = if valid_ids.is_empty() {
                "there is no valid ID".to_owned()
            } else {
                format!("choose from {}", join_truncated(valid_ids, MAX_SUGGESTED_IDS))
            };
            self.push(format!("{label} cannot name `{}`: {hint}", truncate_line(text, 60)));
        }
        id
    }

    /// Applies [`Self::require_id`] to each of `texts`, and returns the valid IDs.
    pub(super) fn require_ids(
        &mut self,
        texts: &[String],
        valid_ids: &BTreeSet<Id>,
        label: impl fmt::Display,
    ) -> BTreeSet<Id> {
        texts.iter().filter_map(|text| self.require_id(text, valid_ids, &label)).collect()
    }

    /// Adds an error for each of `expected_ids` that does not occur exactly once in `actual_ids`.
    pub(super) fn require_each_once(
        &mut self,
        expected_ids: &BTreeSet<Id>,
        actual_ids: impl IntoIterator<Item = Id>,
        label: &str,
    ) {
        let mut missing_ids = expected_ids.clone();
        for id in actual_ids {
            if !missing_ids.remove(&id) {
                self.push(format!("{id} has more than one {label}"));
            }
        }
        self.0.extend(missing_ids.iter().map(|id| format!("{id} has no {label}")));
    }
}

impl fmt::Display for ValidationErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> = self.0.iter().map(|message| format!("- {message}")).collect();
        f.write_str(&lines.join("\n"))
    }
}

/// Trims each of `texts` and drops the blank ones.
pub(super) fn collect_non_blank(texts: &[String]) -> Vec<String> {
    texts.iter().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()).collect()
}
