//! Limits single tool results and restated messages in proportion to the context window.

use std::sync::Arc;

use super::token_budget::{TYPICAL_PREAMBLE_TOKENS, TokenBudget};
use crate::session::Session;
use crate::tools::ToolContext;

const MIN_RESULT_BYTES: u64 = 1_000;
const MAX_RESULT_BYTES: u64 = 48_000;

pub(crate) fn build_tool_context(session: &Session) -> ToolContext<'_> {
    let context_window = session.model.get_client().ok().and_then(|model| model.context_window());
    // A token is three or four bytes, so one byte per token is under a third of the budget.
    let max_bytes = context_window.map_or(MAX_RESULT_BYTES, |size| {
        TokenBudget::from_context_window(size, TYPICAL_PREAMBLE_TOKENS).soft_limit
    });
    let max_result_bytes = max_bytes.clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES) as usize;
    ToolContext { session, max_result_bytes, can_prompt: true }
}

/// Shortens the user's `messages` for a state summary. The last one is kept whole. The others
/// share the size of one tool result, with priority for the first and then the most recent.
pub(crate) fn truncate_user_messages(session: &Session, messages: &[Arc<str>]) -> Vec<String> {
    let Some((last, earlier)) = messages.split_last() else { return Vec::new() };
    let mut remaining_bytes = build_tool_context(session).max_result_bytes;
    let mut truncate = |text: &Arc<str>| {
        let length = text.floor_char_boundary(remaining_bytes);
        remaining_bytes -= length;
        if length == text.len() { text.to_string() } else { format!("{}[…]", &text[..length]) }
    };
    let first = earlier.first().map(&mut truncate);
    let mut truncated: Vec<_> = earlier.iter().skip(1).rev().map(truncate).chain(first).collect();
    truncated.dedup();
    truncated.reverse();
    truncated.push(last.to_string());
    truncated
}
