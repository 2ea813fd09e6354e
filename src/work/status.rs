//! The status of a work.

use serde::{Deserialize, Serialize};

/// The status that `WorkState::compute_status` derives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum WorkStatus {
    /// A plan step is open, a row needs the user, or the work has no report for the current files.
    Pending,
    /// A check in the latest report is FAILED.
    Failed,
    #[strum(to_string = "done and verified")]
    Verified,
    /// The work has no changes and no user criteria, so there is nothing to verify.
    #[strum(to_string = "no files changed")]
    Answered,
    /// The user has undone every change of the work.
    Undone,
}
