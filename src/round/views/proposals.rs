//! Builds the proposals that the user confirms at the end of Specification and of Solution.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::sections::{
    render_answers, render_bullets, render_changed_tree, render_facts, render_marked_tree,
    render_objects, render_paragraph, render_plan, render_replacements, render_target_checks,
    render_targets, render_verifications, render_work_items,
};
use crate::round::id::format_ids;
use crate::round::{
    Document, EvidencePurpose, Id, IdKind, Line, Project, Proposal, Round, Stage, Target,
    format_editable_proposal,
};
use crate::text_format::format_count;
use crate::workspace::Hash;

/// More commands of earlier acceptance than this get a section of their own, so that the design
/// stays in view.
const MAX_LEADING_EARLIER_COMMANDS: usize = 5;

/// Builds the proposal for `round`'s specification. The text of each acceptance appears once.
pub(crate) fn build_specification_proposal(round: &Round, project: &Project) -> Proposal {
    let specification = &round.specification;
    let analysis = round.analysis(Stage::Specification);
    let tree = round.draft.apply_to_tree(&project.requirements.objects);
    let changed_ids: BTreeSet<Id> =
        specification.changes.iter().map(|change| change.node().id).collect();
    let (changed_targets, other_targets): (Vec<&Target>, Vec<&Target>) =
        specification.targets.iter().partition(|target| changed_ids.contains(&target.id));
    let changed_conditions = (!changed_targets.is_empty()).then(|| {
        let ids = format_ids(changed_targets.iter().map(|target| &target.id));
        Line::new(format!("{ids}, as stated under Changes"))
    });
    let conditions = changed_conditions.into_iter().chain(render_targets(other_targets));
    let target_ids = specification.target_ids();
    let other_acceptance = (tree.nodes().map(|node| node.id))
        .filter(|id| id.kind() == IdKind::Acceptance && !target_ids.contains(id));
    let other_requirements = tree.select_with_ancestors(other_acceptance);
    let document = Document::default()
        .with_section("Summary", render_paragraph(&specification.summary))
        .with_section("Why it is revised", round.attempt.amendment.iter().map(Line::new))
        .with_section("Changes", render_changed_tree(&tree, &specification.changes))
        .with_section("Round work", render_work_items(&specification.work))
        .with_section("Completion conditions", conditions)
        .with_section("Assumptions", render_bullets(&analysis.assumptions))
        .with_section("Your answers", render_answers(&round.answers))
        .with_section("Facts", render_facts(&analysis))
        .with_section("Other requirements", render_marked_tree(&other_requirements, &[]));
    let content = json!({
        "requirements": project.hash_requirements(),
        "analysis": analysis,
        "answers": round.answers,
        "specification": specification,
    });
    build_proposal(round, Stage::Specification, document, content)
}

/// Builds the proposal for `round`'s design. Also returns the commands that a confirmation
/// approves: those of earlier acceptance, `standing_checks`, and those of the design.
pub(crate) fn build_solution_proposal(
    round: &Round,
    project: &Project,
    standing_checks: &[String],
) -> (Proposal, BTreeSet<String>) {
    let design = &round.design;
    let analysis = round.analysis(Stage::Solution);
    let (own_commands, earlier_commands) = collect_command_labels(round, project, standing_checks);
    let commands: BTreeSet<String> =
        own_commands.keys().chain(earlier_commands.keys()).cloned().collect();
    let mut command_lines = render_commands(own_commands);
    let mut earlier_lines = render_commands(earlier_commands);
    if earlier_lines.len() <= MAX_LEADING_EARLIER_COMMANDS {
        command_lines.append(&mut earlier_lines);
    } else {
        let count = format_count(earlier_lines.len(), "command");
        command_lines.push(Line::new(format!("and {count} under Earlier commands")));
    }
    let target_checks = round.specification.targets.iter().flat_map(|target| {
        let before = project.get_last_verifications(target.id);
        render_target_checks(target, before, design)
    });
    let document = Document::default()
        .with_section("Summary", render_paragraph(&design.summary))
        .with_section("Why it is amended", round.attempt.amendment.iter().map(Line::new))
        .with_section("Commands that confirming approves", command_lines)
        .with_section("Which check proves what", target_checks)
        .with_section("Replaced checks", render_replacements(design))
        .with_section("Checks from Validation", render_verifications(&round.collected_checks))
        .with_section("Plan", render_plan(design))
        .with_section("Paths that may change", render_bullets(round.scope_paths()))
        .with_section("Objects", render_objects(design))
        .with_section("Constraints", render_bullets(&design.constraints))
        .with_section("Assumptions", render_bullets(&analysis.assumptions))
        .with_section("Facts", render_facts(&analysis))
        .with_section("Earlier commands", earlier_lines);
    let content = json!({
        "builds_on": round.records.last().map(|(_, hash)| hash),
        "analysis": analysis,
        "design": design,
        "widened": round.extra_paths,
        "commands": commands,
    });
    (build_proposal(round, Stage::Solution, document, content), commands)
}

/// Maps a command to the name of the check that runs it.
type CommandLabels = BTreeMap<String, String>;

/// Returns the standing checks and the design's commands, and the other commands of earlier
/// acceptance.
fn collect_command_labels(
    round: &Round,
    project: &Project,
    standing_checks: &[String],
) -> (CommandLabels, CommandLabels) {
    let mut own_labels: CommandLabels =
        standing_checks.iter().map(|command| (command.clone(), "standing".to_owned())).collect();
    for verification in &round.design.verifications {
        if let Some(command) = verification.criterion().and_then(|criterion| criterion.command()) {
            own_labels.insert(command.to_owned(), verification.id.to_string());
        }
    }
    let mut earlier_labels = CommandLabels::new();
    for check in round.list_earlier_checks(project) {
        if let Some(command) = check.criterion.command()
            && let EvidencePurpose::Earlier(id) = check.purpose
            && !own_labels.contains_key(command)
        {
            let label = format!("{id} (earlier {})", format_ids(&check.targets));
            earlier_labels.insert(command.to_owned(), label);
        }
    }
    (own_labels, earlier_labels)
}

fn render_commands(labels: CommandLabels) -> Vec<Line> {
    labels.into_iter().map(|(command, label)| Line::with_id(label, command)).collect()
}

fn build_proposal(round: &Round, stage: Stage, mut document: Document, content: Value) -> Proposal {
    let version_number = round.attempt.proposal_count + 1;
    document.title = format!("{stage} · round {} · version {version_number}", round.name.number());
    if let Some(last_proposal) = &round.attempt.last_proposal {
        document = document.mark_changes_since(last_proposal);
    }
    let version = Hash::from_json(&content).to_short_hex();
    Proposal { stage, version, document, content, editable_text: format_editable_proposal(round) }
}
