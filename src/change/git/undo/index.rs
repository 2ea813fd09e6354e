//! Restores an index, entry by entry if it has changed since.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use bstr::ByteSlice;

use super::RepositoryPlan;
use crate::change::git::layout::{GitFile, join_path};
use crate::change::{FileChange, FileVersion, Result};
use crate::workspace::RelPath;
use crate::workspace::git::{GitError, IndexEntries, IndexEntry};

impl RepositoryPlan<'_> {
    /// Must be called before the refs are planned.
    pub(super) fn plan_indexes(&mut self, work_tree_changes: &[FileChange]) -> Result<()> {
        let paths = work_tree_changes.iter().flat_map(FileChange::paths);
        let reverted_paths: Vec<PathBuf> =
            paths.map(|path| self.planned.workspace.to_absolute(path)).collect();
        for change in self.select_changes(GitFile::Index) {
            // After a later commit, restoring an entry alone would stage the reversal of a commit.
            let has_head_moved = self.has_head_moved(&join_path(&change.path.parent(), "HEAD"))?;
            self.plan_index(change, has_head_moved.then(|| list_suffixes(&reverted_paths)))?;
        }
        Ok(())
    }

    /// Whether the index at `path` has the same entries as the `expected` version.
    pub(super) fn has_index_entries(
        &self,
        path: &RelPath,
        expected: Option<FileVersion>,
    ) -> Result<bool> {
        let contents = [
            self.planned.read_file(path)?,
            self.planned.store.load_optional_version(path, expected)?,
        ];
        Ok(self.parse_indexes(path, &contents).is_ok_and(|[current, expected]| current == expected))
    }

    /// Restores the entries that have not changed since. `selected_paths` limits them further.
    fn plan_index(
        &mut self,
        change: &FileChange,
        selected_paths: Option<HashSet<&[u8]>>,
    ) -> Result<()> {
        let path = &change.path;
        let contents = [
            self.planned.read_file(path)?,
            self.planned.store.load_optional_version(path, change.before)?,
            self.planned.store.load_optional_version(path, change.after)?,
        ];
        let [current_content, expected_content, _] = &contents;
        let [current, expected, target] = match self.parse_indexes(path, &contents) {
            Ok(entries) => entries,
            // Git cannot read a repository or an index that the command destroyed.
            Err(_) if current_content == expected_content => {
                self.planned.set_version(path, change.after);
                return Ok(());
            }
            Err(error) => {
                self.notes.push(format!("Not restored: {path}, because {error}"));
                return Ok(());
            }
        };
        let is_restored = |name: &&Vec<u8>| {
            expected.get(*name) != target.get(*name)
                && current.get(*name) == expected.get(*name)
                && selected_paths.as_ref().is_none_or(|paths| paths.contains(name.as_slice()))
        };
        let names: BTreeSet<_> = expected.keys().chain(target.keys()).filter(is_restored).collect();
        let select_entries = |entries: &IndexEntries| -> IndexEntries {
            names
                .iter()
                .filter_map(|&name| Some((name.clone(), entries.get(name)?.clone())))
                .collect()
        };
        let added = select_entries(&target);
        self.required_ids.extend(added.values().flatten().filter_map(IndexEntry::blob_id).cloned());
        if current == expected && selected_paths.is_none() {
            self.planned.set_version(path, change.after);
        } else if !names.is_empty() {
            let repository = self.open_repository(&path.parent());
            match repository.edit_index(
                current_content.as_deref(),
                &select_entries(&current),
                &added,
            ) {
                Ok(content) => self.planned.write_file(path, Some(&content))?,
                Err(error) => self.notes.push(format!("Not restored: {path}, because {error}")),
            }
        }
        Ok(())
    }

    /// Whether the `HEAD` at `head_path`, or the branch that it names, has changed since.
    fn has_head_moved(&self, head_path: &RelPath) -> Result<bool> {
        let head = self.read_ref(head_path)?;
        let branch_path = head.and_then(|head| head.parse_target(&self.directory));
        for path in [head_path].into_iter().chain(&branch_path) {
            let Some(change) = self.changes.get(path) else { continue };
            let recorded =
                [self.load_ref(path, change.before)?, self.load_ref(path, change.after)?];
            if !recorded.contains(&self.read_ref(path)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn parse_indexes<const N: usize>(
        &self,
        path: &RelPath,
        contents: &[Option<Vec<u8>>; N],
    ) -> Result<[IndexEntries; N], GitError> {
        let repository = self.open_repository(&path.parent());
        let mut indexes = [const { IndexEntries::new() }; N];
        for (entries, content) in indexes.iter_mut().zip(contents) {
            *entries = repository.parse_index(content.as_deref())?;
        }
        Ok(indexes)
    }
}

/// Returns each of `paths` relative to each of its ancestors. One of them is its path in an index,
/// wherever the root of the work tree is.
fn list_suffixes(paths: &[PathBuf]) -> HashSet<&[u8]> {
    let paths = paths.iter().map(|path| path.as_os_str().as_bytes());
    paths.flat_map(|path| path.find_iter("/").map(move |index| &path[index + 1..])).collect()
}
