//! Accumulating streamed deltas into a reply, independently of the protocol.

use std::collections::HashSet;

use super::{ModelError, Reply, StreamEvent, ToolCall, ToolSpec, Usage, text_calls};
use crate::config::Preset;

const THINK_OPEN_TAG: &str = "<think>";
const THINK_CLOSE_TAG: &str = "</think>";
const MAX_TOOL_CALLS: usize = 1000;
/// Mistral's chat templates accept only tool call IDs of exactly nine alphanumeric characters.
const GENERATED_ID_LENGTH: usize = 9;

/// The classification of the buffered text.
#[derive(Clone, Copy, PartialEq)]
enum TextParserState {
    /// The text may be the start of a `<think>` block or of a tool call, so it stays buffered.
    Undecided,
    /// Inside a `<think>` block, which a server without a reasoning parser leaves in the text.
    Reasoning,
    Text,
}

/// Builds a [`Reply`] from the deltas that a decoder extracts, and emits a [`StreamEvent`] for
/// each.
pub struct ReplyBuilder<'a> {
    pub reply: Reply,
    pub usage: Option<Usage>,
    /// Whether the server has signaled the end of the reply.
    pub is_finished: bool,
    /// The server software, if the stream identifies it.
    pub server: Option<Preset>,
    on_event: &'a mut dyn FnMut(StreamEvent),
    parser_state: TextParserState,
    /// Text that has been received but not yet emitted.
    buffer: String,
    /// The length of the whitespace prefix of `buffer`, cached to keep long prefixes linear.
    leading_whitespace_bytes: usize,
    byte_count: usize,
    max_bytes: usize,
}

impl<'a> ReplyBuilder<'a> {
    pub fn new(on_event: &'a mut dyn FnMut(StreamEvent), max_bytes: usize) -> Self {
        Self {
            reply: Reply::default(),
            usage: None,
            is_finished: false,
            server: None,
            on_event,
            parser_state: TextParserState::Undecided,
            buffer: String::new(),
            leading_whitespace_bytes: 0,
            byte_count: 0,
            max_bytes,
        }
    }

    pub fn add_text(&mut self, delta: &str) {
        self.byte_count += delta.len();
        self.buffer.push_str(delta);
        if self.parser_state == TextParserState::Undecided {
            self.classify_buffer();
        }
        while self.parser_state == TextParserState::Reasoning && self.flush_reasoning() {
            self.classify_buffer();
        }
        if self.parser_state == TextParserState::Text {
            self.flush_text();
        }
    }

    pub(crate) fn add_reasoning(&mut self, delta: &str) {
        if !delta.is_empty() {
            self.byte_count += delta.len();
            self.reply.reasoning.push_str(delta);
            (self.on_event)(StreamEvent::Reasoning(delta.to_owned()));
        }
    }

    /// Appends a tool call with empty arguments, and returns its index in `reply.calls`.
    pub(crate) fn start_tool_call(&mut self, id: &str, name: &str) -> usize {
        self.reply.calls.push(ToolCall { id: id.into(), name: name.into(), ..ToolCall::default() });
        self.reply.calls.len() - 1
    }

    pub(crate) fn add_arguments(&mut self, call_index: usize, delta: &str) {
        let Some(call) = self.reply.calls.get_mut(call_index) else { return };
        self.byte_count += delta.len();
        call.arguments.push_str(delta);
        let byte_count = call.arguments.len();
        (self.on_event)(StreamEvent::ToolCall { tool: call.name.clone(), byte_count });
    }

    /// Fails if the reply exceeds `max_bytes` or the limit on tool calls.
    pub fn check_size(&self) -> Result<(), ModelError> {
        if self.byte_count > self.max_bytes || self.reply.calls.len() > MAX_TOOL_CALLS {
            return Err(ModelError::ResponseTooLarge(self.byte_count));
        }
        Ok(())
    }

    /// Flushes the buffer, parses calls to `tools` that were written as text, and gives every call
    /// a unique ID.
    pub fn build(mut self, tools: &[ToolSpec]) -> Reply {
        if self.parser_state == TextParserState::Reasoning {
            let reasoning = std::mem::take(&mut self.buffer);
            self.add_reasoning(&reasoning);
        }
        if self.reply.calls.is_empty()
            && let Some(calls) =
                text_calls::parse_tool_calls(&(self.reply.text.clone() + &self.buffer), tools)
        {
            self.reply.calls = calls;
            self.reply.text.clear();
        } else if !self.buffer.trim().is_empty() {
            self.flush_text();
        }
        let mut used_ids = HashSet::new();
        for call in &mut self.reply.calls {
            if call.id.is_empty() || !used_ids.insert(call.id.clone()) {
                let characters = std::iter::repeat_with(fastrand::alphanumeric);
                call.id = characters.take(GENERATED_ID_LENGTH).collect();
            }
            if call.arguments.trim().is_empty() && !self.reply.is_truncated {
                call.arguments = "{}".into();
            }
        }
        self.reply
    }

    /// Leaves the `Undecided` state if the start of `buffer` is unambiguous.
    fn classify_buffer(&mut self) {
        let text = self.buffer[self.leading_whitespace_bytes..].trim_start();
        self.leading_whitespace_bytes = self.buffer.len() - text.len();
        let may_start_with = |tag: &&str| tag.starts_with(text) || text.starts_with(tag);
        if let Some(reasoning) = text.strip_prefix(THINK_OPEN_TAG) {
            self.buffer = reasoning.to_owned();
            self.leading_whitespace_bytes = 0;
            self.parser_state = TextParserState::Reasoning;
        } else if !text_calls::OPENING_TAGS.iter().chain([&THINK_OPEN_TAG]).any(may_start_with) {
            self.buffer = self.buffer.trim_start_matches(['\n', '\r']).to_owned();
            self.parser_state = TextParserState::Text;
        }
    }

    /// Emits the buffered reasoning. Returns whether the `<think>` block has ended.
    fn flush_reasoning(&mut self) -> bool {
        let buffer = std::mem::take(&mut self.buffer);
        let (reasoning, remainder) = match buffer.split_once(THINK_CLOSE_TAG) {
            Some(parts) => {
                self.parser_state = TextParserState::Undecided;
                parts
            }
            None => {
                // The closing tag can be split across deltas, so a prefix of it stays buffered.
                let is_tag_prefix =
                    |&offset: &usize| THINK_CLOSE_TAG.starts_with(&buffer[offset..]);
                buffer.split_at(buffer.rfind('<').filter(is_tag_prefix).unwrap_or(buffer.len()))
            }
        };
        self.add_reasoning(reasoning);
        self.buffer = remainder.to_owned();
        self.parser_state != TextParserState::Reasoning
    }

    fn flush_text(&mut self) {
        if !self.buffer.is_empty() {
            self.reply.text.push_str(&self.buffer);
            (self.on_event)(StreamEvent::Text(std::mem::take(&mut self.buffer)));
        }
    }
}
