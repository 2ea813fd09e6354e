//! Approves and runs the agent's commands, in the workspace or read-only.

use std::sync::Arc;

use super::{CANNOT_EXECUTE, CommandApproval, CommandRunner, Exemption};
use crate::conversation::{ApprovalWarning, CommandInitiator, DecisionRequest, Event};
use crate::id::RunId;
use crate::session::{SessionError, ToolError, format_rejection};
use crate::shell::allow_rules::is_read_only;
use crate::shell::{Access, CommandOutput, CommandRequest, Shell};
use crate::verify::{RunContext, TreeKind};
use crate::workspace::Hash;

const READ_ONLY_LIMITS_MESSAGE: &str =
    "Commands are read-only here, so `access` and `background` are not available.";

/// A command that may run.
pub(crate) struct AgentCommand {
    request: CommandRequest,
    isolation: Isolation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Isolation {
    /// It runs in the workspace, and its changes become a batch.
    None,
    /// It runs read-only in the workspace.
    ReadOnly,
    /// It runs read-only on a tree that is then deleted, so that a build can write its output.
    ReadOnlyTree,
    /// The sandbox cannot make it read-only, so the user approved an ordinary run on such a tree.
    Tree,
}

impl AgentCommand {
    pub(crate) fn can_change_files(&self) -> bool {
        self.isolation == Isolation::None
    }
}

impl CommandRunner {
    /// Obtains approval for `request`. If the user must decide, the decision includes those of
    /// `later_requests` that would each ask in turn.
    pub(crate) async fn approve_agent_command(
        &self,
        mut request: CommandRequest,
        later_requests: Vec<CommandRequest>,
    ) -> Result<AgentCommand, ToolError> {
        let group_response = self.recorder.state().find_group_response(&request.command).cloned();
        if let Some(response) = group_response.as_ref().filter(|response| !response.is_approval()) {
            return Err(ToolError::Rejected(format_rejection(response.text())));
        } else if self.is_read_only() {
            return self.approve_read_only(request).await;
        }
        let warnings = self.assess_request(&mut request).await?;
        let exemption = match group_response {
            _ if !warnings.is_empty() => Exemption::None,
            Some(_) if !request.background => Exemption::Approved,
            _ => self.find_exemption(&request).await,
        };
        let approval = match exemption {
            Exemption::ReadOnly => {
                return Ok(AgentCommand { request, isolation: Isolation::ReadOnly });
            }
            Exemption::Approved => CommandApproval::Granted,
            Exemption::UnacceptedCheck => CommandApproval::Detected,
            Exemption::Policy | Exemption::None => CommandApproval::Required,
        };
        let can_lead_group = matches!(exemption, Exemption::None | Exemption::UnacceptedCheck)
            && warnings.is_empty()
            && !request.background;
        let later_commands =
            if can_lead_group { self.select_group(later_requests).await } else { Vec::new() };
        self.require_approval(
            &mut request,
            warnings,
            approval,
            TreeKind::Workspace,
            later_commands,
        )
        .await?;
        Ok(AgentCommand { request, isolation: Isolation::None })
    }

    pub(crate) async fn run_agent_command(
        &self,
        command: AgentCommand,
    ) -> Result<(), SessionError> {
        let AgentCommand { request, isolation } = command;
        let initiator = CommandInitiator::Agent;
        if isolation == Isolation::None {
            return self.execute_command(request, initiator, RunContext::default()).await.map(drop);
        }
        let run = RunId::from_index(self.recorder.state().executions.len());
        self.recorder.record_event(Event::CommandStarted {
            request: request.clone(),
            initiator,
            // No verification uses the run, so the workspace is not scanned for it.
            fingerprint: Hash::from_content(""),
            context: RunContext { is_read_only: true, ..RunContext::default() },
        })?;
        let tree = match isolation {
            Isolation::ReadOnly => Ok(None),
            _ => self.prepare_tree(Arc::default()).await.map(Some),
        };
        let output = match tree {
            Ok(tree) => {
                let is_read_only = isolation != Isolation::Tree;
                let output = self.spawn_command(&request, tree.as_deref(), is_read_only, run).await;
                self.resources.run_blocking(move |_| drop(tree)).await;
                output
            }
            Err(reason) => CommandOutput::from_text(CANNOT_EXECUTE, reason),
        };
        self.recorder.record_event(Event::CommandFinished { run, output })
    }

    async fn approve_read_only(&self, request: CommandRequest) -> Result<AgentCommand, ToolError> {
        request.validate().map_err(ToolError::rejected)?;
        if request.background || request.access != Access::Sandbox {
            return Err(ToolError::rejected(READ_ONLY_LIMITS_MESSAGE));
        }
        let isolation = match self.run_with_shell(find_read_only_gap).await {
            None if is_read_only(&request.command) => Isolation::ReadOnly,
            None => Isolation::ReadOnlyTree,
            Some(warning) => {
                let decision = DecisionRequest::for_command(request.clone(), vec![warning]);
                self.approvals.require_approval(decision).await?;
                Isolation::Tree
            }
        };
        Ok(AgentCommand { request, isolation })
    }

    /// Lists the commands of `requests` that need an approval, up to the first that needs a card
    /// of its own.
    async fn select_group(&self, requests: Vec<CommandRequest>) -> Vec<String> {
        let mut commands = Vec::new();
        for mut request in requests {
            let warnings = self.assess_request(&mut request).await;
            if request.background || !warnings.is_ok_and(|warnings| warnings.is_empty()) {
                break;
            }
            if let Exemption::None | Exemption::UnacceptedCheck =
                self.find_exemption(&request).await
            {
                commands.push(request.command);
            }
        }
        commands
    }
}

/// Returns the reason why `shell` cannot run a command read-only.
fn find_read_only_gap(shell: &Shell) -> Option<ApprovalWarning> {
    if shell.can_run_read_only() {
        None
    } else if shell.describe_sandbox().is_some() {
        let gap = "Landlock cannot make it read-only, so it runs on a copy of the workspace";
        Some(ApprovalWarning::SandboxGap(gap.to_owned()))
    } else {
        let reason = shell.get_sandbox_error().unwrap_or_else(|| "--no-sandbox is set".to_owned());
        Some(ApprovalWarning::NoSandbox(reason))
    }
}
