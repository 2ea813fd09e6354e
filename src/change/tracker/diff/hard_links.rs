//! Records the hard links that a command created or broke.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;

use crate::change::tracker::snapshot::{Snapshot, SnapshotEntry};
use crate::change::{FileChange, HardLinks};
use crate::workspace::{RelPath, Workspace};

/// Sets `hard_links` in each of `changes` that replaced the inode of a file with several names.
pub(crate) fn record_hard_links(
    changes: &mut [FileChange],
    workspace: &Workspace,
    baseline: &Snapshot,
    current: &Snapshot,
) {
    let get_inode = |snapshot: &Snapshot, path| Some(snapshot.get_entry(path)?.stat.inode);
    let replaced_paths: HashSet<RelPath> = (changes.iter())
        .filter(|change| {
            change.from.is_none()
                && (change.before.is_none()
                    || change.after.is_none()
                    || get_inode(baseline, &change.path) != get_inode(current, &change.path))
        })
        .map(|change| change.path.clone())
        .collect();
    if replaced_paths.is_empty() {
        return;
    }
    let mut old_links = find_other_names(baseline, &replaced_paths);
    let mut new_links = find_other_names(current, &replaced_paths);
    for change in changes.iter_mut().filter(|change| replaced_paths.contains(&change.path)) {
        let before = old_links.remove(&change.path);
        let after = new_links.remove(&change.path);
        // The other name may be outside the workspace. Undo must not write through to it.
        let replaces_with_link = || {
            let metadata = workspace.to_absolute(&change.path).symlink_metadata();
            change.before.is_some() && metadata.is_ok_and(|metadata| metadata.nlink() > 1)
        };
        if before.is_some() || after.is_some() || replaces_with_link() {
            change.hard_links = Some(Box::new(HardLinks { before, after }));
        }
    }
}

/// Maps each of `paths` to the name of its inode that a link to it can be recreated from: one that
/// is not in `paths` if there is one, and otherwise the first.
fn find_other_names(snapshot: &Snapshot, paths: &HashSet<RelPath>) -> HashMap<RelPath, RelPath> {
    let entries: Vec<&SnapshotEntry> = (paths.iter().filter_map(|path| snapshot.get_entry(path)))
        .filter(|entry| !entry.is_directory())
        .collect();
    let mut names: HashMap<_, Vec<&RelPath>> =
        entries.iter().map(|entry| (entry.data_key(), Vec::new())).collect();
    for entry in &snapshot.entries {
        if let Some(names) = names.get_mut(&entry.data_key()) {
            names.push(&entry.path);
        }
    }
    let find_other_name = |entry: &&SnapshotEntry| {
        let name =
            *names.get(&entry.data_key())?.iter().min_by_key(|name| paths.contains(**name))?;
        (*name != entry.path).then(|| (entry.path.clone(), name.clone()))
    };
    entries.iter().filter_map(find_other_name).collect()
}
