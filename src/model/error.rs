//! The errors of a model request.

use std::error::Error;
use std::time::Duration;

use super::ApiError;
use crate::config::{BaseUrl, KeySource};

/// A classified failure. The message names the cause and, where possible, the fix.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
pub enum ModelError {
    #[error("no API key: {0}")]
    ApiKey(String),
    #[error("{url} cannot be reached: {reason}. {}", get_connection_advice(reason))]
    Unreachable { url: BaseUrl, reason: String },
    #[error(
        "{url} is not a compatible model API: {response}. Check the base URL, which usually ends in \
         /v1"
    )]
    IncompatibleApi { url: BaseUrl, response: String },
    #[error("the server denied access: {error}. {}", format_key_advice(key_source.as_ref()))]
    Unauthorized { error: ApiError, key_source: Option<KeySource> },
    #[error("the account's quota is exhausted: {0}")]
    QuotaExhausted(ApiError),
    #[error("the server has no model {model:?}: {error}. `surety doctor` lists its models")]
    UnknownModel { model: String, error: ApiError },
    #[error("the conversation exceeds the model's context window: {detail}")]
    ContextOverflow { context_window: Option<u64>, detail: String },
    #[error("the server rejected the request: {0}")]
    Rejected(ApiError),
    #[error("the server is unavailable: {0}")]
    Unavailable(ApiError),
    #[error("the response was interrupted: {0}")]
    StreamInterrupted(String),
    #[error(
        "the server sent no data for {} s. For a slow server, raise `silence_seconds` in the \
         profile",
        .0.as_secs()
    )]
    IdleTimeout(Duration),
    /// Holds the number of bytes received.
    #[error("the model's reply exceeded the size limit and was canceled after {} KiB", .0 >> 10)]
    ResponseTooLarge(usize),
    #[error("the provider's content filter stopped the reply")]
    ContentFiltered,
    #[error("the provider's policy blocked the request: {0}")]
    PolicyViolation(ApiError),
    #[error(
        "the model replied without calling the tool that the prompt requested. Choose a model \
         that supports tools, and check that tool calling is enabled on the server"
    )]
    NoToolCall,
    #[error("the request cannot be serialized as JSON: {0}")]
    Encoding(#[from] serde_json::Error),
    #[error("{last_error} (failed after {attempt_count} attempts)")]
    RetriesExhausted { attempt_count: u32, last_error: Box<ModelError> },
    #[error(
        "{last_error}. The server requests a retry delay of {} minutes; resume after that",
        delay.as_secs().div_ceil(60)
    )]
    RetryDelayTooLong { delay: Duration, last_error: Box<ModelError> },
}

impl ModelError {
    /// Whether the model or its provider declined the content of the request.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self, Self::ContentFiltered | Self::PolicyViolation(_))
    }
}

/// The failure of one attempt, before classification.
#[derive(Debug, thiserror::Error)]
pub enum TransportError {
    /// An error response. The client may adapt to it, and must redact it before displaying it.
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Model(#[from] ModelError),
}

/// Returns the innermost source of `error`. The outer errors of reqwest are uninformative, and they
/// quote the URL, which can contain credentials.
pub(crate) fn find_root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error)
}

fn get_connection_advice(reason: &str) -> &'static str {
    if reason.contains("certificate") {
        "Install the CA certificate that signed the server's, or set SSL_CERT_FILE to its path"
    } else if reason.contains("InvalidContentType") {
        "The server does not support TLS: try http://"
    } else {
        "Check the base URL, and that the server is running"
    }
}

fn format_key_advice(key_source: Option<&KeySource>) -> String {
    match key_source {
        Some(KeySource::Variable(name)) => format!("Check the key in {name}"),
        Some(KeySource::Command(_)) => "Check the key that `key_command` prints".into(),
        None => "No API key was sent: set `key_variable` in a profile, or export OPENAI_API_KEY \
                 with this URL in OPENAI_BASE_URL"
            .into(),
    }
}
