//! Renders the project's requirements with their results, for the user and for the agent.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::artifacts::{ROUND_TABLE_HEADER, render_round_row};
use super::sections::render_findings;
use crate::round::{Document, Finding, Id, IdKind, Line, Project, RequirementNode, Specification};
use crate::text_format::{format_count, truncate_line};

// Limits on the size of one document for the agent.
const MAX_NODES: usize = 80;
const MAX_FINDINGS: usize = 20;
const MAX_ROUNDS: usize = 5;

const MAINTENANCE_USAGE: &[&str] =
    &["check ID 'command COMMAND'", "reword ID 'TEXT'", "retire ID", "dismiss ID --reason 'TEXT'"];

/// Renders all requirements, with the last result of each acceptance.
pub(crate) fn render_overview(project: &Project) -> Document {
    let tree = &project.requirements.objects;
    let acceptance: Vec<&RequirementNode> =
        tree.nodes().filter(|node| node.id.kind() == IdKind::Acceptance).collect();
    let passing_count = acceptance
        .iter()
        .filter_map(|node| project.find_last_result(node))
        .filter(|result| result.is_passing())
        .count();
    let title = format!(
        "Requirements · {passing_count} of {} verified when last checked",
        acceptance.len()
    );
    let placeholder = Line::new("There are none yet. `/round REQUEST` writes the first.");
    let document = Document::new(title)
        .with_section("No requirements", acceptance.is_empty().then_some(placeholder))
        .with_section("Open findings", render_findings(project.open_findings()));
    let actions = if acceptance.is_empty() { &[] } else { MAINTENANCE_USAGE };
    let actions = actions.iter().map(|&usage| Line::new(usage));
    project
        .add_requirements(document)
        .with_section("To change them, add an action to this command", actions)
}

/// Renders a size-limited summary of `project` as the input of an analysis.
pub(crate) fn render_digest(project: &Project) -> Document {
    let mut outline = project.requirements.objects.list_in_preorder();
    let mut title = "Requirements".to_owned();
    if outline.len() > MAX_NODES {
        title = format!("Features (`find_requirements` searches all {} objects)", outline.len());
        outline.retain(|(_, node)| node.id.kind() <= IdKind::Feature);
    }
    let latest_rounds = project.validation.rounds.iter().rev().take(MAX_ROUNDS);
    let round_rows = latest_rounds.map(render_round_row);
    // Each conflict takes two lines.
    let conflicts = project.requirements.render_merge_conflicts().take(2 * MAX_FINDINGS);
    Document::new("The project so far")
        .with_section("Requirements", outline.is_empty().then(|| Line::new("There are none yet.")))
        .with_section(title, render_truncated_outline(project, &outline))
        .with_section("Changed on two branches; an `update` or `retire` settles each", conflicts)
        .with_section("Open findings", render_findings_digest(project))
        .with_table(
            "Latest rounds (`find_requirements` searches their reports)",
            ROUND_TABLE_HEADER,
            round_rows,
        )
}

/// Renders a limited number of the acceptance that `specification` leaves in force, each with its
/// checks. Those of the features that it touches come first.
pub(super) fn render_earlier_acceptance(
    project: &Project,
    specification: &Specification,
) -> Vec<Line> {
    let tree = &project.requirements.objects;
    let touched = tree.select_with_ancestors(specification.target_ids());
    let mut nodes: Vec<&RequirementNode> = project
        .list_earlier_acceptance(specification)
        .filter_map(|result| tree.get(result.target.id))
        .collect();
    nodes.sort_by_cached_key(|node| {
        let shared = tree.ancestors(node.id).filter(|ancestor| touched.get(ancestor.id).is_some());
        Reverse(shared.count())
    });
    let outline: Vec<_> = nodes.into_iter().map(|node| (0, node)).collect();
    render_truncated_outline(project, &outline)
}

/// Renders a limited number of open findings, the most severe and then the newest first.
pub(crate) fn render_findings_digest(project: &Project) -> Vec<Line> {
    let mut findings: Vec<&Finding> = project.open_findings().collect();
    findings.sort_by_key(|finding| (finding.severity, Reverse(finding.id)));
    findings
        .iter()
        .take(MAX_FINDINGS)
        .map(|finding| Line::with_id(finding.id, truncate_line(&finding.to_string(), 400)))
        .chain(render_omitted_count(findings.len(), MAX_FINDINGS))
        .collect()
}

/// Renders the nodes and findings whose ID is `query`, or whose text contains all of its words.
/// Each matching node is shown with its ancestors and descendants.
pub(crate) fn search_requirements(project: &Project, query: &str) -> Document {
    let tree = &project.requirements.objects;
    let query_id = query.parse::<Id>().ok();
    let words: Vec<String> = query.split_whitespace().map(str::to_lowercase).collect();
    let is_match = |id: Id, text: &str| match query_id {
        Some(query_id) => id == query_id,
        None => {
            let text = text.to_lowercase();
            words.iter().all(|word| text.contains(word))
        }
    };
    let matching_ids: BTreeSet<Id> =
        tree.nodes().filter(|node| is_match(node.id, &node.text)).map(|node| node.id).collect();
    let subtree_ids = tree
        .nodes()
        .map(|node| node.id)
        .filter(|&id| tree.ancestors(id).any(|ancestor| matching_ids.contains(&ancestor.id)));
    let selection = tree.select_with_ancestors(subtree_ids);
    let outline = selection.list_in_preorder();
    let findings =
        project.validation.findings.iter().filter(|finding| is_match(finding.id, &finding.text));
    Document::new(format!("Found {}", format_count(matching_ids.len(), "requirement object")))
        .with_section("Requirements", render_truncated_outline(project, &outline))
        .with_section("Findings", render_findings(findings.take(MAX_FINDINGS)))
}

fn render_truncated_outline(project: &Project, outline: &[(usize, &RequirementNode)]) -> Vec<Line> {
    outline
        .iter()
        .take(MAX_NODES)
        .flat_map(|&(depth, node)| project.render_node(node, depth))
        .chain(render_omitted_count(outline.len(), MAX_NODES))
        .collect()
}

fn render_omitted_count(total_count: usize, max_count: usize) -> Option<Line> {
    (total_count > max_count).then(|| Line::new(format!("and {} more", total_count - max_count)))
}
