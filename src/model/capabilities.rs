//! The request features that a server accepts or requires.

use std::sync::Arc;

use serde_json::Value;

use super::{Image, Reply};
use crate::config::{Api, Effort, Endpoint, Preset};

/// The Messages API requires an output limit. Every current Claude model accepts this one.
const DEFAULT_MAX_OUTPUT_TOKENS: u64 = 64_000;

/// A profile that sets one of these fields gets no default effort: providers reject the sampling
/// parameters together with reasoning, and the others configure it.
const EFFORT_CONFLICT_FIELDS: &[&str] = &["temperature", "top_p", "top_k", "thinking", "reasoning"];

/// Initialized from the [`Endpoint`], then adjusted when the server rejects a request.
#[derive(Debug, Clone, PartialEq)]
pub struct Capabilities {
    pub api: Api,
    pub supports_images: bool,
    /// The images that are omitted although the model accepts others.
    pub rejected_images: Vec<Image>,
    /// Whether to request token usage, which a Chat Completions stream omits by default.
    pub include_usage: bool,
    /// Whether to send the `provider_fields` of earlier replies.
    pub echo_provider_fields: bool,
    /// The replies whose signatures are no longer valid, as after a compaction.
    pub stale_replies: Vec<Arc<Reply>>,
    /// Whether to mark the cacheable prefix with `cache_control`. Most providers detect it.
    pub cache_control: bool,
    /// Whether to send `prompt_cache_key`, with which OpenAI routes a request to its cache.
    pub cache_key: bool,
    /// The effort that the user selected.
    pub selected_effort: Option<Effort>,
    /// The effort that is sent.
    pub effort: Option<Effort>,
    /// Whether the Messages API takes the effort as a level. Older models take a token budget.
    pub adaptive_thinking: bool,
    /// Whether to request a reasoning summary from the Responses API.
    pub reasoning_summary: bool,
    /// Whether to request encrypted reasoning from the Responses API, for use in later requests.
    pub encrypted_reasoning: bool,
    pub max_output_tokens: Option<u64>,
    pub max_tools: Option<usize>,
    /// Whether tool schemas may contain references and alternatives.
    pub supports_json_schema: bool,
    /// Whether a user message may directly follow a tool result.
    pub allows_user_after_tool: bool,
    /// Whether every tool call needs a `thought_signature`, including those of other models.
    pub requires_thought_signature: bool,
    /// Whether every assistant message needs `reasoning_content`, even if it is empty.
    pub requires_reasoning_content: bool,
}

impl Capabilities {
    pub(crate) fn from_endpoint(endpoint: &Endpoint) -> Self {
        let is_openai = matches!(endpoint.preset, Some(Preset::OpenAi | Preset::Azure));
        let is_messages_api = endpoint.api == Api::Messages;
        // Gateways forward `cache_control`. Anthropic's OpenAI-compatible API has no cache.
        let is_claude_gateway =
            endpoint.model.contains("claude") && endpoint.preset != Some(Preset::Anthropic);
        let configured_limit = endpoint.request_fields.get("max_tokens").and_then(Value::as_u64);
        Self {
            api: endpoint.api,
            supports_images: endpoint.supports_images.unwrap_or(true),
            rejected_images: Vec::new(),
            include_usage: true,
            echo_provider_fields: true,
            stale_replies: Vec::new(),
            cache_control: is_messages_api || is_claude_gateway,
            cache_key: is_openai,
            selected_effort: endpoint.effort,
            effort: endpoint.effort.or(get_default_effort(endpoint)),
            adaptive_thinking: true,
            reasoning_summary: is_openai,
            encrypted_reasoning: true,
            max_output_tokens: is_messages_api
                .then(|| configured_limit.unwrap_or(DEFAULT_MAX_OUTPUT_TOKENS)),
            max_tools: None,
            // Gemini's error does not name the schema, and Ollama drops references silently.
            supports_json_schema: !endpoint.model.contains("gemini")
                && !matches!(endpoint.preset, Some(Preset::Gemini | Preset::Ollama)),
            allows_user_after_tool: true,
            requires_thought_signature: false,
            requires_reasoning_content: false,
        }
    }

    /// `None` selects the default effort of `endpoint`.
    pub(crate) fn select_effort(&mut self, effort: Option<Effort>, endpoint: &Endpoint) {
        self.selected_effort = effort;
        self.effort = effort.or(get_default_effort(endpoint));
        self.adaptive_thinking = true;
    }

    /// Whether the provider fields of `reply` are included in a request to `model_name`.
    pub(crate) fn should_echo_provider_fields(&self, reply: &Reply, model_name: &str) -> bool {
        self.echo_provider_fields
            && reply.model == model_name
            && !self.stale_replies.iter().any(|stale_reply| std::ptr::eq(&**stale_reply, reply))
    }

    /// Compares by identity, so that an image that the model reads again is sent again.
    pub(crate) fn is_image_rejected(&self, image: &Image) -> bool {
        self.rejected_images.iter().any(|rejected| Arc::ptr_eq(&rejected.base64, &image.base64))
    }
}

/// Several models of OpenAI and Anthropic do not reason unless the request has an effort. The
/// levels are those that the providers document as the default.
fn get_default_effort(endpoint: &Endpoint) -> Option<Effort> {
    if EFFORT_CONFLICT_FIELDS.iter().any(|&field| endpoint.request_fields.contains_key(field)) {
        return None;
    }
    match (endpoint.preset?, endpoint.api) {
        (Preset::OpenAi | Preset::Azure, Api::Responses) => Some(Effort::Medium),
        (Preset::Anthropic, Api::Messages) => Some(Effort::High),
        _ => None,
    }
}
