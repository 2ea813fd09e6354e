//! The user's acceptance of rows that code cannot decide, and of intended structure problems.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::check_result::CheckStatus;
use super::{CheckKind, CheckResult};
use crate::id::CriterionId;

/// The rows that a waiver applies to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaiverTarget {
    /// The `tests` row.
    Tests,
    /// Checks that gave no usable result. A check that shows a regression is not among them.
    Checks,
    /// `structure` and `links` rows, such as a link to a note that is still to be written.
    Structure,
    /// The `loss` rows.
    Loss,
    Criterion(CriterionId),
}

#[derive(Debug, thiserror::Error)]
#[error("expected `tests`, `checks`, `structure`, `loss` or a criterion's ID such as C2")]
pub struct ParseWaiverTargetError;

impl FromStr for WaiverTarget {
    type Err = ParseWaiverTargetError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim() {
            "tests" => Ok(Self::Tests),
            "checks" => Ok(Self::Checks),
            "structure" => Ok(Self::Structure),
            "loss" => Ok(Self::Loss),
            id => id.parse().map(Self::Criterion).map_err(|_| ParseWaiverTargetError),
        }
    }
}

impl std::fmt::Display for WaiverTarget {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Tests => formatter.write_str("tests"),
            Self::Checks => formatter.write_str("checks"),
            Self::Structure => formatter.write_str("structure"),
            Self::Loss => formatter.write_str("loss"),
            Self::Criterion(id) => id.fmt(formatter),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiver {
    pub target: WaiverTarget,
    /// The tests, problems or rows that the user saw and accepted. A flag accepts all, and has `None`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subjects: Option<Vec<String>>,
}

impl Waiver {
    pub fn for_all_subjects(target: WaiverTarget) -> Self {
        Self { target, subjects: None }
    }

    /// Accepts exactly what `result` reports now. `None` if the row cannot be waived.
    pub fn from_result(result: &CheckResult) -> Option<Self> {
        Some(Self { target: find_waiver_target(result)?, subjects: Some(list_subjects(result)) })
    }

    fn accepts_subject(&self, subject: &str) -> bool {
        self.subjects.as_ref().is_none_or(|subjects| subjects.iter().any(|name| name == subject))
    }
}

/// The value of `--waive` that accepts `result`.
pub(super) fn find_waiver_target(result: &CheckResult) -> Option<WaiverTarget> {
    match result.id {
        _ if matches!(result.kind, CheckKind::Structure | CheckKind::Links) => {
            Some(WaiverTarget::Structure)
        }
        Some(id) => Some(WaiverTarget::Criterion(id)),
        None if result.kind == CheckKind::Tests => Some(WaiverTarget::Tests),
        None if result.kind == CheckKind::Loss => Some(WaiverTarget::Loss),
        None if result.needs_user => Some(WaiverTarget::Checks),
        None => None,
    }
}

/// Lists what `result` reports. A subject has no line number, so it is the same after an edit.
fn list_subjects(result: &CheckResult) -> Vec<String> {
    let subjects: Vec<String> = match result.kind {
        CheckKind::Structure => {
            let new_diagnostics = result.diagnostics.iter().filter(|diagnostic| diagnostic.is_new);
            new_diagnostics
                .map(|diagnostic| format!("{}: {}", diagnostic.path, diagnostic.message))
                .collect()
        }
        CheckKind::Links => {
            let sources = result.locations.iter().map(|location| &location.path);
            sources.map(|source| format!("{source}: {}", result.label)).collect()
        }
        _ => result.changed_tests.iter().map(|test| test.name.clone()).collect(),
    };
    if subjects.is_empty() { vec![result.label.clone()] } else { subjects }
}

/// Marks `result` as WAIVED if it is FAILED and `waivers` accept everything that it reports.
pub(super) fn apply_waivers(result: &mut CheckResult, waivers: &[Waiver]) {
    let targets = [find_waiver_target(result), result.id.map(WaiverTarget::Criterion)];
    let is_accepted = |subject: &String| {
        waivers
            .iter()
            .any(|waiver| targets.contains(&Some(waiver.target)) && waiver.accepts_subject(subject))
    };
    if result.status == CheckStatus::Failed && list_subjects(result).iter().all(is_accepted) {
        result.status = CheckStatus::Waived;
        result.needs_user = false;
    }
}
