//! The workspace as it will be after changes that are planned and not committed yet.

use std::collections::BTreeMap;

use super::{BlobStore, Conflict, FileChange, FileVersion, Result, file_system};
use crate::workspace::{ReadError, RelPath, Workspace};

/// In both maps, a value of `None` is a deletion. A path that is in neither is read from disk.
#[derive(Clone)]
pub(crate) struct PlannedWorkspace<'a> {
    pub workspace: &'a Workspace,
    pub store: &'a BlobStore,
    files: BTreeMap<RelPath, Option<FileVersion>>,
    directories: BTreeMap<RelPath, Option<FileVersion>>,
}

impl<'a> PlannedWorkspace<'a> {
    pub(crate) fn new(workspace: &'a Workspace, store: &'a BlobStore) -> Self {
        Self { workspace, store, files: BTreeMap::new(), directories: BTreeMap::new() }
    }

    /// Adds all of `changes`, or none if one of them would overwrite a planned file.
    pub(crate) fn add_changes(&mut self, changes: &[FileChange]) -> Result<()> {
        let is_overwriting = |change: &&FileChange| {
            !change.is_directory()
                && change.creates_path()
                && matches!(self.find_file(&change.path), Some(Some(_)))
        };
        if let Some(change) = changes.iter().find(is_overwriting) {
            return Err(Conflict::Occupied.into_error(&change.path));
        }
        for change in changes {
            let versions =
                if change.is_directory() { &mut self.directories } else { &mut self.files };
            versions.extend(change.from.clone().map(|from| (from, None)));
            versions.insert(change.path.clone(), change.after);
        }
        Ok(())
    }

    /// Returns the planned version of the file at `path`, if a change was added for it.
    pub(crate) fn find_file(&self, path: &RelPath) -> Option<Option<FileVersion>> {
        self.files.get(path).copied()
    }

    /// Like [`Self::find_file`], for a directory.
    pub(crate) fn find_directory(&self, path: &RelPath) -> Option<Option<FileVersion>> {
        self.directories.get(path).copied()
    }

    /// Lists the files that were changed and not deleted.
    pub(crate) fn list_written_files(&self) -> impl Iterator<Item = &RelPath> {
        self.files.iter().filter_map(|(path, version)| version.and(Some(path)))
    }

    pub(crate) fn read_version(&self, path: &RelPath) -> Result<Option<FileVersion>> {
        match self.find_file(path) {
            Some(version) => Ok(version),
            None => Ok(file_system::read_version(self.workspace, path)?),
        }
    }

    /// Returns `None` if there is no file at `path`, which includes a directory.
    pub(crate) fn read_file(&self, path: &RelPath) -> Result<Option<Vec<u8>>> {
        if let Some(version) = self.find_file(path) {
            return self.store.load_optional_version(path, version);
        }
        match file_system::read_entry(self.workspace, path) {
            Err(ReadError::Directory(_)) => Ok(None),
            result => Ok(result?.map(|content| content.bytes)),
        }
    }

    pub(crate) fn set_version(&mut self, path: &RelPath, version: Option<FileVersion>) {
        self.files.insert(path.clone(), version);
    }

    /// Sets the content of `path` and keeps its mode. `None` deletes it.
    pub(crate) fn write_file(&mut self, path: &RelPath, content: Option<&[u8]>) -> Result<()> {
        let hash = content.map(|content| self.store.put_blob(content)).transpose()?;
        let current = self.read_version(path)?.filter(|version| !version.is_symlink());
        let to_version =
            |hash| FileVersion { hash, ..current.unwrap_or(FileVersion::new_regular(hash)) };
        self.set_version(path, hash.map(to_version));
        Ok(())
    }

    /// Lists the file changes since this value was cloned from `base`, sorted by path.
    pub(crate) fn list_changes_since(&self, base: &Self) -> Result<Vec<FileChange>> {
        let mut changes = Vec::new();
        for (path, &after) in &self.files {
            let before = base.read_version(path)?;
            if before != after {
                changes.push(FileChange::new(path.clone(), before, after));
            }
        }
        Ok(changes)
    }
}
