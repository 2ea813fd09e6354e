//! Content-addressed storage for file versions and snapshots.
//!
//! A small blob is one file. A large one is split into chunks at boundaries that depend on its
//! content, so its versions share every chunk that did not change. Each chunk is a small blob.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fastcdc::v2020::{FastCDC, StreamCDC};
use rustix::io::Errno;

use super::{Error, FileChange, FileVersion, Result, file_system};
use crate::fault_injection::check_fault_point;
use crate::workspace::{Hash, MAX_FILE_BYTES, ReadError, RelPath, Workspace, private_files};

/// The suffix is the format version.
pub(super) const BLOB_DIRECTORY: &str = "contents-1";
/// Has a file for each large blob, which is the concatenation of the hashes of its chunks.
pub(super) const CHUNK_LIST_DIRECTORY: &str = "chunk-lists-1";

const MIN_CHUNK_BYTES: usize = 64 << 10;
const AVERAGE_CHUNK_BYTES: usize = 256 << 10;
/// Also the size up to which a blob is not split.
pub(super) const MAX_CHUNK_BYTES: usize = 1 << 20;

/// A large blob is not allowed to use this much of the disk, so the journal can still be written.
const RESERVED_DISK_BYTES: u64 = 1 << 20;

/// The blobs of one workspace, shared by all of its conversations. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct BlobStore {
    directory: Arc<Path>,
    /// The total size of the files that this value and its clones have added.
    added_bytes: Arc<AtomicU64>,
}

impl BlobStore {
    /// `directory` is created on the first write.
    pub fn new(directory: PathBuf) -> Self {
        Self { directory: directory.into(), added_bytes: Arc::default() }
    }

    /// Stores `bytes`. The blob survives a process crash immediately, and a power failure after
    /// [`BlobStore::sync_blobs`].
    pub(crate) fn put_blob(&self, bytes: &[u8]) -> Result<Hash> {
        let hash = Hash::from_content(bytes);
        self.put_blob_with_hash(hash, bytes)?;
        Ok(hash)
    }

    /// Like [`BlobStore::put_blob`], for a caller that already has the `hash` of `bytes`.
    pub(super) fn put_blob_with_hash(&self, hash: Hash, bytes: &[u8]) -> Result<()> {
        if bytes.len() <= MAX_CHUNK_BYTES {
            return self.write_file(BLOB_DIRECTORY, hash, bytes);
        }
        let chunks = FastCDC::new(bytes, MIN_CHUNK_BYTES, AVERAGE_CHUNK_BYTES, MAX_CHUNK_BYTES);
        let mut list = Vec::new();
        for chunk in chunks {
            self.put_chunk(&bytes[chunk.offset..][..chunk.length], &mut list)?;
        }
        self.write_file(CHUNK_LIST_DIRECTORY, hash, &list)
    }

    /// Stores the regular file at `path`, of any size, and returns its hash and its size.
    pub(super) fn put_file(&self, workspace: &Workspace, path: &RelPath) -> Result<(Hash, u64)> {
        let to_read_error = |error: io::Error| ReadError::Io(path.clone(), error);
        let (file, _) =
            workspace.open_file(path)?.ok_or_else(|| to_read_error(ErrorKind::NotFound.into()))?;
        let mut hasher = blake3::Hasher::new();
        let mut list = Vec::new();
        for chunk in StreamCDC::new(file, MIN_CHUNK_BYTES, AVERAGE_CHUNK_BYTES, MAX_CHUNK_BYTES) {
            let chunk = chunk.map_err(|error| to_read_error(error.into()))?;
            hasher.update(&chunk.data);
            self.put_chunk(&chunk.data, &mut list)?;
        }
        let hash = hasher.finalize().into();
        self.write_file(CHUNK_LIST_DIRECTORY, hash, &list)?;
        Ok((hash, hasher.count()))
    }

    /// Stores the file at `source` as a hard link, which takes no space. The blob is lost if the
    /// file is later modified in place. Fails if the store is on another file system.
    pub(super) fn link_file(&self, source: &Path) -> io::Result<Hash> {
        let directory = self.ensure_subdirectory(BLOB_DIRECTORY).map_err(io::Error::other)?;
        check_fault_point()?;
        let link =
            tempfile::Builder::new().make_in(directory, |path| fs::hard_link(source, path))?;
        let file = File::open(link.path())?;
        let hash = Hash::from_reader(&file)?;
        let is_new = !self.get_blob_path(hash).exists();
        // Renaming onto another link of the same inode has no effect, so `link` must still be dropped.
        fs::rename(link.path(), self.get_blob_path(hash))?;
        if is_new {
            self.added_bytes.fetch_add(file.metadata()?.len(), Relaxed);
        }
        Ok(hash)
    }

