//! Detects what a command changed in the workspace, and stores the contents needed to undo it.

mod committed_blobs;
mod content_reader;
mod diff;
mod limits;
mod listing;
mod oversized_tree;
mod pending_file;
mod scan_mode;
mod scanner;
mod snapshot;
mod snapshot_store;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::thread::JoinHandle;

use self::diff::Differ;
pub(crate) use self::diff::SnapshotDiff;
use self::scan_mode::ScanMode;
use self::scanner::Scanner;
use self::snapshot::{Snapshot, SnapshotEntry};
pub(super) use self::snapshot_store::{list_snapshot_blobs, read_latest_snapshot_hash};
use super::window_log::WindowLog;
use super::{BlobStore, FileChange, FileVersion, Result, Writer};
use crate::workspace::file_stat::{FileStat, UnixNanos};
use crate::workspace::{Hash, RelPath, Workspace};

/// Takes snapshots of a workspace and compares them with its current state. Each scan reuses the
/// hashes of the previous one for files whose metadata is unchanged.
#[derive(Debug)]
pub struct Tracker {
    workspace: Workspace,
    store: BlobStore,
    last_scan: Option<Arc<Snapshot>>,
    /// The last snapshot that this tracker stored, with its hash.
    last_snapshot: Option<(Hash, Arc<Snapshot>)>,
    /// The window that this tracker opened, until the first attempt to diff it.
    running_window: Option<Hash>,
    unsynced_bundles: Vec<Hash>,
    /// Yields a tracker that has taken a snapshot.
    prefetch_thread: Option<JoinHandle<Option<Box<Self>>>>,
}

impl Tracker {
    pub fn new(workspace: &Workspace, store: &BlobStore) -> Self {
        Self {
            workspace: workspace.with_external_paths(),
            store: store.clone(),
            last_scan: None,
            last_snapshot: None,
            running_window: None,
            unsynced_bundles: Vec::new(),
            prefetch_thread: None,
        }
    }

    /// Takes the first snapshot on a background thread, so that the next scan is incremental.
    pub(crate) fn prefetch_snapshot(&mut self) {
        if self.last_snapshot.is_some() || self.prefetch_thread.is_some() {
            return;
        }
        let mut tracker = Box::new(Self::new(&self.workspace, &self.store));
        // An error is discarded: if it persists, the next scan reports it.
        let prefetch = move || {
            // In the global pool, a search would wait for the whole scan.
            let pool = rayon::ThreadPoolBuilder::new().build().ok()?;
            pool.install(|| tracker.take_snapshot()).ok()?;
            Some(tracker)
        };
        self.prefetch_thread = std::thread::Builder::new().spawn(prefetch).ok();
    }

    /// Durably stores a snapshot from which everything but caches can be restored, and returns its
    /// hash. Content that git has is referenced instead of copied, since its objects are stored too.
    pub fn take_snapshot(&mut self) -> Result<Hash> {
        let snapshot = self.scan_workspace(ScanMode::StoreContent, None)?;
        let (hash, new_chunks) = snapshot_store::save_snapshot(&self.store, &snapshot)?;
        let bundles = self.unsynced_bundles.iter().copied();
        let bundles = bundles.filter(|&hash| self.store.contains_blob(hash));
        self.store.sync_blobs(bundles.chain(new_chunks).chain([hash]))?;
        self.unsynced_bundles.clear();
        snapshot_store::write_latest_snapshot_hash(&self.store, hash)?;
        self.last_snapshot = Some((hash, snapshot));
        Ok(hash)
    }

    /// Like [`Tracker::take_snapshot`], and records from now on what other conversations change.
    pub fn open_window(&mut self) -> Result<Hash> {
        let hash = self.take_snapshot()?;
        WindowLog::new(&self.store, hash).create()?;
        self.running_window = Some(hash);
        Ok(hash)
    }

    /// Returns the changes since the snapshot `snapshot_hash` that no other conversation made, as
    /// a batch that can be undone. After a transient error it can be called again.
    pub fn diff_since(&mut self, snapshot_hash: Hash) -> Result<SnapshotDiff> {
        let store = self.store.clone();
        let log = WindowLog::new(&store, snapshot_hash);
        let is_prompt = self.running_window.take() == Some(snapshot_hash);
        if is_prompt {
            log.record_end_time();
        }
        let baseline = self.load_snapshot(snapshot_hash)?;
        // The scan must not see half of another conversation's transaction.
        let writer = Writer::lock(&self.workspace, &store)?;
        let current = self.scan_workspace(ScanMode::StoreContent, Some(&baseline))?;
        let concurrent = log.read_changes();
        drop(writer);
        let diff = Differ::new(&self.workspace, &store, &baseline, &current, &concurrent)
            .diff_snapshots()?;
        let is_attributable = |end_time| {
            let files = diff.list_all_changes().filter(|change| !change.is_no_op());
            !files.flat_map(FileChange::paths).any(|path| self.has_changed_after(path, end_time))
        };
        let after_crash = !is_prompt && !log.read_end_time().is_some_and(is_attributable);
        Ok(SnapshotDiff { after_crash, ..diff })
    }

    /// Ends the window of `snapshot_hash`, whose batch is `diff`. The windows of other
    /// conversations that are still open will not include its changes.
    pub fn close_window(&self, snapshot_hash: Hash, diff: &SnapshotDiff) {
        WindowLog::new(&self.store, snapshot_hash).remove();
        if !diff.is_empty() {
            WindowLog::broadcast_changes(&self.store, diff.list_all_changes());
        }
    }

