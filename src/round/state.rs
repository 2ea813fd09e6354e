//! The state of a round, and the queries on it. `transitions` has all of its mutations.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Analysis, Assessment, Confirmation, ConversationCursor, Design, Document, Draft, Event,
    Evidence, EvidenceOutcome, EvidencePurpose, Finding, Id, IdAllocator, IdKind, ItemReport,
    ItemStatus, PendingCheck, Project, RecordName, RequirementChange, Responsibility, RoundName,
    RoundOutcome, RoundStep, Scope, Specification, Stage, TargetVerdict, UserAnswer,
    ValidationErrors, Verification, WithdrawnCheck,
};
use crate::workspace::Hash;

const BROKEN_CHECK_ADVICE: &str =
    ". Keep the names of its tests, or `amend` the design to replace the check";

#[derive(Debug, Clone, Default)]
pub struct Round {
    pub name: RoundName,
    pub(super) request: String,
    pub start_cursor: ConversationCursor,
    pub(super) announced_step: Option<(Stage, RoundStep)>,
    pub(super) stage: Stage,
    pub(super) step: RoundStep,
    pub(super) outcome: Option<RoundOutcome>,
    pub is_prompt_sent: bool,
    /// The message that tells the agent why the round returned to the current step.
    pub retry_reason: Option<String>,

    /// The IDs that were in use when the stage began.
    pub(super) ids: IdAllocator,
    /// The hash of the requirements when the stage began.
    pub requirements_hash: Option<Hash>,
    /// The round's committed Records, oldest first.
    pub records: Vec<(RecordName, Hash)>,
    pub answers: Vec<UserAnswer>,
    pub analyses: BTreeMap<Stage, Analysis>,
    pub draft: Draft,
    pub specification: Specification,
    /// The net requirement changes of the round's Specification Records.
    pub committed_changes: Vec<RequirementChange>,
    pub design: Design,
    /// The design in the latest Solution Record.
    pub confirmed_design: Option<Design>,
    /// The commands that the user approved by confirming the design.
    pub approved_commands: BTreeSet<String>,
    /// The paths that the user added to the scope.
    pub extra_paths: Vec<String>,
    pub item_reports: Vec<ItemReport>,
    pub candidate: Option<Candidate>,
    /// The evidence that Implementation committed for the candidate.
    pub handoff_evidence: Vec<Evidence>,
    /// The checks that Validation added. They are required until the round ends.
    pub collected_checks: Vec<Verification>,
    pub withdrawn_checks: Vec<WithdrawnCheck>,
    /// The findings of the validations that ended without a Record.
    pub findings: Vec<Finding>,
    /// The failed evidence of the validations that ended without a Record.
    pub earlier_failures: Vec<Evidence>,
    pub attempt: Attempt,
}

/// The workspace content under verification: its fingerprint and the hash of its snapshot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Candidate {
    pub hash: Hash,
    pub snapshot: Hash,
}

/// The state that is reset whenever a stage begins.
#[derive(Debug, Clone, Default)]
pub struct Attempt {
    pub start_cursor: ConversationCursor,
    /// The number of consecutive rejected submissions and failed candidates.
    pub rejection_count: usize,
    pub errors: ValidationErrors,
    /// The step to resume once the user continues past the rejection limit.
    pub(super) interrupted_step: Option<RoundStep>,
    /// The last proposal shown to the user, against which the next one is diffed.
    pub last_proposal: Option<Document>,
    pub proposal_count: usize,
    /// The text of the user's last edit to the proposal, if it was invalid.
    pub rejected_edit: Option<String>,
    pub confirmation: Option<Confirmation>,
    /// Why the round returned to Specification or Solution.
    pub amendment: Option<String>,
    /// The current evidence for the candidate.
    pub evidence: Vec<Evidence>,
    pub superseded: Vec<Evidence>,
    /// The conversation position when the current try began. Earlier runs are not evidence.
    pub retry_cursor: ConversationCursor,
    /// Whether the previous try failed, and the user has not chosen to continue since.
    pub has_failed: bool,
    /// The open items, if the user chose to commit despite them.
    pub accepted_open_items: Option<Vec<String>>,
    pub assessment: Option<Assessment>,
}

