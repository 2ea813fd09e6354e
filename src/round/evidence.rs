//! The results of checks and observations on a candidate.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::id::format_ids;
use super::{Id, LineMarker, Stage};
use crate::text_format::format_code_span;
use crate::verify::{CheckResult, Criterion, Verdict};
use crate::workspace::Hash;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub id: Id,
    /// The stage that produced the evidence. Adoption by Validation does not change it.
    pub stage: Stage,
    /// The fingerprint of the workspace that the evidence applies to.
    pub candidate: Hash,
    pub purpose: EvidencePurpose,
    pub targets: BTreeSet<Id>,
    #[serde(flatten)]
    pub outcome: EvidenceOutcome,
}

/// The reason that a piece of evidence was collected.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EvidencePurpose {
    /// The verification with this ID in the round's design, or among its collected checks.
    Planned(Id),
    /// The verification with this ID of an earlier round's acceptance.
    Earlier(Id),
    /// A check that verification adds to every change.
    Automatic,
    /// The `reason` of a `collect` call, as release 0.1.0 stored it.
    Collected(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EvidenceOutcome {
    /// The result of a check that Surety evaluated.
    Checked {
        check: String,
        result: Verdict,
        detail: String,
        /// Whether the check is known to pass on the code from before the round.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        passed_before: bool,
        /// Whether the check fails because it selects no test, which shows nothing about the code.
        #[serde(rename = "broken", default, skip_serializing_if = "std::ops::Not::not")]
        is_broken: bool,
    },
    /// An observation that the agent reported.
    Observed { passed: bool, observed: String, sources: Vec<String> },
}

impl From<&CheckResult> for EvidenceOutcome {
    fn from(result: &CheckResult) -> Self {
        Self::Checked {
            check: result.label().to_owned(),
            result: result.status(),
            detail: result.detail().to_owned(),
            passed_before: result.baseline_status().is_some_and(Verdict::is_passed),
            is_broken: false,
        }
    }
}

impl EvidenceOutcome {
    pub(crate) fn set_passed_before(&mut self, value: bool) {
        if let Self::Checked { passed_before, .. } = self {
            *passed_before = value;
        }
    }

    pub(crate) fn set_broken(&mut self, value: bool) {
        if let Self::Checked { is_broken, .. } = self {
            *is_broken = value;
        }
    }

    /// Whether both outcomes are observations, and `other` cites every source of `self`.
    pub(super) fn has_no_new_source(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Observed { sources: own_sources, .. }, Self::Observed { sources, .. }) => {
                own_sources.iter().all(|source| sources.contains(source))
            }
            _ => false,
        }
    }
}

impl Evidence {
    pub(crate) fn is_passed(&self) -> bool {
        match self.outcome {
            EvidenceOutcome::Checked { result, .. } => result.is_passed(),
            EvidenceOutcome::Observed { passed, .. } => passed,
        }
    }

    pub(crate) fn is_failed(&self) -> bool {
        match self.outcome {
            EvidenceOutcome::Checked { result, .. } => result == Verdict::Failed,
            EvidenceOutcome::Observed { passed, .. } => !passed,
        }
    }

    /// Whether this is a check that has no result for its candidate.
    pub(crate) fn is_stale(&self) -> bool {
        matches!(self.outcome, EvidenceOutcome::Checked { result: Verdict::Stale, .. })
    }

    pub(crate) fn has_passed_before(&self) -> bool {
        matches!(self.outcome, EvidenceOutcome::Checked { passed_before: true, .. })
    }

    pub(crate) fn is_broken(&self) -> bool {
        matches!(self.outcome, EvidenceOutcome::Checked { is_broken: true, .. })
    }

    pub(crate) fn verification_id(&self) -> Option<Id> {
        match self.purpose {
            EvidencePurpose::Planned(id) | EvidencePurpose::Earlier(id) => Some(id),
            EvidencePurpose::Automatic | EvidencePurpose::Collected(_) => None,
        }
    }

    pub(crate) fn is_planned(&self) -> bool {
        matches!(self.purpose, EvidencePurpose::Planned(_))
    }

    /// The ID of the earlier verification, if it still passes. Records store only this ID, because
    /// a project can have thousands.
    pub(crate) fn reconfirmed_id(&self) -> Option<Id> {
        match self.purpose {
            EvidencePurpose::Earlier(id) if self.is_passed() => Some(id),
            _ => None,
        }
    }

    pub(crate) fn is_observed(&self) -> bool {
        matches!(self.outcome, EvidenceOutcome::Observed { .. })
    }

    /// Whether `self` supersedes `other`: it is for the same verification, or it repeats the
    /// collected check for at least the same targets.
    pub(super) fn is_replacement_for(&self, other: &Self) -> bool {
        match (&self.purpose, &other.purpose) {
            (EvidencePurpose::Planned(id), EvidencePurpose::Planned(other_id)) => id == other_id,
            (EvidencePurpose::Collected(_), EvidencePurpose::Collected(_)) => {
                self.subject() == other.subject() && self.targets.is_superset(&other.targets)
            }
            _ => false,
        }
    }

    pub(crate) fn marker(&self) -> LineMarker {
        match (self.is_passed(), self.is_failed()) {
            (true, _) => LineMarker::Passed,
            (_, true) => LineMarker::Failed,
            _ => LineMarker::Note,
        }
    }

    pub(crate) fn format_result(&self) -> String {
        match self.outcome {
            EvidenceOutcome::Checked { is_broken: true, .. } => "BROKEN".to_owned(),
            EvidenceOutcome::Checked { result, .. } => result.to_string(),
            EvidenceOutcome::Observed { passed: true, .. } => "observed to hold".to_owned(),
            EvidenceOutcome::Observed { passed: false, .. } => "observed to fail".to_owned(),
        }
    }

    /// The label of the check, or the text of the observation.
    pub(crate) fn subject(&self) -> &str {
        match &self.outcome {
            EvidenceOutcome::Checked { check, .. } => check,
            EvidenceOutcome::Observed { observed, .. } => observed,
        }
    }

    /// Formats the subject with the check's detail or the observation's sources.
    pub(crate) fn format_detail(&self) -> String {
        match &self.outcome {
            EvidenceOutcome::Checked { check, detail, passed_before, is_broken, .. } => {
                let check = format_code_span(check);
                if *is_broken {
                    format!("{check}: it selects no test")
                } else if *passed_before && self.is_planned() && self.is_passed() {
                    format!("{check}: it passed before the round too")
                } else if detail.is_empty() {
                    check
                } else {
                    format!("{check}: {detail}")
                }
            }
            EvidenceOutcome::Observed { observed, sources, .. } => {
                format!("{observed} (sources: {})", sources.join("; "))
            }
        }
    }

    /// Formats the purpose and the target IDs, as in `VER-1 for ACC-2`.
    pub(crate) fn format_targets(&self) -> String {
        let targets = format_ids(&self.targets);
        match &self.purpose {
            EvidencePurpose::Planned(id) => format!("{id} for {targets}"),
            EvidencePurpose::Earlier(id) => format!("{id} for earlier {targets}"),
            EvidencePurpose::Automatic => "automatic".to_owned(),
            EvidencePurpose::Collected(_) => format!("collected for {targets}"),
        }
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}): {}", self.format_result(), self.format_targets(), self.format_detail())
    }
}

/// A check that a verify step has to run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PendingCheck {
    pub purpose: EvidencePurpose,
    pub targets: BTreeSet<Id>,
    pub criterion: Criterion,
}
