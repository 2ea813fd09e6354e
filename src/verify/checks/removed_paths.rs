//! The `gone` check: each deleted or moved file is no longer at its old path.

use std::io::ErrorKind;

use crate::verify::check_result::CheckStatus;
use crate::verify::workspace_view::WorkspaceView;
use crate::verify::{CheckKind, CheckResult, Location};
use crate::workspace::{RelPath, Workspace};

pub(crate) fn check_removed_paths(view: &WorkspaceView) -> Vec<CheckResult> {
    view.list_removed_paths().iter().map(|path| check_path_removed(view.workspace, path)).collect()
}

fn check_path_removed(workspace: &Workspace, path: &RelPath) -> CheckResult {
    let absolute_path = workspace.to_absolute(path);
    // On a case-insensitive file system, the old path of a case-only rename still resolves.
    let has_directory_entry = || {
        let Ok(entries) = workspace.to_absolute(&path.parent()).read_dir() else { return true };
        entries.flatten().any(|entry| Some(&*entry.file_name()) == absolute_path.file_name())
    };
    let mut result = CheckResult::new(CheckKind::Gone, format!("gone {path}"));
    result.file = Some(path.to_string());
    result.baseline_status = Some(CheckStatus::Failed);
    match absolute_path.symlink_metadata() {
        Ok(metadata) if !metadata.is_dir() && has_directory_entry() => {
            result.locations.push(Location { path: path.clone(), line: 1 });
            result.with_status(CheckStatus::Failed, "the file still exists")
        }
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let detail = format!("cannot check whether {path} exists: {error}");
            result.with_status(CheckStatus::Failed, detail)
        }
        _ => result.with_status(CheckStatus::Passed, ""),
    }
}
