//! Builds the Record of a round's current stage.

use crate::round::{
    Evidence, IdKind, ImplementationRecord, Project, Record, RecordBody, RecordName,
    RecordedFileChange, RecordedOperation, Round, RoundOutcome, SolutionRecord,
    SpecificationRecord, Stage, Target, UserAnswer, ValidationRecord,
};

/// The parts of a Record that come from the conversation's state and not from the round's.
#[derive(Debug, Default)]
pub struct StageActivity {
    pub user_answers: Vec<UserAnswer>,
    pub operations: Vec<RecordedOperation>,
    pub changes: Vec<RecordedFileChange>,
    /// The model of the validation profile, if one is set.
    pub validator: Option<String>,
}

/// Builds the Record of `round`'s current stage. Returns `None` if the stage lacks its
/// confirmation, candidate or assessment.
pub fn build_record(round: &Round, project: &Project, activity: StageActivity) -> Option<Record> {
    let stage = round.stage();
    let attempt = round.attempt.clone();
    let body = match stage {
        Stage::Specification => RecordBody::Specification(SpecificationRecord {
            request: round.request().to_owned(),
            analysis: round.analysis(stage),
            amendment: attempt.amendment,
            proposal: round.specification.clone(),
            confirmation: attempt.confirmation?,
            snapshot: round.draft.apply_to_tree(&project.requirements.objects),
        }),
        Stage::Solution => RecordBody::Solution(SolutionRecord {
            analysis: round.analysis(stage),
            amendment: attempt.amendment,
            work: round.specification.work.clone(),
            targets: round.specification.targets.clone(),
            design: round.design.clone(),
            commands: round.approved_commands.clone(),
            confirmation: attempt.confirmation?,
        }),
        Stage::Implementation => RecordBody::Implementation(ImplementationRecord {
            candidate: round.candidate?.hash,
            items: round.item_reports.clone(),
            operations: activity.operations,
            changes: activity.changes,
            extra_paths: round.extra_paths.clone(),
            evidence: attempt.evidence,
            superseded: attempt.superseded,
            partial_handoff: attempt.accepted_open_items,
        }),
        Stage::Validation => {
            let assessment = attempt.assessment?;
            // Skipped evidence could hide a regression, so it fails the round.
            let is_verified = assessment.is_verified() && attempt.accepted_open_items.is_none();
            let reconfirmed = attempt.evidence.iter().filter_map(Evidence::reconfirmed_id);
            RecordBody::Validation(ValidationRecord {
                summary: round.specification.summary.clone(),
                candidate: round.candidate?.hash,
                outcome: if is_verified { RoundOutcome::Verified } else { RoundOutcome::Failed },
                totals: assessment.count_verdicts(),
                assessment,
                verifications: round.design.verifications.clone(),
                collected: round.collected_checks.clone(),
                withdrawn: round.withdrawn_checks.clone(),
                replaced: list_replaced_acceptance(round),
                validator: activity.validator,
                operations: activity.operations,
                reconfirmed: reconfirmed.collect(),
                evidence: remove_reconfirmations(attempt.evidence),
                superseded: remove_reconfirmations(
                    [round.earlier_failures.clone(), attempt.superseded].concat(),
                ),
                uncollected: attempt.accepted_open_items,
            })
        }
    };
    let highest_ids = round.collect_used_ids();
    let mut allocated_ids = highest_ids.list_allocated_since(&round.ids);
    // Evidence IDs never leave their round's Records, so they cannot collide across branches.
    allocated_ids.retain(|id| id.kind() != IdKind::Evidence);
    if stage == Stage::Validation {
        // No Record that an Artifact indexes has allocated the findings of earlier validations.
        allocated_ids.extend(round.findings.iter().map(|finding| finding.id));
    }
    let previous_hash = round.records.last().map(|&(_, hash)| hash);
    Some(Record {
        name: RecordName {
            round: round.name,
            kind: stage.into(),
            revision: round.compute_next_revision(stage),
        },
        sequence: project.compute_next_sequence(),
        builds_on: previous_hash.or(project.find_latest_record().map(|entry| entry.hash)),
        allocated_ids,
        highest_ids,
        user_answers: activity.user_answers,
        body,
    })
}

/// Lists the earlier acceptance for which every new verification has passed.
fn list_replaced_acceptance(round: &Round) -> Vec<Target> {
    let has_passed = |id| {
        let mut evidence = round.attempt.evidence.iter();
        evidence.any(|evidence| evidence.verification_id() == Some(id) && evidence.is_passed())
    };
    let targets = round.design.replacements.iter().map(|replacement| &replacement.target);
    let is_replaced = |target: &&Target| {
        round
            .design
            .list_verifications_for(target.id)
            .all(|verification| has_passed(verification.id))
    };
    targets.filter(is_replaced).cloned().collect()
}

fn remove_reconfirmations(mut evidence: Vec<Evidence>) -> Vec<Evidence> {
    evidence.retain(|evidence| evidence.reconfirmed_id().is_none());
    evidence
}
