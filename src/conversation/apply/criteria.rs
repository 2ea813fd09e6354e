//! Applies criterion and verification events.

use crate::conversation::{ConversationState, NoticeLevel, TranscriptEntry};
use crate::id::CriterionId;
use crate::verify::{
    ChangeType, CheckResult, Criterion, RegisteredCriterion, VerificationReport, Waiver,
};
use crate::work::ChangeTypeClaim;

impl ConversationState {
    pub(super) fn apply_criteria_added(&mut self, criteria: &[Criterion], by_user: bool) {
        for criterion in criteria {
            let registered_criteria = &mut self.work.criteria;
            // The agent restates its own command to change the known failures.
            let is_duplicate = |existing: &RegisteredCriterion| {
                let is_restated = !existing.is_from_user
                    && criterion
                        .command()
                        .is_some_and(|command| existing.criterion.command() == Some(command));
                (existing.criterion == *criterion || is_restated)
                    && existing.waiver_reason.is_none()
            };
            let index = registered_criteria.iter().position(is_duplicate).unwrap_or_else(|| {
                let id = CriterionId::from_index(registered_criteria.len());
                registered_criteria.push(RegisteredCriterion {
                    id,
                    criterion: criterion.clone(),
                    is_from_user: by_user,
                    waiver_reason: None,
                });
                registered_criteria.len() - 1
            });
            let Some(registered) = registered_criteria.get_mut(index) else { continue };
            registered.criterion = criterion.clone();
            if by_user {
                registered.is_from_user = true;
                let id = registered.id;
                self.transcript
                    .push_notice(NoticeLevel::Info, format!("Required {id}: {criterion}"));
                self.context
                    .history
                    .push_system_message(format!("The user requires {id}: {criterion}"));
            }
        }
        self.work.is_undone = false;
        self.mark_report_stale();
    }

    pub(super) fn apply_criterion_withdrawn(
        &mut self,
        id: CriterionId,
        reason: &str,
        by_user: bool,
    ) {
        if let Some(registered) =
            self.work.criteria.iter_mut().find(|registered| registered.id == id)
        {
            registered.waiver_reason = Some(reason.to_owned());
            if by_user {
                self.context.history.push_system_message(format!("The user waived {id}."));
            }
        }
    }

    pub(super) fn apply_waived(&mut self, waiver: &Waiver) {
        self.work.waivers.push(waiver.clone());
        if self.is_waiver_pending() {
            self.clear_decisions();
        }
    }

    pub(super) fn apply_change_type_set(&mut self, change_type: ChangeType, by_user: bool) {
        if by_user {
            self.context
                .history
                .push_system_message(format!("The user set the change type: {change_type}."));
        }
        let message_count = self.work.requests.len();
        self.work.change_type =
            Some(ChangeTypeClaim { change_type, is_from_user: by_user, message_count });
        self.mark_report_stale();
    }

    pub(super) fn apply_check_declined(&mut self, check: &str) {
        for checks in
            [&mut self.work.standing_checks, &mut self.work.detected_checks].into_iter().flatten()
        {
            checks.retain(|other| other != check);
        }
        self.work.declined_checks.push(check.to_owned());
        self.transcript
            .push_notice(NoticeLevel::Warning, format!("`{check}` is left out of this work"));
    }

    pub(super) fn apply_verified(&mut self, report: &VerificationReport) {
        let passed = report.results().iter().filter(|result| result.status().is_passed());
        self.work.passed_criteria.extend(passed.filter_map(CheckResult::id));
        let index = self.transcript.push(TranscriptEntry::Verification(report.clone()));
        self.transcript.verification_index = Some(index);
        self.work.report = Some(report.clone());
        self.work.is_undone = false;
    }

    pub(super) fn apply_rechecked(&mut self, report: VerificationReport) {
        if let Some(index) = self.transcript.verification_index
            && let Some(entry) = self.transcript.touch_entry(index)
        {
            *entry = TranscriptEntry::Verification(report.clone());
        }
        self.work.report = Some(report);
    }

    /// Marks the results of the work's report as stale. The report in the transcript is unchanged
    /// until the next recheck or verification.
    pub(super) fn mark_report_stale(&mut self) {
        self.work.report = self.work.report.take().map(VerificationReport::into_stale);
    }
}
