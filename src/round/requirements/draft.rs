//! Unconfirmed edits to the requirement tree.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::round::{Id, IdAllocator, RequirementChange, RequirementNode, RequirementTree};

/// An overlay on the project's requirement tree. It stores only the edited nodes, so its size is
/// independent of the project's.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Draft {
    /// The new value of each edited node. `None` retires the node.
    pub(in crate::round) edited: BTreeMap<Id, Option<RequirementNode>>,
    /// The ID for each `ref`, the alias that the model gave to a node that it added.
    pub(in crate::round) refs: BTreeMap<String, Id>,
    pub(in crate::round) ids: IdAllocator,
}

impl Draft {
    pub(in crate::round) fn new(ids: IdAllocator) -> Self {
        Self { ids, ..Self::default() }
    }

    /// Returns a copy of `base` with the edits applied.
    pub(crate) fn apply_to_tree(&self, base: &RequirementTree) -> RequirementTree {
        let mut tree = base.clone();
        for (&id, node) in &self.edited {
            match node {
                Some(node) => tree.insert(node.clone()),
                None => tree.remove(id),
            }
        }
        tree
    }

    /// Lists the net changes to `base` in ID order.
    pub(crate) fn list_changes(&self, base: &RequirementTree) -> Vec<RequirementChange> {
        self.edited
            .iter()
            .filter_map(|(&id, after)| {
                RequirementChange::from_versions(base.get(id), after.as_ref())
            })
            .collect()
    }

    /// Looks up `name` as a `ref`, or else parses it as an ID.
    pub(in crate::round) fn resolve_id(&self, name: &str) -> Option<Id> {
        self.refs.get(name.trim()).copied().or_else(|| name.parse().ok())
    }
}
