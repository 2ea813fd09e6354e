//! Converts the difference between two snapshots into a batch.

mod checkout;
mod git;
mod hard_links;
mod renames;

use std::collections::HashSet;
use std::io::Read;

use serde::{Deserialize, Serialize};

use self::checkout::is_checkout;
use self::hard_links::record_hard_links;
use self::renames::RenameDetector;
use super::content_reader::ContentReader;
use super::oversized_tree::count_older_files;
use super::snapshot::{EntryPair, Snapshot, SnapshotEntry};
use crate::change::compose::pair_renames;
use crate::change::window_log::ConcurrentChanges;
use crate::change::{BlobStore, ChangeCategory, Error, FileChange, FileVersion, Result};
use crate::workspace::file_stat::{FileStat, is_before, to_unix_nanos};
use crate::workspace::ignore_rules::Visibility;
use crate::workspace::{Hash, RelPath, Workspace, parallel};

const LOG_EXTENSIONS: &[&str] = &["log", "out"];

/// The changes to the workspace since a snapshot.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotDiff {
    /// The changes to visible files that can be undone.
    pub changes: Vec<FileChange>,
    /// The other changes that can be undone: of ignored files, directories and git's state.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden_changes: Vec<FileChange>,
    /// The ignored files and the directories that were created, even if no batch records them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden_creations: Vec<RelPath>,
    /// Other changed paths, which an undo does not restore.
    pub unrestorable: Vec<RelPath>,
    /// The changes to those `unrestorable` paths that are visible.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unsaved: Vec<FileChange>,
    /// Those `unrestorable` paths whose previous content no longer exists anywhere.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<RelPath>,
    /// The ignored paths that were deleted with no copy. Only format 1 has any.
    #[serde(rename = "erased", default, skip_serializing_if = "Vec::is_empty")]
    pub deleted_ignored: Vec<RelPath>,
    /// The git directories that no longer have the commit that was checked out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub destroyed_repositories: Vec<RelPath>,
    /// Whether `changes` are only the result of checking out another existing branch.
    pub switched_branch: bool,
    /// Whether the diff was taken long after the command ended, as after a crash. `changes` may
    /// then include user edits.
    #[serde(default)]
    pub after_crash: bool,
}

impl SnapshotDiff {
    /// Whether the diff needs no batch.
    pub(crate) fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.hidden_changes.is_empty() && self.unrestorable.is_empty()
    }

    pub(crate) fn list_all_changes(&self) -> impl Iterator<Item = &FileChange> {
        self.changes.iter().chain(&self.hidden_changes)
    }

    /// Empties a diff that only adds directories or ignored files, since it destroys nothing.
    pub(crate) fn discard_if_harmless(&mut self) {
        let is_harmless = |change: &FileChange| {
            change.before.is_none()
                && matches!(change.category, ChangeCategory::Ignored | ChangeCategory::Directory)
        };
        if self.unrestorable.is_empty() && self.list_all_changes().all(is_harmless) {
            self.hidden_changes.clear();
        }
    }
}

pub(crate) struct Differ<'a> {
    workspace: &'a Workspace,
    store: &'a BlobStore,
    baseline: &'a Snapshot,
    current: &'a Snapshot,
    concurrent: &'a ConcurrentChanges,
    reader: ContentReader<'a>,
    diff: SnapshotDiff,
}

impl<'a> Differ<'a> {
    pub(crate) fn new(
        workspace: &'a Workspace,
        store: &'a BlobStore,
        baseline: &'a Snapshot,
        current: &'a Snapshot,
        concurrent: &'a ConcurrentChanges,
    ) -> Self {
        let reader = ContentReader::new(workspace, store, baseline);
        Self {
            workspace,
            store,
            baseline,
            current,
            concurrent,
            reader,
            diff: SnapshotDiff::default(),
        }
    }

