//! The results of one verification, and the basis on which it passed.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::check_result::CheckStatus;
use super::waiver::{WaiverTarget, find_waiver_target};
use super::{ChangeType, CheckKind, CheckResult};
use crate::text_format::join_truncated;

/// The strongest kind of evidence in a passing report. Variants are ordered weakest first.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Basis {
    #[strum(to_string = "Rests on file contents, not on tests")]
    Text,
    #[strum(to_string = "Rests on tests that ran and pass")]
    Tested,
    #[strum(to_string = "Rests on a test or command that fails on the old code and passes now")]
    Fixed,
}

/// The check results of one verification.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct VerificationReport {
    #[serde(rename = "passed")]
    is_passed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    basis: Option<Basis>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    change_type: Option<ChangeType>,
    #[serde(rename = "rows")]
    results: Vec<CheckResult>,
}

impl VerificationReport {
    pub(super) fn new(mut results: Vec<CheckResult>, basis: Basis) -> Self {
        results.sort_by_key(|result| result.status);
        let is_passed = !results.iter().any(|result| result.status.is_blocking());
        Self { is_passed, basis: is_passed.then_some(basis), change_type: None, results }
    }

    pub(super) fn with_change_type(self, change_type: Option<ChangeType>) -> Self {
        Self { change_type, ..self }
    }

    pub fn change_type(&self) -> Option<ChangeType> {
        self.change_type
    }

    /// The results sorted by status: FAILED first, then STALE.
    pub(crate) fn results(&self) -> &[CheckResult] {
        &self.results
    }

    /// Whether no result is FAILED or STALE.
    pub(crate) fn is_passed(&self) -> bool {
        self.is_passed
    }

    /// Whether any result is FAILED for a reason that the agent can fix.
    pub fn has_failures(&self) -> bool {
        self.results.iter().any(CheckResult::is_failure)
    }

    /// Whether the only results that keep the report from passing are ones that need the user.
    pub fn is_awaiting_user(&self) -> bool {
        let mut blocking = self.results.iter().filter(|result| result.status.is_blocking());
        !self.is_passed && blocking.all(CheckResult::needs_user)
    }

    /// The targets whose waiver would make the report pass. `None` if it passes, or if it is
    /// blocked by a row other than a structure problem or one that needs the user.
    pub(crate) fn suggest_waivers(&self) -> Option<Vec<WaiverTarget>> {
        if self.is_passed {
            return None;
        }
        let find_target = |result: &CheckResult| {
            let target = find_waiver_target(result)?;
            let is_structure_problem = target == WaiverTarget::Structure && result.is_failure();
            (result.needs_user || is_structure_problem).then_some(target)
        };
        self.results.iter().filter(|result| result.status.is_blocking()).map(find_target).collect()
    }

    /// The overall result, in one or two words for the user.
    pub fn get_headline(&self) -> &'static str {
        if self.is_passed {
            "PASSED"
        } else if self.has_failures() {
            "FAILED"
        } else if self.is_awaiting_user() {
            "NEEDS YOU"
        } else {
            "STALE"
        }
    }

    /// `None` unless the report passed.
    pub(crate) fn basis(&self) -> Option<Basis> {
        self.basis
    }

    /// The basis as a sentence for the user, with the change type that it was evaluated as.
    pub(crate) fn format_basis(&self) -> Option<String> {
        let basis = self.basis?;
        Some(match self.change_type {
            Some(change_type) => format!("{basis} (change type: {change_type})"),
            None => basis.to_string(),
        })
    }

    /// Clears every baseline status, for a standalone check that has no baseline revision.
    pub(crate) fn without_baseline(mut self) -> Self {
        for result in &mut self.results {
            result.baseline_status = None;
        }
        self
    }

    /// Marks every PASSED or FAILED result as STALE, after the workspace has changed.
    pub(crate) fn into_stale(mut self) -> Self {
        for result in &mut self.results {
            if matches!(result.status, CheckStatus::Passed | CheckStatus::Failed) {
                result.status = CheckStatus::Stale;
                result.detail = "files changed since it was checked".to_owned();
                result.diagnostics.clear();
                result.locations.clear();
                result.changed_tests.clear();
                result.needs_user = false;
            }
        }
        Self::new(self.results, self.basis.unwrap_or(Basis::Text))
            .with_change_type(self.change_type)
    }
}

/// The compact format that is sent to the model. Passing automatic checks are only named.
impl fmt::Display for VerificationReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (omitted, listed): (Vec<_>, Vec<_>) = self.results.iter().partition(|result| {
            result.id.is_none()
                && result.status == CheckStatus::Passed
                && result.kind != CheckKind::Command
                && (result.kind != CheckKind::Coverage || result.detail.is_empty())
        });
        for result in listed {
            writeln!(f, "{result}")?;
        }
        if !omitted.is_empty() {
            let kinds = BTreeSet::from_iter(omitted.iter().map(|result| result.kind));
            writeln!(f, "PASSED automatic checks: {}", join_truncated(kinds, usize::MAX))?;
        }
        match self.basis {
            Some(basis) => write!(f, "Verification passed. {basis}."),
            None if self.has_failures() => f.write_str("Verification failed."),
            None if self.is_awaiting_user() => f.write_str(
                "Only the user can decide what is left. Do not work around it: finish, and say \
                 what you changed and why.",
            ),
            None => f.write_str("Verification is out of date."),
        }
    }
}
