//! Deletes unreachable data, and copies reachable blobs between stores.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::NamedTempFile;

use super::blob_store::{BLOB_DIRECTORY, CHUNK_LIST_DIRECTORY};
use super::file_system::{remove_file_if_exists, sync_paths};
use super::tracker::{list_snapshot_blobs, read_latest_snapshot_hash};
use super::window_log::WindowLog;
use super::writer::TransactionLog;
use super::{BlobStore, Error, Result};
use crate::workspace::{Hash, private_files};

/// Contains the decimal number of bytes that were added since the last collection.
const GROWTH_FILE: &str = "growth";
/// The growth after which a collection is worth reading every journal of the workspace.
const COLLECTION_THRESHOLD_BYTES: u64 = 256 << 20;

/// The data that a set of conversations refers to.
#[derive(Debug, Default)]
pub(crate) struct GarbageRoots {
    /// File versions and snapshots.
    pub blobs: HashSet<Hash>,
    /// The transactions whose commit markers may still be read.
    pub transaction_tags: HashSet<String>,
}

impl BlobStore {
    /// Deletes everything that is not reachable from `roots`. No other process may be using the
    /// store.
    pub(crate) fn retain_reachable(&self, roots: &GarbageRoots) -> Result<()> {
        let log = TransactionLog::new(self);
        let mut reachable_paths = self.list_reachable_files(roots.blobs.iter().copied());
        reachable_paths.extend(log.list_required_files(&roots.transaction_tags));
        for &snapshot in &roots.blobs {
            reachable_paths.extend(WindowLog::new(self, snapshot).list_files());
        }
        let blob_directories =
            [CHUNK_LIST_DIRECTORY, BLOB_DIRECTORY].map(|name| self.directory().join(name));
        let log_directories = [log.directory().to_owned(), WindowLog::get_directory(self)];
        let paths = blob_directories.into_iter().chain(log_directories).flat_map(list_directory);
        self.remove_files(paths.filter(|path| !reachable_paths.contains(path)))?;
        self.remove_files([self.directory().join(GROWTH_FILE)])
    }

    /// Deletes the data of `released` that is not reachable from `roots` or from the latest
    /// snapshot. Other processes may be using the store.
    pub(crate) fn release_unreachable(
        &self,
        released: &GarbageRoots,
        roots: &GarbageRoots,
    ) -> Result<()> {
        let log = TransactionLog::new(self);
        let root_blobs = roots.blobs.iter().copied().chain(self.find_latest_snapshot());
        let mut reachable_paths = self.list_reachable_files(root_blobs);
        reachable_paths.extend(log.list_required_files(&roots.transaction_tags));
        let markers = released.transaction_tags.iter().map(|tag| log.get_commit_marker_path(tag));
        let paths = self.list_files(released.blobs.iter().copied()).into_iter().chain(markers);
        self.remove_files(paths.filter(|path| !reachable_paths.contains(path)))
    }

    /// The snapshot from which the next scan reuses hashes and contents.
    pub(crate) fn find_latest_snapshot(&self) -> Option<Hash> {
        read_latest_snapshot_hash(self)
    }

    /// Records what this process added to the store, and returns whether a collection is due.
    pub(crate) fn record_growth(&self) -> bool {
        let added_bytes = self.take_added_bytes();
        if added_bytes == 0 {
            return false;
        }
        let path = self.directory().join(GROWTH_FILE);
        let recorded = fs::read_to_string(&path).ok().and_then(|text| text.parse().ok());
        let total_bytes = added_bytes.saturating_add(recorded.unwrap_or(0));
        // A lost update only delays the collection.
        let _ = private_files::replace_file(&path, total_bytes.to_string().as_bytes());
        total_bytes >= COLLECTION_THRESHOLD_BYTES
    }

    /// Copies the blobs reachable from `roots` out of `source`, the store of the workspace's
    /// previous path.
    pub(crate) fn import_blobs(&self, source: &Self, roots: &GarbageRoots) -> Result<()> {
        // A missing blob is skipped. Only an undo that needs it fails, and that reports the path.
        let paths = source.list_reachable_files(roots.blobs.iter().copied());
        for path in paths.iter().filter(|path| path.exists()) {
            let is_chunk_list =
                path.parent().is_some_and(|parent| parent.ends_with(CHUNK_LIST_DIRECTORY));
            let name = if is_chunk_list { CHUNK_LIST_DIRECTORY } else { BLOB_DIRECTORY };
            let directory = self.ensure_subdirectory(name)?;
            copy_file_durably(path, &directory).map_err(Error::from_storage_io(&directory))?;
        }
        let directories = [BLOB_DIRECTORY, CHUNK_LIST_DIRECTORY]
            .map(|name| self.ensure_subdirectory(name))
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        sync_paths(&directories).map_err(Error::from_storage_io(self.directory()))
    }

    /// Returns the files of `roots`, of the snapshots among them, and of the blobs needed to roll
    /// back an interrupted transaction.
    fn list_reachable_files(&self, roots: impl Iterator<Item = Hash>) -> HashSet<PathBuf> {
        let blobs =
            roots.flat_map(|hash| list_snapshot_blobs(self, hash).into_iter().chain([hash]));
        self.list_files(blobs.chain(TransactionLog::new(self).list_rollback_blobs()))
    }

    fn remove_files(&self, paths: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        let mut paths = paths.into_iter();
        paths.try_for_each(|path| {
            remove_file_if_exists(&path).map_err(Error::from_storage_io(&path))
        })
    }
}

fn list_directory(directory: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn copy_file_durably(source: &Path, directory: &Path) -> io::Result<()> {
    let copy = NamedTempFile::new_in(directory)?;
    fs::copy(source, copy.path())?;
    copy.as_file().sync_all()?;
    copy.persist(directory.join(source.file_name().unwrap_or_default()))?;
    Ok(())
}
