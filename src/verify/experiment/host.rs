//! The connection between an evaluation and the code that can run commands for it.

use parking_lot::Mutex;

use super::RunRequest;
use crate::shell::FileOverride;
use crate::workspace::Hash;

#[derive(Clone, Copy)]
pub struct ExperimentHost<'a> {
    /// Computes the fingerprint that the workspace would have with these files replaced.
    pub hash_tree: &'a (dyn Fn(&[FileOverride]) -> Hash + Sync),
    /// Runs with a lower index are ignored, because their environment may have changed.
    pub first_valid_run: usize,
    /// Receives the runs that the evaluation lacks, possibly with duplicates.
    pub requests: &'a Mutex<Vec<RunRequest>>,
}