    /// Returns the visible files whose content or mode differs from the snapshot `snapshot_hash`.
    pub(crate) fn list_changed_paths(&mut self, snapshot_hash: Hash) -> Result<Vec<RelPath>> {
        let baseline = self.load_snapshot(snapshot_hash)?;
        let current = self.scan_workspace(ScanMode::HashOnly, Some(&baseline))?;
        let entries = baseline.list_differences(&current).filter_map(|(before, after)| {
            before.into_iter().chain(after).find(|entry| entry.is_visible_file())
        });
        Ok(entries.map(|entry| entry.path.clone()).collect())
    }

    /// Hashes the paths and contents of all visible files except `excluded_paths`.
    pub(crate) fn compute_fingerprint(
        &mut self,
        excluded_paths: &BTreeSet<RelPath>,
    ) -> Result<Hash> {
        Ok(self.scan_workspace(ScanMode::HashOnly, None)?.compute_fingerprint(excluded_paths))
    }

    /// Like [`Tracker::compute_fingerprint`], for the files in the snapshot `snapshot_hash`.
    pub(crate) fn compute_fingerprint_at(
        &self,
        snapshot_hash: Hash,
        excluded_paths: &BTreeSet<RelPath>,
    ) -> Result<Hash> {
        Ok(self.load_snapshot(snapshot_hash)?.compute_fingerprint(excluded_paths))
    }

    /// The fingerprint that the last scan would have had with `overrides`. `None` removes a file.
    pub(crate) fn compute_fingerprint_with(
        &self,
        excluded_paths: &BTreeSet<RelPath>,
        overrides: &BTreeMap<&RelPath, Option<FileVersion>>,
    ) -> Hash {
        self.last_scan
            .clone()
            .unwrap_or_default()
            .compute_fingerprint_with(excluded_paths, overrides)
    }

    /// Whether the last scan found a visible file at `path`.
    pub fn has_file(&self, path: &RelPath) -> bool {
        let entry = self.last_scan.as_ref().and_then(|snapshot| snapshot.get_entry(path));
        entry.is_some_and(SnapshotEntry::is_visible_file)
    }

    /// Returns the hidden directories that the last scan skipped for having too many entries.
    pub(crate) fn list_oversized_trees(&self) -> Vec<RelPath> {
        self.last_scan.iter().flat_map(|snapshot| &snapshot.oversized_trees).cloned().collect()
    }

    fn scan_workspace(
        &mut self,
        mode: ScanMode,
        baseline: Option<&Snapshot>,
    ) -> Result<Arc<Snapshot>> {
        if let Some(Ok(Some(tracker))) = self.prefetch_thread.take().map(JoinHandle::join) {
            self.last_scan = tracker.last_scan;
            self.last_snapshot = tracker.last_snapshot;
        }
        let previous = match &self.last_scan {
            Some(snapshot) => Arc::clone(snapshot),
            None => Arc::new(snapshot_store::load_latest_snapshot(&self.store)),
        };
        let output =
            Scanner::new(&self.workspace, &self.store, mode, &previous).scan_files(baseline)?;
        self.unsynced_bundles.extend(output.new_bundles);
        Ok(Arc::clone(self.last_scan.insert(Arc::new(output.snapshot))))
    }

    fn load_snapshot(&self, snapshot_hash: Hash) -> Result<Arc<Snapshot>> {
        match &self.last_snapshot {
            Some((hash, snapshot)) if *hash == snapshot_hash => Ok(Arc::clone(snapshot)),
            _ => snapshot_store::load_snapshot(&self.store, snapshot_hash).map(Arc::new),
        }
    }

    /// Whether `path`, or for a deleted path its closest remaining ancestor, changed after `time`.
    fn has_changed_after(&self, path: &RelPath, time: UnixNanos) -> bool {
        let absolute_path = self.workspace.to_absolute(path);
        let metadata = absolute_path.ancestors().find_map(|path| path.symlink_metadata().ok());
        metadata.is_none_or(|metadata| FileStat::from_metadata(&metadata).ctime > time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::tests::{create_workspace, run_shell};

    #[test]
    fn modifying_or_removing_a_file_of_an_oversized_tree_is_a_loss() {
        for (command, is_loss) in [
            ("echo new > data/c; rm -r data/__pycache__", false),
            ("rm data/deep/b; echo new > data/c", true),
            ("echo 2 > data/a", true),
        ] {
            let (root, workspace) = create_workspace(&[
                (".gitignore", "data"),
                ("data/a", "1"),
                ("data/deep/b", "1"),
                ("data/__pycache__/a.pyc", ""),
            ]);
            let data_directory = tempfile::tempdir().unwrap();
            let store = BlobStore::new(data_directory.path().to_owned());
            let tree = RelPath::new("data").unwrap();
            let mut tracker = Tracker::new(&workspace, &store);
            let oversized_trees = [tree.clone()].into();
            tracker.last_scan = Some(Snapshot { oversized_trees, ..Snapshot::default() }.into());
            let snapshot = tracker.open_window().unwrap();
            // A file's timestamps lag the clock by up to one kernel tick.
            run_shell(root.path(), &format!("sleep 0.03; {command}"));
            // A new tracker has only the stored snapshot, as after a crash.
            let diff = Tracker::new(&workspace, &store).diff_since(snapshot).unwrap();
            assert_eq!(diff.lost, Vec::from_iter(is_loss.then_some(tree)), "{command}");
        }
    }
}
