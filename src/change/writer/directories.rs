//! Creates, removes and sets the mode of directories. Each list of `changes` is sorted by path.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};

use crate::change::planned_workspace::PlannedWorkspace;
use crate::change::{Error, FileChange, FileVersion, Result, file_system};
use crate::fault_injection::check_fault_point;
use crate::workspace::{RelPath, Workspace};

const OWNER_ACCESS: u32 = 0o700;

/// Returns those of `changes` that still apply once `file_changes` are applied. A directory holds
/// no content of its own, so a change that does not apply is dropped instead of being a conflict.
pub(crate) fn rebase_directory_changes(
    planned: &PlannedWorkspace,
    changes: Vec<FileChange>,
    file_changes: &[FileChange],
) -> Vec<FileChange> {
    let removals = file_changes.iter().filter(|change| change.removes_path());
    let removed_paths: HashSet<&RelPath> = removals.map(FileChange::old_path).collect();
    let is_removed =
        |path: &RelPath| removed_paths.contains(path) || planned.find_file(path) == Some(None);
    let workspace = planned.workspace;
    let rebase_change = |change: FileChange| {
        if let Some(before) = planned.find_directory(&change.path) {
            let is_applicable = before.is_some() == change.before.is_some();
            return is_applicable.then_some(FileChange { before, ..change });
        }
        let metadata = file_system::read_metadata(workspace, &change.path).ok()?;
        let is_applicable = match (&metadata, change.before, change.after) {
            (Some(metadata), _, None) if metadata.is_dir() => {
                let before = Some(FileVersion::new_directory(metadata.permissions().mode()));
                return Some(FileChange { before, ..change });
            }
            (Some(metadata), Some(before), _) => metadata.permissions().mode() == before.mode,
            (Some(_), None, _) => is_removed(&change.path),
            (None, Some(_), _) => false,
            (None, None, _) => file_system::find_non_directory_ancestor(workspace, &change.path)
                .is_none_or(|ancestor| is_removed(&ancestor)),
        };
        is_applicable.then_some(change)
    };
    changes.into_iter().filter_map(rebase_change).collect()
}

/// Makes each existing directory of `changes` writable until [`finalize_directories`].
pub(crate) fn grant_owner_access(workspace: &Workspace, changes: &[FileChange]) -> Result<()> {
    for FileChange { path, before, .. } in changes {
        if let Some(before) = before {
            set_mode(workspace, path, before.mode | OWNER_ACCESS)
                .map_err(Error::from_write_io(path))?;
        }
    }
    Ok(())
}

pub(crate) fn create_directories(workspace: &Workspace, changes: &[FileChange]) -> Result<()> {
    for FileChange { path, .. } in changes.iter().filter(|change| change.creates_path()) {
        create_directory(workspace, path).map_err(Error::from_write_io(path))?;
    }
    Ok(())
}

/// Gives each directory its state after `changes` or, unless `is_committed`, before them. Only an
/// empty directory is removed. Errors are ignored, because no content depends on these calls.
pub(crate) fn finalize_directories(
    workspace: &Workspace,
    changes: &[FileChange],
    is_committed: bool,
) {
    let get_target = |change: &FileChange| if is_committed { change.after } else { change.before };
    for change in changes.iter().filter(|change| get_target(change).is_some()) {
        let _ = create_directory(workspace, &change.path);
    }
    // A directory must stay writable until its descendants are done.
    for change in changes.iter().rev() {
        let path = &change.path;
        let is_removed = get_target(change).is_none()
            && file_system::is_directory(workspace, path)
            && fs::remove_dir(workspace.to_absolute(path)).is_ok();
        if !is_removed && let Some(version) = get_target(change).or(change.before) {
            let _ = set_mode(workspace, path, version.mode);
        }
    }
}

/// Creates `path` with access for its owner only. Does nothing if it is a directory already.
fn create_directory(workspace: &Workspace, path: &RelPath) -> io::Result<()> {
    if file_system::is_directory(workspace, path) {
        return Ok(());
    } else if file_system::find_non_directory_ancestor(workspace, path).is_some() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    check_fault_point()?;
    let absolute_path = workspace.to_absolute(path);
    fs::create_dir_all(absolute_path.parent().unwrap_or(&absolute_path))?;
    DirBuilder::new().mode(OWNER_ACCESS).create(absolute_path)
}

/// Does nothing unless `path` is a directory with another mode.
fn set_mode(workspace: &Workspace, path: &RelPath, mode: u32) -> io::Result<()> {
    match file_system::read_metadata(workspace, path) {
        Ok(Some(metadata)) if metadata.is_dir() && metadata.permissions().mode() != mode => {
            check_fault_point()?;
            fs::set_permissions(workspace.to_absolute(path), Permissions::from_mode(mode))
        }
        _ => Ok(()),
    }
}
