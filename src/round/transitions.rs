//! The state machine of a round: the effect of each event, and the step that follows it.

use std::mem;

use super::{
    Attempt, Candidate, ConversationCursor, Document, Draft, Event, Evidence, EvidencePurpose,
    ItemReport, ItemStatus, RecordName, RequirementChange, Round, RoundStep, Specification, Stage,
    ValidationErrors,
};
use crate::workspace::Hash;

/// The number of consecutive rejections after which the round stops for a user decision.
pub(crate) const MAX_REJECTIONS: usize = 3;

impl Round {
    /// Applies `event`. Replaying the journal through this method restores the round.
    pub fn apply_event(&mut self, event: &Event) {
        let previous_step = self.next_step();
        self.step = self.apply_transition(event).unwrap_or(self.step);
        if self.attempt.rejection_count >= MAX_REJECTIONS && !self.is_rejection_limit_reached() {
            self.attempt.interrupted_step = Some(mem::replace(&mut self.step, RoundStep::Resolve));
        }
        self.is_prompt_sent &= self.next_step() == previous_step;
    }

    /// Updates the state for `event`. Returns the next step, or `None` to stay at the current one.
    fn apply_transition(&mut self, event: &Event) -> Option<RoundStep> {
        match event {
            Event::Started { name, request, ids, cursor } => {
                *self = Self {
                    name: *name,
                    request: request.clone(),
                    ids: ids.clone(),
                    start_cursor: *cursor,
                    ..Self::default()
                };
            }
            Event::StepEntered { stage, step } => self.announced_step = Some((*stage, *step)),
            Event::StagePrepared { ids, requirements, cursor } => {
                self.ids.merge(ids);
                self.requirements_hash = Some(*requirements);
                self.attempt.start_cursor = *cursor;
                self.attempt.retry_cursor = *cursor;
                return Some(self.apply_stage_prepared());
            }
            Event::StepPromptSent => {
                self.is_prompt_sent = true;
                self.retry_reason = None;
            }
            Event::SubmissionRejected(errors) => self.record_rejection(errors),
            Event::Continued(cursor) => return Some(self.apply_continued(*cursor)),
            Event::Notice(_) | Event::CommandAcknowledged(_) => {}

            Event::AnalysisAccepted(analysis) => {
                self.analyses.insert(self.stage, analysis.clone());
                self.attempt.rejection_count = 0;
                return Some(self.select_step_after_analysis());
            }
            Event::QuestionAnswered(answer) => {
                self.answers.push(answer.clone());
                return Some(self.select_step_after_analysis());
            }
            Event::DraftEdited(draft) => self.draft = draft.clone(),
            Event::RequirementsChanged => {
                let message = "The requirements changed meanwhile, so your draft was discarded.";
                return Some(self.return_to_specification(message, self.attempt.amendment.clone()));
            }
            Event::SpecificationAccepted(specification) => {
                self.specification = specification.clone();
                self.attempt.rejection_count = 0;
                return Some(RoundStep::Confirm);
            }
            Event::DesignAccepted(design) => {
                self.design = design.clone();
                self.attempt.rejection_count = 0;
                return Some(RoundStep::Confirm);
            }
            Event::ProposalDeclined { shown, feedback } => {
                self.supersede_proposal(shown);
                self.retry_reason = Some(match feedback.trim() {
                    "" => "The user declined the proposal. Ask them what should change.".into(),
                    feedback => format!("The user declined the proposal, and said: {feedback}"),
                });
                return Some(self.select_authoring_step());
            }
            Event::ProposalEdited { shown } => self.supersede_proposal(shown),
            Event::EditRejected { text, .. } => self.attempt.rejected_edit = Some(text.clone()),
            Event::ProposalConfirmed { confirmation, commands } => {
                self.attempt.confirmation = Some(confirmation.clone());
                self.approved_commands = commands.clone();
                return Some(RoundStep::Commit);
            }

            Event::ScopeExtended(paths) => self.extra_paths.extend(paths.iter().cloned()),
            Event::AmendmentApproved { shown, reason } => {
                return Some(self.apply_amendment(shown, reason));
            }
            Event::SpecificationReopened(reason) => {
                let message = format!("The round came back to Specification, because: {reason}");
                return Some(self.return_to_specification(&message, Some(reason.clone())));
            }
            Event::ItemsReported { reports, verify } => {
                self.item_reports = reports.clone();
                return Some(if *verify { RoundStep::Verify } else { RoundStep::Check });
            }
            Event::ChecksCompleted { candidate, snapshot, evidence } => {
                let candidate = Candidate { hash: *candidate, snapshot: *snapshot };
                self.apply_checks_completed(candidate, evidence);
                return Some(self.select_step_after_evidence());
            }
            Event::EvidenceAdded(evidence) => {
                self.supersede_evidence(|existing| evidence.is_replacement_for(existing));
                self.attempt.evidence.push(evidence.clone());
                if self.stage == Stage::Validation {
                    self.attempt.rejection_count = 0;
                }
                return (self.step == RoundStep::Observe)
                    .then(|| self.select_step_after_evidence());
            }
            Event::CheckCollected(verification) => {
                self.ids.reserve(verification.id);
                self.collected_checks.retain(|other| other.id != verification.id);
                self.collected_checks.push(verification.clone());
            }
            Event::CheckWithdrawn(withdrawn) => {
                let id = withdrawn.verification.id;
                self.collected_checks.retain(|other| other.id != id);
                self.supersede_evidence(|existing| existing.verification_id() == Some(id));
                self.withdrawn_checks.push(withdrawn.clone());
                // The withdrawal permits another try with an unchanged candidate.
                self.attempt.has_failed = false;
            }
            Event::ObservationEnded => return Some(self.select_evaluation_step()),
            Event::CheckPassed => return Some(RoundStep::Commit),
            Event::UserInputRequired => return Some(RoundStep::Resolve),
            Event::CandidateFailed { errors, cursor } => {
                self.record_rejection(errors);
                self.attempt.has_failed = true;
                self.attempt.retry_cursor = *cursor;
                self.retry_reason = Some(format!("The candidate failed. Repair it:\n{errors}"));
                return Some(RoundStep::Implement);
            }
            Event::CandidateChanged => {
                self.attempt.accepted_open_items = None;
                return Some(RoundStep::Verify);
            }
            Event::PartialHandoff { candidate, snapshot, open_items } => {
                let candidate = Candidate { hash: *candidate, snapshot: *snapshot };
                self.apply_partial_handoff(candidate, open_items);
                return Some(RoundStep::Commit);
            }

            Event::AssessmentAccepted(assessment) => {
                self.attempt.assessment = Some(assessment.clone());
                self.attempt.rejection_count = 0;
                return Some(RoundStep::Check);
            }
            Event::EvidenceSkipped(skipped) => {
                self.attempt.accepted_open_items = Some(skipped.clone());
                return Some(RoundStep::Commit);
            }
            Event::ReturnedForDrift { files } => {
                let message =
                    format!("These files changed after the handoff: {files}. Submit again.");
                return Some(self.return_to_stage(
                    Stage::Implementation,
                    RoundStep::Prepare,
                    &message,
                ));
            }

            Event::ReturnedForRepair(failures) => {
                let message = format!(
                    "Validation found this. Repair it, or `amend` a wrong check:\n- {failures}"
                );
                return Some(self.return_to_stage(
                    Stage::Implementation,
                    RoundStep::Prepare,
                    &message,
                ));
            }
            Event::RecordCommitted { record, hash } => {
                return self.apply_record_committed(*record, *hash);
            }
            Event::Ended { outcome, .. } => self.outcome = Some(*outcome),
        }
        None
    }

