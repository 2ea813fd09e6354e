//! Scans the workspace incrementally: only files whose metadata changed are read.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::SystemTime;

use super::committed_blobs::CommittedBlobs;
use super::limits::{is_linkable, split_off_oversized};
use super::listing::Lister;
use super::pending_file::PendingFile;
use super::scan_mode::ScanMode;
use super::snapshot::{ContentLocation, RepositoryPaths, Snapshot, SnapshotEntry};
use crate::change::blob_store::MAX_CHUNK_BYTES;
use crate::change::file_system::{self, MAX_BUFFERED_BYTES};
use crate::change::{BlobStore, Error, Result};
use crate::workspace::file_stat::{FileStat, is_before, to_unix_nanos};
use crate::workspace::git::Git;
use crate::workspace::git_directory::{RepositoryLayout, resolve_git_directory};
use crate::workspace::ignore_rules::Visibility;
use crate::workspace::{Hash, RelPath, Workspace, parallel};

const MAX_BUNDLE_BYTES: u64 = MAX_CHUNK_BYTES as u64;
const MAX_BUNDLE_FILES: usize = 1024;
/// If at most this many files are read, each gets its own blob, which a batch can then share.
const MAX_UNBUNDLED_FILES: usize = 16;
/// The fixed cost of listing git's files, as the number of bytes that can be copied in that time.
const GIT_QUERY_BASE_BYTES: u64 = 64 << 10;
/// The additional cost for each listed file, in the same unit.
const GIT_QUERY_BYTES_PER_FILE: u64 = 200;

#[derive(Debug)]
pub(crate) struct ScanOutput {
    pub snapshot: Snapshot,
    /// The bundles that the scan wrote. They are not synced.
    pub new_bundles: Vec<Hash>,
}

