//! Selects the changes of git directories that a batch records.

use std::collections::{BTreeMap, BTreeSet};

use super::{Differ, convert_pair};
use crate::change::git::{
    GitFile, PACKED_REFS, RefValue, is_private_to_work_tree, join_path, parse_packed_refs,
};
use crate::change::tracker::snapshot::{EntryPair, Snapshot};
use crate::change::{ChangeCategory, FileChange, FileVersion, Result};
use crate::workspace::RelPath;
use crate::workspace::git::Repository;
use crate::workspace::git_directory::read_work_tree_backlink;
use crate::workspace::ignore_rules::Visibility;

/// These refs mirror another repository, and an editor may fetch at any time.
const MIRROR_PREFIXES: &[&str] = &["refs/remotes/", "refs/prefetch/"];

impl<'a> Differ<'a> {
    pub(super) fn add_git_entries(&mut self, pairs: Vec<EntryPair<'a>>) -> Result<()> {
        let mut pairs_by_directory: BTreeMap<RelPath, Vec<EntryPair>> = BTreeMap::new();
        for (before, after) in pairs {
            if let Some(directory) =
                before.or(after).and_then(|entry| self.find_git_directory(&entry.path))
            {
                pairs_by_directory.entry(directory).or_default().push((before, after));
            }
        }
        for (directory, pairs) in pairs_by_directory {
            RepositoryDiffer::new(self, directory)?.add_changes(&pairs)?;
        }
        Ok(())
    }

    /// Returns the innermost git directory that contains `path`, as a submodule's is nested.
    fn find_git_directory(&self, path: &RelPath) -> Option<RelPath> {
        let list_candidates = || [path.clone()].into_iter().chain(path.ancestors());
        let is_valid = |directory: &RelPath| {
            [self.baseline, self.current]
                .iter()
                .any(|snapshot| is_git_directory(snapshot, directory))
        };
        let is_root =
            |directory: &RelPath| directory.file_name() == ".git" || directory.parent().is_root();
        list_candidates().find(|directory| is_root(directory) || is_valid(directory))
    }
}

fn is_git_directory(snapshot: &Snapshot, directory: &RelPath) -> bool {
    ["objects", "refs", "HEAD"]
        .iter()
        .all(|name| snapshot.get_entry(&join_path(directory, name)).is_some())
}

/// The refs of one git directory in one snapshot.
struct RefTable<'a> {
    snapshot: &'a Snapshot,
    packed: BTreeMap<RelPath, RefValue>,
}

struct RepositoryDiffer<'a, 'd> {
    differ: &'d mut Differ<'a>,
    directory: RelPath,
    category: ChangeCategory,
    /// Whether the repository is valid in both snapshots. If not, every change is recorded.
    is_persistent: bool,
    old_refs: RefTable<'a>,
    new_refs: RefTable<'a>,
    changes: Vec<FileChange>,
}

impl<'a, 'd> RepositoryDiffer<'a, 'd> {
    fn new(differ: &'d mut Differ<'a>, directory: RelPath) -> Result<Self> {
        let Differ { baseline, current, .. } = *differ;
        let mut load_refs = |snapshot: &'a Snapshot| -> Result<RefTable<'a>> {
            let entry = snapshot.get_entry(&join_path(&directory, PACKED_REFS));
            let content =
                entry.map(|entry| differ.reader.read_content(entry)).transpose()?.flatten();
            Ok(RefTable {
                snapshot,
                packed: parse_packed_refs(&directory, &content.unwrap_or_default()),
            })
        };
        Ok(Self {
            old_refs: load_refs(baseline)?,
            new_refs: load_refs(current)?,
            category: ChangeCategory::Git { depth: directory.components().count() },
            is_persistent: is_git_directory(baseline, &directory)
                && is_git_directory(current, &directory),
            differ,
            directory,
            changes: Vec::new(),
        })
    }

