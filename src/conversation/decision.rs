//! Decisions that are requested from the user, and the possible responses.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::change::{Amendment, FileChange};
use crate::id::{BatchId, CriterionId, DecisionId};
use crate::round::Proposal;
use crate::shell::{Access, CommandRequest};
use crate::text_format::join_truncated;
use crate::verify::{CheckResult, Criterion};
use crate::work::Plan;
use crate::workspace::RelPath;

/// Each variant contains, or permanently identifies, the exact content that an approval covers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecisionRequest {
    Batch {
        id: BatchId,
        /// Whether a write removes most of a file's content.
        #[serde(rename = "shrinks")]
        shrinks_file: bool,
    },
    Command {
        request: CommandRequest,
        #[serde(rename = "cautions")]
        warnings: Vec<ApprovalWarning>,
        /// The prefixes that [`DecisionResponse::Always`] allows. Empty if it is not offered.
        prefixes: Vec<String>,
        /// Later commands of the same reply, to which the response also applies.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        later_commands: Vec<String>,
    },
    /// A call to a tool of an MCP server.
    Tool {
        name: String,
        arguments: String,
    },
    /// Requests permission to start the servers in the workspace's `.mcp.json`.
    McpServers {
        content: String,
    },
    /// Requests permission to send a file that may contain secrets to the model.
    Secret(RelPath),
    /// Requests permission to read a canonical `path` outside the workspace.
    ExternalRead {
        path: String,
    },
    /// Requests permission to fetch URLs with this scheme, host and port.
    Fetch {
        origin: String,
    },
    Withdraw {
        id: CriterionId,
        criterion: Criterion,
        reason: String,
    },
    /// Expects [`DecisionResponse::Text`]. The `options` are only suggestions.
    Question {
        question: String,
        options: Vec<String>,
    },
    /// Expects [`DecisionResponse::Selected`], or [`DecisionResponse::Text`] that matches none of
    /// the `options`.
    Choice {
        question: String,
        options: Vec<String>,
        /// The index of the option that is selected at first.
        #[serde(rename = "default", default, skip_serializing_if = "is_zero")]
        default_index: usize,
    },
    Confirm(Proposal),
    /// Asks the user to accept these rows, which code cannot decide.
    Waiver(Vec<CheckResult>),
    /// Asks the user to leave read-only mode and have this plan carried out.
    Plan(Plan),
    Commit(CommitProposal),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommitProposal {
    pub message: String,
    /// The changes from `HEAD` to the current files.
    pub changes: Vec<FileChange>,
    /// The files whose change includes edits that are not the work's.
    pub mixed_paths: Vec<RelPath>,
    pub warnings: Vec<ApprovalWarning>,
}

impl CommitProposal {
    /// Lists what the user should know before approving.
    pub(crate) fn list_notes(&self) -> Vec<String> {
        let mixed_note = (!self.mixed_paths.is_empty()).then(|| {
            format!(
                "Also has edits from outside this work: {}",
                join_truncated(&self.mixed_paths, 5)
            )
        });
        mixed_note.into_iter().chain(self.warnings.iter().map(ToString::to_string)).collect()
    }
}

fn is_zero(index: &usize) -> bool {
    *index == 0
}

impl DecisionRequest {
    /// A request for one command, which offers no allow rule.
    pub(crate) fn for_command(request: CommandRequest, warnings: Vec<ApprovalWarning>) -> Self {
        Self::Command { request, warnings, prefixes: Vec::new(), later_commands: Vec::new() }
    }

    /// Whether it asks for the user's servers on loopback, for the rest of the work.
    pub(crate) fn requests_loopback(&self) -> bool {
        let warning = ApprovalWarning::Access(Access::Loopback);
        matches!(self, Self::Command { warnings, .. } if warnings.contains(&warning))
    }

    /// Parses typed `text` as a response. Returns `None` if this request does not accept text.
    pub(crate) fn parse_response(&self, text: &str) -> Option<DecisionResponse> {
        let free_text = DecisionResponse::Text(text.to_owned());
        match self {
            Self::Question { .. } => Some(free_text),
            Self::Waiver(_) | Self::Plan(_) | Self::Commit(_) => {
                Some(DecisionResponse::Reject(text.to_owned()))
            }
            Self::Choice { options, .. } => {
                let text = text.trim();
                let is_match = |(index, option): (usize, &String)| {
                    text.eq_ignore_ascii_case(option) || text.parse() == Ok(index + 1)
                };
                let selected_index = options.iter().enumerate().position(is_match);
                Some(selected_index.map_or(free_text, DecisionResponse::Selected))
            }
            _ => None,
        }
    }

    /// Returns the text that the user typed in `response`, or the text of the selected option.
    pub(crate) fn get_response_text<'a>(
        &'a self,
        response: &'a DecisionResponse,
    ) -> Option<&'a str> {
        match (self, response) {
            (
                Self::Question { options, .. } | Self::Choice { options, .. },
                DecisionResponse::Selected(index),
            ) => options.get(*index).map(String::as_str),
            _ => response.text(),
        }
    }
}

