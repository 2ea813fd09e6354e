//! The request fields that all protocols share.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::config::Endpoint;
use crate::model::{Message, ModelRequest};
use crate::workspace::Hash;

#[derive(Serialize)]
struct RequestBody<'a, T> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    content: T,
    #[serde(flatten)]
    options: Map<String, Value>,
}

/// Serializes the fields of `content`, then `options` overridden by `endpoint.request_fields`.
pub(crate) fn serialize_body(
    content: impl Serialize,
    mut options: Map<String, Value>,
    endpoint: &Endpoint,
) -> serde_json::Result<Box<RawValue>> {
    options.extend(endpoint.request_fields.clone());
    let body = RequestBody { model: &endpoint.model, stream: true, content, options };
    serde_json::value::to_raw_value(&body)
}

/// Derives OpenAI's `prompt_cache_key` from the first message, so that the key is the same for all
/// requests that share a prefix, even after a resume.
pub(crate) fn compute_cache_key(request: ModelRequest) -> Value {
    let prefix: &str = match request.messages.first() {
        Some(Message::User { text, .. }) => text,
        _ => request.system_prompt,
    };
    format!("{:.32}", Hash::from_content(prefix)).into()
}
