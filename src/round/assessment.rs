//! The result of Validation: a verdict for each target, and findings.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::format_ids;
use super::{Id, RoundName, Target};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TargetVerdict {
    Verified,
    Partial,
    Undone,
    Failed,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    High,
    Medium,
    Low,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Certainty {
    Confirmed,
    Suspected,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FindingStatus {
    Open,
    Resolved,
    // Only the user can dismiss a finding, so the model's schema omits it.
    #[schemars(skip)]
    Dismissed,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assessment {
    pub targets: Vec<TargetAssessment>,
    /// The findings of the round's earlier validations, the agent's new ones, and the automatic
    /// ones, in that order.
    pub findings: Vec<Finding>,
    /// The updates to the findings of earlier rounds.
    pub updates: Vec<FindingUpdate>,
    /// Earlier acceptance that fails now, and passed at its last check or at the baseline.
    pub regressed: Vec<Target>,
    /// Earlier acceptance that was not passing and passes now.
    pub recovered: Vec<Target>,
    /// Whether an automatic check or a standing check failed.
    #[serde(rename = "damaged")]
    pub has_automatic_failure: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TargetAssessment {
    pub target: Target,
    pub verdict: TargetVerdict,
    pub note: String,
}

/// A defect that Validation reported. It stays open across rounds until evidence resolves it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub id: Id,
    /// The round that reported the finding.
    pub origin: RoundName,
    pub text: String,
    pub severity: Severity,
    pub certainty: Certainty,
    pub targets: Vec<Target>,
    pub status: FindingStatus,
    /// Whether code derived the finding from failed evidence. Each assessment derives it anew.
    #[serde(rename = "automatic", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_automatic: bool,
    /// The status updates, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FindingUpdate {
    pub id: Id,
    pub origin: RoundName,
    pub status: FindingStatus,
    pub note: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VerdictCounts {
    pub verified: usize,
    pub partial: usize,
    pub undone: usize,
    pub failed: usize,
    pub regressed: usize,
}

impl fmt::Display for VerdictCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { verified, partial, undone, failed, regressed } = *self;
        let total = [partial, undone, failed].into_iter().fold(verified, usize::saturating_add);
        write!(f, "{verified} of {total} verified")?;
        let other_counts = [
            (partial, "partial"),
            (undone, "undone"),
            (failed, "failed"),
            (regressed, "regressed"),
        ];
        other_counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, label)| write!(f, ", {count} {label}"))
    }
}

impl Finding {
    pub(crate) fn is_open(&self) -> bool {
        self.status == FindingStatus::Open
    }

    pub fn target_ids(&self) -> impl Iterator<Item = &Id> {
        self.targets.iter().map(|target| &target.id)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}, {}", self.text, self.severity, self.certainty)?;
        if !self.targets.is_empty() {
            write!(f, "; {}", format_ids(self.target_ids()))?;
        }
        f.write_str(")")
    }
}

impl Assessment {
    pub(crate) fn count_verdicts(&self) -> VerdictCounts {
        let count =
            |verdict| self.targets.iter().filter(|target| target.verdict == verdict).count();
        VerdictCounts {
            verified: count(TargetVerdict::Verified),
            partial: count(TargetVerdict::Partial),
            undone: count(TargetVerdict::Undone),
            failed: count(TargetVerdict::Failed),
            regressed: self.regressed.len(),
        }
    }

    pub(crate) fn is_verified(&self) -> bool {
        let all_targets_verified =
            self.targets.iter().all(|target| target.verdict == TargetVerdict::Verified);
        all_targets_verified && self.regressed.is_empty() && !self.has_automatic_failure
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verdict_counts_saturate_when_formatted() {
        let counts = VerdictCounts { verified: 1, failed: usize::MAX, ..VerdictCounts::default() };
        assert!(counts.to_string().starts_with(&format!("1 of {} verified", usize::MAX)));
    }
}
