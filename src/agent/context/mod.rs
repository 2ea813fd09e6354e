//! Builds requests that fit the model's context window.

mod commit_message;
mod compaction;
mod explore;
mod request;
mod result_limit;
mod summary;
mod token_budget;
mod usage_report;

pub(crate) use commit_message::request_commit_message;
pub(crate) use compaction::compact_history;
pub(crate) use request::request_reply;
pub(crate) use result_limit::{build_tool_context, truncate_user_messages};
pub(super) use usage_report::format_usage_report;
