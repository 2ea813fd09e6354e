//! A Record: the immutable result of one stage of one round, or of one maintenance action.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::change::FileChange;
use crate::round::{
    Analysis, Assessment, CheckReplacement, Design, Evidence, Finding, Id, IdAllocator, ItemReport,
    RecordedVerification, RequirementChange, RequirementTree, RoundName, RoundOutcome,
    Specification, Stage, Target, UserAnswer, VerdictCounts, Verification, WithdrawnCheck,
    WorkItem,
};
use crate::workspace::{Hash, RelPath};

/// The workspace-relative directory that has one subdirectory of Records for each round.
pub(crate) const ROUNDS_DIRECTORY: &str = ".surety/rounds";

/// Identifies a Record and determines its file path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RecordName {
    pub round: RoundName,
    #[serde(rename = "stage")]
    pub kind: RecordKind,
    /// Starts at 1, and increases each time the round commits the stage again.
    pub revision: usize,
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
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RecordKind {
    Specification,
    Solution,
    Implementation,
    Validation,
    Maintenance,
}

impl From<Stage> for RecordKind {
    fn from(stage: Stage) -> Self {
        match stage {
            Stage::Specification => Self::Specification,
            Stage::Solution => Self::Solution,
            Stage::Implementation => Self::Implementation,
            Stage::Validation => Self::Validation,
        }
    }
}

impl RecordKind {
    /// Whether the Artifact of `stage` is derived from Records of this kind.
    pub(crate) fn updates_artifact(self, stage: Stage) -> bool {
        self == stage.into() || self == Self::Maintenance
    }
}

impl RecordName {
    /// Parses `file_name`, the name of a file in the directory of `round`.
    pub fn parse(round: RoundName, file_name: &str) -> Option<Self> {
        let stem = file_name.strip_suffix(".json")?;
        let (kind, revision) = stem.split_once('-').unwrap_or((stem, "1"));
        Some(Self { round, kind: kind.parse().ok()?, revision: revision.parse().ok()? })
    }

    pub fn path(self) -> String {
        let Self { round, kind, revision } = self;
        match revision {
            1 => format!("{ROUNDS_DIRECTORY}/{round}/{kind}.json"),
            _ => format!("{ROUNDS_DIRECTORY}/{round}/{kind}-{revision}.json"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub name: RecordName,
    /// Greater than the sequence of every Record that existed at commit time. Artifacts are derived
    /// in this order.
    pub sequence: u64,
    /// The hash of the round's previous Record, or else of the project's latest.
    pub builds_on: Option<Hash>,
    /// The IDs that the stage allocated, excluding evidence IDs.
    #[serde(rename = "allocated")]
    pub allocated_ids: Vec<Id>,
    /// The highest used ID of each kind after the stage.
    #[serde(rename = "highest")]
    pub highest_ids: IdAllocator,
    /// The user's answers and messages during the stage.
    #[serde(rename = "person")]
    pub user_answers: Vec<UserAnswer>,
    #[serde(flatten)]
    pub body: RecordBody,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RecordBody {
    Specification(SpecificationRecord),
    Solution(SolutionRecord),
    Implementation(ImplementationRecord),
    Validation(ValidationRecord),
    Maintenance(MaintenanceRecord),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpecificationRecord {
    pub request: String,
    pub analysis: Analysis,
    /// The reason for revising the previous specification.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amendment: Option<String>,
    pub proposal: Specification,
    pub confirmation: Confirmation,
    /// The complete requirement tree after this round's changes.
    pub snapshot: RequirementTree,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SolutionRecord {
    pub analysis: Analysis,
    /// The reason for amending the previous design.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amendment: Option<String>,
    pub work: Vec<WorkItem>,
    pub targets: Vec<Target>,
    pub design: Design,
    pub commands: BTreeSet<String>,
    pub confirmation: Confirmation,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImplementationRecord {
    pub candidate: Hash,
    pub items: Vec<ItemReport>,
    pub operations: Vec<RecordedOperation>,
    pub changes: Vec<RecordedFileChange>,
    /// The paths that the user added to the confirmed scope.
    #[serde(rename = "widened")]
    pub extra_paths: Vec<String>,
    pub evidence: Vec<Evidence>,
    /// The evidence from earlier candidates and attempts.
    pub superseded: Vec<Evidence>,
    /// The open items, if the user chose a partial handoff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partial_handoff: Option<Vec<String>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ValidationRecord {
    pub summary: String,
    pub candidate: Hash,
    pub outcome: RoundOutcome,
    pub totals: VerdictCounts,
    pub assessment: Assessment,
    /// The design's verifications.
    pub verifications: Vec<Verification>,
    /// The checks that the validator added, except for those in `withdrawn`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub collected: Vec<Verification>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withdrawn: Vec<WithdrawnCheck>,
    /// The earlier acceptance that `verifications` check from now on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaced: Vec<Target>,
    /// The validator's model, if the config sets `validation_profile`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validator: Option<String>,
    pub operations: Vec<RecordedOperation>,
    pub evidence: Vec<Evidence>,
    pub superseded: Vec<Evidence>,
    /// The earlier verifications that still pass. `evidence` omits them.
    pub reconfirmed: Vec<Id>,
    /// The missing evidence, if the user chose to commit without it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uncollected: Option<Vec<String>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MaintenanceRecord {
    pub action: MaintenanceAction,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

/// Each `snapshot` is the part of the resulting tree that its `changes` refer to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MaintenanceAction {
    ReplaceCheck {
        replacement: CheckReplacement,
        after: RecordedVerification,
    },
    /// Rewords or retires nodes. A reworded acceptance keeps its result and its checks.
    EditRequirements {
        changes: Vec<RequirementChange>,
        snapshot: RequirementTree,
    },
    DismissFinding(Finding),
    /// `changes` revert the round's own. `findings` are those that its validations left open.
    AbandonRound {
        changes: Vec<RequirementChange>,
        snapshot: RequirementTree,
        findings: Vec<Finding>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confirmation {
    pub version: String,
    pub by: ConfirmationSource,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ConfirmationSource {
    #[serde(rename = "person")]
    User,
    /// Confirmed by `--confirm any`, possibly without anyone reading the proposal.
    Flag,
}

/// A batch or a command run, taken from the journal.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedOperation {
    pub id: String,
    pub text: String,
    pub result: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<RelPath>,
}

/// The net change to one file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedFileChange {
    pub path: RelPath,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<RelPath>,
    pub before: Option<Hash>,
    pub after: Option<Hash>,
    pub lines_added: usize,
    pub lines_removed: usize,
}

impl From<&FileChange> for RecordedFileChange {
    fn from(change: &FileChange) -> Self {
        Self {
            path: change.path.clone(),
            from: change.from.clone(),
            before: change.before.map(|version| version.hash),
            after: change.after.map(|version| version.hash),
            lines_added: change.lines_added,
            lines_removed: change.lines_removed,
        }
    }
}
