//! Normalizing a message history for servers that validate roles and tool call IDs.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::model::capabilities::Capabilities;
use crate::model::{Image, Message, Reply, ToolCall};

/// Replaces the images of a message for a model without image support.
const UNSUPPORTED_IMAGE_PLACEHOLDER: &str =
    "[An image is left out here, because this model does not take images.]";
const REJECTED_IMAGE_PLACEHOLDER: &str =
    "[An image is left out here, because the server rejected it. It may be too large or damaged.]";
const TOOL_IMAGES_CAPTION: &str = "The images that the calls above returned:";

/// A message after normalization, ready for a protocol to encode.
pub(crate) enum WireMessage<'a> {
    User { text: Cow<'a, str>, images: Vec<&'a Image> },
    Assistant(WireReply<'a>),
    ToolResult { call_id: Cow<'a, str>, text: Cow<'a, str> },
}

pub(crate) struct WireReply<'a> {
    pub text: &'a str,
    pub calls: Vec<WireCall<'a>>,
    /// `None` if they must not be sent, as are those of `calls`.
    pub provider_fields: Option<&'a Map<String, Value>>,
}

pub(crate) struct WireCall<'a> {
    pub id: Cow<'a, str>,
    pub name: &'a str,
    /// A valid JSON object.
    pub arguments: &'a str,
    pub provider_fields: Option<&'a Map<String, Value>>,
}

/// Merges consecutive user messages and drops empty replies. Images in tool results move to a user
/// message after the results, because few servers accept them in a result.
pub(crate) fn normalize_messages<'a>(
    messages: &'a [Message],
    capabilities: &Capabilities,
    model_name: &str,
) -> Vec<WireMessage<'a>> {
    let mut normalized = Vec::with_capacity(messages.len());
    let mut call_ids = CallIdMapper::default();
    let mut result_images = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        match message {
            Message::User { text, images } => {
                let (text, images) = filter_images(text, images, capabilities);
                push_user_message(&mut normalized, text, images);
            }
            Message::Assistant(reply) => {
                call_ids.start_reply(reply, model_name);
                if !reply.calls.is_empty() || !reply.text.trim().is_empty() {
                    let should_echo = capabilities.should_echo_provider_fields(reply, model_name);
                    let reply = normalize_reply(reply, &call_ids, should_echo);
                    normalized.push(WireMessage::Assistant(reply));
                }
            }
            Message::Tool { call_id, text, images } => {
                let (text, images) = filter_images(text, images, capabilities);
                normalized
                    .push(WireMessage::ToolResult { call_id: call_ids.map_id(call_id), text });
                result_images.extend(images);
                let is_last_result = !matches!(messages.get(index + 1), Some(Message::Tool { .. }));
                if is_last_result && !result_images.is_empty() {
                    let images = std::mem::take(&mut result_images);
                    push_user_message(&mut normalized, TOOL_IMAGES_CAPTION.into(), images);
                }
            }
        }
    }
    normalized
}

/// Renumbers the calls of other models. Providers restrict the characters, the length and the reuse
/// of IDs in different ways, and all accept nine alphanumeric characters.
#[derive(Default)]
struct CallIdMapper<'a> {
    /// The calls of the current reply, if another model generated it.
    foreign_calls: &'a [ToolCall],
    /// The number of calls that were renumbered in earlier replies.
    previous_call_count: usize,
}

impl<'a> CallIdMapper<'a> {
    fn start_reply(&mut self, reply: &'a Reply, model_name: &str) {
        self.previous_call_count += self.foreign_calls.len();
        self.foreign_calls = if reply.model == model_name { &[] } else { &reply.calls };
    }

    fn map_id(&self, id: &'a str) -> Cow<'a, str> {
        match self.foreign_calls.iter().position(|call| call.id == id) {
            Some(index) => format!("call{:05}", self.previous_call_count + index).into(),
            None => id.into(),
        }
    }
}

fn normalize_reply<'a>(
    reply: &'a Reply,
    call_ids: &CallIdMapper<'a>,
    should_echo: bool,
) -> WireReply<'a> {
    let normalize_call = |call: &'a ToolCall| WireCall {
        id: call_ids.map_id(&call.id),
        name: &call.name,
        arguments: call.get_valid_arguments(),
        provider_fields: should_echo.then_some(&call.provider_fields),
    };
    WireReply {
        text: &reply.text,
        calls: reply.calls.iter().map(normalize_call).collect(),
        provider_fields: should_echo.then_some(&reply.provider_fields),
    }
}

/// Returns the `images` that can be sent, and `text` with a placeholder if any is omitted.
fn filter_images<'a>(
    text: &'a str,
    images: &'a [Image],
    capabilities: &Capabilities,
) -> (Cow<'a, str>, Vec<&'a Image>) {
    let can_send =
        |image: &&Image| capabilities.supports_images && !capabilities.is_image_rejected(image);
    let sent_images: Vec<_> = images.iter().filter(can_send).collect();
    let text = if sent_images.len() == images.len() {
        text.into()
    } else if capabilities.supports_images {
        format!("{text}\n{REJECTED_IMAGE_PLACEHOLDER}").into()
    } else {
        format!("{text}\n{UNSUPPORTED_IMAGE_PLACEHOLDER}").into()
    };
    (text, sent_images)
}

/// Appends a user message, or extends the last element of `messages` if that is a user message.
fn push_user_message<'a>(
    messages: &mut Vec<WireMessage<'a>>,
    text: Cow<'a, str>,
    images: Vec<&'a Image>,
) {
    match messages.last_mut() {
        Some(WireMessage::User { text: last_text, images: last_images }) => {
            last_text.to_mut().extend(["\n\n", &text]);
            last_images.extend(images);
        }
        _ => messages.push(WireMessage::User { text, images }),
    }
}
