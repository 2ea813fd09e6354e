//! What a check of files contributes to the coverage check.

use super::CheckResult;
use super::check_result::CheckStatus;
use crate::workspace::RelPath;

/// A check result with its coverage evidence.
pub(crate) struct EvaluatedCheck {
    pub result: CheckResult,
    pub evidence: CoverageEvidence,
}

/// Wraps a result that provides no evidence.
impl From<CheckResult> for EvaluatedCheck {
    fn from(result: CheckResult) -> Self {
        Self { result, evidence: CoverageEvidence::default() }
    }
}

/// The evidence that one check provides about the work's changes.
#[derive(Debug, Default)]
pub(crate) struct CoverageEvidence {
    pub covered_paths: Vec<RelPath>,
    /// Whether the check fails on the baseline revision and passes on the current one.
    pub is_fail_to_pass: bool,
}

impl CoverageEvidence {
    pub(crate) fn from_file_check(result: &CheckResult, covered_paths: Vec<RelPath>) -> Self {
        let is_fail_to_pass = result.baseline_status == Some(CheckStatus::Failed)
            && result.status == CheckStatus::Passed;
        Self { covered_paths, is_fail_to_pass }
    }
}
