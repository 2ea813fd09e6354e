//! Renders all Records of a round as one page, for review in a pull request.

use super::sections::{
    format_method, render_answers, render_bullets, render_changed_tree, render_evidence,
    render_findings, render_paragraph, render_plan, render_recorded_checks, render_replacements,
    render_target_checks, render_work_items,
};
use crate::round::{
    Confirmation, ConfirmationSource, Document, EvidencePurpose, ImplementationRecord, Line,
    LineMarker, MaintenanceAction, MaintenanceRecord, Record, RecordBody, RecordedFileChange,
    RequirementChange, SolutionRecord, SpecificationRecord, TargetAssessment, ValidationRecord,
    WithdrawnCheck,
};
use crate::text_format::format_code_span;

/// The bodies of a round's Records. Those of one kind are in order of revision.
#[derive(Default)]
struct RoundRecords<'a> {
    specifications: Vec<&'a SpecificationRecord>,
    solutions: Vec<&'a SolutionRecord>,
    implementation: Option<&'a ImplementationRecord>,
    validation: Option<&'a ValidationRecord>,
    maintenance: Option<&'a MaintenanceRecord>,
}

/// Renders `records`, which are those of one round directory, sorted by name.
pub fn render_round_page(records: &[Record]) -> Document {
    let mut bodies = RoundRecords::default();
    for record in records {
        match &record.body {
            RecordBody::Specification(body) => bodies.specifications.push(body),
            RecordBody::Solution(body) => bodies.solutions.push(body),
            RecordBody::Implementation(body) => bodies.implementation = Some(body),
            RecordBody::Validation(body) => bodies.validation = Some(body),
            RecordBody::Maintenance(body) => bodies.maintenance = Some(body),
        }
    }
    let name = records.first().map(|record| record.name.round).unwrap_or_default();
    let mut document = match bodies.specifications.last() {
        Some(specification) => {
            let title = format!("Round {name}: {}", specification.proposal.summary);
            let result = render_paragraph(&bodies.format_result());
            bodies.add_specification(Document::new(title).with_section("Result", result))
        }
        None => Document::new(format!("Maintenance {name}")),
    };
    if let Some(maintenance) = bodies.maintenance {
        document = add_maintenance(document, maintenance);
    }
    document = bodies.add_solution(document);
    if let Some(implementation) = bodies.implementation {
        document = add_implementation(document, implementation);
    }
    if let Some(validation) = bodies.validation {
        document = add_validation(document, validation);
    }
    let answers = records.iter().flat_map(|record| render_answers(&record.user_answers));
    document
        .with_section("User input", answers)
        .with_section("Confirmations", bodies.render_confirmations())
}

impl RoundRecords<'_> {
    fn format_result(&self) -> String {
        match self.validation {
            Some(record) if let Some(model) = &record.validator => {
                format!("{}. The validator was {model}.", record.format_outcome())
            }
            Some(record) => record.format_outcome(),
            None if self.maintenance.is_some() => "Abandoned".to_owned(),
            None => "Not validated yet".to_owned(),
        }
    }

    fn add_specification(&self, document: Document) -> Document {
        let Some(last) = self.specifications.last() else { return document };
        let changes = self.specifications.iter().flat_map(|record| &record.proposal.changes);
        let changes = RequirementChange::compose(changes);
        // A snapshot may be trimmed to its own changes, so those of all revisions are combined.
        let nodes = self.specifications.iter().flat_map(|record| record.snapshot.nodes());
        let tree = nodes.cloned().collect();
        let solution_assumptions =
            self.solutions.last().into_iter().flat_map(|record| &record.analysis.assumptions);
        let assumptions = last.analysis.assumptions.iter().chain(solution_assumptions);
        document
            .with_section("Request", render_paragraph(&last.request))
            .with_section("Changed requirements", render_changed_tree(&tree, &changes))
            .with_section("Work", render_work_items(&last.proposal.work))
            .with_section("Assumptions", render_bullets(assumptions))
    }

    fn add_solution(&self, document: Document) -> Document {
        let Some(SolutionRecord { design, targets, .. }) = self.solutions.last() else {
            return document;
        };
        // The evidence of a validation names the same checks.
        let unvalidated_targets = if self.validation.is_some() { &[] } else { targets.as_slice() };
        let checks =
            unvalidated_targets.iter().flat_map(|target| render_target_checks(target, &[], design));
        document
            .with_section("Design", render_paragraph(&design.summary))
            .with_section("Constraints", render_bullets(&design.constraints))
            .with_section("Plan", render_plan(design))
            .with_section("Planned checks", checks)
            .with_section("Replaced checks", render_replacements(design))
    }

    fn render_confirmations(&self) -> Vec<Line> {
        let specifications = (self.specifications.iter()).map(|record| {
            render_confirmation("Specification", &record.confirmation, &record.amendment)
        });
        let solutions = (self.solutions.iter())
            .map(|record| render_confirmation("Solution", &record.confirmation, &record.amendment));
        specifications.chain(solutions).collect()
    }
}

