//! The three Artifacts: the project's current requirements, designs and results.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::round::{
    Design, Finding, Id, IdAllocator, Record, RecordName, RecordedVerification, RequirementTree,
    RoundName, RoundOutcome, Target, TargetVerdict, VerdictCounts,
};
use crate::workspace::Hash;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequirementsArtifact {
    #[serde(rename = "ledger")]
    pub index: RecordIndex,
    pub objects: RequirementTree,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DesignArtifact {
    #[serde(rename = "ledger")]
    pub index: RecordIndex,
    /// The last confirmed design of each round that was not abandoned, oldest first.
    pub rounds: Vec<RoundDesign>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RoundDesign {
    pub round: RoundName,
    pub design: Design,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ValidationArtifact {
    #[serde(rename = "ledger")]
    pub index: RecordIndex,
    pub rounds: Vec<RoundResult>,
    /// Sorted by ID. It includes retired acceptance, which an abandoned round restores.
    pub acceptance: Vec<AcceptanceResult>,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RoundResult {
    pub round: RoundName,
    pub summary: String,
    pub outcome: RoundOutcome,
    pub totals: VerdictCounts,
}

/// The latest result of an acceptance. It applies only while the acceptance has the text in
/// `target`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AcceptanceResult {
    pub target: Target,
    pub round: RoundName,
    pub verdict: TargetVerdict,
    /// The round in which the acceptance regressed, unless it has since recovered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub regressed_in: Option<RoundName>,
    /// The verifications that recheck the acceptance. Empty until a round has built it.
    pub verifications: Vec<RecordedVerification>,
    /// Whether the user set `verifications` after `round` gave its verdict.
    #[serde(rename = "check_replaced", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_check_replaced: bool,
}

impl AcceptanceResult {
    pub(crate) fn is_passing(&self) -> bool {
        self.verdict == TargetVerdict::Verified && self.regressed_in.is_none()
    }

    pub(crate) fn requires_observation(&self) -> bool {
        self.verifications.iter().any(|verification| verification.method.criterion().is_none())
    }
}

/// The Records that an Artifact is derived from, and the IDs that they allocated.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordIndex {
    pub records: Vec<RecordIndexEntry>,
    #[serde(rename = "highest")]
    pub highest_ids: IdAllocator,
    /// The IDs that have a round tag because another branch allocated the same number first.
    #[serde(rename = "kept_apart", default, skip_serializing_if = "BTreeSet::is_empty")]
    pub disambiguated_ids: BTreeSet<Id>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordIndexEntry {
    #[serde(flatten)]
    pub name: RecordName,
    pub sequence: u64,
    pub hash: Hash,
}

impl RecordIndex {
    pub(in crate::round) fn add_record(&mut self, record: &Record, hash: Hash) {
        let colliding_ids =
            record.allocated_ids.iter().filter(|&&id| self.highest_ids.contains(id));
        self.disambiguated_ids.extend(colliding_ids.map(|id| id.with_tag(record.name.round)));
        self.highest_ids.merge(&record.highest_ids);
        self.records.push(RecordIndexEntry { name: record.name, sequence: record.sequence, hash });
    }
}
