//! Renders the page of each Artifact.

use std::collections::{BTreeMap, BTreeSet};

use super::sections::{render_findings, render_recorded_checks};
use crate::round::{
    AcceptanceResult, Document, Finding, Id, IdKind, Line, LineMarker, ObjectChange, Project,
    RequirementNode, RequirementsArtifact, RoundDesign, RoundResult, Section,
};
use crate::text_format::{format_code_span, truncate_line};

pub(super) const ROUND_TABLE_HEADER: &[&str] = &["Round", "Outcome", "Targets", "Summary"];

impl RequirementsArtifact {
    /// Renders two lines for each node with an unresolved merge conflict.
    pub(crate) fn render_merge_conflicts(&self) -> impl Iterator<Item = Line> {
        let render_conflict = |node: &RequirementNode| {
            let description =
                Line::new(format!("The other branch {}", node.merge_conflict.as_ref()?));
            Some([Line::with_id(node.id, &node.text), description.with_depth(1)])
        };
        self.objects.nodes().filter_map(render_conflict).flatten()
    }
}

impl Project {
    /// Renders the requirements, with the status and the checks of each acceptance.
    pub fn render_requirements(&self) -> Document {
        self.add_requirements(Document::new("Requirements"))
    }

    /// Appends the merge conflicts, and one section for each root of the tree.
    pub(super) fn add_requirements(&self, document: Document) -> Document {
        let conflicts = self.requirements.render_merge_conflicts();
        let mut document = document.with_section("Changed on two branches", conflicts);
        for (depth, node) in self.requirements.objects.list_in_preorder() {
            match (depth.checked_sub(1), document.sections.last_mut()) {
                (Some(depth), Some(section)) => section.lines.extend(self.render_node(node, depth)),
                _ => {
                    let title = format!("{} {}", node.id, node.text);
                    document.sections.push(Section { title, lines: Vec::new() });
                }
            }
        }
        document
    }

    /// Renders `node` at `depth`. An acceptance has its status, and its checks below it.
    pub(super) fn render_node(&self, node: &RequirementNode, depth: usize) -> Vec<Line> {
        if node.id.kind() != IdKind::Acceptance {
            return vec![Line::with_id(node.id, &node.text).with_depth(depth)];
        }
        let result = self.find_last_result(node);
        let (marker, status) = match result {
            Some(result) if result.is_passing() => (LineMarker::Passed, result.format_status()),
            Some(result) => (LineMarker::Failed, result.format_status()),
            None => (LineMarker::Note, "not built".to_owned()),
        };
        let line = Line::with_id(node.id, format!("{} ({status})", node.text));
        let mut lines = vec![line.with_marker(marker).with_depth(depth)];
        if let Some(result) = result {
            lines.extend(render_recorded_checks("", &result.verifications, depth + 1));
        }
        lines
    }

    /// Renders, for each feature, the designs that are the latest for one of its acceptance. The
    /// designs that have only one-off criteria follow.
    pub fn render_design(&self) -> Document {
        let tree = &self.requirements.objects;
        let rounds = &self.designs.rounds;
        let mut latest_indexes: BTreeMap<Id, usize> = BTreeMap::new();
        let mut general_indexes = BTreeSet::new();
        let mut removed_paths = BTreeSet::new();
        for (index, RoundDesign { design, .. }) in rounds.iter().enumerate() {
            let acceptance: Vec<Id> = (design.verifications.iter())
                .flat_map(|verification| verification.targets.iter().copied())
                .filter(|&id| id.kind() == IdKind::Acceptance && !design.replaces_checks_of(id))
                .collect();
            general_indexes.extend(acceptance.is_empty().then_some(index));
            latest_indexes.extend(acceptance.into_iter().map(|id| (id, index)));
            for object in &design.objects {
                match object.change {
                    ObjectChange::Remove => removed_paths.insert(&object.path),
                    ObjectChange::Add | ObjectChange::Modify => removed_paths.remove(&object.path),
                };
            }
        }
        let mut indexes_by_feature: BTreeMap<Id, (&str, BTreeSet<usize>)> = BTreeMap::new();
        for (id, index) in latest_indexes {
            for feature in tree.ancestors(id).filter(|node| node.id.kind() == IdKind::Feature) {
                let empty_entry = (feature.text.as_str(), BTreeSet::new());
                indexes_by_feature.entry(feature.id).or_insert(empty_entry).1.insert(index);
            }
        }
        let render_round = |index: usize| {
            let RoundDesign { round, design } = &rounds[index];
            let paths: Vec<String> = (design.objects.iter())
                .filter(|object| !removed_paths.contains(&object.path))
                .map(|object| format_code_span(object.path.as_str()))
                .collect();
            let files = (!paths.is_empty()).then(|| Line::with_id("Files", paths.join(", ")));
            let constraints =
                design.constraints.iter().map(|text| Line::with_id("Constraint", text));
            let summary = Line::new(format!("{} (round {round})", design.summary));
            let mut lines = vec![summary.with_marker(LineMarker::Note)];
            lines.extend(files.into_iter().chain(constraints).map(|line| line.with_depth(1)));
            lines
        };
        let mut document = Document::new("Design");
        for (id, (text, indexes)) in indexes_by_feature {
            let lines = indexes.into_iter().flat_map(&render_round);
            document = document.with_section(format!("{id} {text}"), lines);
        }
        document
            .with_section("Across features", general_indexes.into_iter().flat_map(&render_round))
    }

    /// Renders the findings and the outcome of each round.
    pub fn render_validation(&self) -> Document {
        let (open, closed): (Vec<&Finding>, Vec<&Finding>) =
            self.validation.findings.iter().partition(|finding| finding.is_open());
        let rounds = self.validation.rounds.iter().rev().map(render_round_row);
        Document::new("Validation")
            .with_section("Open findings", render_findings(open))
            .with_table("Rounds", ROUND_TABLE_HEADER, rounds)
            .with_section("Closed findings", render_findings(closed))
    }
}

pub(super) fn render_round_row(
    RoundResult { round, summary, outcome, totals }: &RoundResult,
) -> Line {
    let summary = truncate_line(summary, 200).into_owned();
    Line::from_cells([round.to_string(), outcome.to_string(), totals.to_string(), summary])
}

impl AcceptanceResult {
    /// Formats the verdict and its round, as in `verified in round 003-k3x9`.
    pub(crate) fn format_status(&self) -> String {
        let suffix = if self.is_check_replaced {
            "; check replaced since"
        } else if self.requires_observation() {
            ", by observation"
        } else {
            ""
        };
        match self.regressed_in {
            Some(round) => format!("regressed in round {round}{suffix}"),
            None => format!("{} in round {}{suffix}", self.verdict, self.round),
        }
    }
}
