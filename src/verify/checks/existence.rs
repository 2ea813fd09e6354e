//! The `exists` check, for files that have no text to match.

use std::io::Read;

use crate::change::FileChange;
use crate::verify::CheckResult;
use crate::verify::check_result::CheckStatus;
use crate::verify::evidence::{CoverageEvidence, EvaluatedCheck};
use crate::verify::file_selector::FileSelector;
use crate::verify::workspace_view::{Revision, WorkspaceView};
use crate::workspace::secrets::PLACEHOLDER_CONTENT;
use crate::workspace::{Hash, RelPath, Workspace, text};

pub(crate) fn check_existence(
    mut result: CheckResult,
    selector: &FileSelector,
    view: &WorkspaceView,
) -> EvaluatedCheck {
    let files = selector.select_files(view).files;
    let exists_in = |revision| match (selector, revision) {
        (
            FileSelector::Single { named: path, .. }
            | FileSelector::Multiple { directory: path, glob: None },
            _,
        ) => view.exists(path, revision),
        (FileSelector::Multiple { .. }, Revision::Current) => !files.is_empty(),
        (FileSelector::Multiple { .. }, Revision::Baseline) => {
            files.iter().any(|path| !view.is_changed(path))
                || view.list_baseline_paths().any(|path| selector.contains(path))
        }
    };
    let exists_now = exists_in(Revision::Current);
    result.baseline_status = Some(CheckStatus::from_passed(exists_in(Revision::Baseline)));
    result.input_hash = Hash::from_json(&files);

    // The check covers a created file, and a modification that no text criterion can detect.
    let is_covered = |path: &RelPath| {
        view.find_change_by_path(path).is_some_and(|change| {
            !view.exists(path, Revision::Baseline) || is_non_text_change(change, view.workspace)
        })
    };
    let mut covered_paths: Vec<RelPath> = files.into_iter().filter(is_covered).collect();
    let is_modified = covered_paths.iter().any(|path| view.exists(path, Revision::Baseline));
    let named_paths = selector.list_named_paths();
    let is_placeholder =
        named_paths.iter().any(|path| view.workspace.has_content(path, PLACEHOLDER_CONTENT));
    let result = if is_placeholder {
        let detail = "the file is a copy of the sandbox's placeholder for a secret file";
        result.with_status(CheckStatus::Failed, detail)
    } else if !exists_now {
        result.with_status(CheckStatus::Failed, "there is no such file")
    } else if is_modified {
        result.with_status(CheckStatus::Passed, "its binary content or its mode changed")
    } else {
        result.with_status(CheckStatus::Passed, "")
    };
    covered_paths.extend(named_paths);
    let mut evidence = CoverageEvidence::from_file_check(&result, covered_paths);
    evidence.is_fail_to_pass |= exists_now && is_modified;
    EvaluatedCheck { result, evidence }
}

/// Whether `change` leaves the content unchanged, as `chmod +x` does, or writes a binary file.
fn is_non_text_change(change: &FileChange, workspace: &Workspace) -> bool {
    if change.keeps_content() {
        return true;
    }
    let Ok(Some((file, _))) = workspace.open_file(&change.path) else { return false };
    let mut prefix = Vec::new();
    file.take(text::BINARY_DETECTION_BYTES as u64).read_to_end(&mut prefix).is_ok()
        && text::is_binary(&prefix)
}
