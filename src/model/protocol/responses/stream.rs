//! Decoding a Responses stream. Deltas report progress, and completed items are authoritative.

use serde_json::{Map, Value};

use super::provider_fields::{PHASE_FIELD, REASONING_ITEMS_FIELD};
use crate::config::Preset;
use crate::model::error::TransportError;
use crate::model::protocol::traits::StreamDecoder;
use crate::model::reply_builder::ReplyBuilder;
use crate::model::{ApiError, ModelError, Usage};

#[derive(Default)]
pub(crate) struct ResponsesDecoder {
    /// The item ID of each element of `Reply::calls`.
    call_item_ids: Vec<Value>,
    /// The items that were completed before the end of the response, in order.
    finished_items: Vec<Value>,
    /// Reasoning items to attach to the next message or tool call.
    pending_reasoning: Vec<Value>,
    has_streamed_text: bool,
}

impl StreamDecoder for ResponsesDecoder {
    fn decode_event(
        &mut self,
        event: &Value,
        builder: &mut ReplyBuilder,
    ) -> Result<(), TransportError> {
        let delta = event["delta"].as_str().unwrap_or_default();
        let item = &event["item"];
        builder.server = builder.server.or_else(|| detect_server(&event["response"]));
        match event["type"].as_str().unwrap_or_default().trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" => {
                self.has_streamed_text = true;
                builder.add_text(delta);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => builder.add_reasoning(delta),
            "reasoning_summary_part.done" => builder.add_reasoning("\n\n"),
            "output_item.added" if item["type"] == "function_call" => {
                self.start_tool_call(item, builder);
            }
            "function_call_arguments.delta" => {
                let call_index = self.call_item_ids.iter().rposition(|id| *id == event["item_id"]);
                let last_index = self.call_item_ids.len().saturating_sub(1);
                builder.add_arguments(call_index.unwrap_or(last_index), delta);
            }
            "output_item.done" => self.finished_items.push(item.clone()),
            "completed" | "incomplete" | "failed" => {
                return self.finish_response(&event["response"], builder);
            }
            "error" => return Err(ApiError::from_json(event).into()),
            // A non-streaming response, or an error in the Chat Completions format.
            "" if event["output"].is_array() || !event["error"].is_null() => {
                return self.finish_response(event, builder);
            }
            _ => {}
        }
        Ok(())
    }
}

impl ResponsesDecoder {
    /// Returns the index of the new call in `Reply::calls`.
    fn start_tool_call(&mut self, item: &Value, builder: &mut ReplyBuilder) -> usize {
        let get_text = |key: &str| item[key].as_str().unwrap_or_default();
        self.call_item_ids.push(item["id"].clone());
        builder.start_tool_call(get_text("call_id"), get_text("name"))
    }

    fn finish_item(&mut self, item: &Value, builder: &mut ReplyBuilder) {
        match item["type"].as_str().unwrap_or_default() {
            // An item without content only references server-side storage, which is disabled.
            "reasoning"
                if item["encrypted_content"].is_string() || item["content"][0].is_object() =>
            {
                self.pending_reasoning.push(item.clone());
            }
            "message" => self.finish_message(item, builder),
            "function_call" => self.finish_tool_call(item, builder),
            _ => {}
        }
    }

    fn finish_message(&mut self, item: &Value, builder: &mut ReplyBuilder) {
        if !self.has_streamed_text {
            let parts = item["content"].as_array().into_iter().flatten();
            for text in parts.filter_map(|part| part["text"].as_str()) {
                builder.add_text(text);
            }
        }
        let provider_fields = &mut builder.reply.provider_fields;
        if item[PHASE_FIELD].is_string() {
            provider_fields.insert(PHASE_FIELD.into(), item[PHASE_FIELD].clone());
        }
        self.attach_reasoning(provider_fields);
    }

    fn finish_tool_call(&mut self, item: &Value, builder: &mut ReplyBuilder) {
        let started_index = builder.reply.calls.iter().rposition(|call| item["call_id"] == call.id);
        let call_index = started_index.unwrap_or_else(|| self.start_tool_call(item, builder));
        let Some(call) = builder.reply.calls.get_mut(call_index) else { return };
        if let Some(arguments) = item["arguments"].as_str()
            && !arguments.is_empty()
        {
            arguments.clone_into(&mut call.arguments);
        }
        self.attach_reasoning(&mut call.provider_fields);
    }

    fn attach_reasoning(&mut self, provider_fields: &mut Map<String, Value>) {
        if !self.pending_reasoning.is_empty()
            && let Value::Array(items) =
                provider_fields.entry(REASONING_ITEMS_FIELD).or_insert(Value::Array(Vec::new()))
        {
            items.append(&mut self.pending_reasoning);
        }
    }

    fn finish_response(
        &mut self,
        response: &Value,
        builder: &mut ReplyBuilder,
    ) -> Result<(), TransportError> {
        if !response["error"].is_null() {
            return Err(ApiError::from_json(response).into());
        } else if response["status"] == "failed" {
            let detail = "the server sent status \"failed\"".into();
            return Err(ModelError::StreamInterrupted(detail).into());
        } else if response["incomplete_details"]["reason"] == "content_filter" {
            return Err(ModelError::ContentFiltered.into());
        }
        let final_items = response["output"].as_array().map_or(&[][..], Vec::as_slice);
        for item in merge_items(std::mem::take(&mut self.finished_items), final_items) {
            self.finish_item(&item, builder);
        }
        builder.reply.is_truncated = response["status"] == "incomplete";
        builder.usage = parse_usage(&response["usage"]);
        builder.is_finished = true;
        Ok(())
    }
}

/// Completes `streamed_items` from the `final_items` of the last event. Some servers list the items
/// in only one of the two, and Azure can send the encrypted reasoning only in the last event.
fn merge_items(mut streamed_items: Vec<Value>, final_items: &[Value]) -> Vec<Value> {
    if streamed_items.is_empty() {
        return final_items.to_vec();
    }
    for (item, final_item) in streamed_items.iter_mut().zip(final_items) {
        if final_item["encrypted_content"].is_string() && final_item["id"] == item["id"] {
            item.clone_from(final_item);
        }
    }
    streamed_items
}

/// Identifies Ollama and llama.cpp from the format of the response ID, their only distinctive
/// field.
fn detect_server(response: &Value) -> Option<Preset> {
    match response["id"].as_str()?.strip_prefix("resp_")? {
        id if id.len() <= 6 && id.parse::<u32>().is_ok() => Some(Preset::Ollama),
        id if id.len() == 32 && id.contains(char::is_uppercase) => Some(Preset::LlamaCpp),
        _ => None,
    }
}

fn parse_usage(usage: &Value) -> Option<Usage> {
    let details = &usage["input_tokens_details"];
    Some(Usage {
        input_tokens: usage["input_tokens"].as_u64()?,
        cached_tokens: details["cached_tokens"].as_u64().unwrap_or_default(),
        cache_write_tokens: details["cache_write_tokens"].as_u64().unwrap_or_default(),
        output_tokens: usage["output_tokens"].as_u64().unwrap_or_default(),
        cost: usage["cost"].as_f64(),
    })
}
