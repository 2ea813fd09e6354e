//! Tells a command's changes from those that other conversations make while it runs.
//!
//! Each open tracking window has a log, named after its snapshot. Every committed transaction and
//! every closed window appends its changes to the logs of the windows that are open.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use bstr::ByteSlice;

use super::merge::{IdenticalChangePolicy, merge_contents};
use super::{BlobStore, Error, FileChange, FileVersion, Result, file_system};
use crate::fault_injection::check_fault_point;
use crate::workspace::file_stat::{FileStat, UnixNanos};
use crate::workspace::{Hash, RelPath};

/// The suffix is the format version.
const WINDOW_DIRECTORY: &str = "windows-1";
const LOG_EXTENSION: &str = "jsonl";
/// The extension of an empty file that is created when the command ends.
const END_MARKER_EXTENSION: &str = "ended";

pub(crate) struct WindowLog<'a> {
    store: &'a BlobStore,
    snapshot: Hash,
}

impl<'a> WindowLog<'a> {
    pub(crate) fn new(store: &'a BlobStore, snapshot: Hash) -> Self {
        Self { store, snapshot }
    }

    pub(crate) fn get_directory(store: &BlobStore) -> PathBuf {
        store.directory().join(WINDOW_DIRECTORY)
    }

    /// Appends `changes` to the log of every open window. An error is ignored, because that
    /// window's batch then only includes them.
    pub(crate) fn broadcast_changes<'c>(
        store: &BlobStore,
        changes: impl Iterator<Item = &'c FileChange>,
    ) {
        let entries = Self::get_directory(store).read_dir().into_iter().flatten().flatten();
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == LOG_EXTENSION));
        if paths.is_empty() {
            return;
        }
        // The leading line feed ends a line that a crash left incomplete.
        let mut line = vec![b'\n'];
        let _ = serde_json::to_writer(&mut line, &Vec::from_iter(changes));
        for path in paths {
            let _ = check_fault_point()
                .and_then(|()| File::options().append(true).open(path)?.write_all(&line));
        }
    }

    pub(crate) fn create(&self) -> Result<()> {
        let directory = self.store.ensure_subdirectory(WINDOW_DIRECTORY)?;
        self.create_file(LOG_EXTENSION).map_err(Error::from_storage_io(&directory))
    }

    /// Records the current time as the end of the command. An empty file needs no free block.
    pub(crate) fn record_end_time(&self) {
        // Without the marker, a retried capture is treated like one after a crash.
        let _ = self.create_file(END_MARKER_EXTENSION);
    }

    pub(crate) fn read_end_time(&self) -> Option<UnixNanos> {
        let metadata = self.get_path(END_MARKER_EXTENSION).metadata().ok()?;
        Some(FileStat::from_metadata(&metadata).mtime)
    }

    pub(crate) fn read_changes(&self) -> ConcurrentChanges {
        let log = fs::read(self.get_path(LOG_EXTENSION)).unwrap_or_default();
        let writes = log.lines().filter_map(|line| serde_json::from_slice::<Vec<_>>(line).ok());
        let mut concurrent = ConcurrentChanges::default();
        for change in writes.flatten().filter(|change: &FileChange| !change.is_directory()) {
            let FileChange { path, from, mut before, after, .. } = change;
            if let Some(from) = from {
                concurrent.0.entry(from).or_default().push((before.take(), None));
            }
            concurrent.0.entry(path).or_default().push((before, after));
        }
        concurrent
    }

    /// A file that remains after an error is deleted by garbage collection.
    pub(crate) fn remove(&self) {
        for path in self.list_files() {
            let _ = file_system::remove_file_if_exists(&path);
        }
    }

    pub(crate) fn list_files(&self) -> [PathBuf; 2] {
        [LOG_EXTENSION, END_MARKER_EXTENSION].map(|extension| self.get_path(extension))
    }

    fn create_file(&self, extension: &str) -> io::Result<()> {
        check_fault_point()?;
        File::create(self.get_path(extension)).map(drop)
    }

    fn get_path(&self, extension: &str) -> PathBuf {
        Self::get_directory(self.store).join(format!("{}.{extension}", self.snapshot))
    }
}

/// The version of a path before and after one write.
type Transition = (Option<FileVersion>, Option<FileVersion>);

/// What other conversations wrote to each path during a window, oldest first.
#[derive(Debug, Default)]
pub(crate) struct ConcurrentChanges(HashMap<RelPath, Vec<Transition>>);

impl ConcurrentChanges {
    pub(crate) fn paths(&self) -> impl Iterator<Item = &RelPath> {
        self.0.keys()
    }

    /// Reduces `change`, which is not a rename, to the part that no other conversation made. It
    /// becomes a no-op if there is none.
    pub(crate) fn subtract_from(&self, change: &mut FileChange, store: &BlobStore) {
        let Some(mut transitions) = self.0.get(&change.path).map(Vec::as_slice) else { return };
        let mut reduced = change.clone();
        while let [(before, after), later @ ..] = transitions
            && *before == reduced.before
        {
            reduced.before = *after;
            transitions = later;
        }
        while let [earlier @ .., (before, after)] = transitions
            && *after == reduced.after
            && !reduced.is_no_op()
        {
            reduced.after = *before;
            transitions = earlier;
        }
        // The command edited the file both before and after each remaining write.
        for &(before, after) in transitions {
            if let Some(merged) = apply_transition(store, reduced.before, before, after)
                && !reduced.is_no_op()
            {
                reduced.before = Some(merged);
            }
        }
        // Deleting the other conversation may have deleted its blobs.
        if reduced.hashes().all(|hash| store.contains_blob(hash)) {
            *change = reduced;
        }
    }
}

/// Returns `version` with the edit from `before` to `after` merged into it.
fn apply_transition(
    store: &BlobStore,
    version: Option<FileVersion>,
    before: Option<FileVersion>,
    after: Option<FileVersion>,
) -> Option<FileVersion> {
    let load =
        |version: Option<FileVersion>| store.load_version(&RelPath::default(), Some(version?)).ok();
    let policy = IdenticalChangePolicy::Accept;
    let merged = merge_contents(&load(before)?, &load(version)?, &load(after)?, policy).ok()?;
    Some(FileVersion { hash: store.put_blob(&merged).ok()?, ..version? })
}
