//! Decoding a Messages stream.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::provider_fields::BLOCKS_FIELD;
use crate::model::error::TransportError;
use crate::model::protocol::traits::StreamDecoder;
use crate::model::reply_builder::ReplyBuilder;
use crate::model::{ApiError, ModelError, Usage};

#[derive(Default)]
pub(crate) struct MessagesDecoder {
    /// By the `index` field of their events.
    blocks: BTreeMap<u64, ContentBlock>,
    /// The latest value of each usage counter. The counters are cumulative.
    usage: Map<String, Value>,
}

enum ContentBlock {
    Text(String),
    Thinking {
        text: String,
        signature: String,
    },
    RedactedThinking(String),
    /// Holds an index in `Reply::calls`.
    ToolUse(usize),
}

impl StreamDecoder for MessagesDecoder {
    fn decode_event(
        &mut self,
        event: &Value,
        builder: &mut ReplyBuilder,
    ) -> Result<(), TransportError> {
        if !event["error"].is_null() {
            return Err(ApiError::from_json(event).into());
        }
        let index = event["index"].as_u64().unwrap_or_default();
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => self.update_usage(&event["message"]["usage"]),
            "content_block_start" => self.start_block(index, &event["content_block"], builder),
            "content_block_delta" => self.extend_block(index, &event["delta"], builder),
            "message_delta" => {
                self.update_usage(&event["usage"]);
                apply_stop_reason(&event["delta"], builder)?;
            }
            "message_stop" => self.finish_reply(builder),
            // A non-streaming response.
            "message" => {
                for (index, block) in (0..).zip(event["content"].as_array().into_iter().flatten()) {
                    self.start_block(index, block, builder);
                }
                self.update_usage(&event["usage"]);
                apply_stop_reason(event, builder)?;
                self.finish_reply(builder);
            }
            _ => {}
        }
        Ok(())
    }
}

impl MessagesDecoder {
    fn start_block(&mut self, index: u64, block: &Value, builder: &mut ReplyBuilder) {
        let get_text = |key: &str| block[key].as_str().unwrap_or_default();
        let empty_block = match get_text("type") {
            "text" => ContentBlock::Text(String::new()),
            "thinking" => ContentBlock::Thinking { text: String::new(), signature: String::new() },
            "redacted_thinking" => ContentBlock::RedactedThinking(get_text("data").to_owned()),
            "tool_use" => {
                let call_index = builder.start_tool_call(get_text("id"), get_text("name"));
                // In a stream, the input is an empty object here, and its text follows in deltas.
                let input = get_text("input");
                if !input.trim_matches(['{', '}']).trim().is_empty() {
                    builder.add_arguments(call_index, input);
                }
                ContentBlock::ToolUse(call_index)
            }
            _ => return,
        };
        self.blocks.insert(index, empty_block);
        self.extend_block(index, block, builder);
    }

    /// Appends the content of `delta`, whose fields have the same names as those of its block.
    fn extend_block(&mut self, index: u64, delta: &Value, builder: &mut ReplyBuilder) {
        let get_text = |key: &str| delta[key].as_str().unwrap_or_default();
        match self.blocks.get_mut(&index) {
            Some(ContentBlock::Text(text)) => {
                text.push_str(get_text("text"));
                builder.add_text(get_text("text"));
            }
            Some(ContentBlock::Thinking { text, signature }) => {
                text.push_str(get_text("thinking"));
                signature.push_str(get_text("signature"));
                builder.add_reasoning(get_text("thinking"));
            }
            Some(ContentBlock::ToolUse(call_index)) => {
                builder.add_arguments(*call_index, get_text("partial_json"));
            }
            Some(ContentBlock::RedactedThinking(_)) | None => {}
        }
    }

    fn update_usage(&mut self, usage: &Value) {
        let counters =
            usage.as_object().into_iter().flatten().filter(|(_, value)| value.is_number());
        self.usage.extend(counters.map(|(name, value)| (name.clone(), value.clone())));
    }

    fn finish_reply(&mut self, builder: &mut ReplyBuilder) {
        let blocks = std::mem::take(&mut self.blocks);
        if blocks.values().any(ContentBlock::is_thinking) {
            let blocks = blocks.into_values().map(ContentBlock::into_json).collect();
            builder.reply.provider_fields.insert(BLOCKS_FIELD.into(), blocks);
        }
        builder.usage = parse_usage(&std::mem::take(&mut self.usage).into());
        builder.is_finished = true;
    }
}

impl ContentBlock {
    fn is_thinking(&self) -> bool {
        matches!(self, Self::Thinking { .. } | Self::RedactedThinking(_))
    }

    fn into_json(self) -> Value {
        match self {
            Self::Text(text) => json!({ "type": "text", "text": text }),
            Self::Thinking { text, signature } => {
                json!({ "type": "thinking", "thinking": text, "signature": signature })
            }
            Self::RedactedThinking(data) => json!({ "type": "redacted_thinking", "data": data }),
            Self::ToolUse(_) => json!({ "type": "tool_use" }),
        }
    }
}

fn apply_stop_reason(message: &Value, builder: &mut ReplyBuilder) -> Result<(), ModelError> {
    match message["stop_reason"].as_str() {
        Some("max_tokens" | "model_context_window_exceeded") => builder.reply.is_truncated = true,
        Some("refusal") => return Err(ModelError::ContentFiltered),
        _ => {}
    }
    Ok(())
}

/// Unlike in the other APIs, `input_tokens` excludes the tokens that the cache reads or writes.
fn parse_usage(usage: &Value) -> Option<Usage> {
    let get_count = |name: &str| usage[name].as_u64().unwrap_or_default();
    let cached_tokens = get_count("cache_read_input_tokens");
    let cache_write_tokens = get_count("cache_creation_input_tokens");
    let uncached_tokens = usage["input_tokens"].as_u64()?;
    Some(Usage {
        input_tokens: uncached_tokens
            .saturating_add(cached_tokens)
            .saturating_add(cache_write_tokens),
        cached_tokens,
        cache_write_tokens,
        output_tokens: get_count("output_tokens"),
        cost: usage["cost"].as_f64(),
    })
}
