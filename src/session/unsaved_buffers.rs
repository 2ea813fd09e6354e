//! Queries the editor, if there is one, for unsaved buffers. These functions block.

use super::ToolError;
use crate::change::FileChange;
use crate::conversation::ConversationState;
use crate::text_format::join_truncated;
use crate::workspace::Workspace;

/// An editor cannot list its buffers, so this queries the files that the work involves.
pub(crate) fn refresh_unsaved_buffers(workspace: &Workspace, state: &ConversationState) {
    let criterion_paths = state
        .work
        .active_criteria()
        .filter_map(|registered| workspace.resolve_path(registered.criterion.file()?).ok());
    let changed_paths = state.work.changes.iter().map(|change| change.path.clone());
    let read_paths = state.context.file_read_states.keys().cloned();
    let unsaved_paths = workspace.list_unsaved_paths().into_iter();
    workspace.refresh_unsaved_buffers(
        unsaved_paths.chain(criterion_paths).chain(changed_paths).chain(read_paths),
    );
}

/// Rejects `changes` if writing them to disk would conflict with an unsaved buffer.
pub(crate) fn require_saved_buffers(
    workspace: &Workspace,
    changes: &[FileChange],
) -> Result<(), ToolError> {
    let paths = changes.iter().map(FileChange::old_path);
    workspace.refresh_unsaved_buffers(paths.clone().cloned());
    let unsaved_paths = workspace.list_unsaved_paths();
    match join_truncated(paths.filter(|path| unsaved_paths.contains(path)), 10) {
        files if files.is_empty() => Ok(()),
        files => Err(ToolError::Rejected(format!(
            "the editor has unsaved text in {files}. The user must save it first"
        ))),
    }
}
