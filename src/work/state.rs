//! The state of a work, and the queries on it.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;
use std::time::SystemTime;

use super::{Plan, PlanStep, StepStatus, WorkStatus};
use crate::change::{FileChange, Replacement};
use crate::document::is_source_code;
use crate::id::CriterionId;
use crate::text_format::{join_truncated, truncate_line};
use crate::verify::{
    self, ChangeType, CommandRun, Criterion, Loss, ProbeReport, RegisteredCriterion,
    VerificationReport, Waiver,
};
use crate::workspace::ignore_rules::affects_ignore_rules;
use crate::workspace::{Hash, RelPath};

/// A work's change type, and who can still replace it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ChangeTypeClaim {
    pub change_type: ChangeType,
    pub is_from_user: bool,
    /// The number of user messages when it was set. After a later one, the agent can relax it.
    pub message_count: usize,
}

/// The state of one work, derived from the conversation's events.
#[derive(Debug, Clone, Default)]
pub struct WorkState {
    /// The user's messages during this work, oldest first.
    pub requests: Vec<Arc<str>>,
    /// The agent's questions, each with the user's answer.
    pub answers: Vec<(String, String)>,
    /// The plan that the agent recorded. For display, use [`Self::build_display_plan`].
    pub plan: Option<Plan>,
    pub criteria: Vec<RegisteredCriterion>,
    /// The number of `criteria` that were added before the user's latest message. A response to a
    /// decision is no message, since the agent can obtain one with any question.
    pub withdrawable_criteria_count: usize,
    /// The time just before the first change.
    pub started_at: Option<SystemTime>,
    /// The project's standing checks, once they have been set for this work.
    pub standing_checks: Option<Vec<String>>,
    /// The detected checks. `None` if the workspace configures its checks.
    pub detected_checks: Option<Vec<String>>,
    /// The checks that the user declined to run in this work.
    pub declined_checks: Vec<String>,
    pub change_type: Option<ChangeTypeClaim>,
    pub waivers: Vec<Waiver>,
    /// The criteria that have passed in some verification.
    pub passed_criteria: BTreeSet<CriterionId>,
    /// The file contents that git brought from existing commits. `None` stands for a deletion.
    pub imported_files: BTreeSet<(RelPath, Option<Hash>)>,
    /// The number of `runs` before the last event that may have changed the environment, such as
    /// an install command or a message from the user. A verification does not reuse those.
    pub first_reusable_run: usize,
    pub report: Option<VerificationReport>,
    pub probes: Option<ProbeReport>,
    /// Whether `changes` were made outside Surety, and are in no batch.
    pub is_audit: bool,
    /// The net changes of the work's batches.
    pub changes: Vec<FileChange>,
    /// Changes to files too large to store. They are verified, but cannot be shown or undone.
    pub oversized_changes: Vec<FileChange>,
    /// What the work's commands destroyed besides `changes`.
    pub(crate) losses: Vec<Loss>,
    /// The ignored files and the directories that the work's commands created.
    pub hidden_creations: BTreeSet<RelPath>,
    /// Those `hidden_creations` that check commands made.
    pub hidden_check_outputs: BTreeSet<RelPath>,
    pub replacements: Vec<Replacement>,
    /// Files that check commands created.
    pub check_outputs: BTreeSet<RelPath>,
    /// Files that check commands modified, and nothing else has since.
    pub rewritten_by_checks: BTreeSet<RelPath>,
    pub runs: Vec<CommandRun>,
    /// The commands that the user approved, and that need no approval to run again.
    pub approved_commands: BTreeSet<String>,
    /// Whether the user has let every command reach their servers on loopback.
    pub has_loopback_access: bool,
    /// The files of the commits that were made during this work.
    pub committed_paths: BTreeSet<RelPath>,
    /// Whether the work has ever stopped as verified. Later edits do not reset this.
    pub was_verified: bool,
    /// Whether an undo left the work with no changes, and the work has not continued since.
    pub is_undone: bool,
}

impl WorkState {
    /// Derives the status from the report, the plan and the changes. The model cannot set it.
    pub fn compute_status(&self) -> WorkStatus {
        let has_open_step = self.plan.iter().flat_map(Plan::open_steps).next().is_some();
        let needs_verification =
            self.has_changes() || !self.losses.is_empty() || self.has_user_criteria();
        if self.is_undone {
            WorkStatus::Undone
        } else if self.report.as_ref().is_some_and(VerificationReport::has_failures) {
            WorkStatus::Failed
        } else if has_open_step {
            WorkStatus::Pending
        } else if !needs_verification {
            WorkStatus::Answered
        } else if self.has_passed() {
            WorkStatus::Verified
        } else {
            WorkStatus::Pending
        }
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.changes.is_empty() || !self.oversized_changes.is_empty()
    }

