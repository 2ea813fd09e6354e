//! Encoding a Chat Completions request. The types borrow the history, which can be megabytes long.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::config::Endpoint;
use crate::model::capabilities::Capabilities;
use crate::model::protocol::message_normalization::{
    WireCall, WireMessage, WireReply, normalize_messages,
};
use crate::model::protocol::request_body::{compute_cache_key, serialize_body};
use crate::model::{Image, ModelRequest, ToolSpec};

/// The `thought_signature` that Gemini accepts on a tool call that another model generated.
const PLACEHOLDER_SIGNATURE: &str = "skip_thought_signature_validator";

type ProviderFields<'a> = Option<Cow<'a, Map<String, Value>>>;

#[derive(Serialize)]
struct RequestContent<'a> {
    messages: Vec<ChatMessage<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<ChatTool<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ChatTool<'a> {
    function: &'a ToolSpec,
}

#[derive(Default, Serialize)]
struct ChatMessage<'a> {
    role: &'static str,
    content: Option<MessageContent<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ChatToolCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
    #[serde(flatten)]
    provider_fields: ProviderFields<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum MessageContent<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Value>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ChatToolCall<'a> {
    id: Cow<'a, str>,
    function: FunctionCall<'a>,
    #[serde(flatten)]
    provider_fields: ProviderFields<'a>,
}

#[derive(Serialize)]
struct FunctionCall<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub(crate) fn encode_request(
    request: ModelRequest,
    capabilities: &Capabilities,
    endpoint: &Endpoint,
) -> serde_json::Result<Box<RawValue>> {
    let mut messages = vec![ChatMessage::new("system", request.system_prompt)];
    for message in normalize_messages(request.messages, capabilities, &endpoint.model) {
        let is_user_after_tool = matches!(message, WireMessage::User { .. })
            && messages.last().is_some_and(|previous| previous.role == "tool");
        if is_user_after_tool && !capabilities.allows_user_after_tool {
            messages.push(ChatMessage::new("assistant", "Noted."));
        }
        messages.push(match message {
            WireMessage::User { text, images } => ChatMessage::from_user_message(text, &images),
            WireMessage::Assistant(reply) => ChatMessage::from_reply(reply, capabilities),
            WireMessage::ToolResult { call_id, text } => {
                ChatMessage { tool_call_id: Some(call_id), ..ChatMessage::new("tool", text) }
            }
        });
    }
    if capabilities.cache_control
        && let [system_message, .., last_message] = messages.as_mut_slice()
    {
        system_message.add_cache_control();
        last_message.add_cache_control();
    }
    let mut options = Map::new();
    if capabilities.include_usage {
        options.insert("stream_options".into(), json!({ "include_usage": true }));
    }
    if let Some(effort) = capabilities.effort {
        options.insert("reasoning_effort".into(), json!(effort));
    }
    if let Some(limit) = capabilities.max_output_tokens {
        options.insert("max_tokens".into(), limit.into());
    }
    if capabilities.cache_key {
        options.insert("prompt_cache_key".into(), compute_cache_key(request));
    }
    let tools = request.tools.iter().map(|function| ChatTool { function }).collect();
    serialize_body(RequestContent { messages, tools }, options, endpoint)
}

impl<'a> ChatMessage<'a> {
    fn new(role: &'static str, text: impl Into<Cow<'a, str>>) -> Self {
        Self { role, content: Some(MessageContent::Text(text.into())), ..Self::default() }
    }

    fn from_user_message(text: Cow<'a, str>, images: &[&Image]) -> Self {
        if images.is_empty() {
            return Self::new("user", text);
        }
        let text_part = (!text.is_empty()).then(|| build_text_part(&text));
        let image_parts = images.iter().map(|image| build_image_part(image));
        let parts = text_part.into_iter().chain(image_parts).collect();
        Self { role: "user", content: Some(MessageContent::Parts(parts)), ..Self::default() }
    }

    fn from_reply(reply: WireReply<'a>, capabilities: &Capabilities) -> Self {
        let mut provider_fields = reply.provider_fields.map(Cow::Borrowed);
        if capabilities.requires_reasoning_content {
            insert_placeholder(&mut provider_fields, "reasoning_content", "".into());
        }
        let encode_call = |call: WireCall<'a>| {
            let mut provider_fields = call.provider_fields.map(Cow::Borrowed);
            if capabilities.requires_thought_signature {
                let signature = json!({ "google": { "thought_signature": PLACEHOLDER_SIGNATURE } });
                insert_placeholder(&mut provider_fields, "extra_content", signature);
            }
            let function = FunctionCall { name: call.name, arguments: call.arguments };
            ChatToolCall { id: call.id, function, provider_fields }
        };
        let has_text = !reply.text.trim().is_empty();
        Self {
            role: "assistant",
            content: has_text.then(|| MessageContent::Text(reply.text.into())),
            tool_calls: reply.calls.into_iter().map(encode_call).collect(),
            tool_call_id: None,
            provider_fields,
        }
    }

    /// Marks this message as the end of a cacheable prompt prefix.
    fn add_cache_control(&mut self) {
        if let Some(MessageContent::Text(text)) = &self.content {
            self.content = Some(MessageContent::Parts(vec![build_text_part(text)]));
        }
        if let Some(MessageContent::Parts(parts)) = &mut self.content
            && let Some(last_part) = parts.last_mut()
        {
            last_part["cache_control"] = json!({ "type": "ephemeral" });
        }
    }
}

fn build_text_part(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn build_image_part(image: &Image) -> Value {
    json!({ "type": "image_url", "image_url": { "url": image.to_data_url() } })
}

/// Sets `key` to `placeholder` unless `fields` already contains it.
fn insert_placeholder(fields: &mut ProviderFields, key: &str, placeholder: Value) {
    fields.get_or_insert_default().to_mut().entry(key).or_insert(placeholder);
}
