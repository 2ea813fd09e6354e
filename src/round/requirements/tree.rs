//! The requirement tree. Its levels are domains (optional), features, requirements and acceptance.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::round::{Id, IdKind, LineMarker, RoundName};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequirementNode {
    pub id: Id,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Id>,
    pub text: String,
    /// The round that added the node.
    pub origin: RoundName,
    /// Describes a conflicting change from another branch, until a round updates or retires the
    /// node.
    #[serde(rename = "contested", default, skip_serializing_if = "Option::is_none")]
    pub merge_conflict: Option<String>,
}

/// One round's net change to one node.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "lowercase")]
pub enum RequirementChange {
    Add { after: RequirementNode },
    Update { before: RequirementNode, after: RequirementNode },
    Retire { before: RequirementNode },
}

impl RequirementChange {
    /// Returns the change from `before` to `after`, or `None` if they are equal.
    pub(crate) fn from_versions(
        before: Option<&RequirementNode>,
        after: Option<&RequirementNode>,
    ) -> Option<Self> {
        match (before.cloned(), after.cloned()) {
            (None, Some(after)) => Some(Self::Add { after }),
            (Some(before), None) => Some(Self::Retire { before }),
            (Some(before), Some(after)) if before != after => Some(Self::Update { before, after }),
            _ => None,
        }
    }

    /// Returns the net effect of the consecutive `changes`, in ID order.
    pub(crate) fn compose<'a>(changes: impl IntoIterator<Item = &'a Self>) -> Vec<Self> {
        let mut versions = BTreeMap::new();
        for change in changes {
            let (before, after) = change.versions();
            versions.entry(change.node().id).or_insert((before, None)).1 = after;
        }
        let versions = versions.into_values();
        versions.filter_map(|(before, after)| Self::from_versions(before, after)).collect()
    }

    /// The node before and after the change.
    pub(crate) fn versions(&self) -> (Option<&RequirementNode>, Option<&RequirementNode>) {
        match self {
            Self::Add { after } => (None, Some(after)),
            Self::Update { before, after } => (Some(before), Some(after)),
            Self::Retire { before } => (Some(before), None),
        }
    }

    /// The node after the change or, for a retirement, before it.
    pub(crate) fn node(&self) -> &RequirementNode {
        match self {
            Self::Add { after } | Self::Update { after, .. } => after,
            Self::Retire { before } => before,
        }
    }

    pub(crate) fn is_retirement(&self) -> bool {
        matches!(self, Self::Retire { .. })
    }

    pub(crate) fn marker(&self) -> LineMarker {
        match self {
            Self::Add { .. } => LineMarker::Added,
            Self::Update { .. } => LineMarker::Changed,
            Self::Retire { .. } => LineMarker::Retired,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Vec<RequirementNode>")]
pub struct RequirementTree(BTreeMap<Id, RequirementNode>);

impl RequirementTree {
    pub fn get(&self, id: Id) -> Option<&RequirementNode> {
        self.0.get(&id)
    }

    pub(crate) fn nodes(&self) -> impl ExactSizeIterator<Item = &RequirementNode> {
        self.0.values()
    }

    pub(in crate::round) fn insert(&mut self, node: RequirementNode) {
        self.0.insert(node.id, node);
    }

    pub(in crate::round) fn remove(&mut self, id: Id) {
        self.0.remove(&id);
    }

    /// Iterates over the node `id` and its ancestors, nearest first. The depth is bounded, so a
    /// parent cycle in a stored file cannot loop.
    pub fn ancestors(&self, id: Id) -> impl Iterator<Item = &RequirementNode> {
        std::iter::successors(self.get(id), |node| self.get(node.parent?))
            .take(IdKind::TREE_LEVELS.len())
    }

    /// Lists all nodes in depth-first pre-order, each with its depth.
    pub(crate) fn list_in_preorder(&self) -> Vec<(usize, &RequirementNode)> {
        let mut children: BTreeMap<Option<Id>, Vec<&RequirementNode>> = BTreeMap::new();
        for node in self.nodes() {
            children
                .entry(node.parent.filter(|id| self.0.contains_key(id)))
                .or_default()
                .push(node);
        }
        let mut take_children = |parent, depth| {
            children.remove(&parent).into_iter().flatten().rev().map(move |node| (depth, node))
        };
        let mut stack: Vec<_> = take_children(None, 0).collect();
        let mut outline = Vec::with_capacity(self.0.len());
        while let Some((depth, node)) = stack.pop() {
            outline.push((depth, node));
            stack.extend(take_children(Some(node.id), depth + 1));
        }
        outline
    }

    /// Returns the tree that consists of the nodes `ids` and their ancestors.
    pub(crate) fn select_with_ancestors(&self, ids: impl IntoIterator<Item = Id>) -> Self {
        ids.into_iter().flat_map(|id| self.ancestors(id)).cloned().collect()
    }

    /// Returns the part of this tree, which has `changes` applied, that is needed to apply or
    /// display them: the changed nodes, their parents and all ancestors.
    pub(crate) fn select_changed(&self, changes: &[RequirementChange]) -> Self {
        let nodes = changes.iter().map(RequirementChange::node);
        self.select_with_ancestors(nodes.flat_map(|node| [Some(node.id), node.parent]).flatten())
    }

    /// Whether `id` is `root` or one of its descendants. An ID outside the tree is its own root.
    pub(crate) fn is_in_subtree(&self, id: Id, root: Id) -> bool {
        id == root || self.ancestors(id).any(|ancestor| ancestor.id == root)
    }

    pub(crate) fn has_children(&self, id: Id) -> bool {
        id.kind() != IdKind::Acceptance && self.nodes().any(|node| node.parent == Some(id))
    }

    /// Lists the changes that turn this tree into `other`, in ID order.
    pub(crate) fn list_changes_to(&self, other: &Self) -> Vec<RequirementChange> {
        let ids: BTreeSet<Id> = self.0.keys().chain(other.0.keys()).copied().collect();
        let find_change = |id| RequirementChange::from_versions(self.get(id), other.get(id));
        ids.into_iter().filter_map(find_change).collect()
    }

    /// Iterates over the node `root` and its descendants.
    pub(crate) fn list_subtree(&self, root: Id) -> impl Iterator<Item = &RequirementNode> {
        self.nodes().filter(move |node| self.is_in_subtree(node.id, root))
    }
}

impl FromIterator<RequirementNode> for RequirementTree {
    fn from_iter<T: IntoIterator<Item = RequirementNode>>(nodes: T) -> Self {
        Self(nodes.into_iter().map(|node| (node.id, node)).collect())
    }
}

impl From<Vec<RequirementNode>> for RequirementTree {
    fn from(nodes: Vec<RequirementNode>) -> Self {
        nodes.into_iter().collect()
    }
}

/// Serializes as a list in ID order. A map with sorted keys would put `ACC-10` before `ACC-2`.
impl Serialize for RequirementTree {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.nodes())
    }
}
