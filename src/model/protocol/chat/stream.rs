//! Decoding a Chat Completions stream. Compatible servers omit or repeat almost any field.

use std::collections::HashMap;

use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::config::Preset;
use crate::model::error::TransportError;
use crate::model::protocol::traits::StreamDecoder;
use crate::model::reply_builder::ReplyBuilder;
use crate::model::{ApiError, ModelError, ToolCall, Usage};

/// The delta fields that carry reasoning as plain text. Some servers set several to the same text.
const REASONING_TEXT_FIELDS: &[&str] = &["reasoning_content", "reasoning", "reasoning_text"];
/// The other delta fields that a provider requires in later requests.
const OPAQUE_FIELDS: &[&str] = &["extra_content", "reasoning_opaque", "thinking_blocks"];
/// The fields of a tool call delta that are not provider-specific.
const STANDARD_CALL_FIELDS: &[&str] = &["index", "id", "type", "function"];

#[derive(Default)]
pub(crate) struct ChatDecoder {
    /// Maps the `index` field of a delta to the index in `Reply::calls` of its latest call.
    call_indices: HashMap<u64, usize>,
}

impl StreamDecoder for ChatDecoder {
    fn decode_event(
        &mut self,
        chunk: &Value,
        builder: &mut ReplyBuilder,
    ) -> Result<(), TransportError> {
        let choice = &chunk["choices"][0];
        if let Some(failure) = [chunk, choice].into_iter().find(|part| !part["error"].is_null()) {
            return Err(ApiError::from_json(failure).into());
        }
        builder.server = builder.server.or_else(|| detect_server(chunk));
        builder.usage = parse_usage(&chunk["usage"]).or(builder.usage);

        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        decode_reasoning(delta, builder);
        decode_content(&delta["content"], builder);
        decode_content(&delta["refusal"], builder);
        for call_delta in delta["tool_calls"].as_array().into_iter().flatten() {
            self.decode_tool_call(call_delta, builder);
        }
        // Gemini appends a detail, as in `function_call_filter: MALFORMED_FUNCTION_CALL`.
        match choice["finish_reason"].as_str().and_then(|reason| reason.split(':').next()) {
            None | Some("") => {
                let is_non_streaming = choice.get("delta").is_none() && delta.is_object();
                builder.is_finished |= is_non_streaming;
            }
            Some("content_filter") => return Err(ModelError::ContentFiltered.into()),
            Some(
                reason @ ("error"
                | "abort"
                | "insufficient_system_resource"
                | "function_call_filter"),
            ) => {
                let detail = format!("the server sent finish_reason {reason:?}");
                return Err(ModelError::StreamInterrupted(detail).into());
            }
            Some(reason) => {
                builder.is_finished = true;
                builder.reply.is_truncated |=
                    matches!(reason, "length" | "max_tokens" | "model_length");
            }
        }
        Ok(())
    }
}

impl ChatDecoder {
    fn decode_tool_call(&mut self, delta: &Value, builder: &mut ReplyBuilder) {
        let id = delta["id"].as_str().unwrap_or_default();
        let name = delta["function"]["name"].as_str().unwrap_or_default();
        let arguments = delta["function"]["arguments"].as_str().unwrap_or_default();
        let wire_index = delta["index"].as_u64().unwrap_or_default();

        let continued_index = self.call_indices.get(&wire_index).copied().filter(|&index| {
            let call = builder.reply.calls.get(index);
            call.is_some_and(|call| is_continuation(call, id, name, arguments))
        });
        let call_index = continued_index.unwrap_or_else(|| builder.start_tool_call(id, name));
        self.call_indices.insert(wire_index, call_index);
        if let Some(call) = builder.reply.calls.get_mut(call_index) {
            for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
                if field.is_empty() {
                    value.clone_into(field);
                }
            }
            for (key, value) in delta.as_object().into_iter().flatten() {
                if !value.is_null() && !STANDARD_CALL_FIELDS.contains(&key.as_str()) {
                    call.provider_fields.insert(key.clone(), value.clone());
                }
            }
        }
        builder.add_arguments(call_index, arguments);
    }
}

/// Whether a delta with `id`, `name` and `arguments` continues `call`. Some servers use one index
/// for all calls, and some repeat the name or generate a new ID in every delta.
fn is_continuation(call: &ToolCall, id: &str, name: &str, arguments: &str) -> bool {
    if name.is_empty() || call.name.is_empty() {
        return true;
    }
    // This can run for every delta, so the arguments are parsed only if they end with a brace.
    let has_complete_arguments = || {
        call.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok()
    };
    let has_different_id = !id.is_empty() && id != call.id;
    let starts_new_call = if call.arguments.is_empty() {
        has_different_id
    } else {
        (has_different_id || arguments.starts_with('{')) && has_complete_arguments()
    };
    name == call.name && !starts_new_call
}