    fn add_changes(mut self, pairs: &[EntryPair<'a>]) -> Result<()> {
        let is_foreign = self.build_foreign_filter()?;
        let mut ref_paths = BTreeSet::new();
        let mut directories = Vec::new();
        let mut has_lost_objects = false;
        for &pair in pairs {
            let Some(mut change) = convert_pair(pair, self.category) else { continue };
            let kind = GitFile::from_name(self.get_name(&change.path));
            if change.is_directory() {
                directories.extend(self.differ.build_directory_change(pair, self.category));
            } else if kind == GitFile::Ref {
                ref_paths.insert(change.path);
            } else if kind == GitFile::PackedRefs {
                ref_paths.extend(
                    self.old_refs.packed.keys().chain(self.new_refs.packed.keys()).cloned(),
                );
            } else if !(self.is_persistent
                && (is_foreign(&change) || self.is_incidental(&change, pair)?))
            {
                has_lost_objects |= kind == GitFile::Object && change.before.is_some();
                if self.differ.store_versions(&mut change, pair)? {
                    self.changes.push(change);
                } else {
                    self.differ.add_unsaved_change(change, pair.0.is_some());
                }
            }
        }
        for path in ref_paths {
            let (old, new) = self.read_ref_values(&path)?;
            if old == new {
                continue;
            }
            let mut change = self.build_ref_change(&path)?;
            self.differ.concurrent.subtract_from(&mut change, self.differ.store);
            if !(self.is_persistent && (is_foreign(&change) || self.is_mirror_update(&change))) {
                self.changes.push(change);
            }
        }
        if has_lost_objects && self.has_lost_head_commit()? {
            self.differ.diff.destroyed_repositories.push(self.directory.clone());
        }
        self.changes.retain(|change| !change.is_no_op());
        if self.changes.is_empty() && self.is_persistent {
            return Ok(());
        }
        if self.differ.baseline.get_entry(&self.directory).is_none() {
            self.differ.diff.hidden_creations.push(self.directory.clone());
        }
        self.add_unchanged_heads()?;
        self.changes.sort_by(|left, right| left.path.cmp(&right.path));
        self.differ.diff.changes.extend(self.changes.into_iter().chain(directories));
        Ok(())
    }

    /// Whether `change` is a side effect that destroys nothing.
    fn is_incidental(&mut self, change: &FileChange, pair: EntryPair) -> Result<bool> {
        let name = self.get_name(&change.path);
        Ok(match (GitFile::from_name(name), pair) {
            (GitFile::Derived, _) | (GitFile::Object, (None, _)) => true,
            (GitFile::Reflog, (Some(before), Some(after))) => {
                name != "logs/refs/stash" && self.differ.is_append(before, after)
            }
            (GitFile::Reflog, _) => self.is_mirror_update(change),
            // Even `git status` rewrites the index, to refresh its cached file metadata.
            (GitFile::Index, (Some(before), Some(after))) => {
                let git_directory = self.differ.workspace.to_absolute(&change.path.parent());
                let repository = Repository::new(git_directory);
                let parse_index =
                    |content: Option<Vec<u8>>| repository.parse_index(Some(&content?)).ok();
                let old_entries = parse_index(self.differ.reader.read_content(before)?);
                old_entries.is_some()
                    && old_entries == parse_index(self.differ.reader.read_content(after)?)
            }
            _ => false,
        })
    }

    fn is_mirror_update(&self, change: &FileChange) -> bool {
        let name = self.get_name(&change.path).trim_start_matches("logs/");
        change.after.is_some() && MIRROR_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    }

    /// Returns a test for the changes that belong to a work tree outside the workspace, where
    /// someone else may be working: its own files, and the branch that it has checked out.
    fn build_foreign_filter(&mut self) -> Result<impl Fn(&FileChange) -> bool + use<>> {
        let Differ { workspace, current, .. } = *self.differ;
        let own_directory = current.repository.as_ref().map(|paths| &paths.git_directory);
        let linked_root = join_path(&self.directory, "worktrees");
        let is_outside = |git_directory: &RelPath| match git_directory.strip_prefix(&linked_root) {
            Some(_) => read_work_tree_backlink(&workspace.to_absolute(git_directory))
                .is_none_or(|dot_git| !dot_git.starts_with(workspace.root())),
            None => {
                own_directory.is_some_and(|own| own.is_external() && own.parent() == linked_root)
            }
        };
        let linked_entries = current.entries[current.find_descendants(&linked_root)].iter();
        let linked_directories =
            linked_entries.map(|entry| &entry.path).filter(|path| path.parent() == linked_root);
        let git_directories: Vec<RelPath> = (linked_directories.chain([&self.directory]))
            .filter(|&path| Some(path) != own_directory && is_outside(path))
            .cloned()
            .collect();
        let mut branch_paths = BTreeSet::new();
        for git_directory in &git_directories {
            let (_, head) = self.read_ref_values(&join_path(git_directory, "HEAD"))?;
            if let Some(path) = head.and_then(|head| head.parse_target(&self.directory)) {
                branch_paths
                    .insert(join_path(&self.directory, &format!("logs/{}", self.get_name(&path))));
                branch_paths.insert(path);
            }
        }
        let common_directory = self.directory.clone();
        Ok(move |change: &FileChange| {
            let is_in = |git_directory: &RelPath| {
                change.path.strip_prefix(git_directory).is_some_and(|name| {
                    *git_directory != common_directory || is_private_to_work_tree(name)
                })
            };
            change.after.is_some()
                && (branch_paths.contains(&change.path) || git_directories.iter().any(is_in))
        })
    }

    /// Records each relevant `HEAD` and its branch as a no-op unless it changed. Undo compares them
    /// with their current values to detect later commits and checkouts.
    fn add_unchanged_heads(&mut self) -> Result<()> {
        let own_directory = (self.differ.current.repository.iter())
            .filter(|paths| paths.common_directory == self.directory)
            .map(|paths| paths.git_directory.clone());
        let index_directories = (self.changes.iter())
            .filter(|change| GitFile::from_name(self.get_name(&change.path)) == GitFile::Index)
            .map(|change| change.path.parent());
        let mut git_directories: BTreeSet<RelPath> =
            own_directory.chain(index_directories).collect();
        if git_directories.is_empty() {
            git_directories.insert(self.directory.clone());
        }
        for head_path in git_directories.iter().map(|directory| join_path(directory, "HEAD")) {
            let (old, new) = self.read_ref_values(&head_path)?;
            let branch_paths =
                old.iter().chain(&new).filter_map(|head| head.parse_target(&self.directory));
            for path in branch_paths.chain([head_path]).collect::<Vec<_>>() {
                if self.changes.iter().all(|change| change.path != path) {
                    let change = self.build_ref_change(&path)?;
                    self.changes.push(FileChange { before: change.after, ..change });
                }
            }
        }
        Ok(())
    }

    /// Whether the repository had a commit checked out that it no longer has. A repository in an
    /// ignored directory does not count, because it is usually a test's or a tool's.
    fn has_lost_head_commit(&mut self) -> Result<bool> {
        let parent = self.differ.baseline.get_entry(&self.directory.parent());
        if parent.is_some_and(|parent| parent.visibility == Visibility::Ignored) {
            return Ok(false);
        }
        let (mut head, _) = self.read_ref_values(&join_path(&self.directory, "HEAD"))?;
        if let Some(branch_path) = head.as_ref().and_then(|head| head.parse_target(&self.directory))
        {
            (head, _) = self.read_ref_values(&branch_path)?;
        }
        let repository = Repository::new(self.differ.workspace.to_absolute(&self.directory));
        Ok(match head.and_then(|head| head.parse_id()) {
            Some(id) => !repository.list_missing_objects([&id]).is_ok_and(|ids| ids.is_empty()),
            None => !self.is_persistent,
        })
    }

    /// Builds the change between the values of the ref at `path`, as if both were loose files.
    fn build_ref_change(&mut self, path: &RelPath) -> Result<FileChange> {
        let (old, new) = self.read_ref_values(path)?;
        let store_value = |value: Option<RefValue>| {
            let hash = value.map(|value| self.differ.store.put_blob(&value.0)).transpose();
            hash.map(|hash| hash.map(FileVersion::new_regular))
        };
        let change = FileChange::new(path.clone(), store_value(old)?, store_value(new)?);
        Ok(FileChange { category: self.category, ..change })
    }

    /// Returns the values of the ref at `path` in the baseline and in the current snapshot.
    fn read_ref_values(&mut self, path: &RelPath) -> Result<(Option<RefValue>, Option<RefValue>)> {
        let mut read_value = |table: &RefTable| -> Result<Option<RefValue>> {
            match table.snapshot.get_entry(path).filter(|entry| !entry.is_directory()) {
                Some(entry) => Ok(self.differ.reader.read_content(entry)?.map(RefValue)),
                None => Ok(table.packed.get(path).cloned()),
            }
        };
        Ok((read_value(&self.old_refs)?, read_value(&self.new_refs)?))
    }

    fn get_name<'p>(&self, path: &'p RelPath) -> &'p str {
        path.strip_prefix(&self.directory).unwrap_or_default()
    }
}
