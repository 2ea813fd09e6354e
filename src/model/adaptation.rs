//! Changing the capabilities so that a server accepts a request that it rejected.

use super::capabilities::Capabilities;
use super::error_text::ErrorText;
use super::rejected_feature::{RejectedFeature, list_rejected_features};
use super::{ApiError, Image, Message, ModelRequest};
use crate::config::{Api, Effort, Endpoint};

/// A smaller number in an error message is not an output limit, or is too small to be useful.
const MIN_OUTPUT_TOKENS: u64 = 2000;
/// A smaller number in an error message is not a limit on the tool count.
const MIN_TOOL_LIMIT: u64 = 16;

/// A request, and the error response to it.
pub(super) struct Rejection<'a> {
    pub request: ModelRequest<'a>,
    pub error: &'a ApiError,
    pub endpoint: &'a Endpoint,
}

impl Rejection<'_> {
    /// Returns the smallest change to `current` that addresses the error and for which
    /// `changes_body` holds. Each field changes in one direction only, so retries terminate.
    pub(super) fn adapt_capabilities(
        &self,
        current: &Capabilities,
        changes_body: impl Fn(&Capabilities) -> bool,
    ) -> Option<Capabilities> {
        list_rejected_features(self.error, &self.endpoint.model).into_iter().find_map(|feature| {
            let reduce = |capabilities: &Capabilities| {
                let reduced = self.reduce_feature(feature, capabilities.clone());
                (reduced != *capabilities).then_some(reduced)
            };
            let adapted = std::iter::successors(reduce(current), reduce).find(&changes_body)?;
            tracing::info!(?feature, "adapted capabilities to an API error");
            Some(adapted)
        })
    }

    /// Takes one step toward not using `feature`.
    fn reduce_feature(
        &self,
        feature: RejectedFeature,
        mut capabilities: Capabilities,
    ) -> Capabilities {
        match feature {
            RejectedFeature::ChatApi => {
                if capabilities.api == Api::Chat {
                    capabilities.api = Api::Responses;
                }
            }
            RejectedFeature::StreamOptions => capabilities.include_usage = false,
            RejectedFeature::CacheControl => capabilities.cache_control = false,
            RejectedFeature::CacheKey => capabilities.cache_key = false,
            RejectedFeature::ReasoningSummary => capabilities.reasoning_summary = false,
            RejectedFeature::EncryptedReasoning => capabilities.encrypted_reasoning = false,
            RejectedFeature::MissingThoughtSignature => {
                capabilities.requires_thought_signature = true;
            }
            RejectedFeature::MissingReasoningContent => {
                capabilities.requires_reasoning_content = true;
            }
            RejectedFeature::Signature => {
                let replies = self.request.messages.iter().filter_map(Message::as_reply);
                capabilities.stale_replies = replies.cloned().collect();
            }
            RejectedFeature::Effort => reduce_reasoning(&mut capabilities),
            RejectedFeature::ProviderFields => capabilities.echo_provider_fields = false,
            RejectedFeature::OutputLimit => {
                let limit = capabilities.max_output_tokens;
                capabilities.max_output_tokens = self.parse_output_limit(limit).or(limit);
            }
            RejectedFeature::ToolSchema => capabilities.supports_json_schema = false,
            RejectedFeature::ToolCount => {
                let limit = capabilities.max_tools;
                capabilities.max_tools = self.parse_tool_limit(limit).or(limit);
            }
            RejectedFeature::RoleOrder => capabilities.allows_user_after_tool = false,
            RejectedFeature::ImageInput => {
                capabilities.supports_images = self.endpoint.supports_images.unwrap_or(false);
            }
            RejectedFeature::ImageContent => {
                // The server has accepted the older images before.
                let (older_messages, new_messages) = self.split_at_last_reply();
                reject_images(&mut capabilities, [new_messages, older_messages]);
            }
            RejectedFeature::BodySize => {
                // The model has already seen the older images.
                let (older_messages, new_messages) = self.split_at_last_reply();
                reject_images(&mut capabilities, [older_messages, new_messages]);
            }
        }
        capabilities
    }

    /// Returns the output limit in the error message, if it is below `current_limit`.
    fn parse_output_limit(&self, current_limit: Option<u64>) -> Option<u64> {
        let message = self.get_message();
        // OpenRouter states what the balance can pay for. A margin is left for later requests.
        let limit = match message.parse_number_after(&["can only afford "]) {
            Some(affordable_tokens) => affordable_tokens / 10 * 9,
            None => message.find_max_number(0..current_limit?)?,
        };
        (MIN_OUTPUT_TOKENS..current_limit.unwrap_or(u64::MAX)).contains(&limit).then_some(limit)
    }

    /// Returns the tool limit in the error message, if it is below `current_limit`.
    fn parse_tool_limit(&self, current_limit: Option<usize>) -> Option<usize> {
        let tool_count = current_limit.unwrap_or(self.request.tools.len());
        self.get_message().find_max_number(MIN_TOOL_LIMIT..tool_count as u64)?.try_into().ok()
    }

    fn get_message(&self) -> ErrorText {
        ErrorText::new(&self.error.message, &self.endpoint.model)
    }

    fn split_at_last_reply(&self) -> (&[Message], &[Message]) {
        let messages = self.request.messages;
        let reply_index = messages.iter().rposition(|message| message.as_reply().is_some());
        messages.split_at(reply_index.unwrap_or_default())
    }
}

/// Moves an extreme effort toward the levels that every reasoning model has, and then stops
/// requesting reasoning.
fn reduce_reasoning(capabilities: &mut Capabilities) {
    match capabilities.effort {
        Some(Effort::Disabled) => capabilities.effort = Some(Effort::Minimal),
        Some(Effort::Minimal) => capabilities.effort = Some(Effort::Low),
        Some(Effort::Max) => capabilities.effort = Some(Effort::XHigh),
        Some(Effort::XHigh) => capabilities.effort = Some(Effort::High),
        Some(_) if capabilities.adaptive_thinking => capabilities.adaptive_thinking = false,
        Some(_) => capabilities.effort = None,
        // OpenAI reports a summary for a model that cannot reason as an unsupported effort.
        None => capabilities.reasoning_summary = false,
    }
}

/// Rejects the images of the first of `message_groups` that still has images to send.
fn reject_images(capabilities: &mut Capabilities, message_groups: [&[Message]; 2]) {
    for messages in message_groups {
        let images = messages.iter().flat_map(Message::images);
        let images: Vec<Image> =
            images.filter(|image| !capabilities.is_image_rejected(image)).cloned().collect();
        if !images.is_empty() {
            return capabilities.rejected_images.extend(images);
        }
    }
}
