//! Renders a round's state for the agent's prompt.

use super::project::render_earlier_acceptance;
use super::sections::{
    render_answers, render_bullets, render_changed_tree, render_facts, render_findings,
    render_paragraph, render_plan, render_recorded_checks, render_replacements, render_targets,
    render_verifications, render_work_items,
};
use crate::round::{Document, IdKind, Line, Project, RequirementNode, Round, Stage};

/// Renders everything decided or found in `round` so far, for an agent whose history may be empty.
pub(crate) fn render_state_summary(round: &Round, project: &Project) -> Document {
    let tree = &project.requirements.objects;
    let mut document = Document::new(format!("Round {}", round.name))
        .with_section("Request", render_paragraph(round.request()))
        .with_section("The user's answers", render_answers(&round.answers));
    if !round.records.is_empty() {
        document = add_specification(document, round, project);
    }
    let open_findings = round.findings.iter().filter(|finding| finding.is_open());
    document = document.with_section("Open findings of this round", render_findings(open_findings));
    if round.stage() == Stage::Specification {
        let draft = &round.draft;
        let lines = render_changed_tree(&draft.apply_to_tree(tree), &draft.list_changes(tree));
        return document.with_section("Your draft so far", lines);
    } else if round.stage() == Stage::Solution {
        let earlier = render_earlier_acceptance(project, &round.specification);
        document =
            document.with_section("Earlier acceptance, whose checks must still pass", earlier);
    }

    let design = &round.design;
    if design.items.is_empty() {
        return document;
    }
    let analysis = round.analysis(Stage::Solution);
    document = document
        .with_section("Facts about the code before the round", render_facts(&analysis))
        .with_section("Design", render_paragraph(&design.summary))
        .with_section("Assumptions of the design", render_bullets(&analysis.assumptions))
        .with_section("Constraints", render_bullets(&design.constraints))
        .with_section("Plan", render_plan(design))
        .with_section("Verifications", render_verifications(&design.verifications))
        .with_section("Replaced checks of earlier acceptance", render_replacements(design))
        .with_section(
            "Collected checks, also required",
            render_verifications(&round.collected_checks),
        )
        .with_section("Paths that the user added", render_bullets(&round.extra_paths));
    if round.stage() != Stage::Validation {
        return document;
    }
    // Omit each report's `note`, so that the implementer's claims do not bias Validation.
    let statuses =
        round.item_reports.iter().map(|report| Line::with_id(report.id, report.status.to_string()));
    document.with_section("Handed over as", statuses)
}

fn add_specification(document: Document, round: &Round, project: &Project) -> Document {
    let specification = &round.specification;
    let target_tree =
        project.requirements.objects.select_with_ancestors(specification.target_ids());
    let ancestors = target_tree.nodes().filter(|node| node.id.kind() != IdKind::Acceptance);
    let retirements = round.committed_changes.iter().filter(|change| change.is_retirement());
    let render_node = |node: &RequirementNode| Line::with_id(node.id, &node.text);
    let targets = specification.targets.iter().flat_map(|target| {
        let before = project.get_last_verifications(target.id);
        render_targets([target]).chain(render_recorded_checks("was checked by ", before, 1))
    });
    let assumptions = round.analysis(Stage::Specification).assumptions;
    document
        .with_section("Confirmed specification", render_paragraph(&specification.summary))
        .with_section("Confirmed assumptions", render_bullets(assumptions))
        .with_section("Requirements", ancestors.map(render_node))
        .with_section("Retired", retirements.map(|change| render_node(change.node())))
        .with_section("Work", render_work_items(&specification.work))
        .with_section("Targets", targets)
}