impl Round {
    pub(crate) fn request(&self) -> &str {
        &self.request
    }

    /// The step that was last announced.
    pub(crate) fn position(&self) -> (Stage, RoundStep) {
        self.announced_step.unwrap_or_default()
    }

    /// The step to execute next.
    pub(crate) fn next_step(&self) -> (Stage, RoundStep) {
        (self.stage, self.step)
    }

    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// Builds the event that announces the next step, unless that step is already announced.
    pub(crate) fn build_step_event(&self) -> Option<Event> {
        let (stage, step) = self.next_step();
        let is_unannounced = self.outcome.is_none() && self.announced_step != Some((stage, step));
        is_unannounced.then_some(Event::StepEntered { stage, step })
    }

    /// `None` while the round is open.
    pub(crate) fn outcome(&self) -> Option<RoundOutcome> {
        self.outcome
    }

    pub(crate) fn is_rejection_limit_reached(&self) -> bool {
        self.attempt.interrupted_step.is_some()
    }

    /// Returns the revision of the next Record of `stage`, starting at 1.
    pub(crate) fn compute_next_revision(&self, stage: Stage) -> usize {
        1 + self.records.iter().filter(|(record, _)| record.kind == stage.into()).count()
    }

    /// Collects the used IDs, including those that the current stage allocated.
    pub(crate) fn collect_used_ids(&self) -> IdAllocator {
        let mut ids = self.ids.clone();
        ids.merge(&self.draft.ids);
        let attempt = &self.attempt;
        let evidence = attempt.evidence.iter().chain(&attempt.superseded);
        let findings = attempt.assessment.iter().flat_map(|assessment| &assessment.findings);
        self.design
            .ids()
            .chain(self.specification.work_ids())
            .chain(self.specification.target_ids())
            .chain(evidence.map(|evidence| evidence.id))
            .chain(findings.map(|finding| finding.id))
            .for_each(|id| ids.reserve(id));
        ids
    }

    /// The findings that the validator reported in this round, with their latest status.
    pub(crate) fn list_reported_findings(&self) -> Vec<Finding> {
        let assessment = self.attempt.assessment.as_ref();
        let findings = assessment.map_or(&self.findings, |assessment| &assessment.findings);
        findings.iter().filter(|finding| !finding.is_automatic).cloned().collect()
    }

    /// Iterates over the design's verifications, followed by the collected checks.
    pub(crate) fn list_verifications(&self) -> impl Iterator<Item = &Verification> {
        self.design.verifications.iter().chain(&self.collected_checks)
    }

    /// Finds the ID of the verification whose check is displayed as `label`.
    pub(crate) fn find_verification_id(&self, label: &str) -> Option<Id> {
        let mut verifications = self.list_verifications();
        let mut evidence = self.attempt.evidence.iter();
        match verifications.find(|verification| verification.method.to_string() == label) {
            Some(verification) => Some(verification.id),
            None => evidence.find(|evidence| evidence.subject() == label)?.verification_id(),
        }
    }

    pub(crate) fn analysis(&self, stage: Stage) -> Analysis {
        self.analyses.get(&stage).cloned().unwrap_or_default()
    }

    /// Finds the first unanswered question in the current stage's analysis.
    pub(crate) fn find_open_question(&self) -> Option<&String> {
        let is_answered =
            |question| self.answers.iter().any(|answer| answer.question.as_ref() == Some(question));
        self.analyses.get(&self.stage)?.questions.iter().find(|question| !is_answered(question))
    }

