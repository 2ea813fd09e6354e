//! Resolves decision requests from the mode, the flags and the user's allow rules. No I/O.

use crate::config::Mode;
use crate::conversation::{ApprovalWarning, DecisionRequest, DecisionResponse};
use crate::shell::{Access, allow_rules};
use crate::verify::{ChangeType, WaiverTarget};

#[derive(Debug, Clone)]
pub(crate) struct PermissionPolicy {
    pub mode: Mode,
    /// Whether a user is present to respond to requests.
    pub interactive: bool,
    /// `--yes`: approves batches and sandboxed commands, and nothing else.
    pub auto_approve: bool,
    pub allow_network: bool,
    /// `false` with `--no-sandbox`.
    pub sandbox: bool,
    pub confirm: Option<ConfirmFlag>,
    /// The value of `--change-type`.
    pub change_type: Option<ChangeType>,
    /// The values of `--waive`.
    pub waivers: Vec<WaiverTarget>,
}

impl PermissionPolicy {
    /// The access that every command has without approval.
    pub(crate) fn default_access(&self) -> Access {
        match (self.sandbox, self.allow_network) {
            (false, _) => Access::Full,
            (true, true) => Access::Network,
            (true, false) => Access::Sandbox,
        }
    }

    /// The policy of an interactive session started without flags.
    pub(crate) fn interactive(mode: Mode) -> Self {
        Self {
            mode,
            interactive: true,
            auto_approve: false,
            allow_network: false,
            sandbox: true,
            confirm: None,
            change_type: None,
            waivers: Vec::new(),
        }
    }
}

/// The value of `--confirm`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ConfirmFlag {
    Any,
    Version(String),
}

