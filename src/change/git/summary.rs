//! Describes changes in git directories by what they mean.

use std::collections::HashSet;

use super::layout::{GitFile, strip_work_tree_prefix};
use crate::change::FileChange;
use crate::workspace::RelPath;

/// Returns one item, such as `D branch topic`, for each part of git's state that `changes` affect.
pub(crate) fn summarize_git_changes(changes: &[FileChange]) -> Vec<String> {
    let list_git_files = || {
        let files = changes.iter().filter(|change| !change.is_no_op() && !change.is_directory());
        files.filter_map(|change| Some((change, change.split_git_path()?)))
    };
    let mut items = Vec::new();
    let mut whole_directories = HashSet::new();
    for (change, (directory, name)) in list_git_files() {
        if name == "HEAD" && change.status_letter() != 'M' {
            items.push(format!("{} repository {directory}", change.status_letter()));
            whole_directories.insert(directory);
        }
    }
    let mut seen_items = HashSet::new();
    for (change, (directory, name)) in list_git_files() {
        if !whole_directories.contains(&directory)
            && let Some(item) = describe_change(change, &directory, name)
            && seen_items.insert(item.clone())
        {
            items.push(item);
        }
    }
    items
}

fn describe_change(change: &FileChange, directory: &RelPath, name: &str) -> Option<String> {
    let letter = change.status_letter();
    let name = strip_work_tree_prefix(name);
    let item = match GitFile::from_name(name) {
        _ if matches!(name, "refs/stash" | "logs/refs/stash") => "M stash".to_owned(),
        GitFile::Ref if let Some(branch) = name.strip_prefix("refs/heads/") => {
            format!("{letter} branch {branch}")
        }
        GitFile::Ref if let Some(tag) = name.strip_prefix("refs/tags/") => {
            format!("{letter} tag {tag}")
        }
        GitFile::Object => "M objects".to_owned(),
        GitFile::Reftable => "M refs".to_owned(),
        GitFile::Reflog if letter == 'M' => "M reflog".to_owned(),
        GitFile::Reflog if letter == 'D' => "D reflog".to_owned(),
        GitFile::Reflog | GitFile::Derived => return None,
        GitFile::Ref | GitFile::PackedRefs | GitFile::Index | GitFile::Other => {
            format!("{letter} {name}")
        }
    };
    let is_main_repository = directory.components().count() == 1;
    Some(if is_main_repository { item } else { format!("{item} in {directory}") })
}
