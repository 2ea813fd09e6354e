//! The first step of a scan: finds the files whose metadata changed since the previous scan.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::Metadata;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::limits::{MAX_ENTRIES, is_linkable};
use super::oversized_tree::count_older_files;
use super::pending_file::PendingFile;
use super::scan_mode::ScanMode;
use super::snapshot::{ContentLocation, Snapshot, SnapshotEntry};
use crate::change::git::is_object_path;
use crate::change::writer::is_temporary_file;
use crate::change::{Error, Result, file_system};
use crate::workspace::file_stat::{FileStat, is_before};
use crate::workspace::ignore_rules::{IgnoreSource, Visibility};
use crate::workspace::traversal::{ListedFile, Traversal, Visitor};
use crate::workspace::walk::FileType;
use crate::workspace::{Hash, RelPath, Workspace};

pub(crate) struct Lister<'a> {
    workspace: &'a Workspace,
    mode: ScanMode,
    previous: &'a Snapshot,
    baseline: Option<&'a Snapshot>,
    /// The bundles of `previous` that garbage collection has deleted.
    deleted_bundles: &'a HashSet<Hash>,
    index_by_path: HashMap<&'a RelPath, usize>,
    /// For each entry of `previous`, whether it is still valid.
    is_reused: Vec<AtomicBool>,
    pending: Mutex<Vec<PendingFile>>,
    new_directories: Mutex<Vec<SnapshotEntry>>,
    oversized_trees: Mutex<BTreeMap<RelPath, Visibility>>,
}

impl<'a> Lister<'a> {
    pub(crate) fn new(
        workspace: &'a Workspace,
        mode: ScanMode,
        previous: &'a Snapshot,
        baseline: Option<&'a Snapshot>,
        deleted_bundles: &'a HashSet<Hash>,
    ) -> Self {
        let paths = previous.entries.iter().map(|entry| &entry.path);
        Self {
            workspace,
            mode,
            previous,
            baseline,
            deleted_bundles,
            index_by_path: paths.zip(0..).collect(),
            is_reused: previous.entries.iter().map(|_| AtomicBool::new(false)).collect(),
            pending: Mutex::default(),
            new_directories: Mutex::default(),
            oversized_trees: Mutex::default(),
        }
    }

    /// Fills `snapshot` with the directories and the reusable files. Returns the other files.
    pub(crate) fn list_entries(self, snapshot: &mut Snapshot) -> Result<Vec<PendingFile>> {
        let traversal = Traversal::new(self.workspace, IgnoreSource::Current, MAX_ENTRIES);
        if !traversal.visit_workspace(&self) {
            return Err(Error::TooManyFiles(MAX_ENTRIES));
        }
        if let Some(repository) = &snapshot.repository
            && repository.common_directory.is_external()
            && self.should_list(&repository.common_directory, Visibility::Git)
        {
            traversal.visit_hidden_tree(&repository.common_directory, Visibility::Git, &self);
        }
        let reused = self.previous.entries.iter().zip(&self.is_reused);
        let reused = reused.filter(|(_, is_reused)| is_reused.load(Relaxed));
        snapshot.entries = reused.map(|(entry, _)| Arc::clone(entry)).collect();
        snapshot.insert_entries(std::mem::take(&mut *self.new_directories.lock()));
        let mut pending = std::mem::take(&mut *self.pending.lock());
        self.collapse_oversized_trees(snapshot, &mut pending);
        if let Some(baseline) = self.baseline {
            self.add_unlisted_entries(baseline, snapshot, &mut pending);
        }
        Ok(pending)
    }

    /// Replaces the part of each oversized tree that was listed with one unavailable directory.
    fn collapse_oversized_trees(&self, snapshot: &mut Snapshot, pending: &mut Vec<PendingFile>) {
        for (root, &visibility) in self.oversized_trees.lock().iter() {
            snapshot.entries.retain(|entry| entry.path.strip_prefix(root).is_none());
            pending.retain(|file| file.path.strip_prefix(root).is_none());
            let Some(mut stat) = self.read_directory_stat(root) else { continue };
            // A scan that has a baseline does not become one, so it needs no count.
            if self.baseline.is_none() {
                stat.size = count_older_files(self.workspace, root, snapshot.taken_at);
            }
            snapshot.insert_entries([SnapshotEntry::new_unavailable(
                root.clone(),
                stat,
                visibility,
            )]);
            snapshot.oversized_trees.insert(root.clone());
        }
    }

    /// Adds the entries of `baseline` that still exist but were not listed, as when they are in
    /// what has become a cache. They must not count as deleted.
    fn add_unlisted_entries(
        &self,
        baseline: &Snapshot,
        snapshot: &mut Snapshot,
        pending: &mut Vec<PendingFile>,
    ) {
        let pending_paths: HashSet<&RelPath> = pending.iter().map(|file| &file.path).collect();
        let mut unchanged = Vec::new();
        let mut files = Vec::new();
        for entry in baseline.list_missing_entries(snapshot) {
            let is_in_scope = self.mode == ScanMode::StoreContent || entry.is_visible_file();
            if !is_in_scope || pending_paths.contains(&entry.path) {
                continue;
            }
            let visibility = match entry.visibility {
                Visibility::Visible => Visibility::Ignored,
                visibility => visibility,
            };
            let unlisted_entry = || SnapshotEntry { visibility, ..SnapshotEntry::clone(entry) };
            match file_system::read_metadata(self.workspace, &entry.path) {
                Ok(Some(metadata)) if metadata.is_file() || metadata.is_symlink() => {
                    files.push(build_pending_file(entry.path.clone(), &metadata, visibility));
                }
                Ok(Some(metadata)) if metadata.is_dir() && entry.is_directory() => {
                    unchanged.push(unlisted_entry());
                }
                Ok(_) => {}
                // Its directory has become inaccessible.
                Err(_) => unchanged.push(unlisted_entry()),
            }
        }
        pending.extend(files);
        snapshot.insert_entries(unchanged);
    }