    fn apply_stage_prepared(&mut self) -> RoundStep {
        self.attempt.proposal_count = self.compute_next_revision(self.stage) - 1;
        match self.stage {
            // A confirmed specification is revised, so its analysis still applies.
            Stage::Specification if !self.records.is_empty() => {
                self.draft = Draft::new(self.ids.clone());
                self.analyses.remove(&Stage::Solution);
                RoundStep::Draft
            }
            Stage::Specification => {
                self.draft = Draft::new(self.ids.clone());
                self.analyses.clear();
                self.specification = Specification::default();
                RoundStep::Analyze
            }
            Stage::Solution => RoundStep::Analyze,
            Stage::Implementation => RoundStep::Implement,
            Stage::Validation => RoundStep::Verify,
        }
    }

    fn supersede_proposal(&mut self, shown: &Document) {
        self.attempt.last_proposal = Some(shown.clone());
        self.attempt.proposal_count += 1;
        self.attempt.rejected_edit = None;
    }

    fn record_rejection(&mut self, errors: &ValidationErrors) {
        self.attempt.rejection_count += 1;
        self.attempt.errors = errors.clone();
    }

    fn apply_continued(&mut self, cursor: ConversationCursor) -> RoundStep {
        // The user's decision permits another try with an unchanged candidate.
        self.attempt.rejection_count = 0;
        self.attempt.has_failed = false;
        self.attempt.retry_cursor = cursor;
        if let Some(step) = self.attempt.interrupted_step.take() {
            return step;
        }
        let open_items = self.list_open_items().join("\n- ");
        self.retry_reason = Some(format!("The user wants this finished:\n- {open_items}"));
        match self.stage {
            Stage::Validation if self.attempt.evidence.iter().any(Evidence::is_stale) => {
                RoundStep::Verify
            }
            Stage::Validation => self.select_step_after_evidence(),
            _ => RoundStep::Implement,
        }
    }

    fn select_step_after_analysis(&self) -> RoundStep {
        if self.find_open_question().is_some() {
            RoundStep::Resolve
        } else {
            self.select_authoring_step()
        }
    }