    /// Returns the changes that are not concurrent ones, and stores both versions of each.
    pub(crate) fn diff_snapshots(mut self) -> Result<SnapshotDiff> {
        self.add_oversized_tree_losses();
        let mut files = Vec::new();
        let mut directories = Vec::new();
        let mut git_entries = Vec::new();
        for (before, after) in self.baseline.list_differences(self.current) {
            // An entry in a directory that the baseline skipped may be older than the baseline.
            let after =
                after.filter(|&entry| before.is_some() || self.baseline.would_contain(entry));
            for is_directory in [false, true] {
                let has_type = |entry: &&SnapshotEntry| entry.is_directory() == is_directory;
                let pair = (before.filter(has_type), after.filter(has_type));
                match pair.0.or(pair.1).map(|entry| entry.visibility) {
                    None | Some(Visibility::Cache) => {}
                    Some(Visibility::Git) => git_entries.push(pair),
                    Some(_) if is_directory => directories.push(pair),
                    Some(_) => files.push(pair),
                }
            }
        }
        let pairs = files.iter().chain(&directories);
        let creations = pairs
            .clone()
            .filter_map(|&(before, after)| if before.is_none() { after } else { None });
        self.diff.hidden_creations = (creations.filter(|entry| !entry.is_visible_file()))
            .map(|entry| entry.path.clone())
            .collect();
        // A build can create thousands of files, whose contents need not be stored for a batch.
        if git_entries.is_empty() && self.diff.hidden_creations.len() == pairs.count() {
            return Ok(self.diff);
        }
        self.add_files(&files)?;
        self.add_directories(&directories);
        self.add_git_entries(git_entries)?;

        let Self { workspace, store, baseline, current, mut diff, .. } = self;
        store.sync_blobs(diff.changes.iter().flat_map(FileChange::hashes))?;
        diff.hidden_changes =
            diff.changes.extract_if(.., |change| !change.category.is_visible()).collect();
        diff.unrestorable.sort();
        diff.discard_if_harmless();
        diff.switched_branch =
            baseline.head != current.head && is_checkout(workspace, store, &diff.changes, baseline);
        Ok(diff)
    }

    /// Records a loss for each oversized tree that still exists, but lacks one of its files.
    fn add_oversized_tree_losses(&mut self) {
        for entry in &self.baseline.entries {
            let file_count = entry.get_unlisted_file_count();
            if file_count > 0
                && self.current.get_entry(&entry.path).is_some_and(SnapshotEntry::is_directory)
                && count_older_files(self.workspace, &entry.path, self.baseline.taken_at)
                    < file_count
            {
                self.diff.lost.push(entry.path.clone());
                self.diff.unrestorable.push(entry.path.clone());
            }
        }
    }

