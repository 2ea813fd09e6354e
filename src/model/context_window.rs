//! Tracking the size of a model's context window from the config and the server's responses.

use super::tokens::{self, TokenCalibration};
use super::{Message, ModelError, Usage};
use crate::config::{Endpoint, Preset};

/// About 500,000 tokens, which is several times the output limit of any model.
const MAX_REPLY_BYTES: usize = 2 << 20;
/// An upper bound. Ordinary text has about four bytes per token.
const MAX_BYTES_PER_TOKEN: u64 = 8;

/// All sizes are in tokens.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ContextWindow {
    /// The server software, which determines how the size is queried.
    pub server: Option<Preset>,
    /// Whether the size has been requested from the server.
    pub was_queried: bool,
    pub calibration: TokenCalibration,
    /// Whether the server has reported token usage for any request.
    has_usage: bool,
    configured_size: Option<u64>,
    server_size: Option<u64>,
}

impl ContextWindow {
    pub(crate) fn from_endpoint(endpoint: &Endpoint) -> Self {
        Self {
            server: endpoint.preset,
            was_queried: false,
            calibration: TokenCalibration::default(),
            has_usage: false,
            configured_size: endpoint.context_window,
            server_size: None,
        }
    }

    /// The smaller of the configured size and the server's size.
    pub(crate) fn size(&self) -> Option<u64> {
        self.configured_size.into_iter().chain(self.server_size).min()
    }

    pub(crate) fn server_size(&self) -> Option<u64> {
        self.server_size
    }

    /// Keeps the previous value if `size` is `None` or implausibly large.
    pub(crate) fn set_server_size(&mut self, size: Option<u64>) {
        self.server_size = size.filter(|&size| size <= u32::MAX.into()).or(self.server_size);
    }

    /// Records an overflow error. If the size is unknown, `rejected_tokens` is its upper bound.
    pub(crate) fn record_overflow(&mut self, reported_size: Option<u64>, rejected_tokens: u64) {
        self.set_server_size(reported_size.or(self.server_size).or(Some(rejected_tokens)));
        // The user may restart the server with a larger context window.
        self.was_queried = false;
    }

    /// The size limit for a reply. One that exceeds the context window could never be sent back.
    pub(crate) fn max_reply_bytes(&self) -> usize {
        self.server_size.map_or(MAX_REPLY_BYTES, |size| {
            size.saturating_mul(MAX_BYTES_PER_TOKEN).min(MAX_REPLY_BYTES as u64) as usize
        })
    }

    pub(crate) fn is_filled_by(&self, usage: Usage) -> bool {
        let total_tokens = usage.input_tokens.saturating_add(usage.output_tokens);
        self.server_size.is_some_and(|size| total_tokens >= size)
    }

    /// Updates the calibration from the `reported_tokens` of a request with `messages`. Fails if
    /// the count indicates that the server truncated the request.
    pub(crate) fn record_input_tokens(
        &mut self,
        messages: &[Message],
        estimated_tokens: u64,
        reported_tokens: u64,
    ) -> Result<(), ModelError> {
        // A count above `server_size` means that the context window has been increased.
        self.server_size = self.server_size.filter(|&size| reported_tokens <= size);
        let result = self.check_silent_truncation(messages, estimated_tokens, reported_tokens);
        self.has_usage = true;
        result.inspect(|()| self.calibration.update_ratio(estimated_tokens, reported_tokens))
    }

    /// Ollama drops the oldest messages of an oversized request without an error. The only evidence
    /// is that `reported_tokens` is close to the context window or well below the estimate.
    fn check_silent_truncation(
        &self,
        messages: &[Message],
        estimated_tokens: u64,
        reported_tokens: u64,
    ) -> Result<(), ModelError> {
        let (Some(Preset::Ollama), Some(size)) = (self.server, self.server_size) else {
            return Ok(());
        };
        let sent_tokens = self.calibration.adjust_estimate(estimated_tokens);
        let older_messages = messages.split_last().map_or(&[][..], |(_, older)| older);
        let max_message_tokens =
            older_messages.iter().map(tokens::estimate_message).max().unwrap_or_default();
        // Ollama stops dropping once the rest fits, so the last dropped message did not fit.
        let is_truncation_possible = reported_tokens + 2 * max_message_tokens >= size;
        let is_below_estimate = reported_tokens * 10 < sent_tokens * 9 && sent_tokens * 2 > size;
        // Before the first count, no tokens were reserved and the estimate is uncalibrated.
        let threshold = if self.has_usage { size * 19 / 20 } else { size * 2 / 3 };
        if is_truncation_possible && (is_below_estimate || reported_tokens > threshold) {
            let detail = format!("Ollama read {reported_tokens} of about {sent_tokens} tokens");
            return Err(ModelError::ContextOverflow { context_window: Some(size), detail });
        }
        Ok(())
    }

    /// Returns instructions for increasing the context window of this profile or server.
    pub(crate) fn get_advice(&self) -> &'static str {
        match self.server {
            _ if self.configured_size.is_some() && self.size() == self.configured_size => {
                "Raise `window` in the profile"
            }
            Some(Preset::Ollama) => "Start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more",
            Some(Preset::LlamaCpp) => "Start llama-server with -c 32768 or more",
            Some(Preset::LmStudio) => "Load the model with a context length of 32768 or more",
            Some(Preset::Vllm) => "Raise vLLM's --max-model-len, or SGLang's --context-length",
            _ => "Raise the server's context length, or choose a model with a larger one",
        }
    }
}