/// Decodes `content`, which is a string or, from Mistral, an array of parts.
fn decode_content(content: &Value, builder: &mut ReplyBuilder) {
    if let Some(text) = content.as_str() {
        builder.add_text(text);
    }
    for part in content.as_array().into_iter().flatten() {
        builder.add_text(part["text"].as_str().unwrap_or_default());
        for thinking_part in part["thinking"].as_array().into_iter().flatten() {
            builder.add_reasoning(thinking_part["text"].as_str().unwrap_or_default());
        }
    }
}

fn decode_reasoning(delta: &Value, builder: &mut ReplyBuilder) {
    let mut reasoning = "";
    for &key in REASONING_TEXT_FIELDS {
        let Some(text) = delta[key].as_str() else { continue };
        append_text(&mut builder.reply.provider_fields, key, text);
        if reasoning.is_empty() {
            reasoning = text;
        }
    }
    builder.add_reasoning(reasoning);

    let fields = &mut builder.reply.provider_fields;
    for &key in OPAQUE_FIELDS {
        match (fields.get_mut(key), &delta[key]) {
            (_, Value::Null) => {}
            (Some(Value::Array(items)), Value::Array(new_items)) => {
                items.extend_from_slice(new_items);
            }
            (_, value) => drop(fields.insert(key.into(), value.clone())),
        }
    }
    for detail in delta["reasoning_details"].as_array().into_iter().flatten() {
        let blocks = fields.entry("reasoning_details").or_insert(Value::Array(Vec::new()));
        if let Some(blocks) = blocks.as_array_mut()
            && let Some(detail) = detail.as_object()
        {
            merge_reasoning_detail(blocks, detail);
        }
    }
}

/// Merges `delta` into the last of `blocks` if it continues that block, and otherwise appends it.
/// OpenRouter streams a reasoning block in several deltas, and its signature covers the whole
/// block.
fn merge_reasoning_detail(blocks: &mut Vec<Value>, delta: &Map<String, Value>) {
    let is_same_block = |block: &&mut Map<String, Value>| {
        ["type", "index"].iter().all(|&key| block.get(key) == delta.get(key))
            && !delta.contains_key("data")
    };
    let Some(block) = blocks.last_mut().and_then(Value::as_object_mut).filter(is_same_block) else {
        return blocks.push(delta.clone().into());
    };
    for (key, value) in delta.iter().filter(|(_, value)| !value.is_null() && *value != "") {
        match value.as_str() {
            Some(text) if key == "text" || key == "summary" => append_text(block, key, text),
            _ => drop(block.insert(key.clone(), value.clone())),
        }
    }
}

fn append_text(fields: &mut Map<String, Value>, key: &str, suffix: &str) {
    match fields.get_mut(key) {
        Some(Value::String(text)) => text.push_str(suffix),
        _ => drop(fields.insert(key.into(), suffix.into())),
    }
}

fn parse_usage(usage: &Value) -> Option<Usage> {
    let details = &usage["prompt_tokens_details"];
    let cached_tokens =
        details["cached_tokens"].as_u64().or(usage["prompt_cache_hit_tokens"].as_u64());
    Some(Usage {
        input_tokens: usage["prompt_tokens"].as_u64()?,
        cached_tokens: cached_tokens.unwrap_or_default(),
        cache_write_tokens: details["cache_write_tokens"].as_u64().unwrap_or_default(),
        output_tokens: usage["completion_tokens"].as_u64().unwrap_or_default(),
        cost: usage["cost"].as_f64(),
    })
}

/// Identifies the server software from nonstandard fields in `chunk`. SGLang is reported as vLLM,
/// because both expose the context window in the same way.
fn detect_server(chunk: &Value) -> Option<Preset> {
    let choice = &chunk["choices"][0];
    if chunk["system_fingerprint"] == "fp_ollama" {
        Some(Preset::Ollama)
    } else if chunk["model"].is_string() && chunk["system_fingerprint"] == chunk["model"] {
        Some(Preset::LmStudio)
    } else if chunk.get("timings").is_some() {
        Some(Preset::LlamaCpp)
    } else if choice.get("stop_reason").is_some() || choice.get("matched_stop").is_some() {
        Some(Preset::Vllm)
    } else {
        None
    }
}
