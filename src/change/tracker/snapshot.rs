//! The metadata, hash and content location of the workspace's entries at one point in time.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::change::FileVersion;
use crate::change::file_change::is_directory;
use crate::workspace::file_stat::{FileStat, UnixNanos};
use crate::workspace::git::ObjectId;
use crate::workspace::ignore_rules::Visibility;
use crate::workspace::{Hash, RelPath};

/// A larger file enters a fingerprint with its size and timestamps, so it need not be read.
pub(crate) const MAX_FINGERPRINTED_BYTES: u64 = 32 << 20;

/// Where a copy of an entry's content is stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ContentLocation {
    /// The file or directory is too large, unreadable or a cache. A file's hash covers only its
    /// size and timestamps.
    Unavailable,
    /// The content has been hashed but not stored.
    Pending,
    /// In the snapshot's repository, whose object files are entries of the same snapshot.
    Git(ObjectId),
    /// At `offset` in the blob `hash`. Small files are concatenated into bundles, because creating
    /// a file costs more than writing their content.
    Bundle { hash: Hash, offset: u32 },
    /// The entry is a directory, and its content is the entries below it.
    Children,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct SnapshotEntry {
    pub path: RelPath,
    pub stat: FileStat,
    pub hash: Hash,
    pub location: ContentLocation,
    pub visibility: Visibility,
}

impl SnapshotEntry {
    /// An entry whose content has not been read.
    pub(crate) fn new_unavailable(path: RelPath, stat: FileStat, visibility: Visibility) -> Self {
        let hash = if is_directory(stat.mode) {
            FileVersion::new_directory(stat.mode).hash
        } else {
            hash_metadata(stat)
        };
        Self { path, stat, hash, location: ContentLocation::Unavailable, visibility }
    }

    pub(crate) fn version(&self) -> FileVersion {
        FileVersion { hash: self.hash, mode: self.stat.mode }
    }

    pub(crate) fn is_directory(&self) -> bool {
        is_directory(self.stat.mode)
    }

    pub(crate) fn is_visible_file(&self) -> bool {
        self.visibility == Visibility::Visible && !self.is_directory()
    }

    pub(crate) fn is_unavailable(&self) -> bool {
        self.location == ContentLocation::Unavailable
    }

    /// The number of files in an oversized tree, which its entry stores as its size. It is 0 for
    /// any other entry.
    pub(crate) fn get_unlisted_file_count(&self) -> u64 {
        if self.is_directory() && self.is_unavailable() { self.stat.size } else { 0 }
    }

    /// Equal for two entries of one inode with no sign of a write, whatever their paths and modes.
    pub(crate) fn data_key(&self) -> (u64, u64, UnixNanos) {
        (self.stat.inode, self.stat.size, self.stat.mtime)
    }

    fn is_equivalent(&self, other: &Self) -> bool {
        let is_comparable = !self.is_unavailable() && !other.is_unavailable();
        self.version() == other.version()
            || (!is_comparable
                && self.stat.mode == other.stat.mode
                && self.data_key() == other.data_key())
    }

    fn bundle_hash(&self) -> Option<Hash> {
        match self.location {
            ContentLocation::Bundle { hash, .. } => Some(hash),
            _ => None,
        }
    }
}

/// The git directories of the repository that contains the workspace. They may be external.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RepositoryPaths {
    pub common_directory: RelPath,
    /// Differs from `common_directory` in a linked work tree.
    pub git_directory: RelPath,
}

#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    /// The start time of the scan.
    pub taken_at: UnixNanos,
    /// The content of git's `HEAD`.
    pub head: Option<String>,
    pub repository: Option<RepositoryPaths>,
    /// Sorted by path. Consecutive snapshots share their unchanged entries. In format 1 there are
    /// only visible files.
    pub entries: Vec<Arc<SnapshotEntry>>,
    /// The hidden directories that have too many entries to be listed. This field is not stored.
    pub oversized_trees: BTreeSet<RelPath>,
}

/// The entries for one path in an older and a newer snapshot. At least one is present.
pub(crate) type EntryPair<'a> = (Option<&'a SnapshotEntry>, Option<&'a SnapshotEntry>);

impl Snapshot {
    pub(crate) fn get_entry(&self, path: &RelPath) -> Option<&SnapshotEntry> {
        Some(&self.entries[self.entries.binary_search_by(|entry| entry.path.cmp(path)).ok()?])
    }

    /// Returns the indexes of the descendants of `directory`, which is not the root.
    pub(crate) fn find_descendants(&self, directory: &RelPath) -> Range<usize> {
        let find_index = |suffix| {
            let bound = format!("{}{suffix}", directory.as_str());
            self.entries.partition_point(|entry| entry.path.as_str() < bound.as_str())
        };
        // `0` follows `/` in ASCII.
        find_index('/')..find_index('0')
    }

    /// Sorts `entries` into the snapshot, which has no entry for any of their paths.
    pub(crate) fn insert_entries(
        &mut self,
        entries: impl IntoIterator<Item = impl Into<Arc<SnapshotEntry>>>,
    ) {
        let previous_count = self.entries.len();
        self.entries.extend(entries.into_iter().map(Into::into));
        if self.entries.len() > previous_count {
            // The stable sort is linear for a long sorted prefix.
            self.entries.sort_by(|left, right| left.path.cmp(&right.path));
        }
    }

