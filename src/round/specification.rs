//! The result of Specification: the requirement changes, work items and targets of a round.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Id, RequirementChange, RequirementNode, RoundName};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Specification {
    pub summary: String,
    pub changes: Vec<RequirementChange>,
    pub work: Vec<WorkItem>,
    /// The acceptance and one-off criteria that `work` refers to, sorted by ID.
    pub targets: Vec<Target>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkItem {
    pub id: Id,
    pub text: String,
    pub targets: BTreeSet<Id>,
}

/// A condition that must hold at the end of the round: an acceptance or a one-off criterion.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub id: Id,
    pub text: String,
    /// The round that allocated `id`.
    pub origin: RoundName,
}

impl From<&RequirementNode> for Target {
    fn from(node: &RequirementNode) -> Self {
        Self { id: node.id, text: node.text.clone(), origin: node.origin }
    }
}

impl Specification {
    pub fn target_ids(&self) -> BTreeSet<Id> {
        self.targets.iter().map(|target| target.id).collect()
    }

    pub fn work_ids(&self) -> BTreeSet<Id> {
        self.work.iter().map(|work| work.id).collect()
    }
}
