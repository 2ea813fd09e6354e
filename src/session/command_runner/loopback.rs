//! Decides which commands may reach the user's servers on loopback. Undo cannot restore what a
//! server stores, so only a decision of the user grants that, and neither auto mode nor `--yes`.

use super::{CommandApproval, CommandRunner};
use crate::session::ToolError;
use crate::shell::{Access, CommandRequest};
use crate::verify::TreeKind;

impl CommandRunner {
    /// Returns the access that every command of this work has without approval.
    pub(super) fn get_default_access(&self) -> Access {
        let has_grant = self.recorder.state().work.has_loopback_access;
        let work_access = if has_grant { Access::Loopback } else { Access::Sandbox };
        self.approvals.default_access().max(work_access)
    }

    /// Whether the user wrote `command`, or an allow rule or an earlier approval covers it.
    pub(super) fn is_approved_by_user(&self, command: &str) -> bool {
        let work = &self.recorder.state().work;
        let mut user_criteria = work.active_criteria().filter(|registered| registered.is_from_user);
        work.approved_commands.contains(command)
            || user_criteria.any(|registered| registered.criterion.command() == Some(command))
            || self.approvals.is_allowed_command(command)
            || self.approvals.is_approved_check(command, work.is_detected_check(command))
    }

    /// Whether `command`, which needs no new approval, has its approval from the user. Its last run
    /// in this work shows that even if the mode has changed since.
    pub(super) fn inherits_loopback(&self, command: &str) -> bool {
        let state = self.recorder.state();
        let mut executions = state.executions.iter().skip(state.prior_execution_count);
        let last_execution = executions.rfind(|execution| execution.request.command == command);
        self.is_approved_by_user(command)
            || last_execution.map_or(!self.approvals.is_unattended(), |execution| {
                execution.request.access >= Access::Loopback
            })
    }

    /// Asks the user to let `request`, a check on `tree` that was refused a port, reach their servers.
    pub(in crate::session) async fn approve_loopback(
        &self,
        request: &mut CommandRequest,
        tree: TreeKind,
    ) -> Result<(), ToolError> {
        request.grant_loopback();
        let warnings = self.assess_request(request).await?;
        self.require_approval(request, warnings, CommandApproval::Granted, tree, Vec::new()).await
    }
}
