//! The result of planning an undo or a redo.

use super::FileChange;

/// The changes that undo or redo a batch.
#[derive(Debug, Default)]
pub struct Inversion {
    pub changes: Vec<FileChange>,
    /// Messages for the user about later work that was preserved instead of reverted.
    pub notes: Vec<String>,
}
