//! Converts the model's operations into file changes. Planning only reads the workspace.

mod error;
mod limits;
mod links;
mod matching;
mod overlay;
mod planner;

pub(crate) use self::error::PlanError;
use self::overlay::Overlay;
use self::planner::Planner;
pub(crate) use self::planner::{ChangePlan, Replacement};
use super::{BlobStore, Error, FileChange, Operation, Result};
use crate::workspace::{Hash, RelPath, Secrets, Workspace};

/// Validates `operations` in order, each against the result of the preceding ones, and stores the
/// resulting contents in `store`.
///
/// `get_read_hash` returns the hash of the latest content of a file that the model has seen in
/// full. A non-empty file can be overwritten or deleted only if that is its current content.
pub fn plan_changes(
    workspace: &Workspace,
    store: &BlobStore,
    secrets: &Secrets,
    operations: &[Operation],
    get_read_hash: &dyn Fn(&RelPath) -> Option<Hash>,
) -> Result<ChangePlan> {
    let mut planner = Planner::new(workspace, secrets, get_read_hash);
    for (index, operation) in operations.iter().enumerate() {
        planner.apply_operation(operation).map_err(|reason| build_rejection(index, reason))?;
    }
    planner.rewrite_links().map_err(|reason| {
        let is_move = |operation: &Operation| matches!(operation, Operation::Move { .. });
        build_rejection(operations.iter().position(is_move).unwrap_or(0), reason)
    })?;
    let plan = planner.into_plan(store)?;
    if plan.changes.is_empty() { Err(Error::NoChanges) } else { Ok(plan) }
}

/// Returns the changes that write `files`. This is for Surety's internal files, so protected paths
/// are allowed and no prior read is required.
pub fn plan_writes(
    workspace: &Workspace,
    store: &BlobStore,
    files: &[(RelPath, Vec<u8>)],
) -> Result<Vec<FileChange>> {
    let mut overlay = Overlay::new(workspace);
    for (index, (path, bytes)) in files.iter().enumerate() {
        overlay.write_file(path, bytes.clone()).map_err(|reason| build_rejection(index, reason))?;
    }
    overlay.into_changes(store)
}

fn build_rejection(operation_index: usize, reason: PlanError) -> Error {
    Error::Rejected { operation_number: operation_index + 1, reason }
}
