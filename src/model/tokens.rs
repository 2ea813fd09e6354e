//! Estimating token counts without the model's tokenizer.

use super::{Message, ModelRequest, ToolSpec};

/// Providers downscale an image to about this many tokens.
const TOKENS_PER_IMAGE: u64 = 1500;
/// The role and delimiter tokens of one message.
const MESSAGE_FRAMING_TOKENS: u64 = 6;
/// The name and delimiter tokens of one tool call or tool definition.
const TOOL_FRAMING_TOKENS: u64 = 18;
const WEIGHT_PER_TOKEN: u64 = 16;
/// The weights of this many bytes can be summed in a `u16` without overflow.
const CHUNK_BYTES: usize = 2048;

/// Returns the cost of `byte` in sixteenths of a token. Letters merge into words, but many
/// tokenizers use one token per digit. A `match` is not vectorized and takes four times as long.
fn get_byte_weight(byte: u8) -> u8 {
    let is_digit = u8::from(byte.is_ascii_digit());
    let is_lowercase_or_space = u8::from(byte.is_ascii_lowercase() | (byte == b' '));
    let is_uppercase_or_non_ascii = u8::from(byte.is_ascii_uppercase() | !byte.is_ascii());
    11 + 7 * is_digit - 8 * is_lowercase_or_space - 4 * is_uppercase_or_non_ascii
}

/// Estimates the number of tokens in `text`.
pub(crate) fn estimate_text(text: &str) -> u64 {
    let sum_weights =
        |chunk: &[u8]| chunk.iter().map(|&byte| u16::from(get_byte_weight(byte))).sum::<u16>();
    let weight: u64 = text.as_bytes().chunks(CHUNK_BYTES).map(sum_weights).map(u64::from).sum();
    weight.div_ceil(WEIGHT_PER_TOKEN)
}

/// Returns the longest prefix of `text` whose estimate is at most `max_tokens`.
pub(crate) fn truncate_text(text: &str, max_tokens: u64) -> &str {
    let mut weight = 0;
    let end = text.bytes().position(|byte| {
        weight += u64::from(get_byte_weight(byte));
        weight.div_ceil(WEIGHT_PER_TOKEN) > max_tokens
    });
    end.map_or(text, |end| &text[..text.floor_char_boundary(end)])
}

fn estimate_message_text(message: &Message) -> u64 {
    let content_tokens = match message {
        Message::User { text, .. } | Message::Tool { text, .. } => estimate_text(text),
        Message::Assistant(reply) => {
            let call_tokens =
                reply.calls.iter().map(|call| TOOL_FRAMING_TOKENS + estimate_text(&call.arguments));
            estimate_text(&reply.text) + estimate_text(&reply.reasoning) + call_tokens.sum::<u64>()
        }
    };
    MESSAGE_FRAMING_TOKENS + content_tokens
}

/// Estimates the number of tokens in `message`, including its images.
pub(crate) fn estimate_message(message: &Message) -> u64 {
    estimate_message_text(message) + message.images().len() as u64 * TOKENS_PER_IMAGE
}

pub(super) fn estimate_tool(tool: &ToolSpec) -> u64 {
    let schema = tool.parameters.as_json();
    TOOL_FRAMING_TOKENS + estimate_text(&tool.description) + estimate_text(schema)
}

pub(super) fn estimate_request(request: ModelRequest, includes_images: bool) -> u64 {
    let tool_tokens = request.tools.iter().map(estimate_tool);
    let estimator = if includes_images { estimate_message } else { estimate_message_text };
    let message_tokens = request.messages.iter().map(estimator);
    estimate_text(request.system_prompt) + message_tokens.chain(tool_tokens).sum::<u64>()
}

/// The ratio of reported to estimated tokens in the last request.
#[derive(Debug, Clone, Copy)]
pub(super) struct TokenCalibration(f64);

impl Default for TokenCalibration {
    fn default() -> Self {
        Self(1.0)
    }
}

impl TokenCalibration {
    /// A ratio outside 0.5 to 2 is ignored, because the server is then reporting another quantity.
    pub(crate) fn update_ratio(&mut self, estimated_tokens: u64, reported_tokens: u64) {
        let ratio = reported_tokens as f64 / estimated_tokens as f64;
        if (0.5..=2.0).contains(&ratio) {
            self.0 = ratio;
        }
    }

    pub(crate) fn adjust_estimate(self, estimated_tokens: u64) -> u64 {
        (estimated_tokens as f64 * self.0).round() as u64
    }
}
