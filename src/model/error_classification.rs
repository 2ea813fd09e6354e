//! Classifying an error response: by its code, then by its status, and only then by its message.

use super::error_text::ErrorText;
use super::{ApiError, ModelError};
use crate::config::Endpoint;

/// A single request exceeds the account's tokens-per-minute limit. It has the status of a rate
/// limit, but no retry can succeed.
const TOKEN_RATE_PHRASE: &str = "request too large for";

/// From llama.cpp, vLLM, SGLang, LM Studio, Anthropic, Gemini and Bedrock, among others.
const CONTEXT_OVERFLOW_PHRASES: &[&str] = &[
    "context_length_exceeded",
    "context length",
    "context limit",
    "context size",
    "context window",
    "maximum model length",
    "maximum allowed length",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "reduce the length of the messages",
];

/// Other overflow messages combine one of these with one of [`LIMIT_PHRASES`].
const INPUT_SIZE_PHRASES: &[&str] =
    &["input length", "input token", "prompt length", "prompt token", "token limit"];
const LIMIT_PHRASES: &[&str] = &["exceed", "maximum", "range of", "too many"];

pub(super) const OUTPUT_LIMIT_PHRASES: &[&str] =
    &["max_tokens", "max_completion_tokens", "max_output_tokens"];

/// The phrases that precede the context window size in an overflow message.
const CONTEXT_WINDOW_PREFIXES: &[&str] = &[
    "context length is only ",
    "context length is ",
    "context length of only ",
    "context length of ",
    "context length (",
    "context size (",
    "maximum model length of ",
    "maximum prompt length is ",
    "maximum allowed length (",
    "maximum allowed input length of ",
    "input length should be [1, ",
    "tokens allowed (",
    "token limit: ",
    "limit of ",
    "(tpm): limit ",
    " > ",
];

const QUOTA_PHRASES: &[&str] =
    &["insufficient_quota", "credit balance", "insufficient balance", "insufficient credits"];

const NOT_FOUND_PHRASES: &[&str] =
    &["not found", "not_found", "not exist", "not a valid model", "invalid model"];

/// The class of an error response, which determines how the client recovers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ErrorClass {
    Unauthorized,
    QuotaExhausted,
    PolicyViolation,
    UnknownModel,
    IncompatibleApi,
    ContextOverflow,
    /// The body exceeds a limit in bytes, such as that of a proxy.
    BodyTooLarge,
    InvalidRequest,
    Transient,
}

impl ErrorClass {
    pub(super) fn from_error(error: &ApiError, model_name: &str) -> Self {
        error.list_codes().find_map(classify_code).unwrap_or_else(|| {
            let status = error.status.or_else(|| error.list_codes().find_map(infer_status));
            let text =
                Vec::from_iter([error.message.as_str()].into_iter().chain(error.list_codes()))
                    .join(" ");
            classify_status(status, &ErrorText::new(&text, model_name))
        })
    }
}

/// Converts `error` into the error that is shown to the user.
pub(super) fn convert_api_error(error: ApiError, endpoint: &Endpoint) -> ModelError {
    match ErrorClass::from_error(&error, &endpoint.model) {
        ErrorClass::Unauthorized => {
            ModelError::Unauthorized { error, key_source: endpoint.key_source.clone() }
        }
        ErrorClass::QuotaExhausted => ModelError::QuotaExhausted(error),
        ErrorClass::PolicyViolation => ModelError::PolicyViolation(error),
        ErrorClass::UnknownModel => {
            ModelError::UnknownModel { model: endpoint.model.clone(), error }
        }
        ErrorClass::IncompatibleApi => ModelError::IncompatibleApi {
            url: endpoint.base_url.clone(),
            response: error.to_string(),
        },
        // Once the images are omitted, only a shorter history makes the body smaller.
        ErrorClass::ContextOverflow | ErrorClass::BodyTooLarge => {
            let message = ErrorText::new(&error.message, &endpoint.model);
            let size = error.context_window.or(message.parse_number_after(CONTEXT_WINDOW_PREFIXES));
            let context_window = size.filter(|&size| size > 0);
            ModelError::ContextOverflow { context_window, detail: error.to_string() }
        }
        ErrorClass::InvalidRequest => ModelError::Rejected(error),
        ErrorClass::Transient => ModelError::Unavailable(error),
    }
}

/// Classifies a `code` or `type` that has one meaning, whatever the status and the message.
fn classify_code(code: &str) -> Option<ErrorClass> {
    Some(match code {
        "context_length_exceeded" | "exceed_context_size_error" => ErrorClass::ContextOverflow,
        "insufficient_quota" | "billing_error" => ErrorClass::QuotaExhausted,
        "invalid_api_key" | "authentication_error" | "permission_error" => ErrorClass::Unauthorized,
        "model_not_found" | "DeploymentNotFound" => ErrorClass::UnknownModel,
        "data_residency_mismatch" | "array_above_max_length" | "invalid_function_parameters" => {
            ErrorClass::InvalidRequest
        }
        _ if code.contains("image") => ErrorClass::InvalidRequest,
        _ if code == "content_filter" || code.contains("_policy") => ErrorClass::PolicyViolation,
        _ => return None,
    })
}

/// Returns the HTTP status that corresponds to `code`, for a stream event, which has no status.
fn infer_status(code: &str) -> Option<u16> {
    Some(match code {
        "invalid_request_error" | "invalid_prompt" => 400,
        "not_found_error" => 404,
        "request_too_large" => 413,
        "rate_limit_error" | "rate_limit_exceeded" => 429,
        "api_error" | "server_error" => 500,
        "overloaded_error" | "timeout_error" => 503,
        _ => return None,
    })
}

fn classify_status(status: Option<u16>, text: &ErrorText) -> ErrorClass {
    let is_unknown_model =
        text.contains_any(&["model", "deployment"]) && text.contains_any(NOT_FOUND_PHRASES);
    match status {
        Some(402) => ErrorClass::QuotaExhausted,
        _ if text.contains_any(QUOTA_PHRASES) => ErrorClass::QuotaExhausted,
        Some(401 | 403) => ErrorClass::Unauthorized,
        Some(400) if text.contains_any(&["api key"]) => ErrorClass::Unauthorized,
        Some(413 | 429) if text.contains_any(&[TOKEN_RATE_PHRASE]) => ErrorClass::ContextOverflow,
        Some(429) => ErrorClass::Transient,
        _ if is_context_overflow(text) => ErrorClass::ContextOverflow,
        Some(413) => ErrorClass::BodyTooLarge,
        Some(400 | 404) if is_unknown_model => ErrorClass::UnknownModel,
        Some(404) if text.contains_any(&["support", "unsupported"]) => ErrorClass::InvalidRequest,
        Some(200..400 | 404 | 405 | 501) => ErrorClass::IncompatibleApi,
        Some(408 | 409 | 500..) => ErrorClass::Transient,
        None if !text.contains_any(&["invalid"]) => ErrorClass::Transient,
        _ => ErrorClass::InvalidRequest,
    }
}

fn is_context_overflow(text: &ErrorText) -> bool {
    text.contains_any(CONTEXT_OVERFLOW_PHRASES)
        || (text.contains_any(INPUT_SIZE_PHRASES)
            && text.contains_any(LIMIT_PHRASES)
            && !text.contains_any(OUTPUT_LIMIT_PHRASES))
}
