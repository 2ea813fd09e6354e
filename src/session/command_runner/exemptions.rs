//! Finds the commands that need no approval although the mode would ask for one.

use super::{CommandRunner, Exemption};
use crate::conversation::DecisionRequest;
use crate::session::Resources;
use crate::shell::allow_rules::is_read_only;
use crate::shell::{ApprovedCommand, CommandRequest, Shell};
use crate::verify::{CheckSource, list_project_checks};

impl CommandRunner {
    /// `request` must have no warnings.
    pub(super) async fn find_exemption(&self, request: &CommandRequest) -> Exemption {
        let decision = DecisionRequest::for_command(request.clone(), Vec::new());
        if self.approvals.is_approved_by_policy(&decision) {
            return Exemption::Policy;
        } else if request.background {
            return Exemption::None;
        }
        let command = request.command.clone();
        let inspect_command = move |shell: &Shell| {
            let is_enforceable = is_read_only(&command) && shell.can_run_read_only();
            (shell.names_only_project_files(&command), is_enforceable)
        };
        match self.run_with_shell(inspect_command).await {
            (true, true) => Exemption::ReadOnly,
            (true, false) => self.match_approved_commands(&request.command).await,
            _ if self.recorder.state().work.approved_commands.contains(&request.command) => {
                Exemption::Approved
            }
            _ => Exemption::None,
        }
    }

    async fn match_approved_commands(&self, candidate: &str) -> Exemption {
        let list_checks = |Resources { workspace, store, secrets }: &Resources| {
            list_project_checks(workspace, store, secrets)
        };
        let (mut checks, source) = self.resources.run_blocking(list_checks).await;
        let is_detected = source == CheckSource::Detected;
        let work = &self.recorder.state().work;
        if is_detected {
            checks.extend(work.detected_checks.iter().flatten().cloned());
        }
        let covers_candidate = |command: &str, is_test_command| {
            let approved = ApprovedCommand { command, is_test_command };
            approved.covers_command(candidate, self.resources.workspace.root())
        };
        checks
            .retain(|check| !work.declined_checks.contains(check) && covers_candidate(check, true));
        let has_run_tests =
            |command| work.find_last_run(command).is_some_and(|run| run.outcome.tests.is_some());
        if checks.iter().any(|check| self.approvals.is_approved_check(check, is_detected))
            || (work.approved_commands.iter())
                .any(|command| covers_candidate(command, has_run_tests(command)))
        {
            Exemption::Approved
        } else if is_detected && !checks.is_empty() {
            Exemption::UnacceptedCheck
        } else {
            Exemption::None
        }
    }
}