pub(crate) struct Scanner<'a> {
    workspace: &'a Workspace,
    store: &'a BlobStore,
    mode: ScanMode,
    previous: &'a Snapshot,
    /// The bundles of `previous` that garbage collection has deleted.
    deleted_bundles: HashSet<Hash>,
    committed_blobs: CommittedBlobs,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(
        workspace: &'a Workspace,
        store: &'a BlobStore,
        mode: ScanMode,
        previous: &'a Snapshot,
    ) -> Self {
        let mut deleted_bundles = HashSet::new();
        if mode == ScanMode::StoreContent {
            deleted_bundles = previous.list_bundles();
            deleted_bundles.retain(|&hash| !store.contains_blob(hash));
        }
        let committed_blobs = CommittedBlobs::default();
        Self { workspace, store, mode, previous, deleted_bundles, committed_blobs }
    }

    /// The result also has the entries of `baseline` that a scan would now skip.
    pub(crate) fn scan_files(mut self, baseline: Option<&Snapshot>) -> Result<ScanOutput> {
        let mut snapshot = Snapshot {
            taken_at: to_unix_nanos(SystemTime::now()),
            head: Git::discover(self.workspace).and_then(|git| git.read_head()),
            repository: self.select_repository(baseline),
            ..Snapshot::default()
        };
        let mut pending =
            Lister::new(self.workspace, self.mode, self.previous, baseline, &self.deleted_bundles)
                .list_entries(&mut snapshot)?;
        let mut output = ScanOutput { snapshot, new_bundles: Vec::new() };
        let mut take_pending = |visibility| -> Vec<PendingFile> {
            pending.extract_if(.., |file| file.visibility == visibility).collect()
        };
        let mut visible_files = take_pending(Visibility::Visible);
        if self.mode == ScanMode::StoreContent {
            let unlinked_files = self.link_files(take_pending(Visibility::Git), &mut output);
            self.read_files(unlinked_files, Visibility::Git, &mut output)?;
            self.committed_blobs =
                CommittedBlobs::new(self.workspace, self.previous, &output.snapshot);
            visible_files.extend(self.extract_stale_references(&mut output.snapshot));
        }
        self.read_files(visible_files, Visibility::Visible, &mut output)?;
        self.read_files(pending, Visibility::Ignored, &mut output)?;
        if self.mode == ScanMode::HashOnly {
            self.carry_over_hidden_entries(&mut output.snapshot);
        }
        Ok(output)
    }

    fn select_repository(&self, baseline: Option<&Snapshot>) -> Option<RepositoryPaths> {
        // A command may have destroyed the repository, or pointed `.git` at another one.
        match (self.mode, baseline) {
            (ScanMode::HashOnly, _) => return self.previous.repository.clone(),
            (ScanMode::StoreContent, Some(baseline)) => return baseline.repository.clone(),
            (ScanMode::StoreContent, None) => {}
        }
        let root = self.workspace.root();
        let layout = RepositoryLayout::find_internal(root)
            .or_else(|| RepositoryLayout::find_external(root))?;
        let common_directory = self.workspace.locate_directory(&layout.common_directory);
        let absolute_git_directory = resolve_git_directory(&layout.dot_git)?;
        let name = absolute_git_directory.strip_prefix(&layout.common_directory).ok()?;
        let git_directory = common_directory.join(RelPath::from_disk(name).as_str()).ok()?;
        Some(RepositoryPaths { common_directory, git_directory })
    }

    /// Keeps the hidden entries of `previous`, so that the next full scan is incremental.
    fn carry_over_hidden_entries(&self, snapshot: &mut Snapshot) {
        let missing = self.previous.list_missing_entries(snapshot);
        let carry_over = |entry: &Arc<SnapshotEntry>| {
            if is_before(entry.stat.ctime, self.previous.taken_at) {
                return Arc::clone(entry);
            }
            // It is racy, and `snapshot.taken_at` would hide that. No file has this ctime.
            let stat = FileStat { ctime: -1, ..entry.stat };
            Arc::new(SnapshotEntry { stat, ..SnapshotEntry::clone(entry) })
        };
        let entries: Vec<_> =
            missing.filter(|entry| !entry.is_visible_file()).map(carry_over).collect();
        snapshot.insert_entries(entries);
        snapshot.oversized_trees = self.previous.oversized_trees.clone();
    }

    /// Removes and returns the files whose only copy was a git object that may be gone.
    fn extract_stale_references(&self, snapshot: &mut Snapshot) -> Vec<PendingFile> {
        let stale = snapshot.entries.extract_if(.., |entry| {
            matches!(entry.location, ContentLocation::Git(_)) && !self.has_copy(entry)
        });
        let to_pending = |entry: Arc<SnapshotEntry>| PendingFile {
            path: entry.path.clone(),
            stat: entry.stat,
            visibility: entry.visibility,
        };
        stale.map(to_pending).collect()
    }

    /// Stores the large object files in `files` as hard links. Returns the files that remain.
    fn link_files(&self, mut files: Vec<PendingFile>, output: &mut ScanOutput) -> Vec<PendingFile> {
        let mut entries = Vec::new();
        files.retain(|file| {
            if is_linkable(&file.path, file.stat, file.visibility)
                && let Ok(hash) = self.store.link_file(&self.workspace.to_absolute(&file.path))
            {
                entries.push(build_standalone_entry(file, hash, file.stat.size));
                output.new_bundles.push(hash);
                return false;
            }
            true
        });
        output.snapshot.insert_entries(entries);
        files
    }

    /// Adds `files` to `output`, within the budget for `visibility`.
    fn read_files(
        &self,
        mut files: Vec<PendingFile>,
        visibility: Visibility,
        output: &mut ScanOutput,
    ) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let oversized =
            split_off_oversized(&mut files, visibility, &output.snapshot, self.mode, self.store);
        let total_bytes: u64 = files.iter().map(|file| file.stat.size).sum();
        let git_query_cost =
            GIT_QUERY_BASE_BYTES + GIT_QUERY_BYTES_PER_FILE * output.snapshot.entries.len() as u64;
        if visibility == Visibility::Visible && total_bytes > git_query_cost {
            self.committed_blobs.load_ids();
        }
        files.sort_unstable_by(|left, right| left.path.cmp(&right.path));
        let mut entries: Vec<_> = oversized.iter().map(PendingFile::to_unavailable_entry).collect();
        for (group_entries, bundle) in
            parallel::try_map(&group_into_bundles(&files), |group| self.read_group(group))?
        {
            entries.extend(group_entries);
            output.new_bundles.extend(bundle);
        }
        output.snapshot.insert_entries(entries);
        Ok(())
    }

    /// Reads `group` and returns its entries. In [`ScanMode::StoreContent`], the contents that
    /// have no copy are stored as one bundle, whose hash is also returned.
    fn read_group(&self, group: &[PendingFile]) -> Result<(Vec<SnapshotEntry>, Option<Hash>)> {
        if let [file] = group
            && file.stat.size > MAX_BUFFERED_BYTES
        {
            return match self.store.put_file(self.workspace, &file.path) {
                Ok((hash, size)) => {
                    Ok((vec![build_standalone_entry(file, hash, size)], Some(hash)))
                }
                Err(Error::Read(_)) => Ok((vec![file.to_unavailable_entry()], None)),
                Err(error) => Err(error),
            };
        }
        let mut entries = Vec::new();
        let mut bundle = Vec::new();
        let mut offsets_by_index = Vec::new();
        for file in group {
            let Ok(Some(content)) =
                file_system::read_content(self.workspace, &file.path, file.stat.mode)
            else {
                entries.push(file.to_unavailable_entry());
                continue;
            };
            let hash = Hash::from_content(&content.bytes);
            let location = self.find_existing_copy(file, hash, &content.bytes);
            if location == ContentLocation::Pending && self.mode == ScanMode::StoreContent {
                offsets_by_index.push((entries.len(), bundle.len() as u32));
                bundle.extend_from_slice(&content.bytes);
            }
            let entry = build_standalone_entry(file, hash, content.bytes.len() as u64);
            entries.push(SnapshotEntry { location, ..entry });
        }
        if offsets_by_index.is_empty() {
            return Ok((entries, None));
        }
        let hash = self.store.put_blob(&bundle)?;
        for (index, offset) in offsets_by_index {
            entries[index].location = ContentLocation::Bundle { hash, offset };
        }
        Ok((entries, Some(hash)))
    }

    /// Returns [`ContentLocation::Pending`] if neither `previous` nor git has a copy of `bytes`.
    fn find_existing_copy(&self, file: &PendingFile, hash: Hash, bytes: &[u8]) -> ContentLocation {
        if let Some(entry) = self.previous.get_entry(&file.path)
            && entry.hash == hash
            && self.has_copy(entry)
        {
            return entry.location.clone();
        }
        let id = self.committed_blobs.find_object(&file.path, bytes);
        id.map_or(ContentLocation::Pending, ContentLocation::Git)
    }

    /// Whether `entry.location` still contains the content.
    fn has_copy(&self, entry: &SnapshotEntry) -> bool {
        match &entry.location {
            ContentLocation::Unavailable | ContentLocation::Pending | ContentLocation::Children => {
                false
            }
            // The next full scan checks every reference that a hash-only scan keeps.
            ContentLocation::Git(id) => {
                self.mode == ScanMode::HashOnly || self.committed_blobs.is_valid(&entry.path, id)
            }
            ContentLocation::Bundle { hash, .. } => !self.deleted_bundles.contains(hash),
        }
    }
}

/// Builds the entry for `file`, whose content of `size` bytes is the whole blob `hash`.
fn build_standalone_entry(file: &PendingFile, hash: Hash, size: u64) -> SnapshotEntry {
    SnapshotEntry {
        path: file.path.clone(),
        stat: FileStat { size, ..file.stat },
        hash,
        location: ContentLocation::Bundle { hash, offset: 0 },
        visibility: file.visibility,
    }
}

/// Splits `files` into consecutive groups that each fit in one bundle.
fn group_into_bundles(files: &[PendingFile]) -> Vec<&[PendingFile]> {
    let max_files = if files.len() <= MAX_UNBUNDLED_FILES { 1 } else { MAX_BUNDLE_FILES };
    let mut file_count = 0;
    let mut byte_count = 0;
    let is_same_bundle = |file: &PendingFile, next: &PendingFile| {
        file_count += 1;
        byte_count += file.stat.size;
        let has_capacity =
            file_count < max_files && byte_count + next.stat.size <= MAX_BUNDLE_BYTES;
        if !has_capacity {
            file_count = 0;
            byte_count = 0;
        }
        has_capacity
    };
    files.chunk_by(is_same_bundle).collect()
}