impl From<&str> for ConfirmFlag {
    fn from(text: &str) -> Self {
        if text == "any" { Self::Any } else { Self::Version(text.to_owned()) }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum PermissionDecision {
    Resolved(DecisionResponse),
    Prompt,
    /// The request cannot be granted in this session, and the work can continue without it.
    Reject(&'static str),
}

const READ_ONLY_MESSAGE: &str = "Surety is in read-only mode, so nothing can be changed.";
const UNCONFINED_MESSAGE: &str = "Surety is in read-only mode, where this command needs an approval, \
    and nobody is here to ask. Do without it.";
const ACCESS_DENIED_MESSAGE: &str = "Only the user grants more access, and nobody is here to ask. Do \
    without it, or say that the run needs --allow-network or --no-sandbox, or for a local server its \
    port in `loopback_ports` in the user's config.";
const OUTCOME_UNKNOWN_MESSAGE: &str = "This command was started before and its end is not known, so it is not \
    run again unasked. Look at what it left behind, and tell the user.";
const SECRET_DENIED_MESSAGE: &str = "This file usually holds secrets. Only the user can show it, and nobody \
    is here to ask. Do without it.";
const EXTERNAL_READ_DENIED_MESSAGE: &str = "This path is outside the workspace, and nobody is here \
    to approve it. Do without it, or ask the user to name it in a message.";
const FETCH_DENIED_MESSAGE: &str = "Nobody is here to approve this host. Do without it, or say \
    that the run needs --allow-network.";
const WITHDRAWAL_DENIED_MESSAGE: &str = "Until the user sends a new message, only they can withdraw \
    a criterion. Meet it, or stop and say why it is wrong.";

/// `allow_rules` holds the command prefixes and MCP tool names that need no approval.
pub(super) fn evaluate_permission(
    policy: &PermissionPolicy,
    allow_rules: &[String],
    request: &DecisionRequest,
) -> PermissionDecision {
    let approve_if = |condition| {
        if condition {
            PermissionDecision::Resolved(DecisionResponse::Approve)
        } else {
            PermissionDecision::Prompt
        }
    };
    let require_user = |reason| {
        if policy.interactive {
            PermissionDecision::Prompt
        } else {
            PermissionDecision::Reject(reason)
        }
    };
    let is_auto = policy.mode == Mode::Auto;
    match request {
        // A command runs on a tree in this mode. More access would let it leave the tree.
        DecisionRequest::Command { warnings, .. }
            if policy.mode == Mode::ReadOnly
                && !warnings.iter().any(ApprovalWarning::is_access) =>
        {
            require_user(UNCONFINED_MESSAGE)
        }
        DecisionRequest::Batch { .. }
        | DecisionRequest::Command { .. }
        | DecisionRequest::Commit(_)
        | DecisionRequest::Tool { .. }
            if policy.mode == Mode::ReadOnly =>
        {
            PermissionDecision::Reject(READ_ONLY_MESSAGE)
        }
        DecisionRequest::Batch { shrinks_file, .. } => {
            approve_if(policy.auto_approve || (is_auto && !shrinks_file))
        }
        DecisionRequest::Command { request: command, warnings, later_commands, .. } => {
            let has_warning =
                |predicate: fn(&ApprovalWarning) -> bool| warnings.iter().any(predicate);
            let mut commands = later_commands.iter().chain([&command.command]);
            let is_allowed = commands.all(|command| allow_rules::is_allowed(allow_rules, command));
            if has_warning(ApprovalWarning::is_access) {
                require_user(ACCESS_DENIED_MESSAGE)
            } else if warnings.contains(&ApprovalWarning::OutcomeUnknown) {
                require_user(OUTCOME_UNKNOWN_MESSAGE)
            } else if has_warning(ApprovalWarning::is_unconfined) {
                approve_if(is_allowed)
            } else {
                let is_from_config = warnings.contains(&ApprovalWarning::FromWorkspaceConfig);
                approve_if(is_allowed || policy.auto_approve || (is_auto && !is_from_config))
            }
        }
        // MCP servers run outside the sandbox, so auto mode does not approve their tools.
        DecisionRequest::Tool { name, .. } => {
            approve_if(policy.auto_approve || allow_rules.contains(name))
        }
        // The work can continue without the servers, and `--yes` does not start unsandboxed code.
        DecisionRequest::McpServers { .. } if !policy.interactive => {
            PermissionDecision::Resolved(DecisionResponse::Reject(String::new()))
        }
        DecisionRequest::McpServers { .. } => PermissionDecision::Prompt,
        DecisionRequest::Secret(_) => require_user(SECRET_DENIED_MESSAGE),
        DecisionRequest::ExternalRead { .. } => require_user(EXTERNAL_READ_DENIED_MESSAGE),
        DecisionRequest::Fetch { .. } if policy.allow_network => approve_if(true),
        DecisionRequest::Fetch { .. } => require_user(FETCH_DENIED_MESSAGE),
        DecisionRequest::Withdraw { .. } => require_user(WITHDRAWAL_DENIED_MESSAGE),
        DecisionRequest::Question { .. }
        | DecisionRequest::Choice { .. }
        | DecisionRequest::Waiver(_) => PermissionDecision::Prompt,
        // Resuming the conversation headless, in a mode that can write, accepts its plan.
        DecisionRequest::Plan(_) => {
            approve_if(!policy.interactive && policy.mode != Mode::ReadOnly)
        }
        DecisionRequest::Commit(proposal) => {
            approve_if(policy.auto_approve && proposal.warnings.is_empty())
        }
        DecisionRequest::Confirm(proposal) => match &policy.confirm {
            Some(ConfirmFlag::Any) => {
                PermissionDecision::Resolved(DecisionResponse::ConfirmedByFlag)
            }
            Some(ConfirmFlag::Version(version)) => approve_if(*version == proposal.version),
            None => PermissionDecision::Prompt,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::id::BatchId;
    use crate::shell::{Access, CommandRequest};
    use crate::workspace::RelPath;

    fn build_command_request(text: &str, warnings: &[ApprovalWarning]) -> DecisionRequest {
        let request = CommandRequest { command: text.into(), ..CommandRequest::default() };
        DecisionRequest::for_command(request, warnings.into())
    }

    /// One letter for each of: review, auto, read-only, headless, headless with `--yes`.
    fn format_decisions(request: &DecisionRequest) -> String {
        let headless =
            PermissionPolicy { interactive: false, ..PermissionPolicy::interactive(Mode::Review) };
        let with_yes = PermissionPolicy { auto_approve: true, ..headless.clone() };
        let interactive =
            [Mode::Review, Mode::Auto, Mode::ReadOnly].map(PermissionPolicy::interactive);
        let to_letter = |policy| match evaluate_permission(&policy, &["git status".into()], request)
        {
            PermissionDecision::Resolved(_) => 'y',
            PermissionDecision::Prompt => '?',
            PermissionDecision::Reject(_) => 'n',
        };
        interactive.into_iter().chain([headless, with_yes]).map(to_letter).collect()
    }

    #[test]
    fn permission_decision_matches_mode_and_flags() {
        let cases = [
            (DecisionRequest::Batch { id: BatchId(1), shrinks_file: false }, "?yn?y"),
            (DecisionRequest::Batch { id: BatchId(1), shrinks_file: true }, "??n?y"),
            (build_command_request("make", &[]), "?y??y"),
            (build_command_request("git status -s", &[]), "yy?yy"),
            (build_command_request("git status && make", &[]), "?y??y"),
            (build_command_request("make", &[ApprovalWarning::FromWorkspaceConfig]), "????y"),
            (build_command_request("make", &[ApprovalWarning::SandboxGap("gap".into())]), "?????"),
            (build_command_request("make", &[ApprovalWarning::NoSandbox("none".into())]), "?????"),
            (
                build_command_request("git status", &[ApprovalWarning::Access(Access::Network)]),
                "??nnn",
            ),
            (build_command_request("git status", &[ApprovalWarning::OutcomeUnknown]), "???nn"),
            (build_command_request("make", &[ApprovalWarning::DetectedCheck]), "?y??y"),
            (DecisionRequest::Waiver(Vec::new()), "?????"),
            (DecisionRequest::Secret(RelPath::new(".env").unwrap()), "???nn"),
            (DecisionRequest::ExternalRead { path: "/data".into() }, "???nn"),
            (DecisionRequest::Fetch { origin: "https://example.com".into() }, "???nn"),
            (DecisionRequest::Question { question: "Which?".into(), options: Vec::new() }, "?????"),
        ];
        for (request, expected) in cases {
            assert_eq!(format_decisions(&request), expected, "{request}");
        }
    }
}
