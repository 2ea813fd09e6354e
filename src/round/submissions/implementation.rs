//! The arguments of `submit_implementation`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::change::FileChange;
use crate::round::{
    CitableSources, ConversationCursor, Event, ItemReport, ItemStatus, Round, Scope,
    ValidationErrors,
};
use crate::text_format::join_truncated;
use crate::workspace::{Hash, RelPath};

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct SubmittedImplementation {
    items: Vec<SubmittedItemReport>,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct SubmittedItemReport {
    /// An ITEM ID
    id: String,
    status: ItemStatus,
    #[serde(default)]
    note: String,
}

impl SubmittedImplementation {
    /// Validates the status of each design item against `changes`, the round's net file changes.
    /// `candidate` is the current workspace fingerprint, and `cursor` the current conversation
    /// position.
    pub(crate) fn validate(
        self,
        round: &Round,
        changes: &[FileChange],
        sources: &CitableSources,
        candidate: Hash,
        cursor: ConversationCursor,
    ) -> Result<Event, ValidationErrors> {
        let reports = self.validate_reports(round, changes, sources)?;
        let verify = !is_unchanged_retry(round, candidate, cursor);
        if verify || reports.iter().any(|report| report.status == ItemStatus::Incomplete) {
            return Ok(Event::ItemsReported { reports, verify });
        }
        Err(ValidationErrors::from_message(
            "these same files have just failed, and nothing was learned since. Repair them, run a \
             command to find the cause, ask the user, or mark the item `incomplete`",
        ))
    }

    fn validate_reports(
        self,
        round: &Round,
        changes: &[FileChange],
        sources: &CitableSources,
    ) -> Result<Vec<ItemReport>, ValidationErrors> {
        let items = &round.design.items;
        let item_ids = round.design.item_ids();
        let mut errors = ValidationErrors::default();
        let mut reports = Vec::new();
        for SubmittedItemReport { id: id_or_ref, status, note } in self.items {
            let item = items.iter().find(|item| item.name == id_or_ref).or_else(|| {
                let id = errors.require_id(&id_or_ref, &item_ids, "`items`")?;
                items.iter().find(|item| item.id == id)
            });
            let Some(item) = item else { continue };
            let id = item.id;
            let note = note.trim().to_owned();
            let paths = join_truncated(&item.paths, 8);
            // Any item may use the paths that the user added to the scope.
            let scope = Scope::new(item.paths.iter().chain(&round.extra_paths));
            let has_change =
                || changes.iter().flat_map(FileChange::paths).any(|path| scope.is_allowed(path));
            let is_reusable = |path: &RelPath| scope.is_allowed(path) && sources.files.exists(path);
            match status {
                ItemStatus::Implemented if !has_change() => errors.push(format!(
                    "{id} is not implemented: nothing in {paths} differs from before the round"
                )),
                ItemStatus::Reused if !sources.read_paths.iter().any(is_reusable) => errors.push(
                    format!("{id} is not shown to be reused: read the existing files in {paths}"),
                ),
                ItemStatus::Incomplete if note.is_empty() => {
                    errors.push(format!("{id} is incomplete, so its `note` must say what is left"));
                }
                _ => {}
            }
            reports.push(ItemReport { id, status, note });
        }
        errors.require_each_once(&item_ids, reports.iter().map(|report| report.id), "status");
        reports.sort_by_key(|report| report.id);
        errors.into_result(reports)
    }
}

/// Whether `candidate` is the one that last failed, with no finished command, user message or
/// waiver between that failure and `cursor`.
fn is_unchanged_retry(round: &Round, candidate: Hash, cursor: ConversationCursor) -> bool {
    let failure_cursor = round.attempt.retry_cursor;
    let has_new_input = cursor.finished_runs > failure_cursor.finished_runs
        || cursor.messages > failure_cursor.messages
        || cursor.tests_waived != failure_cursor.tests_waived;
    round.attempt.has_failed
        && round.candidate.is_some_and(|failed| failed.hash == candidate)
        && !has_new_input
}
