//! The output of `/context`: what the next request contains, and the size of each part.

use std::fmt::Write;
use std::slice;

use super::compaction::build_history_request;
use crate::agent::instructions::{PromptSection, parse_section_label};
use crate::model::{Message, ModelClient, ModelRequest, ToolSpec};

/// `request` has the base system prompt, without `sections`.
pub(in crate::agent) fn format_usage_report(
    model: &ModelClient,
    request: ModelRequest,
    sections: &[PromptSection],
) -> String {
    let empty = build_history_request(&[]);
    let mut rows: Vec<(String, u64)> = Vec::new();
    let mut add_part = |label: &str, part: ModelRequest| {
        let tokens = model.estimate_tokens(part);
        match rows.iter_mut().find(|(row_label, _)| row_label == label) {
            Some((_, total)) => *total += tokens,
            None => rows.push((label.to_owned(), tokens)),
        }
    };
    add_part("System prompt", ModelRequest { system_prompt: request.system_prompt, ..empty });
    for PromptSection { label, text } in sections {
        add_part(label, ModelRequest { system_prompt: text, ..empty });
    }
    for tool in request.tools {
        add_part(&get_tool_label(tool), ModelRequest { tools: slice::from_ref(tool), ..empty });
    }
    for message in request.messages {
        add_part(get_message_label(message), build_history_request(slice::from_ref(message)));
    }
    let total: u64 = rows.iter().map(|(_, tokens)| tokens).sum();
    let mut report = match model.context_window() {
        Some(size) => format!("The context has about {total} of {size} tokens"),
        None => format!("The context has about {total} tokens"),
    };
    let width = total.to_string().len();
    for (label, tokens) in rows {
        let _ = write!(report, "\n{tokens:width$}  {label}");
    }
    report
}

fn get_tool_label(tool: &ToolSpec) -> String {
    match tool.name.strip_prefix(ToolSpec::MCP_PREFIX).and_then(|name| name.split_once("__")) {
        Some((server, _)) => format!("Tools of the MCP server {server}"),
        None => "Built-in tools".to_owned(),
    }
}

fn get_message_label(message: &Message) -> &str {
    match message {
        Message::User { text, .. } => parse_section_label(text).unwrap_or("Messages"),
        Message::Assistant(_) => "Replies",
        Message::Tool { .. } => "Tool results",
    }
}