/// Formats the request as a question.
impl fmt::Display for DecisionRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Batch { id, .. } => write!(f, "Apply {id}?"),
            Self::Command { request, later_commands, .. } => {
                write!(f, "Run `{}`", request.command)?;
                later_commands.iter().try_for_each(|command| write!(f, ", then `{command}`"))?;
                f.write_str("?")
            }
            Self::Plan(plan) => write!(f, "Start this plan?\n{plan}"),
            Self::Commit(CommitProposal { message, changes, .. }) => {
                write!(f, "Commit {}?\n{message}", join_truncated(changes, 20))
            }
            Self::Tool { name, arguments } => write!(f, "Call {name} with {arguments}?"),
            Self::McpServers { .. } => {
                f.write_str("Start the MCP servers in .mcp.json? They run outside the sandbox")
            }
            Self::Secret(path) => write!(f, "{path} may hold secrets. Show it to the model?"),
            Self::ExternalRead { path } => {
                write!(f, "{path} is outside the workspace. Show it to the model?")
            }
            Self::Fetch { origin } => write!(f, "Fetch pages from {origin}?"),
            Self::Withdraw { id, criterion, reason } => {
                write!(f, "Withdraw {id}, {criterion}? The agent's reason: {reason}")
            }
            Self::Question { question, .. } | Self::Choice { question, .. } => {
                f.write_str(question)
            }
            Self::Waiver(results) => {
                f.write_str("Accept this?")?;
                results
                    .iter()
                    .try_for_each(|result| write!(f, "\n{}: {}", result.label(), result.detail()))
            }
            Self::Confirm(proposal) => {
                write!(f, "Confirm the {}, version {}?", proposal.stage, proposal.version)
            }
        }
    }
}

/// A risk that is shown with the approval request for a command.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalWarning {
    /// The command requests more access than the sandbox grants.
    Access(Access),
    /// No sandbox is available on this system. The value is the reason.
    NoSandbox(String),
    /// The sandbox that this system has cannot enforce a rule. The value describes the rule.
    SandboxGap(String),
    /// The same command was started earlier, and its outcome was not recorded.
    #[serde(rename = "unsettled")]
    OutcomeUnknown,
    /// The command is a standing check from the workspace config.
    #[serde(rename = "from_folder")]
    FromWorkspaceConfig,
    /// The command is the project's detected test command.
    DetectedCheck,
    /// The command runs on the old code or the old tests.
    OtherTree,
}

impl ApprovalWarning {
    pub(crate) fn is_access(&self) -> bool {
        matches!(self, Self::Access(_))
    }

    /// Whether the system cannot confine the command as its access requires.
    pub(crate) fn is_unconfined(&self) -> bool {
        matches!(self, Self::NoSandbox(_) | Self::SandboxGap(_))
    }
}

impl fmt::Display for ApprovalWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Access(Access::Full) => f.write_str("It asks to run outside the sandbox"),
            Self::Access(Access::Loopback) => f.write_str(
                "It asks for your servers on loopback, such as a database. Every later command of \
                 this work gets them too, and undo does not cover their data",
            ),
            Self::Access(_) => f.write_str("It asks for the network"),
            Self::NoSandbox(reason) => write!(f, "It would run with no sandbox: {reason}"),
            Self::SandboxGap(gap) => write!(f, "It would run in a weaker sandbox: {gap}"),
            Self::OutcomeUnknown => {
                f.write_str("It was started before, and may have done its work")
            }
            Self::DetectedCheck => f.write_str(
                "It is this project's test command. Approve it once, and it checks every work here",
            ),
            Self::OtherTree => {
                f.write_str("It would run on the old code or the old tests, to compare")
            }
            Self::FromWorkspaceConfig => {
                f.write_str("It is a standing check from this workspace's config")
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecisionResponse {
    Approve,
    /// Approves a command or a tool, and adds it to the allowlist.
    Always,
    /// Approves a batch with amendments.
    Amend(Vec<Amendment>),
    /// The value is the user's feedback, which may be empty.
    Reject(String),
    Text(String),
    /// Replaces a round's proposal. The value is the user's version of its editable text.
    Edited(String),
    /// The zero-based index of the selected option.
    #[serde(rename = "chosen")]
    Selected(usize),
    /// `--confirm any` confirmed the proposal without user review.
    #[serde(rename = "flag")]
    ConfirmedByFlag,
}

impl DecisionResponse {
    pub(crate) fn is_approval(&self) -> bool {
        matches!(self, Self::Approve | Self::Always | Self::Amend(_) | Self::ConfirmedByFlag)
    }

    /// Returns the trimmed text that the user typed, unless it is empty.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Reject(text) | Self::Text(text) => {
                Some(text.trim()).filter(|text| !text.is_empty())
            }
            _ => None,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Decision {
    pub id: DecisionId,
    pub request: DecisionRequest,
    /// `None` while the decision is pending, or if the conversation continued without a response.
    pub response: Option<DecisionResponse>,
    pub(super) entry_index: usize,
}
