//! Identifying the part of a request that an error response rejects.

use super::ApiError;
use super::error_classification::{ErrorClass, OUTPUT_LIMIT_PHRASES};
use super::error_text::ErrorText;

/// A part of a request that the client can change or omit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum RejectedFeature {
    /// The model requires the Responses API.
    ChatApi,
    StreamOptions,
    CacheControl,
    CacheKey,
    ReasoningSummary,
    EncryptedReasoning,
    MissingThoughtSignature,
    MissingReasoningContent,
    /// The signed or encrypted reasoning of an earlier reply.
    Signature,
    Effort,
    ProviderFields,
    OutputLimit,
    ToolSchema,
    ToolCount,
    RoleOrder,
    /// The model accepts no images.
    ImageInput,
    /// The size, format or content of an image.
    ImageContent,
    BodySize,
}

const MISSING_PHRASES: &[&str] = &["missing", "must be passed back"];

/// A text identifies a feature if it contains a phrase from each of the feature's lists. The more
/// specific patterns come first.
const PATTERNS: &[(RejectedFeature, &[&[&str]])] = &[
    (RejectedFeature::StreamOptions, &[&["stream_options", "include_usage"]]),
    (RejectedFeature::CacheControl, &[&["cache_control"]]),
    (RejectedFeature::CacheKey, &[&["prompt_cache_key"]]),
    (RejectedFeature::ReasoningSummary, &[&["reasoning.summary", "reasoning summaries"]]),
    (RejectedFeature::EncryptedReasoning, &[&["encrypted content is not supported"]]),
    (RejectedFeature::MissingThoughtSignature, &[&["thought_signature"], MISSING_PHRASES]),
    (RejectedFeature::MissingReasoningContent, &[&["reasoning_content"], MISSING_PHRASES]),
    (RejectedFeature::Signature, &[&["signature", "encrypted", "cannot be modified"]]),
    (RejectedFeature::Effort, &[&["effort", "thinking", "output_config"]]),
    (RejectedFeature::ProviderFields, &[&["reasoning", "extra_content", "thinking_blocks"]]),
    (RejectedFeature::OutputLimit, &[OUTPUT_LIMIT_PHRASES]),
    (RejectedFeature::ToolSchema, &[&["schema", "function.parameters", "declarations", "grammar"]]),
    (
        RejectedFeature::ToolCount,
        &[&["tools", "declarations"], &["at most", "limit", "maximum", "more than", "too many"]],
    ),
    (RejectedFeature::RoleOrder, &[&["after role 'tool'", "must alternate"]]),
    (RejectedFeature::ImageInput, &[&["multimodal", "multi-modal", "vision"]]),
    (
        RejectedFeature::ImageInput,
        &[&["image"], &["not support", "support image", "only supported", "unknown variant"]],
    ),
    (RejectedFeature::ImageContent, &[&["image"]]),
];

/// Lists the features that `error` may reject, the most likely first.
pub(super) fn list_rejected_features(error: &ApiError, model_name: &str) -> Vec<RejectedFeature> {
    let match_field = |field: &str| match_patterns(&ErrorText::new(field, model_name));
    // The message of this error can also name a parameter that only the other API accepts.
    let chat_api = error.message.contains("v1/responses").then_some(RejectedFeature::ChatApi);
    let mut features = Vec::from_iter(chat_api);
    features.extend(
        [&error.identifiers.code, &error.identifiers.param, &error.message]
            .into_iter()
            .flat_map(|field| match_field(field)),
    );
    match ErrorClass::from_error(error, model_name) {
        ErrorClass::InvalidRequest | ErrorClass::UnknownModel => {}
        ErrorClass::BodyTooLarge => features = vec![RejectedFeature::BodySize],
        ErrorClass::IncompatibleApi => features = Vec::from_iter(chat_api),
        ErrorClass::QuotaExhausted => {
            features.retain(|feature| *feature == RejectedFeature::OutputLimit);
        }
        // Local servers report the limits of a model or its chat template as an internal error.
        ErrorClass::Transient if matches!(error.status, Some(500) | None) => {
            use RejectedFeature::{ImageContent, ImageInput, RoleOrder, ToolSchema};
            features.retain(|feature| {
                matches!(feature, ImageContent | ImageInput | RoleOrder | ToolSchema)
            });
        }
        ErrorClass::Transient
        | ErrorClass::Unauthorized
        | ErrorClass::PolicyViolation
        | ErrorClass::ContextOverflow => features.clear(),
    }
    features
}

fn match_patterns(text: &ErrorText) -> Vec<RejectedFeature> {
    let matches = PATTERNS
        .iter()
        .filter(|(_, phrase_lists)| phrase_lists.iter().all(|phrases| text.contains_any(phrases)));
    let mut features: Vec<_> = matches.map(|&(feature, _)| feature).collect();
    if features.contains(&RejectedFeature::ImageInput) {
        features.retain(|feature| *feature != RejectedFeature::ImageContent);
    }
    features
}
