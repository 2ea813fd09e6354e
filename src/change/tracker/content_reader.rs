//! Reads the content of a snapshot entry from the blob store or from git.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use tempfile::TempDir;

use super::limits::is_linkable;
use super::snapshot::{ContentLocation, Snapshot, SnapshotEntry};
use crate::change::git::join_path;
use crate::change::{BlobStore, Error, Result};
use crate::workspace::git::{BlobReader, Git, ObjectId, Repository};
use crate::workspace::{Hash, RelPath, Workspace};

const MAX_CACHED_BUNDLES: usize = 8;

pub(crate) struct ContentReader<'a> {
    workspace: &'a Workspace,
    store: &'a BlobStore,
    baseline: &'a Snapshot,
    /// Reads the workspace's repository. Spawned on first use.
    git_reader: Option<BlobReader>,
    /// Reads a temporary repository with the objects of `baseline`. Created on first use.
    fallback_reader: Option<(Option<BlobReader>, TempDir)>,
    /// An LRU cache, most recently used first. Adjacent paths usually share a bundle.
    bundle_cache: Vec<(Hash, Vec<u8>)>,
}

impl<'a> ContentReader<'a> {
    pub(crate) fn new(
        workspace: &'a Workspace,
        store: &'a BlobStore,
        baseline: &'a Snapshot,
    ) -> Self {
        Self {
            workspace,
            store,
            baseline,
            git_reader: None,
            fallback_reader: None,
            bundle_cache: Vec::new(),
        }
    }

    /// Stores the content of `entry` as a blob of its own. Returns `false` if there is no copy.
    pub(crate) fn extract_blob(&mut self, entry: &SnapshotEntry) -> Result<bool> {
        if entry.is_unavailable() {
            return Ok(false);
        } else if is_linkable(&entry.path, entry.stat, entry.visibility) {
            // A command that overwrote the file in place has also overwritten a linked blob.
            return Ok(self.store.is_intact(entry.hash));
        } else if self.store.has_blob(entry.hash, entry.stat.size) {
            return Ok(true);
        }
        let Some(bytes) = self.read_content(entry)? else { return Ok(false) };
        self.store.put_blob_with_hash(entry.hash, &bytes).map(|()| true)
    }

    /// Returns `None` if no stored copy matches `entry.hash`.
    pub(crate) fn read_content(&mut self, entry: &SnapshotEntry) -> Result<Option<Vec<u8>>> {
        let is_intact = |bytes: &Vec<u8>| Hash::from_content(bytes) == entry.hash;
        Ok(match &entry.location {
            ContentLocation::Git(id) => match self.read_current_object(id).filter(is_intact) {
                Some(bytes) => Some(bytes),
                None => self.read_baseline_object(id)?.filter(is_intact),
            },
            &ContentLocation::Bundle { hash, offset } => {
                let range = offset as usize..offset as usize + entry.stat.size as usize;
                let bytes = self.load_bundle(hash).and_then(|bundle| bundle.get(range));
                bytes.map(Vec::from).filter(is_intact)
            }
            ContentLocation::Unavailable | ContentLocation::Pending | ContentLocation::Children => {
                None
            }
        })
    }

    fn load_bundle(&mut self, hash: Hash) -> Option<&[u8]> {
        let bundle = match self.bundle_cache.iter().position(|(key, _)| *key == hash) {
            Some(index) => self.bundle_cache.remove(index),
            None => (hash, self.store.get_blob(hash).ok()?),
        };
        self.bundle_cache.insert(0, bundle);
        self.bundle_cache.truncate(MAX_CACHED_BUNDLES);
        self.bundle_cache.first().map(|(_, bytes)| &bytes[..])
    }

    fn read_current_object(&mut self, id: &ObjectId) -> Option<Vec<u8>> {
        let spawn_reader = || Git::discover(self.workspace)?.spawn_blob_reader().ok();
        let reader = self.git_reader.take().or_else(spawn_reader)?;
        self.git_reader.insert(reader).read_blob(id).ok()
    }

    /// Reads an object that the command removed from the repository.
    fn read_baseline_object(&mut self, id: &ObjectId) -> Result<Option<Vec<u8>>> {
        let Some(repository) = &self.baseline.repository else { return Ok(None) };
        if self.fallback_reader.is_none() {
            let directory = tempfile::tempdir_in(self.store.directory())
                .and_then(|directory| {
                    initialize_repository(directory.path(), id).map(|()| directory)
                })
                .map_err(Error::from_storage_io(self.store.directory()))?;
            self.copy_objects(&repository.common_directory, directory.path())?;
            let reader = Repository::new(directory.path().to_owned()).spawn_blob_reader().ok();
            self.fallback_reader = Some((reader, directory));
        }
        Ok(self
            .fallback_reader
            .as_mut()
            .and_then(|(reader, _)| reader.as_mut()?.read_blob(id).ok()))
    }

    /// Writes the object files that the baseline has for `git_directory` below `destination`.
    fn copy_objects(&mut self, git_directory: &RelPath, destination: &Path) -> Result<()> {
        let baseline = self.baseline;
        for entry in
            &baseline.entries[baseline.find_descendants(&join_path(git_directory, "objects"))]
        {
            let path = destination.join(entry.path.strip_prefix(git_directory).unwrap_or_default());
            let to_error = |error| Error::Storage { path: path.clone(), error };
            if entry.is_directory() {
                fs::create_dir_all(&path).map_err(to_error)?;
            } else if self.extract_blob(entry)?
                && fs::hard_link(self.store.get_blob_path(entry.hash), &path).is_err()
            {
                let mut file = File::create(&path).map_err(to_error)?;
                self.store
                    .stream_blob(entry.hash, |part| file.write_all(part).map_err(to_error))?;
            }
        }
        Ok(())
    }
}

/// Creates an empty bare repository in `directory`, for objects with IDs like `sample_id`.
fn initialize_repository(directory: &Path, sample_id: &ObjectId) -> std::io::Result<()> {
    let format = if sample_id.is_sha256() { "sha256" } else { "sha1" };
    let config =
        format!("[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {format}\n");
    fs::write(directory.join("config"), config)?;
    fs::write(directory.join("HEAD"), "ref: refs/heads/main\n")?;
    fs::create_dir(directory.join("objects"))?;
    fs::create_dir(directory.join("refs"))
}
