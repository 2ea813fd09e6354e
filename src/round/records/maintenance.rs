//! Builds the Records of changes that the user makes without a model: maintaining the requirements, and
//! abandoning a round.

use crate::round::{
    CheckReplacement, Finding, Id, IdAllocator, IdKind, MaintenanceAction, MaintenanceRecord,
    Project, Record, RecordBody, RecordKind, RecordName, RecordedVerification, RequirementChange,
    RequirementNode, RequirementTree, Round, RoundName, VerificationMethod,
};
use crate::verify::Criterion;

/// A change to the project that the user asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum MaintenanceRequest {
    ReplaceCheck(Id, Criterion),
    Reword(Id, String),
    Retire(Id),
    Dismiss(Id),
}

/// Builds the Record that carries out `request`, or returns why `project` does not allow it.
pub(crate) fn build_maintenance_record(
    request: MaintenanceRequest,
    reason: &str,
    project: &Project,
) -> Result<Record, String> {
    let reason = reason.trim().to_owned();
    let mut ids = project.compute_highest_ids();
    let action = match request {
        MaintenanceRequest::ReplaceCheck(id, criterion) => {
            build_check_replacement(id, criterion, project, &mut ids)?
        }
        MaintenanceRequest::Reword(id, text) => {
            build_edit(project, reword_node(id, &text, project)?)
        }
        MaintenanceRequest::Retire(id) => build_edit(project, retire_subtree(id, project)?),
        MaintenanceRequest::Dismiss(id) => {
            let finding = project.open_findings().find(|finding| finding.id == id);
            let finding = finding.ok_or_else(|| format!("{id} is not an open finding"))?;
            if reason.is_empty() {
                return Err(format!("say why {id} is dismissed, with --reason"));
            }
            MaintenanceAction::DismissFinding(finding.clone())
        }
    };
    // The directory sorts next to the latest round, and uses up no round number.
    let name = RoundName::random(project.find_last_round_number());
    Ok(Record {
        allocated_ids: ids.list_allocated_since(&project.compute_highest_ids()),
        highest_ids: ids,
        ..create_record(name, MaintenanceRecord { action, reason }, project)
    })
}

/// Builds the Record that restores the requirements from before `round`.
pub(crate) fn build_abandonment_record(round: &Round, project: &Project) -> Record {
    let tree = revert_changes(&round.committed_changes, project);
    let changes = project.requirements.objects.list_changes_to(&tree);
    let mut findings = round.list_reported_findings();
    findings.retain(Finding::is_open);
    let allocated_ids: Vec<Id> = findings.iter().map(|finding| finding.id).collect();
    let mut highest_ids = project.compute_highest_ids();
    allocated_ids.iter().for_each(|&id| highest_ids.reserve(id));
    let snapshot = tree.select_changed(&changes);
    let action = MaintenanceAction::AbandonRound { changes, snapshot, findings };
    Record {
        builds_on: round.records.last().map(|&(_, hash)| hash),
        allocated_ids,
        highest_ids,
        ..create_record(round.name, MaintenanceRecord { action, reason: String::new() }, project)
    }
}

fn create_record(round: RoundName, body: MaintenanceRecord, project: &Project) -> Record {
    Record {
        name: RecordName { round, kind: RecordKind::Maintenance, revision: 1 },
        sequence: project.compute_next_sequence(),
        builds_on: project.find_latest_record().map(|entry| entry.hash),
        allocated_ids: Vec::new(),
        highest_ids: IdAllocator::default(),
        user_answers: Vec::new(),
        body: RecordBody::Maintenance(body),
    }
}

fn find_node(id: Id, project: &Project) -> Result<&RequirementNode, String> {
    project.requirements.objects.get(id).ok_or_else(|| format!("the requirements have no {id}"))
}

fn build_check_replacement(
    id: Id,
    criterion: Criterion,
    project: &Project,
    ids: &mut IdAllocator,
) -> Result<MaintenanceAction, String> {
    let node = find_node(id, project)?;
    if id.kind() != IdKind::Acceptance {
        return Err(format!("{id} is not an acceptance, so it has no check"));
    }
    let result = project
        .find_last_result(node)
        .ok_or_else(|| format!("{id} is not built. The round that builds it gives it a check"))?;
    Ok(MaintenanceAction::ReplaceCheck {
        replacement: CheckReplacement { target: node.into(), before: result.verifications.clone() },
        after: RecordedVerification {
            id: ids.allocate(IdKind::Verification),
            method: VerificationMethod::Check(criterion),
        },
    })
}

fn build_edit(project: &Project, tree: RequirementTree) -> MaintenanceAction {
    let changes = project.requirements.objects.list_changes_to(&tree);
    MaintenanceAction::EditRequirements { snapshot: tree.select_changed(&changes), changes }
}

fn reword_node(id: Id, text: &str, project: &Project) -> Result<RequirementTree, String> {
    let node = find_node(id, project)?;
    let reworded =
        RequirementNode { text: text.trim().to_owned(), merge_conflict: None, ..node.clone() };
    if reworded.text.is_empty() {
        return Err(format!("the new text of {id} is empty"));
    } else if reworded == *node {
        return Err(format!("{id} already has that text"));
    }
    let mut tree = project.requirements.objects.clone();
    tree.insert(reworded);
    Ok(tree)
}

/// Removes `root`, its descendants, and each ancestor that is left without a child.
fn retire_subtree(root: Id, project: &Project) -> Result<RequirementTree, String> {
    find_node(root, project)?;
    let base = &project.requirements.objects;
    let mut tree = base.clone();
    base.list_subtree(root).for_each(|node| tree.remove(node.id));
    for ancestor in base.ancestors(root) {
        if !tree.has_children(ancestor.id) {
            tree.remove(ancestor.id);
        }
    }
    Ok(tree)
}

/// Returns the project's tree with `changes` reverted. A node that another round has since
/// changed, built or extended is left as it is.
fn revert_changes(changes: &[RequirementChange], project: &Project) -> RequirementTree {
    let mut tree = project.requirements.objects.clone();
    let has_parent = |tree: &RequirementTree, node: &RequirementNode| {
        node.parent.is_none_or(|parent| tree.get(parent).is_some())
    };
    // `changes` is sorted from root to leaf, so parents are restored first and removed last.
    for change in changes {
        if let RequirementChange::Retire { before } = change
            && tree.get(before.id).is_none()
            && has_parent(&tree, before)
        {
            tree.insert(before.clone());
        }
    }
    for change in changes.iter().rev() {
        let (before, Some(after)) = change.versions() else { continue };
        let has_new_text = before.is_none_or(|before| before.text != after.text);
        let is_built = has_new_text && project.find_last_result(after).is_some();
        match before {
            _ if is_built || tree.get(after.id) != Some(after) => {}
            Some(before) if has_parent(&tree, before) => tree.insert(before.clone()),
            None if !tree.has_children(after.id) => tree.remove(after.id),
            _ => {}
        }
    }
    tree
}