    /// Returns a pair for each path in `self` or `newer`, in path order.
    pub(crate) fn pair_entries<'a>(
        &'a self,
        newer: &'a Self,
    ) -> impl Iterator<Item = (Option<&'a Arc<SnapshotEntry>>, Option<&'a Arc<SnapshotEntry>>)>
    {
        let mut old_entries = self.entries.iter().peekable();
        let mut new_entries = newer.entries.iter().peekable();
        std::iter::from_fn(move || {
            let order = match (old_entries.peek(), new_entries.peek()) {
                (Some(old), Some(new)) if Arc::ptr_eq(old, new) => Ordering::Equal,
                (Some(old), Some(new)) => old.path.cmp(&new.path),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => return None,
            };
            let old = if order.is_le() { old_entries.next() } else { None };
            let new = if order.is_ge() { new_entries.next() } else { None };
            Some((old, new))
        })
    }

    /// Returns the pairs that differ in existence, content or mode.
    pub(crate) fn list_differences<'a>(
        &'a self,
        newer: &'a Self,
    ) -> impl Iterator<Item = EntryPair<'a>> {
        let differences = self.pair_entries(newer).filter(|&(old, new)| {
            !old.zip(new).is_some_and(|(old, new)| Arc::ptr_eq(old, new) || old.is_equivalent(new))
        });
        differences.map(|(old, new)| (old.map(Arc::as_ref), new.map(Arc::as_ref)))
    }

    /// Returns the entries that `newer` has no path for.
    pub(crate) fn list_missing_entries<'a>(
        &'a self,
        newer: &'a Self,
    ) -> impl Iterator<Item = &'a Arc<SnapshotEntry>> {
        self.pair_entries(newer).filter_map(|(old, new)| if new.is_none() { old } else { None })
    }

    /// Whether the snapshot would have had `entry` if that had existed when it was taken.
    pub(crate) fn would_contain(&self, entry: &SnapshotEntry) -> bool {
        let root = (!entry.path.is_external()).then(RelPath::default);
        let mut ancestors = entry.path.ancestors().chain(root);
        match ancestors.find_map(|path| self.get_entry(&path).filter(|entry| entry.is_directory()))
        {
            Some(directory) => !directory.is_unavailable(),
            // A snapshot in format 1 has no directories.
            None => entry.is_visible_file(),
        }
    }

    pub(crate) fn list_visible_files(&self) -> impl Iterator<Item = &SnapshotEntry> {
        self.entries.iter().map(Arc::as_ref).filter(|entry| entry.is_visible_file())
    }

    fn list_fingerprinted_files(&self) -> impl Iterator<Item = (&RelPath, FileVersion)> {
        self.list_visible_files().map(|entry| {
            let is_large = entry.stat.size > MAX_FINGERPRINTED_BYTES;
            let hash = if is_large { hash_metadata(entry.stat) } else { entry.hash };
            (&entry.path, FileVersion { hash, ..entry.version() })
        })
    }

    pub(super) fn compute_fingerprint(&self, excluded_paths: &BTreeSet<RelPath>) -> Hash {
        hash_files(self.list_fingerprinted_files(), excluded_paths)
    }

    /// The fingerprint that this snapshot would have with `overrides`. `None` removes a file.
    pub(super) fn compute_fingerprint_with(
        &self,
        excluded_paths: &BTreeSet<RelPath>,
        overrides: &BTreeMap<&RelPath, Option<FileVersion>>,
    ) -> Hash {
        let files = self.list_fingerprinted_files();
        let mut files: Vec<_> = files.filter(|(path, _)| !overrides.contains_key(path)).collect();
        files.extend(overrides.iter().filter_map(|(&path, &version)| Some((path, version?))));
        // The stable sort merges the two sorted runs in linear time.
        files.sort_by_key(|&(path, _)| path);
        hash_files(files.into_iter(), excluded_paths)
    }

    pub(crate) fn list_bundles(&self) -> HashSet<Hash> {
        // Adjacent entries usually share a bundle, and a comparison is cheaper than a set insertion.
        let mut previous = None;
        let bundles = self.entries.iter().filter_map(|entry| entry.bundle_hash());
        bundles.filter(|&hash| previous.replace(hash) != Some(hash)).collect()
    }
}

fn hash_metadata(stat: FileStat) -> Hash {
    Hash::from_json(&(stat.size, stat.mtime, stat.ctime))
}

fn hash_files<'a>(
    files: impl Iterator<Item = (&'a RelPath, FileVersion)>,
    excluded_paths: &BTreeSet<RelPath>,
) -> Hash {
    let mut bytes = Vec::new();
    for (path, version) in files.filter(|(path, _)| !excluded_paths.contains(*path)) {
        // Only the file type and the owner's execute bit: other bits vary between checkouts.
        let mode = version.mode & 0o170_100;
        bytes.extend_from_slice(path.as_str().as_bytes());
        bytes.push(0);
        bytes.extend(mode.to_le_bytes());
        bytes.extend(version.hash.as_bytes());
    }
    Hash::from_content(bytes)
}
