//! Renders the sections that several documents share.

use std::collections::BTreeMap;

use crate::round::id::format_ids;
use crate::round::{
    Analysis, Design, Evidence, Finding, Id, Line, LineMarker, ObjectChange, RecordedVerification,
    RequirementChange, RequirementTree, Responsibility, Target, UserAnswer, Verification,
    VerificationMethod, WorkItem,
};
use crate::text_format::format_code_span;

pub(super) fn render_paragraph(text: &str) -> [Line; 1] {
    [Line::new(text)]
}

pub(super) fn render_bullets(
    texts: impl IntoIterator<Item = impl ToString>,
) -> impl Iterator<Item = Line> {
    texts.into_iter().map(|text| Line::new(text.to_string()).with_marker(LineMarker::Note))
}

pub(super) fn render_facts(analysis: &Analysis) -> impl Iterator<Item = Line> {
    render_bullets(analysis.facts.iter().map(|fact| format!("{} ({})", fact.text, fact.source)))
}

pub(super) fn render_answers(answers: &[UserAnswer]) -> Vec<Line> {
    let render_answer = |UserAnswer { question, answer }: &UserAnswer| match question {
        Some(question) => {
            vec![Line::new(question).with_marker(LineMarker::Note), Line::new(answer).with_depth(1)]
        }
        None => render_bullets([answer]).collect(),
    };
    answers.iter().flat_map(render_answer).collect()
}

/// Renders `tree` with a marker on each node in `changes`. Each updated node is followed by its
/// previous text and parent.
pub(super) fn render_marked_tree(
    tree: &RequirementTree,
    changes: &[RequirementChange],
) -> Vec<Line> {
    let changes: BTreeMap<Id, &RequirementChange> =
        changes.iter().map(|change| (change.node().id, change)).collect();
    let mut lines = Vec::new();
    for (depth, node) in tree.list_in_preorder() {
        let change = changes.get(&node.id);
        lines.push(
            Line::with_id(node.id, &node.text)
                .with_depth(depth)
                .with_marker(change.map(|change| change.marker())),
        );
        if let Some(RequirementChange::Update { before, after }) = change {
            let previous_text =
                (before.text != after.text).then(|| format!("was: {}", before.text));
            let previous_parent = (before.parent != after.parent).then(|| match before.parent {
                Some(parent) => format!("was under {parent}"),
                None => "was at the top".to_owned(),
            });
            lines.extend(
                previous_text
                    .into_iter()
                    .chain(previous_parent)
                    .map(|text| Line::new(text).with_depth(depth + 1)),
            );
        }
    }
    lines
}

/// Renders only the changed nodes and their ancestors. `after` is the tree with `changes` applied.
pub(super) fn render_changed_tree(
    after: &RequirementTree,
    changes: &[RequirementChange],
) -> Vec<Line> {
    let retired =
        changes.iter().filter(|change| change.is_retirement()).map(RequirementChange::node);
    let selection = after.select_changed(changes);
    render_marked_tree(&selection.nodes().chain(retired).cloned().collect(), changes)
}

pub(super) fn render_work_items(work: &[WorkItem]) -> impl Iterator<Item = Line> {
    work.iter().map(|work_item| {
        Line::with_id(
            work_item.id,
            format!("{} → {}", work_item.text, format_ids(&work_item.targets)),
        )
    })
}

pub(super) fn render_targets<'a>(
    targets: impl IntoIterator<Item = &'a Target>,
) -> impl Iterator<Item = Line> {
    targets.into_iter().map(|target| Line::with_id(target.id, &target.text))
}

pub(super) fn render_objects(design: &Design) -> impl Iterator<Item = Line> {
    design.objects.iter().map(|object| {
        Line::new(format_code_span(object.path.as_str())).with_marker(match object.change {
            ObjectChange::Add => LineMarker::Added,
            ObjectChange::Modify => LineMarker::Changed,
            ObjectChange::Remove => LineMarker::Retired,
        })
    })
}

pub(super) fn render_plan(design: &Design) -> impl Iterator<Item = Line> {
    design.items.iter().flat_map(|item| {
        let paths: Vec<String> = item.paths.iter().map(|path| format_code_span(path)).collect();
        let mut details = format!("in {}; for {}", paths.join(", "), format_ids(&item.work));
        if !item.after.is_empty() {
            details.extend(["; after ", &format_ids(&item.after)]);
        }
        [Line::with_id(item.id, &item.text), Line::new(details).with_depth(1)]
    })
}

pub(super) fn format_method(method: &VerificationMethod) -> String {
    match method {
        VerificationMethod::Check(_) => format_code_span(&method.to_string()),
        VerificationMethod::Procedure(_) => method.to_string(),
    }
}

pub(super) fn render_verifications(verifications: &[Verification]) -> impl Iterator<Item = Line> {
    verifications.iter().flat_map(|verification| {
        let Verification { id, text, targets, responsibility, method } = verification;
        let text = format!("{text} → {} ({responsibility})", format_ids(targets));
        [Line::with_id(id, text), Line::new(format_method(method)).with_depth(1)]
    })
}

/// Renders one line at `depth` for each of `verifications`, with `prefix` before its method.
pub(super) fn render_recorded_checks(
    prefix: &str,
    verifications: &[RecordedVerification],
    depth: usize,
) -> Vec<Line> {
    let render_check = |RecordedVerification { id, method }: &RecordedVerification| {
        Line::with_id(id, format!("{prefix}{}", format_method(method))).with_depth(depth)
    };
    verifications.iter().map(render_check).collect()
}

/// Renders `target`, the checks that it had `before`, and those that `design` gives it.
pub(super) fn render_target_checks(
    target: &Target,
    before: &[RecordedVerification],
    design: &Design,
) -> Vec<Line> {
    let mut lines = vec![Line::with_id(target.id, &target.text)];
    lines.extend(render_recorded_checks("was: ", before, 1));
    let prefix = if before.is_empty() { "" } else { "now: " };
    for verification in design.list_verifications_for(target.id) {
        let Verification { id, text, responsibility, method, .. } = verification;
        let stages = match responsibility {
            Responsibility::Both => String::new(),
            stage => format!(" (in {stage} only)"),
        };
        lines.push(Line::with_id(id, format!("{prefix}{text}{stages}")).with_depth(1));
        lines.push(Line::new(format_method(method)).with_depth(2));
    }
    lines
}

pub(super) fn render_replacements(design: &Design) -> impl Iterator<Item = Line> {
    (design.replacements.iter())
        .flat_map(|replaced| render_target_checks(&replaced.target, &replaced.before, design))
}

pub(super) fn render_evidence(evidence: &Evidence) -> Line {
    let text = format!("{}: {}", evidence.format_result(), evidence.format_detail());
    let id = evidence.verification_id().map(|id| id.to_string());
    Line { id, ..Line::new(text).with_marker(evidence.marker()) }
}

pub(super) fn render_findings<'a>(
    findings: impl IntoIterator<Item = &'a Finding>,
) -> impl Iterator<Item = Line> {
    findings.into_iter().flat_map(|finding| {
        let marker = if finding.is_open() { LineMarker::Failed } else { LineMarker::Passed };
        let notes = finding.notes.iter().map(|note| Line::new(note).with_depth(1));
        [Line::with_id(finding.id, finding.to_string()).with_marker(marker)]
            .into_iter()
            .chain(notes)
    })
}
