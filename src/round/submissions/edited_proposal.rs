//! A proposal as TOML that the user can edit. It has the form of the model's submission, and
//! passes the same validation.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::validation_errors::collect_non_blank;
use crate::round::{
    Analysis, CitableSources, Design, DesignItem, Draft, EditDraftArgs, Event, FileAccess, Id,
    IdKind, Project, RequirementChange, Round, Specification, Stage, SubmittedDesign,
    SubmittedSpecification, ValidationErrors, Verification, VerificationMethod, WorkItem,
};
use crate::verify::Criterion;

const HEADER: &str = "# Save and quit to see the new version. Quit without a change to go back.\n";

#[derive(Deserialize)]
struct EditedAnalysis {
    #[serde(default)]
    assumptions: Vec<String>,
}

/// Formats the pending proposal of `round` for an editor.
pub(crate) fn format_editable_proposal(round: &Round) -> String {
    if let Some(text) = &round.attempt.rejected_edit {
        return text.clone();
    }
    let assumptions = round.analysis(round.stage()).assumptions;
    let fields = match round.stage() {
        Stage::Specification => convert_specification(&round.specification, &assumptions),
        _ => convert_design(&round.design, &assumptions),
    };
    // TOML can represent every JSON object that has no null.
    toml::to_string(&fields).map(|text| format!("{HEADER}{text}")).unwrap_or_default()
}

/// Returns the events that replace the pending proposal of `round` with the edited `text`.
pub(crate) fn validate_edited_proposal(
    text: &str,
    round: &Round,
    project: &Project,
    files: &dyn FileAccess,
    validate_criterion: &dyn Fn(Criterion) -> Result<Criterion, String>,
) -> Result<Vec<Event>, ValidationErrors> {
    let assumptions = collect_non_blank(&parse_toml::<EditedAnalysis>(text)?.assumptions);
    let mut analysis = Analysis { assumptions, ..round.analysis(round.stage()) };
    if round.stage() == Stage::Solution {
        let design: SubmittedDesign = parse_toml(text)?;
        // Only the model must read a file before it plans to modify it.
        let paths = design.list_object_paths().filter_map(|path| files.resolve_path(path));
        let sources = CitableSources {
            files,
            read_paths: &paths.collect(),
            shown_paths: &BTreeSet::new(),
            has_user_message: true,
        };
        let accepted = design.validate(round, project, &sources, validate_criterion)?;
        return Ok(vec![Event::AnalysisAccepted(analysis), accepted]);
    }
    let edits: EditDraftArgs = parse_toml(text)?;
    let (draft, _) = edits.apply_edits(Draft::new(round.ids.clone()), round.name, project)?;
    let base = &project.requirements.objects;
    analysis.affects.extend(draft.edited.keys().filter(|&&id| base.get(id).is_some()));
    let mut events = vec![Event::AnalysisAccepted(analysis), Event::DraftEdited(draft)];
    let mut edited_round = round.clone();
    events.iter().for_each(|event| edited_round.apply_event(event));
    events.push(parse_toml::<SubmittedSpecification>(text)?.validate(&edited_round, project)?);
    Ok(events)
}

fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T, ValidationErrors> {
    toml::from_str(text).map_err(|error| ValidationErrors::from_message(error.to_string()))
}

fn convert_specification(specification: &Specification, assumptions: &[String]) -> Value {
    let Specification { summary, changes, work, targets } = specification;
    let find_change = |id: Id| changes.iter().find(|change| change.node().id == id);
    // An edit allocates the IDs of new nodes again, so those are named by a `ref`.
    let format_name = |id: Id| match find_change(id) {
        Some(RequirementChange::Add { .. }) => format!("new-{id}"),
        _ => id.to_string(),
    };
    let convert_change = |change: &RequirementChange| {
        let node = change.node();
        let name = format_name(node.id);
        let parent = node.parent.map(format_name).unwrap_or_default();
        match change {
            RequirementChange::Add { .. } => json!({
                "op": "add", "kind": node.id.kind(), "ref": name, "parent": parent, "text": node.text,
            }),
            RequirementChange::Update { .. } => {
                json!({"op": "update", "id": name, "parent": parent, "text": node.text})
            }
            RequirementChange::Retire { .. } => json!({"op": "retire", "id": name}),
        }
    };
    // A node is retired after the children that move away from it, or that retire with it.
    let (retirements, others): (Vec<_>, Vec<_>) =
        changes.iter().partition(|change| change.is_retirement());
    let edits = others.into_iter().chain(retirements.into_iter().rev()).map(convert_change);
    let convert_work_item = |item: &WorkItem| {
        let (acceptance, criteria): (Vec<_>, Vec<_>) = (targets.iter())
            .filter(|target| item.targets.contains(&target.id))
            .partition(|target| target.id.kind() == IdKind::Acceptance);
        json!({
            "text": item.text,
            "acceptance": Vec::from_iter(acceptance.iter().map(|target| format_name(target.id))),
            "criteria": Vec::from_iter(criteria.iter().map(|target| &target.text)),
        })
    };
    json!({
        "summary": summary,
        "assumptions": assumptions,
        "edits": Vec::from_iter(edits),
        "work": Vec::from_iter(work.iter().map(convert_work_item)),
    })
}

fn convert_design(design: &Design, assumptions: &[String]) -> Value {
    let convert_item = |item: &DesignItem| {
        let dependencies = design.items.iter().filter(|other| item.after.contains(&other.id));
        json!({
            "ref": item.name, "text": item.text, "work": item.work, "paths": item.paths,
            "after": Vec::from_iter(dependencies.map(|other| &other.name)),
        })
    };
    let convert_verification = |verification: &Verification| {
        let Verification { text, targets, responsibility, method, .. } = verification;
        let (key, value) = match method {
            VerificationMethod::Check(criterion) => ("check", json!(criterion)),
            VerificationMethod::Procedure(procedure) => ("procedure", json!(procedure)),
        };
        json!({"text": text, "targets": targets, "responsibility": responsibility, key: value})
    };
    json!({
        "summary": design.summary,
        "assumptions": assumptions,
        "constraints": design.constraints,
        "objects": design.objects,
        "items": Vec::from_iter(design.items.iter().map(convert_item)),
        "verifications": Vec::from_iter(design.verifications.iter().map(convert_verification)),
    })
}