    fn add_files(&mut self, pairs: &[EntryPair<'a>]) -> Result<()> {
        let mut rename_detector = RenameDetector::new(pairs);
        let mut changes = Vec::new();
        let mut unsaved = Vec::new();
        for &(before, after) in pairs {
            let is_visible = before.into_iter().chain(after).any(SnapshotEntry::is_visible_file);
            let category =
                if is_visible { ChangeCategory::Visible } else { ChangeCategory::Ignored };
            let Some(mut change) = convert_pair((before, after), category) else { continue };
            if !is_visible && self.is_log_append((before, after)) {
                continue;
            }
            let mut is_source_saved = true;
            if let (None, Some(added)) = (before, after)
                && let Some(source) =
                    rename_detector.find_source(added, self.predates_baseline(added))
            {
                is_source_saved = self.reader.extract_blob(source)?;
                change.from = (source.is_visible_file() == is_visible).then(|| source.path.clone());
            }
            // If the source of a rename cannot be restored, undoing it would delete the only copy.
            if is_source_saved && self.store_versions(&mut change, (before, after))? {
                changes.push(change);
            } else {
                unsaved.push((FileChange { from: None, ..change }, before));
            }
        }
        let new_entries = pairs.iter().filter_map(|&(_, after)| after);
        let surviving_data: HashSet<_> = new_entries.map(SnapshotEntry::data_key).collect();
        for (change, before) in unsaved {
            let is_lost = before.is_some_and(|old| !surviving_data.contains(&old.data_key()));
            self.add_unsaved_change(change, is_lost);
        }
        let store = self.store;
        let mut changes = parallel::map(&pair_renames(changes), |change| {
            let recounted =
                change.category.is_visible().then(|| change.clone().recount_lines(store));
            // A file that is too large to load has no line counts.
            recounted.and_then(Result::ok).unwrap_or_else(|| change.clone())
        });
        record_hard_links(&mut changes, self.workspace, self.baseline, self.current);
        self.diff.changes.extend(changes);
        Ok(())
    }

    fn add_directories(&mut self, pairs: &[EntryPair<'a>]) {
        if pairs.is_empty() {
            return;
        }
        let own_ancestors = collect_ancestors(self.diff.changes.iter().flat_map(FileChange::paths));
        let concurrent_ancestors = collect_ancestors(self.concurrent.paths());
        for &pair in pairs {
            let Some(change) = self.build_directory_change(pair, ChangeCategory::Directory) else {
                continue;
            };
            let path = &change.path;
            let is_concurrent =
                concurrent_ancestors.contains(path) && !own_ancestors.contains(path);
            // The sandbox creates and removes an empty `.surety` around each command.
            if !is_concurrent && path.as_str() != ".surety" {
                self.diff.changes.push(change);
            }
        }
    }

    /// Returns `None`, and records a loss, if `pair` deletes a directory that was not scanned.
    fn build_directory_change(
        &mut self,
        pair: EntryPair,
        category: ChangeCategory,
    ) -> Option<FileChange> {
        let change = convert_pair(pair, category)?;
        if change.removes_path() && pair.0.is_some_and(SnapshotEntry::is_unavailable) {
            self.add_unsaved_change(change, true);
            return None;
        }
        Some(change)
    }

    /// Stores the versions of `change`, which was built from `pair`, and reduces it to the part
    /// that is not concurrent. Returns `false` if a version has no copy.
    fn store_versions(&mut self, change: &mut FileChange, pair: EntryPair) -> Result<bool> {
        let (before, after) = pair;
        if let Some(entry) = before
            && !self.reader.extract_blob(entry)?
        {
            return Ok(false);
        }
        if let Some(entry) = after
            && !self.reader.extract_blob(entry)?
        {
            if before.is_none() {
                return Ok(false);
            }
            // The old version must stay restorable, so the budget does not apply to the new one.
            match self.store.put_file(self.workspace, &entry.path) {
                Ok((hash, _)) => change.after = Some(FileVersion { hash, ..entry.version() }),
                Err(Error::Read(_)) => return Ok(false),
                Err(error) => return Err(error),
            }
        }
        self.concurrent.subtract_from(change, self.store);
        Ok(true)
    }

    fn add_unsaved_change(&mut self, change: FileChange, is_lost: bool) {
        let is_visible = change.category.is_visible();
        if is_lost {
            self.diff.lost.push(change.path.clone());
        }
        if is_lost || is_visible {
            self.diff.unrestorable.push(change.path.clone());
        }
        if is_visible {
            self.diff.unsaved.push(change);
        }
    }

    fn is_log_append(&self, pair: EntryPair) -> bool {
        let (Some(before), Some(after)) = pair else { return false };
        let is_append = || {
            if before.is_unavailable() {
                before.stat.inode == after.stat.inode && before.stat.size < after.stat.size
            } else {
                self.is_append(before, after)
            }
        };
        before.path.has_extension(LOG_EXTENSIONS) && is_append()
    }

    /// Whether the file of `after` starts with the content of `before`, and is longer.
    fn is_append(&self, before: &SnapshotEntry, after: &SnapshotEntry) -> bool {
        let hash_prefix = || {
            let (file, _) = self.workspace.open_file(&after.path).ok()??;
            Hash::from_reader(file.take(before.stat.size)).ok()
        };
        before.stat.size < after.stat.size && hash_prefix() == Some(before.hash)
    }

    /// Whether the inode of `entry` was created before the baseline, possibly under another path.
    fn predates_baseline(&self, entry: &SnapshotEntry) -> bool {
        self.workspace.to_absolute(&entry.path).symlink_metadata().is_ok_and(|metadata| {
            let ctime = FileStat::from_metadata(&metadata).ctime;
            is_before(metadata.created().map_or(ctime, to_unix_nanos), self.baseline.taken_at)
        })
    }
}

fn convert_pair((before, after): EntryPair, category: ChangeCategory) -> Option<FileChange> {
    let path = before.or(after)?.path.clone();
    let before = before.map(SnapshotEntry::version);
    let after = after.map(SnapshotEntry::version);
    Some(FileChange { category, ..FileChange::new(path, before, after) })
}

fn collect_ancestors<'a>(paths: impl Iterator<Item = &'a RelPath>) -> HashSet<RelPath> {
    paths.flat_map(RelPath::ancestors).collect()
}
