//! The arguments of `submit_assessment`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::round::id::format_ids;
use crate::round::{
    AcceptanceResult, Assessment, Certainty, Event, Evidence, EvidencePurpose, Finding,
    FindingStatus, FindingUpdate, Id, IdAllocator, IdKind, Project, RequirementTree, Round,
    Severity, Target, TargetAssessment, TargetVerdict, ValidationErrors,
};

const WITHDRAWAL_ADVICE: &str = ". If a collected check is itself wrong, call `withdraw_check`";

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
pub struct SubmittedAssessment {
    targets: Vec<SubmittedVerdict>,
    #[schemars(default)]
    findings: Vec<SubmittedFinding>,
    /// Earlier findings
    #[schemars(default)]
    updates: Vec<SubmittedUpdate>,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct SubmittedVerdict {
    id: String,
    verdict: TargetVerdict,
    #[serde(default)]
    note: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct SubmittedFinding {
    text: String,
    severity: Severity,
    certainty: Certainty,
    /// REQ, ACC or CRIT IDs
    #[serde(default)]
    targets: Vec<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct SubmittedUpdate {
    /// A FIND ID
    id: String,
    status: FindingStatus,
    #[serde(default)]
    note: String,
}

impl SubmittedAssessment {
    /// Validates the verdicts and findings against `round`'s evidence, and adds the regressions
    /// that the evidence shows.
    pub fn validate(self, round: &Round, project: &Project) -> Result<Event, ValidationErrors> {
        let mut validator = AssessmentValidator {
            round,
            earlier_acceptance: project.list_earlier_acceptance(&round.specification).collect(),
            tree: &project.requirements.objects,
            earlier_findings: &project.validation.findings,
            ids: round.ids.clone(),
            errors: ValidationErrors::default(),
        };
        let mut assessment = Assessment {
            targets: validator.validate_verdicts(&self.targets),
            findings: [round.findings.clone(), validator.validate_findings(&self.findings)]
                .concat(),
            ..Assessment::default()
        };
        for update in validator.validate_updates(&self.updates) {
            // A finding of this round is in no Record yet, so it is updated in place.
            let mut own_findings = assessment.findings.iter_mut().take(round.findings.len());
            match own_findings.find(|finding| finding.id == update.id) {
                Some(finding) => {
                    finding.status = update.status;
                    finding.notes.push(format!("{} after repair: {}", update.status, update.note));
                }
                None => assessment.updates.push(update),
            }
        }
        validator.validate_consistency(&assessment);
        validator.add_regressions(&mut assessment);
        validator.errors.into_result(Event::AssessmentAccepted(assessment))
    }
}

struct AssessmentValidator<'a> {
    round: &'a Round,
    earlier_acceptance: Vec<&'a AcceptanceResult>,
    tree: &'a RequirementTree,
    earlier_findings: &'a [Finding],
    ids: IdAllocator,
    errors: ValidationErrors,
}

impl AssessmentValidator<'_> {
    fn validate_verdicts(&mut self, submitted: &[SubmittedVerdict]) -> Vec<TargetAssessment> {
        let specification = &self.round.specification;
        let target_ids = specification.target_ids();
        let mut assessments = Vec::new();
        for SubmittedVerdict { id, verdict, note } in submitted {
            let id = self.errors.require_id(id, &target_ids, "`targets`");
            let target = specification.targets.iter().find(|target| Some(target.id) == id);
            let Some(target) = target else { continue };
            let gaps = self.list_evidence_gaps(target.id);
            if *verdict == TargetVerdict::Verified && !gaps.is_empty() {
                let gaps = gaps.join(", ");
                let mut collected = self.round.collected_checks.iter();
                let has_collected = collected.any(|check| check.targets.contains(&target.id));
                let advice = if has_collected { WITHDRAWAL_ADVICE } else { "" };
                self.errors.push(format!("{} cannot be `verified`: {gaps}{advice}", target.id));
            }
            assessments.push(TargetAssessment {
                target: target.clone(),
                verdict: *verdict,
                note: note.trim().into(),
            });
        }
        let assessed_ids = assessments.iter().map(|assessment| assessment.target.id);
        self.errors.require_each_once(&target_ids, assessed_ids, "verdict");
        assessments.sort_by_key(|assessment| assessment.target.id);
        assessments
    }

    fn validate_findings(&mut self, submitted: &[SubmittedFinding]) -> Vec<Finding> {
        let round_targets = self.round.specification.targets.iter().cloned();
        let mut valid_targets: Vec<Target> =
            round_targets.chain(self.tree.nodes().map(Target::from)).collect();
        valid_targets.sort_by_key(|target| target.id);
        valid_targets.dedup_by_key(|target| target.id);
        let valid_ids = valid_targets.iter().map(|target| target.id).collect();
        let mut findings = Vec::new();
        for (number, finding) in (1..).zip(submitted) {
            let label = format!("finding {number}");
            let ids = self.errors.require_ids(&finding.targets, &valid_ids, &label);
            let targets = valid_targets.iter().filter(|target| ids.contains(&target.id));
            let text = self.errors.require_text(&finding.text, label);
            findings.push(Finding {
                severity: finding.severity,
                certainty: finding.certainty,
                is_automatic: false,
                ..self.create_finding(text, targets.cloned().collect())
            });
        }
        findings
    }

    fn validate_updates(&mut self, submitted: &[SubmittedUpdate]) -> Vec<FindingUpdate> {
        let findings: Vec<&Finding> =
            self.round.findings.iter().chain(self.earlier_findings).collect();
        let finding_ids = findings.iter().map(|finding| finding.id).collect();
        let mut updates: Vec<FindingUpdate> = Vec::new();
        for SubmittedUpdate { id, status, note } in submitted {
            let id = self.errors.require_id(id, &finding_ids, "`updates`");
            let finding = findings.iter().find(|finding| Some(finding.id) == id);
            let Some(finding) = finding else { continue };
            let id = finding.id;
            if *status == FindingStatus::Resolved && !self.is_finding_resolved(finding) {
                self.errors.push(format!(
                    "{id} cannot be `resolved` without passing evidence: `collect` a check with \
                     {id} among its targets, or leave it open"
                ));
            }
            if *status == FindingStatus::Dismissed {
                self.errors.push(format!("only the user can dismiss {id}"));
            }
            if updates.iter().any(|update| update.id == id) {
                self.errors.push(format!("{id} has more than one update"));
            }
            updates.push(FindingUpdate {
                id,
                origin: finding.origin,
                status: *status,
                note: note.trim().into(),
            });
        }
        updates
    }

    /// Rejects an open, confirmed finding of high severity if every target at or below an ID that
    /// it names is `verified`.
    fn validate_consistency(&mut self, assessment: &Assessment) {
        let findings = assessment.findings.iter().filter(|finding| {
            finding.is_open()
                && finding.severity == Severity::High
                && finding.certainty == Certainty::Confirmed
        });
        for finding in findings {
            for &id in finding.target_ids() {
                let entries: Vec<&TargetAssessment> = (assessment.targets.iter())
                    .filter(|entry| self.tree.is_in_subtree(entry.target.id, id))
                    .collect();
                let is_verified =
                    entries.iter().all(|entry| entry.verdict == TargetVerdict::Verified);
                if is_verified && !entries.is_empty() {
                    self.errors.push(format!(
                        "{} cannot be `verified` beside {}, an open, confirmed, high finding \
                         against {id}",
                        format_ids(entries.iter().map(|entry| &entry.target.id)),
                        finding.id
                    ));
                }
            }
        }
    }

    /// Adds the earlier acceptance that regressed or recovered, and a finding for each regression,
    /// each broken check and each failed automatic check.
    fn add_regressions(&mut self, assessment: &mut Assessment) {
        let (broken_checks, failures): (Vec<&Evidence>, Vec<&Evidence>) =
            (self.round.attempt.evidence.iter())
                .filter(|evidence| evidence.is_failed())
                .partition(|evidence| evidence.is_broken());
        for result in std::mem::take(&mut self.earlier_acceptance) {
            let target = &result.target;
            match failures.iter().find(|failure| failure.targets.contains(&target.id)) {
                Some(failure) if result.is_passing() || failure.has_passed_before() => {
                    let text =
                        format!("{} no longer holds: {}", target.id, failure.format_detail());
                    assessment.findings.push(self.create_finding(text, vec![target.clone()]));
                    assessment.regressed.push(target.clone());
                }
                None if !result.is_passing() && self.has_passing_evidence(target.id) => {
                    assessment.recovered.push(target.clone());
                }
                _ => {}
            }
            for check in broken_checks.iter().filter(|check| check.targets.contains(&target.id)) {
                let text = format!("A check of {} is broken: {}", target.id, check.format_detail());
                let mut earlier_findings = self.earlier_findings.iter();
                if !earlier_findings.any(|finding| finding.is_open() && finding.text == text) {
                    let finding = self.create_finding(text, vec![target.clone()]);
                    assessment.findings.push(Finding { severity: Severity::Medium, ..finding });
                }
            }
        }
        for failure in failures {
            if failure.purpose == EvidencePurpose::Automatic {
                assessment.findings.push(self.create_finding(failure.format_detail(), Vec::new()));
                assessment.has_automatic_failure = true;
            }
        }
    }

    /// Creates an automatic finding with a new ID. It is open, confirmed and of high severity.
    fn create_finding(&mut self, text: String, targets: Vec<Target>) -> Finding {
        Finding {
            id: self.ids.allocate(IdKind::Finding),
            origin: self.round.name,
            text,
            severity: Severity::High,
            certainty: Certainty::Confirmed,
            targets,
            status: FindingStatus::Open,
            is_automatic: true,
            notes: Vec::new(),
        }
    }

    /// Lists the evidence for `id`, or for an acceptance below it.
    fn list_evidence_for(&self, id: Id) -> impl Iterator<Item = &Evidence> {
        self.round.attempt.evidence.iter().filter(move |evidence| {
            evidence.targets.iter().any(|&target| self.tree.is_in_subtree(target, id))
        })
    }

    /// Describes each verification of `id` that has no evidence, and each piece of evidence for
    /// `id` that did not pass.
    fn list_evidence_gaps(&self, id: Id) -> Vec<String> {
        let missing = self
            .round
            .list_verifications()
            .filter(|verification| verification.targets.contains(&id))
            .filter(|verification| !self.round.has_evidence_for(verification))
            .map(|verification| format!("{} has no evidence", verification.id));
        let not_passed =
            self.list_evidence_for(id).filter(|evidence| !evidence.is_passed()).map(|evidence| {
                let id = evidence.verification_id().unwrap_or(evidence.id);
                format!("{id} is {}", evidence.format_result())
            });
        missing.chain(not_passed).collect()
    }

    fn has_passing_evidence(&self, id: Id) -> bool {
        self.list_evidence_for(id).next().is_some() && self.list_evidence_gaps(id).is_empty()
    }

    /// Whether there is passing evidence for `finding` itself or for all of its targets, and no
    /// evidence gap for any of them.
    fn is_finding_resolved(&self, finding: &Finding) -> bool {
        let all_targets_pass = !finding.targets.is_empty()
            && finding.target_ids().all(|&id| self.has_passing_evidence(id));
        let mut ids = finding.target_ids().chain([&finding.id]);
        (self.has_passing_evidence(finding.id) || all_targets_pass)
            && ids.all(|&id| self.list_evidence_gaps(id).is_empty())
    }
}
