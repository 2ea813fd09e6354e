//! Derives the baseline trees from a work's changes, as differences from the workspace.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use super::TreeKind;
use crate::change::{FileChange, FileVersion};
use crate::project::test_side::{ChangedFile, SideSplit};
use crate::shell::{FileOverride, OverrideContent};
use crate::verify::VerificationInput;
use crate::verify::project_checks::RevisionFiles;
use crate::verify::workspace_view::Revision;
use crate::workspace::RelPath;

pub(super) struct Trees {
    pub split: SideSplit,
    baseline: Arc<[FileOverride]>,
    baseline_source: Arc<[FileOverride]>,
    baseline_tests: Arc<[FileOverride]>,
    /// Why the baseline content of some file is not available.
    error: Option<String>,
}

impl Trees {
    /// `commands` are the checks and criteria, whose scripts belong to the test side.
    pub(super) fn new(input: &VerificationInput, commands: &[String]) -> Self {
        let mut error = None;
        let mut baseline_files = BTreeMap::new();
        let mut own_files = Vec::new();
        for change in input.changes {
            let before = load_baseline_content(input, change).unwrap_or_else(|message| {
                error = Some(message);
                Some(Vec::new())
            });
            baseline_files.entry(change.path.clone()).or_insert(None);
            if before.is_some() {
                baseline_files.insert(change.old_path().clone(), before.clone());
            }
            // What git brought from existing commits is not the work's source or test change.
            if !input.is_imported(change) {
                let after = load_current_content(input, change);
                let path = change.path.clone();
                own_files.push(ChangedFile {
                    path,
                    old_path: change.old_path().clone(),
                    before,
                    after,
                });
            }
        }
        let baseline = RevisionFiles { view: &input.create_view(), revision: Revision::Baseline };
        let split = SideSplit::new(&own_files, input.standing_checks, commands, &baseline);
        let versions: HashMap<&RelPath, FileVersion> = input
            .changes
            .iter()
            .filter_map(|change| Some((change.old_path(), change.before.or(change.after)?)))
            .collect();
        let convert = |files: &[(RelPath, Option<Vec<u8>>)]| {
            files
                .iter()
                .map(|(path, bytes)| build_override(path, bytes, versions.get(path)))
                .collect()
        };
        Self {
            baseline: convert(&Vec::from_iter(baseline_files)),
            baseline_source: convert(split.baseline_source_files()),
            baseline_tests: convert(split.baseline_test_files()),
            split,
            error,
        }
    }

    pub(super) fn get_overrides(&self, tree: TreeKind) -> Arc<[FileOverride]> {
        match tree {
            TreeKind::Workspace | TreeKind::Control => Arc::default(),
            TreeKind::Baseline => self.baseline.clone(),
            TreeKind::BaselineSource => self.baseline_source.clone(),
            TreeKind::BaselineTests => self.baseline_tests.clone(),
        }
    }

    pub(super) fn error(&self) -> Option<&String> {
        self.error.as_ref()
    }
}

fn load_baseline_content(
    input: &VerificationInput,
    change: &FileChange,
) -> Result<Option<Vec<u8>>, String> {
    let content = change.before.map(|version| input.store.get_blob(version.hash)).transpose();
    content
        .map_err(|error| format!("the old content of {} is not stored: {error}", change.old_path()))
}

/// Prefers the file on disk, which includes the user's later edits.
fn load_current_content(input: &VerificationInput, change: &FileChange) -> Option<Vec<u8>> {
    let version = change.after?;
    let on_disk = if version.is_symlink() {
        None
    } else {
        input.workspace.read_file(&change.path).ok().flatten()
    };
    Some(on_disk.or_else(|| input.store.get_blob(version.hash).ok()).unwrap_or_default())
}

fn build_override(
    path: &RelPath,
    bytes: &Option<Vec<u8>>,
    version: Option<&FileVersion>,
) -> FileOverride {
    let content = bytes.as_ref().map(|bytes| match version {
        Some(version) if version.is_symlink() => {
            OverrideContent::Symlink(OsStr::from_bytes(bytes).into())
        }
        _ => OverrideContent::File {
            bytes: bytes.clone(),
            is_executable: version.is_some_and(|version| version.mode & 0o100 != 0),
        },
    });
    FileOverride { path: path.clone(), content }
}