    /// Builds the scope of the current stage. It is empty except in Implementation.
    pub(crate) fn build_scope(&self) -> Scope {
        if self.stage == Stage::Implementation {
            Scope::new(self.scope_paths())
        } else {
            Scope::new([])
        }
    }

    pub(crate) fn scope_paths(&self) -> impl Iterator<Item = &String> {
        self.design.collect_paths().into_iter().chain(&self.extra_paths)
    }

    /// Whether the user approved `command` by confirming the design.
    pub(crate) fn is_command_approved(&self, command: &str) -> bool {
        self.approved_commands.contains(command)
    }

    pub(crate) fn build_evidence_event(
        &self,
        purpose: EvidencePurpose,
        targets: BTreeSet<Id>,
        outcome: EvidenceOutcome,
        candidate: Hash,
    ) -> Event {
        let id = self.collect_used_ids().allocate(IdKind::Evidence);
        Event::EvidenceAdded(Evidence {
            id,
            stage: self.stage,
            candidate,
            purpose,
            targets,
            outcome,
        })
    }

    /// Builds the event of a verify step: the adopted evidence, followed by `results` with new IDs.
    pub fn build_checks_event(
        &self,
        Candidate { hash: candidate, snapshot }: Candidate,
        results: Vec<(EvidencePurpose, BTreeSet<Id>, EvidenceOutcome)>,
    ) -> Event {
        let mut ids = self.collect_used_ids();
        let mut evidence = self.list_adoptable_evidence(candidate);
        evidence.extend(results.into_iter().map(|(purpose, targets, outcome)| {
            let id = ids.allocate(IdKind::Evidence);
            Evidence { id, stage: self.stage, candidate, purpose, targets, outcome }
        }));
        Event::ChecksCompleted { candidate, snapshot, evidence }
    }

    /// Returns the event that ends the check step of Implementation or Validation.
    pub(crate) fn evaluate_stage(&self, cursor: ConversationCursor) -> Event {
        let is_repairable =
            self.stage == Stage::Implementation && self.list_incomplete_items().next().is_none();
        let mut errors = ValidationErrors::default();
        for failure in self.list_failed_evidence() {
            let advice = if failure.is_broken() { BROKEN_CHECK_ADVICE } else { "" };
            errors.push(format!("{failure}{advice}"));
        }
        if is_repairable && !errors.is_empty() {
            Event::CandidateFailed { errors, cursor }
        } else if self.list_open_items().is_empty() {
            Event::CheckPassed
        } else {
            Event::UserInputRequired
        }
    }

    /// Describes everything that blocks the stage's commit until the user decides.
    pub fn list_open_items(&self) -> Vec<String> {
        let unobserved = self.list_unobserved_procedures().into_iter();
        let unobserved = unobserved.map(|verification| {
            format!("{} was not observed: {}", verification.id, verification.text)
        });
        if self.stage == Stage::Validation {
            let stale = self.attempt.evidence.iter().filter(|evidence| evidence.is_stale());
            return stale.map(Evidence::to_string).chain(unobserved).collect();
        }
        let failures = self.list_failed_evidence().map(Evidence::to_string);
        self.list_incomplete_items().chain(failures).chain(unobserved).collect()
    }

    /// Describes why the assessment fails the round. Empty if it does not.
    pub(crate) fn list_validation_failures(&self) -> Vec<String> {
        let assessment = self.attempt.assessment.as_ref();
        let Some(assessment) = assessment.filter(|assessment| !assessment.is_verified()) else {
            return Vec::new();
        };
        let verdicts = (assessment.targets.iter())
            .filter(|entry| entry.verdict != TargetVerdict::Verified)
            .map(|entry| format!("{} is {}. {}", entry.target.id, entry.verdict, entry.note));
        let findings = (assessment.findings.iter())
            .filter(|finding| finding.is_open() && !finding.is_automatic)
            .map(|finding| format!("{} {finding}", finding.id));
        let failures = self.list_failed_evidence().map(Evidence::to_string);
        verdicts.chain(findings).chain(failures).collect()
    }

