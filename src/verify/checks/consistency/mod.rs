//! The notes about what a change may have left inconsistent: `leftover`, `conflict` and `removed`.
//!
//! Each submodule derives a [`Search`] from the work's changes. All of them share one pass over
//! the workspace, which is skipped if there is nothing to search for.

mod conflicts;
mod old_paths;
mod remaining_values;
mod removed_paragraphs;
mod search;

use std::io::Read;

use self::search::{ChangedDocument, Match, Search, has_statements};
use crate::change::{FileChange, Replacement};
use crate::document::paragraph::Paragraph;
use crate::document::value::Value;
use crate::document::value_change::ValueChange;
use crate::verify::CheckResult;
use crate::verify::workspace_view::{Revision, WorkspaceView};
use crate::workspace::{RelPath, Secrets, Workspace, parallel, text};

const MAX_FILE_BYTES: usize = 1 << 20;

pub(crate) fn check_consistency(
    replacements: &[Replacement],
    view: &WorkspaceView,
    secrets: &Secrets,
) -> Vec<CheckResult> {
    let documents =
        parallel::map(view.changes, |change| load_changed_document(change, view, secrets));
    let documents: Vec<ChangedDocument> = documents.into_iter().flatten().collect();
    let searches: [Option<Box<dyn Search>>; _] = [
        remaining_values::create_search(replacements, &documents),
        old_paths::create_search(view),
        conflicts::create_search(&documents),
        removed_paragraphs::create_search(&documents),
    ];
    let searches: Vec<_> = searches.into_iter().flatten().collect();
    if searches.is_empty() {
        return Vec::new();
    }
    let matches_by_file = parallel::map(&view.visible_files().files, |path| {
        let is_included = searches.iter().any(|search| search.includes_file(path));
        let bytes = is_included.then(|| read_small_file(view.workspace, path))??;
        let text = text::decode(&bytes).text;
        let find_matches = |search: &dyn Search| {
            if search.includes_file(path) { search.find_matches(path, &text) } else { Vec::new() }
        };
        let matches: Vec<Vec<Match>> =
            searches.iter().map(|search| find_matches(&**search)).collect();
        (!matches.iter().all(Vec::is_empty) && !secrets.is_secret(path)).then_some(matches)
    });
    let mut matches_by_search: Vec<Vec<Match>> = searches.iter().map(|_| Vec::new()).collect();
    for file_matches in matches_by_file.into_iter().flatten() {
        matches_by_search
            .iter_mut()
            .zip(file_matches)
            .for_each(|(all, matches)| all.extend(matches));
    }
    searches
        .iter()
        .zip(matches_by_search)
        .flat_map(|(search, matches)| search.build_notes(&matches))
        .collect()
}

/// Compiles the patterns that [`check_consistency`] needs for any change to prose, if there is one
/// in `changes`. That takes longer than the rest of a small verification.
pub(crate) fn compile_prose_patterns(changes: &[FileChange]) {
    if changes.iter().any(|change| has_statements(&change.path)) {
        let sample = "Line 1\nand its continuation";
        Value::find_values(sample).for_each(drop);
        Paragraph::list_paragraphs(sample);
    }
}

fn load_changed_document(
    change: &FileChange,
    view: &WorkspaceView,
    secrets: &Secrets,
) -> Option<ChangedDocument> {
    if change.keeps_content()
        || change.links_only
        || !has_statements(&change.path)
        || secrets.is_secret(&change.path)
    {
        return None;
    }
    let read_text = |path, revision, exists: bool| {
        let bytes = if exists { view.read_file(path, revision).ok()?? } else { Vec::new() };
        (bytes.len() <= MAX_FILE_BYTES && !text::is_binary(&bytes))
            .then(|| text::decode(&bytes).text.into_owned())
    };
    let old_text = read_text(change.old_path(), Revision::Baseline, change.before.is_some())?;
    let new_text = read_text(&change.path, Revision::Current, change.after.is_some())?;
    let value_changes = ValueChange::find_changes(&change.path, &old_text, &new_text);
    Some(ChangedDocument { path: change.path.clone(), old_text, new_text, value_changes })
}

/// Returns `None` if the file is unreadable, too large or binary.
fn read_small_file(workspace: &Workspace, path: &RelPath) -> Option<Vec<u8>> {
    if let Some(bytes) = workspace.get_unsaved_content(path) {
        return Some(bytes);
    }
    let (file, length) = workspace.open_file(path).ok()??;
    let length = usize::try_from(length).ok().filter(|&length| length <= MAX_FILE_BYTES)?;
    let mut bytes = Vec::with_capacity(length + 1);
    file.take(MAX_FILE_BYTES as u64).read_to_end(&mut bytes).ok()?;
    (!text::is_binary(&bytes)).then_some(bytes)
}
