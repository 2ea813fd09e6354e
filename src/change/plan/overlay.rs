//! An in-memory overlay on the workspace that holds the result of the operations planned so far.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Included, Unbounded};
use std::sync::{Arc, LazyLock};

use super::PlanError;
use super::limits::{MAX_BATCH_BYTES, MAX_BATCH_FILES};
use crate::change::compose::pair_renames;
use crate::change::file_change::REGULAR_FILE;
use crate::change::file_system::{self, FileContent};
use crate::change::{BlobStore, FileChange, FileVersion, Result};
use crate::workspace::{MAX_FILE_BYTES, ReadError, RelPath, Workspace, parallel, walk};

pub(crate) struct Overlay<'a> {
    pub workspace: &'a Workspace,
    entries: BTreeMap<RelPath, OverlayEntry>,
    /// The total size of the loaded files, plus their growth from edits.
    byte_count: usize,
    file_count: usize,
    /// The source paths of directory moves.
    moved_directories: Vec<RelPath>,
}

/// The state of one path that the batch has accessed.
#[derive(Default)]
pub(crate) struct OverlayEntry {
    pub before: Option<Arc<FileContent>>,
    pub after: Option<Arc<FileContent>>,
    /// The path that the file in `after` had before the batch. `None` if the batch created it.
    pub origin: Option<RelPath>,
    /// Whether an operation changed the content. Link rewriting does not set this.
    is_edited: bool,
}

impl<'a> Overlay<'a> {
    pub(crate) fn new(workspace: &'a Workspace) -> Self {
        Self {
            workspace,
            entries: BTreeMap::new(),
            byte_count: 0,
            file_count: 0,
            moved_directories: Vec::new(),
        }
    }

    pub(crate) fn entries(&self) -> &BTreeMap<RelPath, OverlayEntry> {
        &self.entries
    }

    /// Returns the planned content of `path` without adding an entry for it.
    pub(crate) fn read_content(
        &self,
        path: &RelPath,
    ) -> Result<Option<Arc<FileContent>>, PlanError> {
        match self.entries.get(path) {
            Some(entry) => Ok(entry.after.clone()),
            None => Ok(file_system::read_entry(self.workspace, path)?.map(Arc::new)),
        }
    }

