//! What a work's commands destroyed outside of the changes that criteria cover.

use std::fmt;

use super::check_result::CheckStatus;
use super::{CheckKind, CheckResult};
use crate::id::BatchId;
use crate::text_format::join_truncated;
use crate::workspace::RelPath;

const MAX_LISTED_PATHS: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LossKind {
    /// No copy of the previous content was kept, so undo cannot restore it.
    Unrestorable,
    /// A repository lost its history.
    GitHistory,
    /// Ignored files that are older than the work were deleted.
    IgnoredFiles,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Loss {
    pub batch: BatchId,
    pub kind: LossKind,
    pub paths: Vec<RelPath>,
}

impl Loss {
    /// Whether the work is not verified until the user accepts this loss.
    pub(super) fn needs_user(&self) -> bool {
        self.kind != LossKind::IgnoredFiles
    }

    /// The label names the batch, so that accepting this row does not accept a later loss.
    pub(super) fn to_result(&self) -> CheckResult {
        let result = CheckResult::new(CheckKind::Loss, format!("loss in {}", self.batch));
        if self.needs_user() {
            result.into_user_decision(self.to_string())
        } else {
            result.with_status(CheckStatus::Note, self.to_string())
        }
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { batch, kind, paths } = self;
        let paths = join_truncated(paths, MAX_LISTED_PATHS);
        match kind {
            LossKind::Unrestorable => {
                write!(f, "{batch} changed or deleted {paths}, of which no copy was kept")
            }
            LossKind::GitHistory => {
                write!(f, "{batch} destroyed the history in {paths}. Undo {batch} to restore it")
            }
            LossKind::IgnoredFiles => write!(f, "{batch} deleted ignored files: {paths}"),
        }
    }
}
