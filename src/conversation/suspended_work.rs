//! A work that is not current, and may become so again: after a review, or after a request that
//! only committed its files.

use crate::id::BatchId;
use crate::round::Round;
use crate::work::{WorkState, WorkStatus};

#[derive(Debug, Clone)]
pub(super) struct SuspendedWork {
    pub work: WorkState,
    pub round: Option<Round>,
    pub status: WorkStatus,
    /// The batches that are part of the work's net changes.
    pub batch_ids: Vec<BatchId>,
    pub verification_index: Option<usize>,
    pub prior_execution_count: usize,
    pub prior_batch_count: usize,
    pub prior_write_count: usize,
    /// The number of writes at the time of suspension.
    pub write_count: usize,
}