    /// Like [`Self::read_content`], with fewer system calls. It follows symlinks and ignores errors.
    pub(crate) fn read_bytes(&self, path: &RelPath) -> Option<Cow<'_, [u8]>> {
        match self.entries.get(path) {
            Some(entry) => Some(entry.after.as_ref()?.bytes.as_slice().into()),
            None => Some(self.workspace.read_file(path).ok()??.into()),
        }
    }

    /// Returns the entry for `path`, reading the file on first access. Fails for a directory.
    pub(crate) fn load_entry(&mut self, path: &RelPath) -> Result<&mut OverlayEntry, PlanError> {
        if self.is_directory(path) {
            return Err(PlanError::IsDirectory(path.clone()));
        }
        let needs_read = !self.entries.contains_key(path) && !self.is_directory_on_disk(path);
        let content = if needs_read { self.read_content(path)? } else { None };
        self.get_or_insert_entry(path, content)
    }

    /// Returns the entry for `path`. A new entry starts with `content`, the content on disk.
    pub(crate) fn get_or_insert_entry(
        &mut self,
        path: &RelPath,
        content: Option<Arc<FileContent>>,
    ) -> Result<&mut OverlayEntry, PlanError> {
        if !self.entries.contains_key(path) {
            self.byte_count += get_bytes(&content).len();
            self.file_count += usize::from(content.is_some());
            if self.byte_count > MAX_BATCH_BYTES || self.file_count > MAX_BATCH_FILES {
                return Err(PlanError::TooLarge);
            }
        }
        Ok(self.entries.entry(path.clone()).or_insert_with(|| OverlayEntry {
            origin: content.is_some().then(|| path.clone()),
            before: content.clone(),
            after: content,
            is_edited: false,
        }))
    }

    /// Creates or overwrites a regular file.
    pub(crate) fn write_file(&mut self, path: &RelPath, bytes: Vec<u8>) -> Result<(), PlanError> {
        if self.load_entry(path)?.after.is_none() {
            self.check_ancestors(path)?;
        }
        self.replace_content(path, bytes)?.is_edited = true;
        Ok(())
    }

    /// Sets the content of the already loaded entry for `path`, without marking it as edited.
    pub(crate) fn replace_content(
        &mut self,
        path: &RelPath,
        bytes: Vec<u8>,
    ) -> Result<&mut OverlayEntry, PlanError> {
        let entry = self.entries.entry(path.clone()).or_default();
        let mode = match entry.after.as_ref().or(entry.before.as_ref()) {
            Some(previous) if !previous.is_symlink() => previous.mode,
            _ => REGULAR_FILE | (0o666 & !get_umask()),
        };
        if file_system::is_read_only(mode) {
            return Err(PlanError::ReadOnly(path.clone()));
        } else if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(PlanError::TooLarge);
        }
        self.byte_count += bytes.len().saturating_sub(get_bytes(&entry.after).len());
        if self.byte_count > MAX_BATCH_BYTES {
            return Err(PlanError::TooLarge);
        }
        entry.after = Some(Arc::new(FileContent { bytes, mode }));
        Ok(entry)
    }

    pub(crate) fn delete_file(&mut self, path: &RelPath) -> Result<(), PlanError> {
        let entry = self.load_entry(path)?;
        entry.after = None;
        entry.origin = None;
        entry.is_edited = true;
        Ok(())
    }

    pub(crate) fn move_file(&mut self, from: &RelPath, to: &RelPath) -> Result<(), PlanError> {
        let source = self.load_entry(from)?;
        let content = source.after.take().ok_or_else(|| PlanError::Missing(from.clone()))?;
        let origin = source.origin.take();
        let is_edited = std::mem::replace(&mut source.is_edited, true);
        if file_system::is_case_only_rename(self.workspace, from, to) {
            self.get_or_insert_entry(to, None)?;
        } else if self.is_directory(to) || self.load_entry(to)?.after.is_some() {
            return Err(PlanError::DestinationExists(to.clone()));
        }
        self.check_ancestors(to)?;
        let destination = self.entries.entry(to.clone()).or_default();
        destination.after = Some(content);
        destination.origin = origin;
        destination.is_edited = is_edited;
        Ok(())
    }

    pub(crate) fn record_moved_directory(&mut self, path: RelPath) {
        self.moved_directories.push(path);
    }

    /// Whether `path` is a directory after the operations planned so far.
    pub(crate) fn is_directory(&self, path: &RelPath) -> bool {
        self.has_planned_files_below(path)
            || (self.is_directory_on_disk(path) && !self.is_in_moved_directory(path))
    }

    pub(crate) fn has_planned_file(&self, path: &RelPath) -> bool {
        self.entries.get(path).is_some_and(|entry| entry.after.is_some())
    }

    pub(crate) fn has_planned_files_below(&self, directory: &RelPath) -> bool {
        self.list_entries_below(directory).next().is_some()
    }

    fn is_directory_on_disk(&self, path: &RelPath) -> bool {
        file_system::is_directory(self.workspace, path)
    }

    pub(crate) fn is_in_moved_directory(&self, path: &RelPath) -> bool {
        self.moved_directories.iter().any(|directory| path.strip_prefix(directory).is_some())
    }

    /// Returns the paths below `directory` at which the overlay has a file.
    fn list_entries_below(&self, directory: &RelPath) -> impl Iterator<Item = &RelPath> {
        let prefix = format!("{}/", directory.as_str());
        self.entries
            .range::<str, _>((Included(prefix.as_str()), Unbounded))
            .take_while(move |(path, _)| path.as_str().starts_with(&prefix))
            .filter(|(_, entry)| entry.after.is_some())
            .map(|(path, _)| path)
    }

    /// Fails if an ancestor of `path` is a file or symlink, on disk or in the overlay.
    fn check_ancestors(&self, path: &RelPath) -> Result<(), PlanError> {
        let is_planned_file = |ancestor: &RelPath| self.has_planned_file(ancestor);
        let non_directory = file_system::find_non_directory_ancestor(self.workspace, path)
            .filter(|ancestor| !self.entries.contains_key(ancestor))
            .or_else(|| path.ancestors().find(is_planned_file));
        match non_directory {
            Some(ancestor) => Err(PlanError::AncestorNotDirectory { path: path.clone(), ancestor }),
            None => Ok(()),
        }
    }

    /// Returns `files_on_disk` with the overlay's creations and deletions applied.
    pub(crate) fn list_visible_files(&self, files_on_disk: &[RelPath]) -> Vec<RelPath> {
        let unmodified = files_on_disk.iter().filter(|path| !self.entries.contains_key(*path));
        let planned = self.entries.iter().filter(|(_, entry)| entry.after.is_some());
        unmodified.chain(planned.map(|(path, _)| path)).cloned().collect()
    }

    pub(crate) fn list_visible_files_on_disk(&self) -> Vec<RelPath> {
        walk::list_files(self.workspace, &RelPath::default())
    }

    /// Returns every file below `root`. Ignored files are included, so that a move takes them too.
    pub(crate) fn list_files_below(&self, root: &RelPath) -> Result<BTreeSet<RelPath>, PlanError> {
        let mut files: BTreeSet<RelPath> = self.list_entries_below(root).cloned().collect();
        let mut stack = Vec::from_iter(self.is_directory_on_disk(root).then(|| root.clone()));
        while let Some(directory) = stack.pop() {
            let to_read_error = |error| ReadError::Io(directory.clone(), error);
            for entry in self.workspace.to_absolute(&directory).read_dir().map_err(to_read_error)? {
                let entry = entry.map_err(to_read_error)?;
                let Some(path) = self.workspace.to_relative(&entry.path()) else { continue };
                if path.is_protected() {
                    return Err(PlanError::Protected(path));
                } else if entry.file_type().map_err(to_read_error)?.is_dir() {
                    stack.push(path);
                } else if !self.entries.contains_key(&path) {
                    files.insert(path);
                }
            }
            if files.len() > MAX_BATCH_FILES {
                return Err(PlanError::TooLarge);
            }
        }
        Ok(files)
    }

    /// Returns the changes from the workspace to the overlay, and stores their contents in `store`.
    pub(crate) fn into_changes(self, store: &BlobStore) -> Result<Vec<FileChange>> {
        let modified: Vec<_> =
            self.entries.iter().filter(|(_, entry)| entry.before != entry.after).collect();
        let changes =
            parallel::try_map(&modified, |&(path, entry)| self.build_change(store, path, entry))?;
        parallel::try_map(&pair_renames(changes), |change| {
            let source = &self.entries[change.old_path()];
            let destination = &self.entries[&change.path];
            let is_same_file = destination.origin.as_ref() == Some(change.old_path());
            let links_only =
                is_same_file && !destination.is_edited && source.before != destination.after;
            let change = FileChange { links_only, ..change.clone() };
            Ok(change.with_line_counts(get_bytes(&source.before), get_bytes(&destination.after)))
        })
    }

    /// Returns the change at `path` in the form that [`pair_renames`] takes.
    fn build_change(
        &self,
        store: &BlobStore,
        path: &RelPath,
        entry: &OverlayEntry,
    ) -> Result<FileChange> {
        let before = store_content(store, &entry.before)?;
        let after = store_content(store, &entry.after)?;
        let mut change = FileChange::new(path.clone(), before, after);
        change.from = entry.origin.clone();
        let is_created = |ancestor: &RelPath| !self.is_directory_on_disk(ancestor);
        let is_moved = |ancestor: &RelPath| self.is_in_moved_directory(ancestor);
        if before.is_none() {
            change.directories.created = path.ancestors().take_while(is_created).count();
        } else if after.is_none() {
            change.directories.removed = path.ancestors().take_while(is_moved).count();
        }
        Ok(change)
    }
}

fn store_content(
    store: &BlobStore,
    content: &Option<Arc<FileContent>>,
) -> Result<Option<FileVersion>> {
    let Some(content) = content else { return Ok(None) };
    Ok(Some(FileVersion { hash: store.put_blob(&content.bytes)?, mode: content.mode }))
}

fn get_bytes(content: &Option<Arc<FileContent>>) -> &[u8] {
    content.as_ref().map_or(&[], |content| &content.bytes)
}

/// The umask can be read only by setting it. It is therefore read once, and the temporary value
/// is the restrictive 0077, in case another thread creates a file at that time.
fn get_umask() -> u32 {
    static UMASK: LazyLock<u32> = LazyLock::new(|| {
        let mask = rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
        rustix::process::umask(mask);
        mask.as_raw_mode() as _
    });
    *UMASK
}
