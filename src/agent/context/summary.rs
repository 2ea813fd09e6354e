//! Requests the model's notes on the messages that a compaction removes.
//!
//! The notes only supplement the state summary, so poor notes lose no plan or criterion.

use crate::model::{Message, ModelClient, ModelError, ModelRequest, Usage, tokens};
use crate::text_format::truncate_line;

const SYSTEM_PROMPT: &str = include_str!("../../../assets/prompts/notes.md");
/// A smaller summary is not worth a request.
const MIN_SUMMARY_TOKENS: u64 = 60;
const MAX_TRANSCRIPT_TOKENS: u64 = 60_000;
const MAX_CALL_CHARS: usize = 200;
const MAX_RESULT_TOKENS: u64 = 150;

/// Returns at most `max_tokens` of notes. The transcript takes at most half the context window.
pub(crate) async fn request_summary(
    model: &ModelClient,
    messages: &[Message],
    max_tokens: u64,
) -> Result<(String, Option<Usage>), ModelError> {
    let has_replied = messages.iter().any(|message| matches!(message, Message::Assistant(_)));
    if max_tokens < MIN_SUMMARY_TOKENS || !has_replied {
        return Ok(Default::default());
    }
    let budget = model
        .context_window()
        .map_or(MAX_TRANSCRIPT_TOKENS, |size| MAX_TRANSCRIPT_TOKENS.min(size / 2));
    let word_count = max_tokens / 2;
    let text = format!(
        "{}\n\nWrite the notes now, in under {word_count} words.",
        format_transcript(messages, budget)
    );
    let messages = [Message::User { text: text.into(), images: Vec::new() }];
    let request = ModelRequest { system_prompt: SYSTEM_PROMPT, messages: &messages, tools: &[] };
    let (reply, usage) = model.request_reply(request, &mut drop).await?;
    Ok((tokens::truncate_text(reply.text.trim(), max_tokens).to_owned(), usage))
}

/// Formats the first message, which holds any earlier notes, and the latest that fit `budget`.
fn format_transcript(messages: &[Message], budget: u64) -> String {
    let mut entries = messages.iter().map(|message| {
        let entry = format_message(message);
        tokens::truncate_text(&entry, budget / 3).to_owned()
    });
    let first = entries.next().unwrap_or_default();
    let mut used_tokens = tokens::estimate_text(&first);
    let fits_budget = |entry: &String| {
        used_tokens += tokens::estimate_text(entry) + 1;
        used_tokens <= budget
    };
    let mut included: Vec<String> = entries.rev().take_while(fits_budget).collect();
    if included.len() + 1 < messages.len() {
        included.push("[…]".into());
    }
    included.push(first);
    included.reverse();
    included.join("\n")
}

fn format_message(message: &Message) -> String {
    match message {
        Message::User { text, .. } => format!("Received: {text}"),
        Message::Tool { text, .. } => {
            format!("Result: {}", tokens::truncate_text(text, MAX_RESULT_TOKENS))
        }
        Message::Assistant(reply) => {
            let reply_text = Some(&reply.text).filter(|text| !text.is_empty());
            let calls = reply.calls.iter().map(|call| {
                format!("Called: {} {}", call.name, truncate_line(&call.arguments, MAX_CALL_CHARS))
            });
            let lines: Vec<_> =
                reply_text.map(|text| format!("Said: {text}")).into_iter().chain(calls).collect();
            lines.join("\n")
        }
    }
}
