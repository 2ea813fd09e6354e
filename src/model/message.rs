//! Requests, messages and replies, independent of any wire format.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::ParameterSchema;
use crate::config::Prices;

/// The input of one model request.
#[derive(Debug, Clone, Copy)]
pub struct ModelRequest<'a> {
    pub system_prompt: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
}

/// One message of a history. Cloning shares the text and the image data.
#[derive(Debug, Clone, PartialEq)]
pub enum Message {
    User { text: Arc<str>, images: Vec<Image> },
    Assistant(Arc<Reply>),
    Tool { call_id: String, text: Arc<str>, images: Vec<Image> },
}

impl Message {
    pub(super) fn as_reply(&self) -> Option<&Arc<Reply>> {
        match self {
            Self::Assistant(reply) => Some(reply),
            Self::User { .. } | Self::Tool { .. } => None,
        }
    }

    pub(crate) fn images(&self) -> &[Image] {
        match self {
            Self::User { images, .. } | Self::Tool { images, .. } => images,
            Self::Assistant(_) => &[],
        }
    }
}

/// An image attached to a user message or a tool result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    pub base64: Arc<str>,
}

impl Image {
    /// The size limit before base64 encoding. Anthropic allows 5 MiB after encoding, which is the
    /// lowest limit among the presets.
    pub(crate) const MAX_BYTES: usize = (5 << 20) / 4 * 3;

    /// Returns `None` unless `bytes` is a PNG, JPEG, GIF or WebP file within [`Self::MAX_BYTES`].
    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        if bytes.len() > Self::MAX_BYTES {
            return None;
        }
        let media_type = Self::detect_media_type(bytes)?;
        Some(Self { media_type: media_type.into(), base64: BASE64_STANDARD.encode(bytes).into() })
    }

    /// Identifies a supported image format from the magic number at the start of `bytes`.
    pub(crate) fn detect_media_type(bytes: &[u8]) -> Option<&'static str> {
        Some(match bytes {
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [0xFF, 0xD8, 0xFF, ..] => "image/jpeg",
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            _ => return None,
        })
    }

    pub(super) fn to_data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

/// One assistant message. It is stored in the journal.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// Whether generation stopped at a token limit.
    #[serde(rename = "cut_off", skip_serializing_if = "std::ops::Not::not")]
    pub is_truncated: bool,
    /// The model that generated the reply. `provider_fields` are sent only to this model.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub model: String,
    /// Provider-specific fields that later requests must include unchanged.
    #[serde(rename = "provider", skip_serializing_if = "Map::is_empty")]
    pub provider_fields: Map<String, Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Never empty, and unique within its reply.
    pub id: String,
    pub name: String,
    /// The text that the model generated, which may be invalid JSON.
    pub arguments: String,
    /// Provider-specific fields that later requests must include unchanged.
    #[serde(default, rename = "provider", skip_serializing_if = "Map::is_empty")]
    pub provider_fields: Map<String, Value>,
}

impl ToolCall {
    /// Returns `arguments` if it is a JSON object, and otherwise `{}`. Servers parse the arguments
    /// of earlier calls, and reject the entire request if one is invalid.
    pub(super) fn get_valid_arguments(&self) -> &str {
        let is_object = self.arguments.trim_start().starts_with('{')
            && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok();
        if is_object { &self.arguments } else { "{}" }
    }
}

/// A tool definition in a request.
#[derive(Debug, Clone, Serialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// That of a built-in tool has no alternatives or references.
    pub parameters: ParameterSchema,
}

impl ToolSpec {
    /// The prefix of every MCP tool name, which prevents a collision with a built-in tool.
    pub(crate) const MCP_PREFIX: &str = "mcp__";

    pub(super) fn is_mcp_tool(&self) -> bool {
        self.name.starts_with(Self::MCP_PREFIX)
    }
}

/// The token usage that the server reported for one request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: u64,
    /// The part of `input_tokens` that was read from the provider's prompt cache.
    pub cached_tokens: u64,
    /// The part of `input_tokens` that was written to the prompt cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    /// In US dollars, if the server reports it or the profile has prices.
    pub cost: Option<f64>,
}

impl Usage {
    /// Computes `cost` from `prices`, unless the server has reported it.
    pub(super) fn with_prices(self, prices: Option<Prices>) -> Self {
        Self { cost: self.cost.or(prices.map(|prices| self.compute_cost(prices))), ..self }
    }

    fn compute_cost(self, prices: Prices) -> f64 {
        let Self { input_tokens, cached_tokens, cache_write_tokens, output_tokens, .. } = self;
        let uncached_tokens =
            input_tokens.saturating_sub(cached_tokens).saturating_sub(cache_write_tokens);
        let items = [
            (uncached_tokens, prices.input),
            (cached_tokens, prices.cache_read.unwrap_or(prices.input)),
            (cache_write_tokens, prices.cache_write.unwrap_or(prices.input)),
            (output_tokens, prices.output),
        ];
        items.into_iter().map(|(token_count, price)| token_count as f64 * price).sum::<f64>() / 1e6
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
