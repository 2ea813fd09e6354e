//! The result of Solution: the implementation plan, and the verifications of each target.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Id, Stage, Target};
use crate::verify::Criterion;
use crate::workspace::RelPath;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Design {
    pub summary: String,
    pub objects: Vec<DesignObject>,
    pub constraints: Vec<String>,
    /// Sorted so that each item follows its dependencies.
    pub items: Vec<DesignItem>,
    pub verifications: Vec<Verification>,
    /// The earlier acceptance that is no target of the round, and that `verifications` name.
    #[serde(rename = "replaced", default, skip_serializing_if = "Vec::is_empty")]
    pub replacements: Vec<CheckReplacement>,
}

/// A verification without the fields that are specific to the round that designed it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedVerification {
    pub id: Id,
    #[serde(flatten)]
    pub method: VerificationMethod,
}

/// An acceptance whose verifications are replaced, and the ones that it had.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckReplacement {
    pub target: Target,
    pub before: Vec<RecordedVerification>,
}

/// A check that Validation collected, and that the user agreed to withdraw.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WithdrawnCheck {
    pub verification: Verification,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DesignObject {
    pub path: RelPath,
    pub change: ObjectChange,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ObjectChange {
    Add,
    Modify,
    Remove,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DesignItem {
    pub id: Id,
    #[serde(rename = "ref")]
    pub name: String,
    pub text: String,
    /// The work items that this item implements.
    pub work: BTreeSet<Id>,
    /// The files, directories and globs that this item may change.
    pub paths: Vec<String>,
    /// The items that this item depends on.
    pub after: BTreeSet<Id>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verification {
    pub id: Id,
    pub text: String,
    pub targets: BTreeSet<Id>,
    /// The stages that must produce the evidence.
    pub responsibility: Responsibility,
    #[serde(flatten)]
    pub method: VerificationMethod,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Responsibility {
    Implementation,
    Validation,
    Both,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum VerificationMethod {
    /// A criterion that Surety evaluates.
    Check(Criterion),
    /// Steps that the agent performs and reports as an observation.
    Procedure(String),
}

impl VerificationMethod {
    pub fn criterion(&self) -> Option<&Criterion> {
        match self {
            Self::Check(criterion) => Some(criterion),
            Self::Procedure(_) => None,
        }
    }
}

impl fmt::Display for VerificationMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Check(criterion) => criterion.fmt(f),
            Self::Procedure(text) => write!(f, "observe: {text}"),
        }
    }
}

impl Verification {
    pub fn criterion(&self) -> Option<&Criterion> {
        self.method.criterion()
    }

    /// Whether `stage` must itself produce the evidence.
    pub(crate) fn is_assigned_to(&self, stage: Stage) -> bool {
        match self.responsibility {
            Responsibility::Implementation => stage == Stage::Implementation,
            Responsibility::Validation => stage == Stage::Validation,
            Responsibility::Both => true,
        }
    }
}

impl Design {
    pub(crate) fn collect_paths(&self) -> BTreeSet<&String> {
        self.items.iter().flat_map(|item| &item.paths).collect()
    }

    pub(crate) fn list_verifications_for(&self, target: Id) -> impl Iterator<Item = &Verification> {
        self.verifications.iter().filter(move |verification| verification.targets.contains(&target))
    }

    pub(crate) fn replaces_checks_of(&self, acceptance: Id) -> bool {
        self.replacements.iter().any(|replacement| replacement.target.id == acceptance)
    }

    pub fn item_ids(&self) -> BTreeSet<Id> {
        self.items.iter().map(|item| item.id).collect()
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = Id> {
        let verifications = self.verifications.iter().map(|verification| verification.id);
        self.items.iter().map(|item| item.id).chain(verifications)
    }
}
