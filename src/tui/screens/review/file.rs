//! One file under review, and the hunks of it that the user includes.

use crate::change::{
    self, Amendment, BlobStore, Diff, DiffLineKind, FileChange, FileVersion, Hunk, HunkSelection,
};
use crate::workspace::Hash;

#[derive(Clone)]
pub(crate) struct ReviewFile {
    pub change: FileChange,
    pub hunks: Vec<Hunk>,
    /// Descriptions of changes that the hunks do not show, such as a mode change.
    pub notes: Vec<String>,
    /// The new line numbers at which a change starts that no test notices.
    pub untested_lines: Vec<usize>,
    /// One flag for each hunk, or a single flag if the file cannot be applied in part.
    pub included_hunks: Vec<bool>,
    /// The hash of the content that the user saved in the external editor.
    pub edited_hash: Option<Hash>,
}

impl ReviewFile {
    pub(crate) fn load_diff(store: &BlobStore, change: FileChange, is_shrunk: bool) -> Self {
        let mut notes = describe_metadata_changes(&change);
        notes.extend(is_shrunk.then(|| "This removes most of the file".to_owned()));
        let hunks = match change::compute_diff(store, &change) {
            Ok(Diff::Text(hunks)) => hunks,
            Ok(Diff::Binary) => {
                notes.push("Binary file, so there is no diff".to_owned());
                Vec::new()
            }
            Err(error) => {
                notes.push(format!("Cannot compute the diff: {error}"));
                Vec::new()
            }
        };
        let has_content_change =
            matches!((change.before, change.after), (Some(old), Some(new)) if old.hash != new.hash);
        if hunks.iter().any(has_identical_sides)
            || (has_content_change && hunks.is_empty() && notes.is_empty())
        {
            notes.push("Some changes affect only line endings or encoding".to_owned());
        }
        Self::from_hunks(change, hunks, notes)
    }

    pub(crate) fn from_hunks(change: FileChange, hunks: Vec<Hunk>, notes: Vec<String>) -> Self {
        let included_hunks = vec![true; hunks.len().max(1)];
        Self { change, hunks, notes, untested_lines: Vec::new(), included_hunks, edited_hash: None }
    }

    /// Returns this file with the user's edited `content` in place of the proposed content.
    pub(crate) fn with_content(&self, store: &BlobStore, content: &[u8]) -> change::Result<Self> {
        let hash = store.put_blob(content)?;
        let amendment =
            Amendment { path: self.change.path.clone(), selection: HunkSelection::Edited(hash) };
        let amended =
            change::apply_amendments(store, std::slice::from_ref(&self.change), &[amendment])?
                .pop();
        // `amended` is `None` if the edit restores the original content.
        let build_empty_change = || {
            let after = self.change.after.map(|after| FileVersion { hash, ..after });
            FileChange::new(self.change.path.clone(), self.change.before, after)
        };
        let file = Self::load_diff(store, amended.unwrap_or_else(build_empty_change), false);
        Ok(Self { included_hunks: vec![true], edited_hash: Some(hash), ..file })
    }

    /// Returns the initial content for the editor: the proposal without the excluded hunks.
    pub(crate) fn build_editor_content(&self, store: &BlobStore) -> change::Result<Vec<u8>> {
        let hunk_amendment = self
            .to_amendment()
            .filter(|amendment| matches!(amendment.selection, HunkSelection::Hunks(_)));
        let amended = change::apply_amendments(
            store,
            std::slice::from_ref(&self.change),
            hunk_amendment.as_slice(),
        )?;
        store.load_version(&self.change.path, amended.first().unwrap_or(&self.change).after)
    }

    /// Returns the first of `untested_lines` that the hunk at `hunk_index` shows.
    pub(crate) fn find_untested_line(&self, hunk_index: usize) -> Option<usize> {
        let lines = self.hunks.get(hunk_index)?.lines.iter();
        lines
            .filter(|line| line.kind != DiffLineKind::Removed)
            .map(|line| line.line_number)
            .find(|line_number| self.untested_lines.contains(line_number))
    }

    pub(crate) fn has_selectable_hunks(&self) -> bool {
        self.included_hunks.len() > 1
    }

    pub(crate) fn is_hunk_included(&self, hunk_index: usize) -> bool {
        self.included_hunks
            .get(hunk_index)
            .or(self.included_hunks.first())
            .is_some_and(|&is_included| is_included)
    }

    /// Toggles the hunk at `hunk_index`, or the whole file if it is `None`.
    pub(crate) fn toggle_inclusion(&mut self, hunk_index: Option<usize>) {
        let is_fully_included = !self.included_hunks.contains(&false);
        match hunk_index.and_then(|hunk_index| self.included_hunks.get_mut(hunk_index)) {
            Some(is_included) => *is_included = !*is_included,
            None => self.included_hunks.fill(!is_fully_included),
        }
    }

    pub(crate) fn format_checkbox(&self) -> &'static str {
        match (self.included_hunks.contains(&true), self.included_hunks.contains(&false)) {
            (true, false) => "[x]",
            (true, true) => "[~]",
            _ => "[ ]",
        }
    }

    /// Returns `None` if the file is included exactly as proposed.
    pub(crate) fn to_amendment(&self) -> Option<Amendment> {
        let included_indices = (0..self.included_hunks.len())
            .filter(|&hunk_index| self.is_hunk_included(hunk_index))
            .collect::<Vec<_>>();
        let selection = match self.edited_hash {
            _ if included_indices.is_empty() => HunkSelection::Nothing,
            Some(hash) => HunkSelection::Edited(hash),
            None if included_indices.len() < self.included_hunks.len() => {
                HunkSelection::Hunks(included_indices)
            }
            None => return None,
        };
        Some(Amendment { path: self.change.path.clone(), selection })
    }
}

fn describe_metadata_changes(change: &FileChange) -> Vec<String> {
    let mut notes = Vec::new();
    match (change.before, change.after) {
        (_, Some(new)) if new.is_symlink() => notes.push("A symbolic link".to_owned()),
        (Some(old), Some(new)) if old.mode != new.mode => {
            notes.push(format!("The mode changes from {:o} to {:o}", old.mode, new.mode));
        }
        (None, Some(new)) if new.mode & 0o111 != 0 => {
            notes.push("The file is executable".to_owned())
        }
        _ => {}
    }
    notes.extend(change.links_only.then(|| "Only links to a moved file change".to_owned()));
    notes
}

/// Returns whether the removed and added lines display identically.
fn has_identical_sides(hunk: &Hunk) -> bool {
    let get_lines =
        |kind| hunk.lines.iter().filter(move |line| line.kind == kind).map(|line| &line.text);
    get_lines(DiffLineKind::Removed).eq(get_lines(DiffLineKind::Added))
}
