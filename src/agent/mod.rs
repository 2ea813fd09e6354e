//! The agent loop that tasks and rounds share, and the context that it sends to the model.

mod agent_loop;
mod attachments;
mod citations;
mod context;
mod diff_text;
mod environment;
mod instructions;
mod loop_detection;
mod messages;
mod plan_approval;
mod profile;
mod review;
mod task;
mod workspace_context;

pub(crate) use agent_loop::Agent;
pub(crate) use context::{build_tool_context, request_commit_message, truncate_user_messages};
pub(crate) use diff_text::format_diff;
pub(crate) use instructions::list_directory_instruction_files;
pub(crate) use messages::{build_user_message, cancel_pending_calls, flush_message_queue};
pub(crate) use profile::AgentProfile;
pub(crate) use review::ReviewProfile;
pub(crate) use task::TaskProfile;
pub(crate) use workspace_context::WorkspaceContext;