    /// Whether `entry` is still valid for a file with `stat`. It is not if the file changed just
    /// before the previous scan: a second change in the same timestamp tick would be undetectable.
    fn is_reusable(&self, entry: &SnapshotEntry, stat: FileStat, visibility: Visibility) -> bool {
        entry.stat == stat
            && entry.visibility == visibility
            && is_before(stat.ctime, self.previous.taken_at)
            && (self.mode == ScanMode::HashOnly || self.has_copy(entry))
    }

    /// A reference to a git object is checked later, once the repository has been scanned.
    fn has_copy(&self, entry: &SnapshotEntry) -> bool {
        match &entry.location {
            ContentLocation::Unavailable | ContentLocation::Pending => false,
            ContentLocation::Git(_) | ContentLocation::Children => true,
            ContentLocation::Bundle { hash, .. } => {
                self.deleted_bundles.is_empty() || !self.deleted_bundles.contains(hash)
            }
        }
    }

    /// The size is 0; see [`SnapshotEntry::get_unlisted_file_count`].
    fn read_directory_stat(&self, path: &RelPath) -> Option<FileStat> {
        let metadata = self.workspace.to_absolute(path).symlink_metadata().ok()?;
        Some(FileStat { size: 0, ..FileStat::from_metadata(&metadata) })
    }

    fn add_directory(&self, path: &RelPath, visibility: Visibility, location: ContentLocation) {
        let Some(stat) = self.read_directory_stat(path) else { return };
        let entry = SnapshotEntry {
            location,
            ..SnapshotEntry::new_unavailable(path.clone(), stat, visibility)
        };
        match self.index_by_path.get(path) {
            Some(&index) if *self.previous.entries[index] == entry => {
                self.is_reused[index].store(true, Relaxed);
            }
            _ => self.new_directories.lock().push(entry),
        }
    }

    /// Reuses a directory of loose objects without listing it, if no file was added or removed.
    /// Git never modifies an object, but a command may, so a scan after one does not use this.
    fn reuse_object_directory(&self, path: &RelPath) -> bool {
        if self.baseline.is_some() || path.file_name().len() != 2 || !is_object_path(path) {
            return false;
        }
        let Some(&index) = self.index_by_path.get(path) else { return false };
        let entries = &self.previous.entries;
        let descendants = self.previous.find_descendants(path);
        let is_unchanged = self
            .read_directory_stat(path)
            .is_some_and(|stat| self.is_reusable(&entries[index], stat, Visibility::Git))
            && (entries[descendants.clone()].iter())
                .all(|entry| !entry.is_directory() && self.has_copy(entry));
        if is_unchanged {
            descendants.chain([index]).for_each(|index| self.is_reused[index].store(true, Relaxed));
        }
        is_unchanged
    }
}

impl Visitor for Lister<'_> {
    fn should_list(&self, directory: &RelPath, visibility: Visibility) -> bool {
        if visibility == Visibility::Visible || self.mode == ScanMode::HashOnly {
            return visibility == Visibility::Visible;
        }
        if visibility == Visibility::Cache {
            self.add_directory(directory, visibility, ContentLocation::Unavailable);
            false
        } else if self.previous.oversized_trees.contains(directory) {
            self.visit_oversized_tree(directory, visibility);
            false
        } else {
            visibility != Visibility::Git || !self.reuse_object_directory(directory)
        }
    }

    fn visit_directory(
        &self,
        directory: &RelPath,
        visibility: Visibility,
        error: Option<io::Error>,
    ) {
        if self.mode == ScanMode::StoreContent {
            let is_listed = error.is_none() && visibility != Visibility::Cache;
            let location =
                if is_listed { ContentLocation::Children } else { ContentLocation::Unavailable };
            self.add_directory(directory, visibility, location);
        }
    }

    fn visit_file(&self, file: ListedFile, visibility: Visibility) {
        let is_in_scope = match visibility {
            Visibility::Visible => true,
            Visibility::Ignored => self.mode == ScanMode::StoreContent,
            // A restored lock file would block git.
            Visibility::Git => !file.path.as_str().ends_with(".lock"),
            Visibility::Cache => false,
        };
        if !is_in_scope || file.file_type == FileType::Special || is_temporary_file(&file.path) {
            return;
        }
        let Ok(metadata) = file.read_metadata() else { return };
        let file = build_pending_file(file.path, &metadata, visibility);
        match self.index_by_path.get(&file.path) {
            Some(&index)
                if self.is_reusable(&self.previous.entries[index], file.stat, visibility) =>
            {
                self.is_reused[index].store(true, Relaxed);
            }
            _ => self.pending.lock().push(file),
        }
    }

    fn visit_oversized_tree(&self, root: &RelPath, visibility: Visibility) {
        self.oversized_trees.lock().insert(root.clone(), visibility);
    }
}

fn build_pending_file(path: RelPath, metadata: &Metadata, visibility: Visibility) -> PendingFile {
    let mut stat = FileStat::from_metadata(metadata);
    // Linking a file into the store changes its ctime.
    if is_linkable(&path, stat, visibility) {
        stat.ctime = stat.mtime;
    }
    PendingFile { path, stat, visibility }
}
