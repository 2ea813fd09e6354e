//! The tools that tasks and rounds share. Each has one file, with its arguments and result text.

mod arguments;
mod ask_user;
mod attachment;
mod fetch_url;
mod file_scope;
mod job;
mod list_files;
mod mcp_tool;
mod propose_changes;
mod read_file;
mod read_only;
mod read_target;
mod registry;
mod result_text;
mod run_command;
mod schema;
mod search;
mod set_work;
mod tool;
mod tool_set;
mod verify_work;

pub(crate) use ask_user::AskUser;
pub(crate) use attachment::{AttachedContent, is_file_mention, read_attachment};
pub(crate) use job::Job;
pub(crate) use mcp_tool::list_mcp_tools;
pub(crate) use propose_changes::ProposeChanges;
pub(crate) use read_only::{ReadOnlyTool, list_read_only_tools};
pub use registry::list_task_tools;
pub(crate) use registry::{list_planning_tools, list_review_tools};
pub(crate) use result_text::{format_interrupted_call, format_report};
pub(crate) use run_command::RunCommand;
#[cfg(test)]
pub(crate) use schema::assert_schema_is_flat;
pub(crate) use tool::{Tool, ToolContext, ToolOutput};
pub(crate) use tool_set::ToolSet;