    /// Whether the blob exists and has `size` bytes. This detects truncation by a power failure
    /// without reading the blob.
    pub(super) fn has_blob(&self, hash: Hash, size: u64) -> bool {
        self.measure_blob(hash) == Some(size)
    }

    /// Whether the blob exists, without a check of its content.
    pub(super) fn contains_blob(&self, hash: Hash) -> bool {
        self.get_blob_path(hash).exists() || self.get_path(CHUNK_LIST_DIRECTORY, hash).exists()
    }

    /// Whether the content of the blob matches `hash`.
    pub(super) fn is_intact(&self, hash: Hash) -> bool {
        self.stream_blob(hash, |_| Ok(())).is_ok()
    }

    /// Reads a blob and verifies it against `hash`.
    pub(crate) fn get_blob(&self, hash: Hash) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.stream_blob(hash, |part| {
            bytes.extend_from_slice(part);
            Ok(())
        })?;
        Ok(bytes)
    }

    /// Passes a blob to `consume` in parts. Fails after the last part unless they match `hash`.
    pub(super) fn stream_blob(
        &self,
        hash: Hash,
        mut consume: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut hasher = blake3::Hasher::new();
        for path in self.list_content_paths(hash) {
            let to_error = |error: io::Error| match error.kind() {
                ErrorKind::NotFound => Error::MissingBlob(hash),
                _ => Error::Storage { path: path.clone(), error },
            };
            let file = File::open(&path).map_err(to_error)?;
            let size = file.metadata().map_err(to_error)?.len().min(MAX_CHUNK_BYTES as u64);
            let mut reader = BufReader::with_capacity(size as usize + 1, file);
            while let part @ [_, ..] = reader.fill_buf().map_err(to_error)? {
                hasher.update(part);
                consume(part)?;
                let length = part.len();
                reader.consume(length);
            }
        }
        if Hash::from(hasher.finalize()) == hash { Ok(()) } else { Err(Error::MissingBlob(hash)) }
    }

    /// Returns the content of `version`, or no bytes for `None`. `path` is for the error message.
    pub(crate) fn load_version(
        &self,
        path: &RelPath,
        version: Option<FileVersion>,
    ) -> Result<Vec<u8>> {
        let Some(FileVersion { hash, .. }) = version else { return Ok(Vec::new()) };
        if self.measure_blob(hash).is_some_and(|size| size > MAX_FILE_BYTES) {
            return Err(ReadError::TooLarge(path.clone()).into());
        }
        self.get_blob(hash).map_err(|error| error.with_version_path(path))
    }

    /// Like [`BlobStore::load_version`], but distinguishes `None` from an empty file.
    pub(super) fn load_optional_version(
        &self,
        path: &RelPath,
        version: Option<FileVersion>,
    ) -> Result<Option<Vec<u8>>> {
        version.map(|version| self.load_version(path, Some(version))).transpose()
    }

    /// Makes the blobs in `hashes` durable.
    pub(crate) fn sync_blobs(&self, hashes: impl IntoIterator<Item = Hash>) -> Result<()> {
        file_system::sync_paths(&self.list_paths_to_sync(hashes))
            .map_err(Error::from_storage_io(&self.directory))
    }

    /// Returns the files of the blobs in `hashes`, and their directories.
    pub(super) fn list_paths_to_sync(
        &self,
        hashes: impl IntoIterator<Item = Hash>,
    ) -> Vec<PathBuf> {
        let files = self.list_files(hashes);
        let directories: HashSet<&Path> = files.iter().filter_map(|path| path.parent()).collect();
        directories.into_iter().map(Path::to_owned).chain(files.iter().cloned()).collect()
    }

    /// Returns every file that belongs to one of the blobs in `hashes`.
    pub(super) fn list_files(&self, hashes: impl IntoIterator<Item = Hash>) -> HashSet<PathBuf> {
        let mut files = HashSet::new();
        for hash in HashSet::<Hash>::from_iter(hashes) {
            let content_paths = self.list_content_paths(hash);
            let list_path = self.get_path(CHUNK_LIST_DIRECTORY, hash);
            files.extend(content_paths.into_iter().chain(list_path.exists().then_some(list_path)));
        }
        files
    }

    /// Returns the path of the subdirectory `name`, creating it with mode 0700 if it is missing.
    pub(super) fn ensure_subdirectory(&self, name: &str) -> Result<PathBuf> {
        let subdirectory = self.directory.join(name);
        if !subdirectory.is_dir() {
            private_files::create_dir(&subdirectory)
                .and_then(|()| File::open(&self.directory)?.sync_all())
                .map_err(Error::from_storage_io(&subdirectory))?;
        }
        Ok(subdirectory)
    }

    /// Returns the free space on the store's file system, or `u64::MAX` if that is unknown.
    pub(super) fn measure_free_bytes(&self) -> u64 {
        let mut ancestors = self.directory.ancestors();
        match ancestors.find_map(|directory| rustix::fs::statvfs(directory).ok()) {
            Some(stat) if stat.f_blocks > 0 => stat.f_bavail.saturating_mul(stat.f_frsize),
            _ => u64::MAX,
        }
    }

    /// Returns how many bytes were added since the last call.
    pub(super) fn take_added_bytes(&self) -> u64 {
        self.added_bytes.swap(0, Relaxed)
    }

    pub(super) fn directory(&self) -> &Path {
        &self.directory
    }

    /// The path of a blob that is not split into chunks.
    pub(super) fn get_blob_path(&self, hash: Hash) -> PathBuf {
        self.get_path(BLOB_DIRECTORY, hash)
    }

    fn get_path(&self, subdirectory: &str, hash: Hash) -> PathBuf {
        self.directory.join(format!("{subdirectory}/{hash}"))
    }

    /// Stores `chunk`, and appends its hash to `list`.
    fn put_chunk(&self, chunk: &[u8], list: &mut Vec<u8>) -> Result<()> {
        let hash = Hash::from_content(chunk);
        let path = self.get_blob_path(hash);
        if !path.exists() && self.measure_free_bytes() < RESERVED_DISK_BYTES + chunk.len() as u64 {
            return Err(Error::Storage { path, error: Errno::NOSPC.into() });
        }
        list.extend(hash.as_bytes());
        self.write_file(BLOB_DIRECTORY, hash, chunk)
    }

    fn write_file(&self, subdirectory: &str, hash: Hash, bytes: &[u8]) -> Result<()> {
        let path = self.get_path(subdirectory, hash);
        // Compare the content instead of testing for existence, so that a corrupt file is repaired.
        if fs::read(&path).is_ok_and(|stored| stored == bytes) {
            return Ok(());
        }
        self.ensure_subdirectory(subdirectory)?;
        self.added_bytes.fetch_add(bytes.len() as u64, Relaxed);
        check_fault_point()
            .and_then(|()| private_files::replace_file(&path, bytes))
            .map_err(Error::from_storage_io(&self.directory))
    }

    /// Returns the total size of the files of a blob, or `None` if one of them is missing.
    fn measure_blob(&self, hash: Hash) -> Option<u64> {
        self.list_content_paths(hash).iter().map(|path| Some(path.metadata().ok()?.len())).sum()
    }

    /// Returns the files whose concatenation is the blob.
    fn list_content_paths(&self, hash: Hash) -> Vec<PathBuf> {
        let Ok(list) = fs::read(self.get_path(CHUNK_LIST_DIRECTORY, hash)) else {
            return vec![self.get_blob_path(hash)];
        };
        let (hashes, _) = list.as_chunks::<{ blake3::OUT_LEN }>();
        hashes.iter().map(|&bytes| self.get_blob_path(bytes.into())).collect()
    }
}

impl FileChange {
    /// Returns the contents before and after the change. An absent version is empty.
    pub(crate) fn load_contents(&self, store: &BlobStore) -> Result<(Vec<u8>, Vec<u8>)> {
        let before = store.load_version(&self.path, self.before)?;
        let after = store.load_version(&self.path, self.after)?;
        Ok((before, after))
    }

    /// Recomputes the line counts, which [`compose_changes`](super::compose_changes) only sums.
    pub(crate) fn recount_lines(self, store: &BlobStore) -> Result<Self> {
        let (before, after) = self.load_contents(store)?;
        Ok(self.with_line_counts(&before, &after))
    }
}
