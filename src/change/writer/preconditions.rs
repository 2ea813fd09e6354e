//! Checks that a list of changes applies to the current workspace without overwriting anything.

use std::collections::HashSet;
use std::fs::Metadata;

use crate::change::file_system::{self, MAX_BUFFERED_BYTES};
use crate::change::{BlobStore, Conflict, FileChange, Result};
use crate::workspace::file_stat::get_mode;
use crate::workspace::{ReadError, RelPath, Workspace, parallel};

/// Checks the destination and the old file of each change, and stores the old content for
/// rollback. Returns the metadata of each old file, or `None` for a creation.
pub(crate) fn check_changes(
    workspace: &Workspace,
    store: &BlobStore,
    changes: &[FileChange],
) -> Result<Vec<Option<Metadata>>> {
    check_destinations(workspace, changes)?;
    parallel::try_map(changes, |change| check_original(workspace, store, change))
}

/// Fails if a path occurs twice in `changes`, or if a path that they create is not vacant.
pub(crate) fn check_destinations(workspace: &Workspace, changes: &[FileChange]) -> Result<()> {
    let mut seen_paths = HashSet::new();
    let mut paths = changes.iter().flat_map(FileChange::paths);
    if let Some(duplicate) = paths.find(|path| !seen_paths.insert(*path)) {
        return Err(Conflict::Occupied.into_error(duplicate));
    }
    let removed_paths: HashSet<&RelPath> =
        changes.iter().filter(|change| change.removes_path()).map(FileChange::old_path).collect();
    for change in changes.iter().filter(|change| change.creates_path()) {
        let path = &change.path;
        if let Some(ancestor) = file_system::find_non_directory_ancestor(workspace, path) {
            if !removed_paths.contains(&ancestor) {
                return Err(Conflict::Occupied.into_error(&ancestor));
            }
        } else if !is_vacant_after_removals(workspace, path, &removed_paths)?
            && !file_system::is_case_only_rename(workspace, change.old_path(), path)
        {
            return Err(Conflict::Occupied.into_error(path));
        }
    }
    Ok(())
}

/// Whether no file remains at or below `path` once `removed_paths` are removed.
fn is_vacant_after_removals(
    workspace: &Workspace,
    path: &RelPath,
    removed_paths: &HashSet<&RelPath>,
) -> Result<bool> {
    let Some(metadata) = file_system::read_metadata(workspace, path)? else { return Ok(true) };
    if !metadata.is_dir() {
        return Ok(removed_paths.contains(path));
    }
    let to_read_error = |error| ReadError::Io(path.clone(), error);
    for entry in workspace.to_absolute(path).read_dir().map_err(to_read_error)? {
        let child = path.join_file_name(&entry.map_err(to_read_error)?.file_name());
        if !is_vacant_after_removals(workspace, &child, removed_paths)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Fails unless the old file matches `change.before`. Stores its content and returns its metadata.
fn check_original(
    workspace: &Workspace,
    store: &BlobStore,
    change: &FileChange,
) -> Result<Option<Metadata>> {
    let Some(before) = change.before else { return Ok(None) };
    let path = change.old_path();
    let metadata = file_system::read_metadata(workspace, path)?
        .ok_or_else(|| Conflict::Missing.into_error(path))?;
    let is_unmodified = if metadata.len() <= MAX_BUFFERED_BYTES {
        let content = file_system::read_content(workspace, path, get_mode(&metadata))?;
        let content = content.filter(|content| content.compute_version() == before);
        content
            .map(|content| store.put_blob_with_hash(before.hash, &content.bytes))
            .transpose()?
            .is_some()
    } else {
        file_system::read_version(workspace, path)? == Some(before)
            && (store.is_intact(before.hash) || store.put_file(workspace, path)?.0 == before.hash)
    };
    if is_unmodified {
        Ok(Some(metadata))
    } else {
        Err(Conflict::ConcurrentModification.into_error(path))
    }
}
