//! Composes a sequence of changes into its net effect.

use std::collections::BTreeMap;
use std::mem::take;

use super::FileChange;
use crate::workspace::RelPath;

/// Returns the net effect of applying `changes` in order, without changes that cancel out.
/// Line counts are sums, and so upper bounds of the exact counts.
pub(crate) fn compose_changes<'a>(
    changes: impl IntoIterator<Item = &'a FileChange>,
) -> Vec<FileChange> {
    let mut composer = ChangeComposer::default();
    for change in changes {
        composer.add_change(change);
    }
    composer.into_changes()
}

/// Maps each path to the change from its initial to its latest content. Here `from` is the initial
/// path of the file that is now at the key, even if the two are equal.
#[derive(Default)]
struct ChangeComposer(BTreeMap<RelPath, FileChange>);

impl ChangeComposer {
    fn add_change(&mut self, change: &FileChange) {
        let old_path = change.old_path();
        let source = self.0.entry(old_path.clone()).or_insert_with(|| FileChange {
            from: change.before.is_some().then(|| old_path.clone()),
            links_only: true,
            ..FileChange::new(old_path.clone(), change.before, None)
        });
        let origin = source.from.take();
        let lines_added = take(&mut source.lines_added).saturating_add(change.lines_added);
        let lines_removed = take(&mut source.lines_removed).saturating_add(change.lines_removed);
        let links_only = take(&mut source.links_only) && change.links_only;
        source.after = None;
        source.directories.removed = source.directories.removed.max(change.directories.removed);

        let new_entry = || FileChange::new(change.path.clone(), None, None);
        // The lines of a file that was renamed and then deleted are counted at its initial path.
        let is_deletion = change.after.is_none();
        let counted_path = match &origin {
            Some(origin) if is_deletion => origin,
            _ => &change.path,
        };
        let totals = self.0.entry(counted_path.clone()).or_insert_with(new_entry);
        totals.lines_added = totals.lines_added.saturating_add(lines_added);
        totals.lines_removed = totals.lines_removed.saturating_add(lines_removed);

        let target = self.0.entry(change.path.clone()).or_insert_with(new_entry);
        target.from = if is_deletion { None } else { origin };
        target.after = change.after;
        target.links_only = links_only;
        target.directories.created = target.directories.created.max(change.directories.created);
    }

    fn into_changes(self) -> Vec<FileChange> {
        let mut changes = pair_renames(self.0.into_values().collect());
        for change in &mut changes {
            // Lines that were added and removed again do not count for a created or deleted file.
            if change.before.is_none() || change.after.is_none() {
                let canceled_lines = change.lines_added.min(change.lines_removed);
                change.lines_added -= canceled_lines;
                change.lines_removed -= canceled_lines;
            }
        }
        changes
    }
}

/// Combines deletions and creations into renames, drops no-ops, and sorts the result by path.
///
/// `changes` has one element for each path, whose `from` is a candidate rename source. The
/// candidate is accepted if that element is a creation and the element for `from` is a deletion.
pub(super) fn pair_renames(mut changes: Vec<FileChange>) -> Vec<FileChange> {
    let mut deletions: BTreeMap<RelPath, FileChange> = changes
        .extract_if(.., |change| change.before.is_some() && change.after.is_none())
        .map(|deletion| (deletion.path.clone(), deletion))
        .collect();
    for change in &mut changes {
        let is_creation = change.before.is_none() && change.after.is_some();
        if let Some(from) = change.from.take()
            && is_creation
            && let Some(deletion) = deletions.remove(&from)
        {
            change.from = Some(from);
            change.before = deletion.before;
            change.directories.removed = deletion.directories.removed;
        }
    }
    changes.extend(deletions.into_values().map(|deletion| FileChange { from: None, ..deletion }));
    changes.retain(|change| !change.is_no_op());
    changes.sort_by(|left, right| left.path.cmp(&right.path));
    changes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::FileVersion;
    use crate::workspace::Hash;

    /// A corrupt journal can contain any line count.
    #[test]
    fn line_counts_saturate_instead_of_overflowing() {
        let to_version = |text: &str| Some(FileVersion::new_regular(Hash::from_content(text)));
        let build_edit = |before, after| FileChange {
            lines_added: usize::MAX,
            ..FileChange::new(RelPath::new("a").unwrap(), to_version(before), to_version(after))
        };
        let changes = compose_changes(&[build_edit("1", "2"), build_edit("2", "3")]);
        assert_eq!(changes[0].lines_added, usize::MAX);
    }
}