fn render_confirmation(stage: &str, confirmation: &Confirmation, reason: &Option<String>) -> Line {
    let author = match confirmation.by {
        ConfirmationSource::User => "the user",
        ConfirmationSource::Flag => "the flag `--confirm any`, unseen",
    };
    let reason = reason.as_ref().map(|reason| format!(". Revised because: {reason}"));
    let text =
        format!("version {}, by {author}{}", confirmation.version, reason.unwrap_or_default());
    Line::with_id(stage, text)
}

fn add_maintenance(document: Document, record: &MaintenanceRecord) -> Document {
    let document = match &record.action {
        MaintenanceAction::ReplaceCheck { replacement, after } => {
            let mut lines = vec![Line::with_id(replacement.target.id, &replacement.target.text)];
            lines.extend(render_recorded_checks("was: ", &replacement.before, 1));
            lines.extend(render_recorded_checks("now: ", std::slice::from_ref(after), 1));
            document.with_section("Replaced check", lines)
        }
        MaintenanceAction::EditRequirements { changes, snapshot } => {
            document.with_section("Changed requirements", render_changed_tree(snapshot, changes))
        }
        MaintenanceAction::DismissFinding(finding) => {
            document.with_section("Dismissed", [Line::with_id(finding.id, finding.to_string())])
        }
        MaintenanceAction::AbandonRound { changes, snapshot, findings } => document
            .with_section("Reverted on abandoning", render_changed_tree(snapshot, changes))
            .with_section("Findings", render_findings(findings)),
    };
    document.with_section("Reason", (!record.reason.is_empty()).then(|| Line::new(&record.reason)))
}

fn add_implementation(document: Document, record: &ImplementationRecord) -> Document {
    let open_items = record.partial_handoff.iter().flatten();
    document
        .with_section("Changed files", record.changes.iter().map(render_file_change))
        .with_section("Paths that the user added to the scope", render_bullets(&record.extra_paths))
        .with_section("Open when the user chose to hand over", render_bullets(open_items))
}

fn render_file_change(change: &RecordedFileChange) -> Line {
    let from = change.from.as_ref().map(|from| format!("{from} → ")).unwrap_or_default();
    let paths = format_code_span(&format!("{from}{}", change.path));
    let text = format!("{paths} (+{} −{})", change.lines_added, change.lines_removed);
    Line::new(text).with_marker(match (change.before, change.after) {
        (None, _) => LineMarker::Added,
        (_, None) => LineMarker::Retired,
        _ => LineMarker::Changed,
    })
}

fn add_validation(document: Document, record: &ValidationRecord) -> Document {
    let assessment = &record.assessment;
    let render_target = |entry: &TargetAssessment| {
        let TargetAssessment { target, verdict, note } = entry;
        let heading = Line::with_id(target.id, format!("{} ({verdict})", target.text));
        let evidence = record.list_evidence_for(entry).into_iter().map(render_evidence);
        let details = evidence.chain((!note.is_empty()).then(|| Line::new(note)));
        let mut lines = vec![heading.with_marker(verdict.marker())];
        lines.extend(details.map(|line| line.with_depth(1)));
        lines
    };
    let (earlier_evidence, other_evidence): (Vec<_>, Vec<_>) = (record.evidence.iter())
        .filter(|evidence| {
            assessment.targets.iter().all(|entry| !evidence.targets.contains(&entry.target.id))
        })
        .partition(|evidence| matches!(evidence.purpose, EvidencePurpose::Earlier(_)));
    let earlier_lines = earlier_evidence.into_iter().map(render_evidence);
    let earlier_lines = record.render_earlier_count().into_iter().chain(earlier_lines);
    let updates = (assessment.updates.iter())
        .map(|update| Line::with_id(update.id, format!("{}: {}", update.status, update.note)));
    let withdrawals = record.withdrawn.iter().map(|WithdrawnCheck { verification, reason }| {
        Line::with_id(verification.id, format!("{}: {reason}", format_method(&verification.method)))
    });
    let earlier_failures = record.superseded.iter().filter(|evidence| evidence.is_failed());
    let uncollected = record.uncollected.iter().flatten();
    document
        .with_section("Evidence", assessment.targets.iter().flat_map(render_target))
        .with_section("Other checks", other_evidence.into_iter().map(render_evidence))
        .with_section("Earlier acceptance", earlier_lines)
        .with_section("Findings", render_findings(&assessment.findings))
        .with_section("Earlier findings", updates)
        .with_section("Failed earlier in Validation", earlier_failures.map(render_evidence))
        .with_section("Checks withdrawn with the user's agreement", withdrawals)
        .with_section("Left uncollected by the user", render_bullets(uncollected))
}
