//! The arguments of `submit_specification`.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::round::{
    Event, Id, IdKind, Project, RequirementChange, RequirementTree, Round, Specification, Stage,
    Target, ValidationErrors, WorkItem,
};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
pub struct SubmittedSpecification {
    summary: String,
    work: Vec<SubmittedWorkItem>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
struct SubmittedWorkItem {
    text: String,
    /// ACC IDs or refs
    #[schemars(default)]
    acceptance: Vec<String>,
    /// One-off completion conditions
    #[schemars(default)]
    criteria: Vec<String>,
}

impl SubmittedSpecification {
    /// Validates the work items together with `round`'s draft.
    pub fn validate(self, round: &Round, project: &Project) -> Result<Event, ValidationErrors> {
        let draft = &round.draft;
        let base = &project.requirements.objects;
        let tree = draft.apply_to_tree(base);
        let mut errors = ValidationErrors::default();
        let mut specification = Specification {
            summary: errors.require_text(&self.summary, "`summary`"),
            changes: draft.list_changes(base),
            ..Specification::default()
        };
        if self.work.is_empty() {
            errors.push("`work` is empty: name what this round will do");
        }
        let mut ids = draft.ids.clone();
        let mut committed = list_committed_entries(round);
        let mut assign_id = |kind: IdKind, text: &str| {
            let same = committed
                .extract_if(.., |(id, earlier_text)| id.kind() == kind && *earlier_text == text)
                .next();
            same.map_or_else(|| ids.allocate(kind), |(id, _)| id)
        };
        for (number, work_item) in (1..).zip(&self.work) {
            let label = format!("work item {number}");
            let mut targets = Vec::new();
            for name in &work_item.acceptance {
                let id = draft.resolve_id(name).filter(|id| id.kind() == IdKind::Acceptance);
                match id.and_then(|id| tree.get(id)) {
                    Some(node) => targets.push(Target::from(node)),
                    None => errors.push(format!("{label}: `{name}` is no acceptance in the draft")),
                }
            }
            for criterion in &work_item.criteria {
                let text = errors.require_text(criterion, format_args!("a criterion of {label}"));
                let id = assign_id(IdKind::Criterion, &text);
                targets.push(Target { id, text, origin: round.name });
            }
            if work_item.acceptance.is_empty() && work_item.criteria.is_empty() {
                errors.push(format!("{label} has no target: give `acceptance` or `criteria`"));
            }
            let text = errors.require_text(&work_item.text, format_args!("the text of {label}"));
            specification.work.push(WorkItem {
                id: assign_id(IdKind::Work, &text),
                text,
                targets: targets.iter().map(|target| target.id).collect(),
            });
            specification.targets.append(&mut targets);
        }
        specification.targets.sort_by_key(|target| target.id);
        specification.targets.dedup_by_key(|target| target.id);

        validate_tree_structure(&tree, &mut errors);
        validate_changes(&specification, base, round, &mut errors);
        errors.into_result(Event::SpecificationAccepted(specification))
    }
}

/// Lists the work items and targets that a Record of `round` holds. A revised specification keeps
/// the ID of each one whose text is unchanged.
fn list_committed_entries(round: &Round) -> Vec<(Id, &str)> {
    let Specification { work, targets, .. } = &round.specification;
    let work = work.iter().map(|item| (item.id, item.text.as_str()));
    let targets = targets.iter().map(|target| (target.id, target.text.as_str()));
    work.chain(targets).filter(|&(id, _)| round.ids.contains(id)).collect()
}

/// Requires every leaf of `tree` to be an acceptance.
fn validate_tree_structure(tree: &RequirementTree, errors: &mut ValidationErrors) {
    let parent_ids: BTreeSet<Id> = tree.nodes().filter_map(|node| node.parent).collect();
    for leaf in tree.nodes().filter(|node| !parent_ids.contains(&node.id)) {
        let child_kind = match leaf.id.kind() {
            IdKind::Domain => "feature",
            IdKind::Feature => "requirement",
            IdKind::Requirement => "acceptance",
            _ => continue,
        };
        errors.push(format!("{} has no {child_kind}: add one, or retire it", leaf.id));
    }
}

/// Requires each acceptance that `round` adds or updates to be a target, and each node that it
/// updates or retires to be in a subtree that the analysis lists in `affects`.
fn validate_changes(
    specification: &Specification,
    base: &RequirementTree,
    round: &Round,
    errors: &mut ValidationErrors,
) {
    let target_ids = specification.target_ids();
    let affected_ids = round.analysis(Stage::Specification).affects;
    let drafted_ids: BTreeSet<Id> =
        specification.changes.iter().map(|change| change.node().id).collect();
    let changes = round.committed_changes.iter().chain(&specification.changes);
    for change in RequirementChange::compose(changes) {
        let id = change.node().id;
        let is_in_draft = drafted_ids.contains(&id);
        let is_current = !change.is_retirement() && (is_in_draft || base.get(id).is_some());
        if id.kind() == IdKind::Acceptance && is_current && !target_ids.contains(&id) {
            errors.push(format!("{id} is new or changed, so a work item must name it"));
        }
        let is_declared = base.ancestors(id).any(|node| affected_ids.contains(&node.id));
        if is_in_draft && !is_declared && !matches!(change, RequirementChange::Add { .. }) {
            errors.push(format!(
                "{id} changes, but the analysis does not name it in `affects`: revert it with \
                 `update`, or call `submit_analysis` again"
            ));
        }
    }
}