    /// Lists the changes that a verification must cover: `changes` and `oversized_changes`.
    pub(crate) fn list_all_changes(&self) -> Cow<'_, [FileChange]> {
        let is_listed = |path: &RelPath| self.changes.iter().any(|change| change.path == *path);
        let mut all_changes = Cow::from(&self.changes);
        if self.changes.iter().any(|change| self.check_outputs.contains(&change.path)) {
            all_changes.to_mut().retain(|change| !self.check_outputs.contains(&change.path));
        }
        for change in self.oversized_changes.iter().filter(|change| !is_listed(&change.path)) {
            all_changes.to_mut().push(change.clone());
        }
        all_changes
    }

    /// Whether `change`, made by a check command, is that command's output rather than part of the
    /// work: a new file, or one that every run rewrites, such as a report. An ignore file is never
    /// an output, because it could exclude other files from the verification. Nor is new source
    /// code, which the user may have saved during the run, and which may change the result.
    pub fn is_check_output(&self, change: &FileChange) -> bool {
        let is_recorded_output = self.check_outputs.contains(&change.path)
            || self.rewritten_by_checks.contains(&change.path);
        (is_recorded_output || (change.before.is_none() && !is_source_code(&change.path)))
            && !affects_ignore_rules(&change.path)
    }

    /// Whether the work has started but its standing checks have not been set yet. Only format 1
    /// journals of release 0.1 have this state, in which the checks ran before the first change.
    pub fn is_taking_baseline(&self) -> bool {
        self.started_at.is_some() && self.standing_checks.is_none()
    }

    /// Whether the agent may set `change_type`. Without the user, it can only become stricter.
    pub fn accepts_change_type(&self, change_type: ChangeType) -> bool {
        self.change_type.is_none_or(|claim| {
            let is_unlocked = claim.message_count < self.requests.len();
            !claim.is_from_user
                && (is_unlocked || change_type.is_at_least_as_strict_as(claim.change_type))
        })
    }

    pub fn find_criterion(&self, id: CriterionId) -> Option<&RegisteredCriterion> {
        self.criteria.iter().find(|registered| registered.id == id)
    }

    /// The criteria that have not been waived or withdrawn.
    pub(crate) fn active_criteria(&self) -> impl Iterator<Item = &RegisteredCriterion> {
        self.criteria.iter().filter(|registered| registered.waiver_reason.is_none())
    }

    pub(crate) fn has_active_criterion(&self, criterion: &Criterion) -> bool {
        self.active_criteria().any(|registered| registered.criterion == *criterion)
    }

    pub(crate) fn has_user_criteria(&self) -> bool {
        self.active_criteria().any(|registered| registered.is_from_user)
    }

    /// Lists the distinct commands of the standing checks and the active criteria.
    pub fn list_check_commands(&self) -> Vec<String> {
        verify::list_check_commands(&self.list_standing_checks(), &self.criteria)
    }

    /// The configured checks, or else the detected ones.
    pub fn list_standing_checks(&self) -> Vec<String> {
        self.standing_checks.iter().chain(&self.detected_checks).flatten().cloned().collect()
    }

    pub fn is_detected_check(&self, command: &str) -> bool {
        self.detected_checks.iter().flatten().any(|check| check == command)
    }

    /// Whether the report leaves nothing for the agent to do.
    pub fn has_final_report(&self) -> bool {
        self.report.as_ref().is_some_and(|report| report.is_passed() || report.is_awaiting_user())
    }

    pub fn has_passed(&self) -> bool {
        self.report.as_ref().is_some_and(VerificationReport::is_passed)
    }

    pub fn find_last_run(&self, command: &str) -> Option<&CommandRun> {
        self.runs.iter().rfind(|run| run.command == command && !run.context.is_isolated())
    }

    /// Returns the recorded plan, or a one-step plan if the work has changes and no plan. A work
    /// that is undone has no steps to display.
    pub(crate) fn build_display_plan(&self) -> Option<Plan> {
        if self.is_undone {
            return None;
        }
        let build_implicit_plan = || {
            let goal =
                truncate_line(self.requests.first().map_or("", AsRef::as_ref), 120).into_owned();
            let status = if self.has_passed() { StepStatus::Done } else { StepStatus::Pending };
            Plan { goal, steps: vec![PlanStep { text: "Change and verify".to_owned(), status }] }
        };
        self.plan.clone().or_else(|| self.has_changes().then(build_implicit_plan))
    }

    /// Describes, for the model, the open steps and unverified changes that prevent completion.
    pub fn list_open_items(&self) -> Vec<String> {
        let steps = self.plan.iter().flat_map(Plan::open_steps);
        let mut items: Vec<String> = steps.map(|step| format!("Step {step}")).collect();
        match &self.report {
            Some(report) if !self.has_final_report() => items.push(report.to_string()),
            None if self.has_changes() => {
                let files =
                    join_truncated(self.list_all_changes().iter().map(|change| &change.path), 10);
                items.push(format!("Changed and not verified: {files}"));
            }
            None => items.extend(self.losses.iter().map(|loss| {
                format!("Not verified: {loss}. Add a command criterion that checks it")
            })),
            _ => {}
        }
        items
    }

    /// Formats the answers, plan, criteria, changes and report for the model, after compaction.
    pub fn build_state_summary(&self) -> String {
        let mut text = String::new();
        for (question, answer) in &self.answers {
            let _ = writeln!(text, "You asked: {question}\nAnswer: {}", truncate_line(answer, 300));
        }
        if let Some(plan) = &self.plan {
            let _ = writeln!(text, "{plan}");
        }
        if let Some(claim) = self.change_type {
            let _ = writeln!(text, "Change type: {}", claim.change_type);
        }
        for RegisteredCriterion { id, criterion, is_from_user, .. } in self.active_criteria() {
            let owner = if *is_from_user { " (the user's)" } else { "" };
            let _ = writeln!(text, "Criterion {id}{owner}: {criterion}");
        }
        if self.has_changes() {
            let _ = writeln!(text, "Changed so far: {}", join_truncated(&self.changes, 50));
        }
        if let Some(report) = &self.report {
            let _ = writeln!(text, "Last verification:\n{report}");
        }
        text
    }
}
