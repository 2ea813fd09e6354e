//! What the hunk probes found.

use serde::{Deserialize, Serialize};

use super::Location;
use crate::workspace::Hash;

/// The result of the probes on one content of the workspace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProbeReport {
    pub(crate) fingerprint: Hash,
    pub(crate) hunk_count: usize,
    /// Less than `hunk_count` if the time budget ran out.
    pub(crate) probed_count: usize,
    /// The first line of each hunk that no test noticed.
    pub(crate) untested: Vec<Location>,
}
