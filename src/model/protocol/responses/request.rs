//! Encoding a Responses request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::provider_fields::{PHASE_FIELD, REASONING_ITEMS_FIELD};
use crate::config::Endpoint;
use crate::model::capabilities::Capabilities;
use crate::model::protocol::message_normalization::{
    WireCall, WireMessage, WireReply, normalize_messages,
};
use crate::model::protocol::request_body::{compute_cache_key, serialize_body};
use crate::model::{ModelRequest, ToolSpec};

#[derive(Serialize)]
struct RequestContent<'a> {
    instructions: &'a str,
    input: Vec<InputItem<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<FunctionTool<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct FunctionTool<'a> {
    #[serde(flatten)]
    spec: &'a ToolSpec,
    /// The API's default, `true`, makes every optional argument required.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum InputItem<'a> {
    Message {
        role: &'static str,
        content: Vec<ContentPart<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a Value>,
    },
    FunctionCall {
        call_id: Cow<'a, str>,
        name: &'a str,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: Cow<'a, str>,
    },
    /// An output item of an earlier response, unchanged.
    #[serde(untagged)]
    Verbatim(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentPart<'a> {
    InputText { text: Cow<'a, str> },
    InputImage { image_url: String, detail: &'static str },
    OutputText { text: &'a str },
}

pub(crate) fn encode_request(
    request: ModelRequest,
    capabilities: &Capabilities,
    endpoint: &Endpoint,
) -> serde_json::Result<Box<RawValue>> {
    let mut input = Vec::new();
    for message in normalize_messages(request.messages, capabilities, &endpoint.model) {
        match message {
            WireMessage::User { text, images } => {
                let mut content = vec![ContentPart::InputText { text }];
                content.extend(images.iter().map(|image| ContentPart::InputImage {
                    image_url: image.to_data_url(),
                    detail: "auto",
                }));
                input.push(InputItem::Message { role: "user", content, phase: None });
            }
            WireMessage::Assistant(reply) => append_reply(&mut input, reply),
            WireMessage::ToolResult { call_id, text } => {
                input.push(InputItem::FunctionCallOutput { call_id, output: text });
            }
        }
    }
    let tools = request.tools.iter().map(|spec| FunctionTool { spec, strict: false }).collect();
    let content = RequestContent { instructions: request.system_prompt, input, tools };
    serialize_body(content, build_options(request, capabilities), endpoint)
}

fn build_options(request: ModelRequest, capabilities: &Capabilities) -> Map<String, Value> {
    let mut options = Map::from_iter([("store".into(), false.into())]);
    if capabilities.encrypted_reasoning {
        options.insert("include".into(), json!(["reasoning.encrypted_content"]));
    }
    if let Some(effort) = capabilities.effort {
        options.insert("reasoning".into(), json!({ "effort": effort }));
    }
    if capabilities.reasoning_summary {
        options.entry("reasoning").or_insert(json!({}))["summary"] = "auto".into();
    }
    if let Some(limit) = capabilities.max_output_tokens {
        options.insert("max_output_tokens".into(), limit.into());
    }
    if capabilities.cache_key {
        options.insert("prompt_cache_key".into(), compute_cache_key(request));
    }
    options
}

fn append_reply<'a>(input: &mut Vec<InputItem<'a>>, reply: WireReply<'a>) {
    let list_reasoning_items = |fields: Option<&'a Map<String, Value>>| {
        let items = fields.and_then(|fields| fields.get(REASONING_ITEMS_FIELD)?.as_array());
        items.into_iter().flatten().map(InputItem::Verbatim)
    };
    input.extend(list_reasoning_items(reply.provider_fields));
    if !reply.text.trim().is_empty() {
        let content = vec![ContentPart::OutputText { text: reply.text }];
        let phase = reply.provider_fields.and_then(|fields| fields.get(PHASE_FIELD));
        input.push(InputItem::Message { role: "assistant", content, phase });
    }
    for WireCall { id, name, arguments, provider_fields } in reply.calls {
        input.extend(list_reasoning_items(provider_fields));
        input.push(InputItem::FunctionCall { call_id: id, name, arguments });
    }
}
