//! Encoding a Messages request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::provider_fields::BLOCKS_FIELD;
use super::thinking::build_thinking_options;
use crate::config::Endpoint;
use crate::model::capabilities::Capabilities;
use crate::model::protocol::message_normalization::{WireMessage, WireReply, normalize_messages};
use crate::model::protocol::request_body::serialize_body;
use crate::model::{Image, ModelRequest, ParameterSchema, ToolSpec};

#[derive(Serialize)]
struct RequestContent<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Block<'a>>,
    messages: Vec<Turn<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<CustomTool<'a>>,
}

#[derive(Serialize)]
struct CustomTool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a ParameterSchema,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: Role,
    content: Vec<Block<'a>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    User,
    Assistant,
}

#[derive(Serialize)]
struct Block<'a> {
    #[serde(flatten)]
    content: BlockContent<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheControl>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum BlockContent<'a> {
    Text {
        text: Cow<'a, str>,
    },
    Image {
        source: ImageSource<'a>,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: Cow<'a, str>,
    },
    /// A block of an earlier reply, unchanged.
    #[serde(untagged)]
    Verbatim(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct ImageSource<'a> {
    media_type: &'a str,
    data: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct CacheControl {}

pub(crate) fn encode_request(
    request: ModelRequest,
    capabilities: &Capabilities,
    endpoint: &Endpoint,
) -> serde_json::Result<Box<RawValue>> {
    let mut turns = Vec::new();
    for message in normalize_messages(request.messages, capabilities, &endpoint.model) {
        match message {
            WireMessage::User { text, images } => {
                let image_blocks = images.into_iter().map(build_image_block);
                let blocks = build_text_block(text).into_iter().chain(image_blocks);
                append_blocks(&mut turns, Role::User, blocks);
            }
            WireMessage::Assistant(reply) => {
                append_blocks(&mut turns, Role::Assistant, build_reply_blocks(reply)?);
            }
            WireMessage::ToolResult { call_id, text } => {
                let block = BlockContent::ToolResult { tool_use_id: call_id, content: text };
                append_blocks(&mut turns, Role::User, [block]);
            }
        }
    }
    let system_block = build_text_block(request.system_prompt.into());
    let mut system = Vec::from_iter(system_block.map(Block::from));
    if capabilities.cache_control {
        add_cache_breakpoints(&mut system, &mut turns);
    }
    let mut options = build_thinking_options(capabilities);
    options.insert("max_tokens".into(), capabilities.max_output_tokens.into());
    let tools = request.tools.iter().map(CustomTool::from).collect();
    serialize_body(RequestContent { system, messages: turns, tools }, options, endpoint)
}

impl<'a> From<&'a ToolSpec> for CustomTool<'a> {
    fn from(ToolSpec { name, description, parameters }: &'a ToolSpec) -> Self {
        Self { name, description, input_schema: parameters }
    }
}

impl<'a> From<BlockContent<'a>> for Block<'a> {
    fn from(content: BlockContent<'a>) -> Self {
        Self { content, cache_control: None }
    }
}

/// All results of a reply's calls must be in one turn, so `blocks` extend a last turn of `role`.
fn append_blocks<'a>(
    turns: &mut Vec<Turn<'a>>,
    role: Role,
    blocks: impl IntoIterator<Item = BlockContent<'a>>,
) {
    let blocks = blocks.into_iter().map(Block::from);
    match turns.last_mut() {
        Some(turn) if turn.role == role => turn.content.extend(blocks),
        _ => turns.push(Turn { role, content: blocks.collect() }),
    }
}

/// Marks the end of the system prompt, which follows the tools, and of the last two user turns.
/// The earlier turn is the end of the previous request. The API searches only about 20 blocks
/// before a breakpoint, so it would miss that cache entry after many parallel calls.
fn add_cache_breakpoints<'a>(system: &mut [Block<'a>], turns: &mut [Turn<'a>]) {
    let user_turns = turns.iter_mut().rev().filter(|turn| turn.role == Role::User);
    let last_blocks = user_turns.take(2).filter_map(|turn| turn.content.last_mut());
    for block in last_blocks.chain(system.last_mut()) {
        block.cache_control = Some(CacheControl {});
    }
}

fn build_reply_blocks(reply: WireReply<'_>) -> serde_json::Result<Vec<BlockContent<'_>>> {
    let mut call_blocks = Vec::with_capacity(reply.calls.len());
    for call in reply.calls {
        let input = serde_json::from_str(call.arguments)?;
        call_blocks.push(BlockContent::ToolUse { id: call.id, name: call.name, input });
    }
    let is_call = |block: &Value| block["type"] == "tool_use";
    let stored_blocks = reply
        .provider_fields
        .and_then(|fields| fields.get(BLOCKS_FIELD)?.as_array())
        // The counts differ if the calls were parsed from the text of the reply.
        .filter(|blocks| blocks.iter().filter(|block| is_call(block)).count() == call_blocks.len());
    let mut call_blocks = call_blocks.into_iter();
    let Some(stored_blocks) = stored_blocks else {
        return Ok(build_text_block(reply.text.into()).into_iter().chain(call_blocks).collect());
    };
    let blocks = stored_blocks.iter().filter_map(|block| match block["text"].as_str() {
        Some(text) => build_text_block(text.into()),
        None if is_call(block) => call_blocks.next(),
        None => Some(BlockContent::Verbatim(block)),
    });
    Ok(blocks.collect())
}

/// Returns `None` for blank `text`, which the API rejects.
fn build_text_block(text: Cow<'_, str>) -> Option<BlockContent<'_>> {
    (!text.trim().is_empty()).then_some(BlockContent::Text { text })
}

fn build_image_block(image: &Image) -> BlockContent<'_> {
    let source = ImageSource { media_type: &image.media_type, data: &image.base64 };
    BlockContent::Image { source }
}
