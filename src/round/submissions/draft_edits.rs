//! The arguments of `edit_draft`.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::round::id::format_ids;
use crate::round::{
    Draft, Id, IdKind, Project, RequirementNode, RequirementTree, Round, RoundName,
    ValidationErrors,
};

#[derive(Debug, Deserialize, JsonSchema)]
pub struct EditDraftArgs {
    #[serde(default)]
    #[schemars(!default)]
    edits: Vec<DraftEdit>,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct DraftEdit {
    op: EditOperation,
    #[schemars(with = "Option<String>", extend("enum" = IdKind::TREE_LEVELS))]
    kind: Option<IdKind>,
    /// Your own name for a new object
    #[serde(rename = "ref")]
    name: Option<String>,
    /// An ID or an earlier ref
    parent: Option<String>,
    id: Option<String>,
    text: Option<String>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum EditOperation {
    Add,
    Update,
    Retire,
}

impl EditDraftArgs {
    /// Applies all edits or none to a copy of `round`'s draft. Returns the new draft and one
    /// result line for each edit.
    pub fn apply_to_draft(
        self,
        round: &Round,
        project: &Project,
    ) -> Result<(Draft, Vec<String>), ValidationErrors> {
        if self.edits.is_empty() {
            return Err(ValidationErrors::from_message("`edits` is empty"));
        }
        self.apply_edits(round.draft.clone(), round.name, project)
    }

    pub(super) fn apply_edits(
        self,
        draft: Draft,
        round: RoundName,
        project: &Project,
    ) -> Result<(Draft, Vec<String>), ValidationErrors> {
        let base = &project.requirements.objects;
        let mut editor = DraftEditor { tree: draft.apply_to_tree(base), draft, base, round };
        let mut result_lines = Vec::new();
        let mut errors = ValidationErrors::default();
        for (number, edit) in (1..).zip(&self.edits) {
            let result = match edit.op {
                EditOperation::Add => editor.add_node(edit),
                EditOperation::Update => editor.update_node(edit),
                EditOperation::Retire => editor.retire_subtree(edit),
            };
            match result {
                Ok(line) => result_lines.push(line),
                Err(error) => errors.push(format!("edit {number}: {error}")),
            }
        }
        errors.into_result((editor.draft, result_lines))
    }
}

struct DraftEditor<'a> {
    draft: Draft,
    /// `base` with `draft` applied, kept in sync with `draft`.
    tree: RequirementTree,
    base: &'a RequirementTree,
    round: RoundName,
}

impl DraftEditor<'_> {
    fn add_node(&mut self, edit: &DraftEdit) -> Result<String, String> {
        let kind = edit
            .kind
            .filter(|kind| IdKind::TREE_LEVELS.contains(kind))
            .ok_or("`kind` must be domain, feature, requirement or acceptance")?;
        let id = self.draft.ids.allocate(kind);
        let name = trim_non_empty(&edit.name);
        if let Some(name) = name {
            // A `ref` takes precedence over an ID, so it must not shadow an existing node.
            if let Ok(existing) = self.find_node(name) {
                return Err(format!("the ref `{name}` already names {}", existing.id));
            }
            self.draft.refs.insert(name.to_owned(), id);
        }
        let parent = self.resolve_parent(kind, trim_non_empty(&edit.parent));
        let text = trim_non_empty(&edit.text);
        // Insert the node even if it is invalid, so that later edits report no follow-up errors.
        self.insert_node(RequirementNode {
            id,
            parent: parent.clone().unwrap_or_default(),
            text: text.unwrap_or_default().to_owned(),
            origin: self.round,
            merge_conflict: None,
        });
        parent?;
        text.ok_or("`text` is missing")?;
        Ok(name.map_or_else(|| format!("added {id}"), |name| format!("added {id} ({name})")))
    }

    fn update_node(&mut self, edit: &DraftEdit) -> Result<String, String> {
        // Updating a node that this draft retired restores the node and its retired ancestors.
        let id = trim_non_empty(&edit.id).and_then(|name| self.draft.resolve_id(name));
        for node in id.into_iter().flat_map(|id| self.base.ancestors(id)) {
            if self.tree.get(node.id).is_some() {
                break;
            }
            self.insert_node(node.clone());
        }
        let mut node = self.find_edit_target(edit)?.clone();
        let text = trim_non_empty(&edit.text);
        let parent = trim_non_empty(&edit.parent);
        text.or(parent).ok_or("give the new `text`, or a new `parent`")?;
        if let Some(text) = text {
            text.clone_into(&mut node.text);
        }
        if parent.is_some() {
            node.parent = self.resolve_parent(node.id.kind(), parent)?;
        }
        let result_line = format!("updated {}", node.id);
        self.insert_node(RequirementNode { merge_conflict: None, ..node });
        Ok(result_line)
    }

    fn retire_subtree(&mut self, edit: &DraftEdit) -> Result<String, String> {
        let root = self.find_edit_target(edit)?.id;
        let subtree: BTreeSet<Id> = self.tree.list_subtree(root).map(|node| node.id).collect();
        for &id in &subtree {
            self.tree.remove(id);
            self.draft.edited.insert(id, None);
        }
        Ok(format!("retired {}", format_ids(&subtree)))
    }

    /// Resolves `name` to the ID of a node that can be the parent of a node of `kind`.
    fn resolve_parent(&self, kind: IdKind, name: Option<&str>) -> Result<Option<Id>, String> {
        let parent = name.map(|name| self.find_node(name)).transpose()?.map(|node| node.id);
        let message = match (kind, parent.map(Id::kind)) {
            (IdKind::Domain, None)
            | (IdKind::Feature, None | Some(IdKind::Domain))
            | (IdKind::Requirement, Some(IdKind::Feature))
            | (IdKind::Acceptance, Some(IdKind::Requirement)) => return Ok(parent),
            (IdKind::Domain, _) => "a domain has no `parent`",
            (IdKind::Feature, _) => "the `parent` of a feature must be a domain, or be omitted",
            (IdKind::Requirement, _) => "the `parent` of a requirement must be a feature",
            _ => "the `parent` of an acceptance must be a requirement",
        };
        Err(message.to_owned())
    }

    fn find_edit_target(&self, edit: &DraftEdit) -> Result<&RequirementNode, String> {
        let name = trim_non_empty(&edit.id).or(trim_non_empty(&edit.name));
        self.find_node(name.ok_or("`id` is missing")?)
    }

    fn find_node(&self, name: &str) -> Result<&RequirementNode, String> {
        let node = self.draft.resolve_id(name).and_then(|id| self.tree.get(id));
        node.ok_or_else(|| format!("`{name}` is not an ID or a ref in the draft"))
    }

    fn insert_node(&mut self, node: RequirementNode) {
        self.draft.edited.insert(node.id, Some(node.clone()));
        self.tree.insert(node);
    }
}

/// Treats a blank `field` as absent: given a flat schema, many models fill unused fields with `""`.
fn trim_non_empty(field: &Option<String>) -> Option<&str> {
    field.as_deref().map(str::trim).filter(|text| !text.is_empty())
}