    fn list_incomplete_items(&self) -> impl Iterator<Item = String> {
        let incomplete =
            self.item_reports.iter().filter(|report| report.status == ItemStatus::Incomplete);
        incomplete.map(|report| format!("{} is incomplete: {}", report.id, report.note))
    }

    pub(crate) fn list_failed_evidence(&self) -> impl Iterator<Item = &Evidence> {
        self.attempt.evidence.iter().filter(|evidence| evidence.is_failed() || evidence.is_stale())
    }

    /// Lists the procedures that the current stage may observe.
    pub(super) fn list_procedures(&self) -> impl Iterator<Item = &Verification> {
        self.design
            .verifications
            .iter()
            .filter(|verification| verification.criterion().is_none())
            .filter(|verification| {
                self.stage == Stage::Validation || verification.is_assigned_to(self.stage)
            })
    }

    pub(crate) fn list_unobserved_procedures(&self) -> Vec<&Verification> {
        self.list_procedures().filter(|procedure| !self.has_evidence_for(procedure)).collect()
    }

    pub(super) fn has_evidence_for(&self, verification: &Verification) -> bool {
        let purpose = EvidencePurpose::Planned(verification.id);
        self.attempt.evidence.iter().any(|evidence| evidence.purpose == purpose)
    }

    /// Lists the handoff evidence for `candidate` that Validation reuses instead of repeating it.
    fn list_adoptable_evidence(&self, candidate: Hash) -> Vec<Evidence> {
        if self.stage != Stage::Validation {
            return Vec::new();
        }
        let adoptable_purposes: Vec<EvidencePurpose> = self
            .design
            .verifications
            .iter()
            .filter(|verification| verification.responsibility == Responsibility::Implementation)
            .map(|verification| EvidencePurpose::Planned(verification.id))
            .collect();
        self.handoff_evidence
            .iter()
            .filter(|evidence| evidence.candidate == candidate && !evidence.is_stale())
            .filter(|evidence| adoptable_purposes.contains(&evidence.purpose))
            .cloned()
            .collect()
    }

    /// Lists the round's own checks that the current stage must run.
    pub fn list_planned_checks(&self) -> Vec<PendingCheck> {
        let adopted = self.candidate.map(|candidate| self.list_adoptable_evidence(candidate.hash));
        let adopted = adopted.unwrap_or_default();
        let must_run = |verification: &&Verification| match self.stage {
            Stage::Validation => !adopted
                .iter()
                .any(|evidence| evidence.purpose == EvidencePurpose::Planned(verification.id)),
            stage => verification.is_assigned_to(stage),
        };
        let build_check = |verification: &Verification| {
            Some(PendingCheck {
                purpose: EvidencePurpose::Planned(verification.id),
                targets: verification.targets.clone(),
                criterion: verification.criterion()?.clone(),
            })
        };
        self.list_verifications().filter(must_run).filter_map(build_check).collect()
    }

    /// Lists the checks of earlier acceptance that the design keeps, one for each verification.
    pub fn list_earlier_checks(&self, project: &Project) -> Vec<PendingCheck> {
        let mut checks: BTreeMap<Id, PendingCheck> = BTreeMap::new();
        let earlier = project.list_earlier_acceptance(&self.specification);
        for result in earlier.filter(|result| !self.design.replaces_checks_of(result.target.id)) {
            for verification in &result.verifications {
                let Some(criterion) = verification.method.criterion() else { continue };
                let check = checks.entry(verification.id).or_insert_with(|| PendingCheck {
                    purpose: EvidencePurpose::Earlier(verification.id),
                    targets: BTreeSet::new(),
                    criterion: criterion.clone(),
                });
                check.targets.insert(result.target.id);
            }
        }
        checks.into_values().collect()
    }
}