    fn select_authoring_step(&self) -> RoundStep {
        if self.stage == Stage::Specification { RoundStep::Draft } else { RoundStep::Design }
    }

    fn select_step_after_evidence(&self) -> RoundStep {
        // Skip the observations if the candidate already needs repair.
        let needs_repair =
            self.stage == Stage::Implementation && self.list_failed_evidence().next().is_some();
        if needs_repair || self.list_unobserved_procedures().is_empty() {
            self.select_evaluation_step()
        } else {
            RoundStep::Observe
        }
    }

    fn select_evaluation_step(&self) -> RoundStep {
        if self.stage == Stage::Validation { RoundStep::Assess } else { RoundStep::Check }
    }

    fn apply_checks_completed(&mut self, candidate: Candidate, evidence: &[Evidence]) {
        self.candidate = Some(candidate);
        let stage = self.stage;
        self.supersede_evidence(|existing| {
            let is_passed_observation =
                existing.is_observed() && existing.stage == stage && existing.is_passed();
            let is_collected = matches!(existing.purpose, EvidencePurpose::Collected(_));
            existing.candidate != candidate.hash || !(is_passed_observation || is_collected)
        });
        self.attempt.evidence.extend(evidence.iter().cloned());
    }

    fn supersede_evidence(&mut self, predicate: impl Fn(&Evidence) -> bool) {
        let superseded = self.attempt.evidence.extract_if(.., |evidence| predicate(evidence));
        self.attempt.superseded.extend(superseded);
    }

    fn apply_partial_handoff(&mut self, candidate: Candidate, open_items: &[String]) {
        self.candidate = Some(candidate);
        self.supersede_evidence(|existing| existing.candidate != candidate.hash);
        self.attempt.rejection_count = 0;
        self.attempt.interrupted_step = None;
        self.attempt.accepted_open_items = Some(open_items.to_vec());
        if self.item_reports.is_empty() {
            let create_report = |id| ItemReport {
                id,
                status: ItemStatus::Incomplete,
                note: "not accounted for".to_owned(),
            };
            self.item_reports = self.design.item_ids().into_iter().map(create_report).collect();
        }
    }

    fn apply_amendment(&mut self, shown: &Document, reason: &str) -> RoundStep {
        let start_cursor = self.attempt.start_cursor;
        let message = format!("The user agreed to amend the confirmed design, because: {reason}");
        let step = self.return_to_stage(Stage::Solution, RoundStep::Design, &message);
        self.attempt = Attempt {
            start_cursor,
            last_proposal: Some(shown.clone()),
            proposal_count: self.compute_next_revision(Stage::Solution) - 1,
            amendment: Some(reason.to_owned()),
            ..Attempt::default()
        };
        step
    }

    fn return_to_specification(&mut self, message: &str, amendment: Option<String>) -> RoundStep {
        let step = self.return_to_stage(Stage::Specification, RoundStep::Prepare, message);
        self.attempt.amendment = amendment;
        step
    }

    fn return_to_stage(&mut self, stage: Stage, step: RoundStep, message: &str) -> RoundStep {
        self.reserve_evidence_ids();
        if self.stage == Stage::Validation {
            self.retain_validation_results();
        }
        self.stage = stage;
        self.retry_reason = Some(message.to_owned());
        self.attempt = Attempt::default();
        self.item_reports.clear();
        step
    }

    /// Keeps the findings and the failed evidence of a validation that ends without a Record.
    fn retain_validation_results(&mut self) {
        self.findings = self.list_reported_findings();
        for finding in &self.findings {
            self.ids.reserve(finding.id);
        }
        let evidence = self.attempt.superseded.iter().chain(&self.attempt.evidence);
        self.earlier_failures.extend(evidence.filter(|evidence| evidence.is_failed()).cloned());
    }

    /// Reserves the IDs of discarded evidence. They have been displayed, so they must not be
    /// reused.
    fn reserve_evidence_ids(&mut self) {
        for evidence in self.attempt.evidence.iter().chain(&self.attempt.superseded) {
            self.ids.reserve(evidence.id);
        }
    }

    fn apply_record_committed(&mut self, record: RecordName, hash: Hash) -> Option<RoundStep> {
        self.records.push((record, hash));
        self.ids = self.collect_used_ids();
        let next_stage = match self.stage {
            Stage::Specification => {
                let changes = self.committed_changes.iter().chain(&self.specification.changes);
                self.committed_changes = RequirementChange::compose(changes);
                Stage::Solution
            }
            Stage::Solution => {
                self.confirmed_design = Some(self.design.clone());
                Stage::Implementation
            }
            Stage::Implementation => {
                self.handoff_evidence = mem::take(&mut self.attempt.evidence);
                Stage::Validation
            }
            Stage::Validation => return None,
        };
        self.stage = next_stage;
        self.attempt = Attempt::default();
        Some(RoundStep::Prepare)
    }
}
