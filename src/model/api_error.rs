//! Parsing an error response. The format differs between servers.

use std::fmt;
use std::time::Duration;

use jiff::fmt::friendly::SpanParser;
use regex::Regex;
use serde_json::Value;

use crate::text_format::{escape_control_characters, truncate_line};

const MAX_MESSAGE_CHARS: usize = 500;

/// A shorter key is a placeholder such as `EMPTY`, and redacting it would corrupt ordinary words.
const MIN_KEY_BYTES: usize = 8;

/// Matches a delay such as `try again in 1m30s` or `retry after 20 seconds`.
const RETRY_DELAY_PATTERN: &str = r"(?i)(?:retry|try again) (?:in|after) ((?:\d[\d.]* ?[a-z]+)+)";

/// An error that the server returned, as an HTTP response or as a stream event.
#[derive(Debug, Clone, Default, PartialEq, thiserror::Error)]
pub struct ApiError {
    /// The HTTP status. A stream event may have none.
    pub(super) status: Option<u16>,
    pub(super) retry_after: Option<Duration>,
    pub(super) message: String,
    /// Boxed, to keep the `Result`s that contain this error small.
    pub(super) identifiers: Box<ErrorIdentifiers>,
    /// The `n_ctx` field of llama.cpp.
    pub(super) context_window: Option<u64>,
}

/// The machine-readable fields of an error. Each is empty if the response lacks it.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct ErrorIdentifiers {
    pub code: String,
    pub error_type: String,
    /// The path of the request field that caused the error.
    pub param: String,
}

impl ApiError {
    pub(super) fn from_body(status: u16, body: &[u8], retry_after: Option<Duration>) -> Self {
        let error = match serde_json::from_slice(body) {
            Ok(json) => Self::from_json(&json),
            Err(_) => Self { message: describe_body(body), ..Self::default() },
        };
        Self { status: Some(status), retry_after: retry_after.or(error.retry_after), ..error }
    }

    pub(super) fn from_json(body: &Value) -> Self {
        // Gemini wraps the error in an array.
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        let text = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str);
        let mut message = text.map_or_else(|| error.to_string(), str::to_owned);
        // OpenRouter's message is generic. The upstream provider's message is in `metadata.raw`.
        if let Some(upstream_message) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {upstream_message}");
        }
        let get_text = |key: &str| error[key].as_str().unwrap_or_default().to_owned();
        let status = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        Self {
            status: status.filter(|status| (400..600).contains(status)),
            retry_after: parse_retry_delay(&message),
            message,
            identifiers: Box::new(ErrorIdentifiers {
                code: get_text("code"),
                error_type: get_text("type"),
                param: get_text("param"),
            }),
            context_window: error["n_ctx"].as_u64(),
        }
    }

    /// Removes `api_key` from the message. Some servers quote a key that they reject.
    pub(super) fn redact_key(self, api_key: Option<&str>) -> Self {
        match api_key {
            Some(key) if key.len() >= MIN_KEY_BYTES => {
                Self { message: self.message.replace(key, "[key]"), ..self }
            }
            _ => self,
        }
    }

    /// Lists the fields that identify the error for a program, the more specific first.
    pub(super) fn list_codes(&self) -> impl Iterator<Item = &str> {
        [self.identifiers.code.as_str(), &self.identifiers.error_type].into_iter()
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let single_line = self.message.split_whitespace().collect::<Vec<_>>().join(" ");
        let message = truncate_line(single_line.trim_end_matches('.'), MAX_MESSAGE_CHARS);
        let message = escape_control_characters(&message);
        match self.status {
            Some(status) if message.is_empty() => write!(formatter, "HTTP {status}"),
            Some(status) => write!(formatter, "{message} (HTTP {status})"),
            None => formatter.write_str(&message),
        }
    }
}

/// Extracts a retry delay from `message`. Gemini and stream events have no `Retry-After` header.
fn parse_retry_delay(message: &str) -> Option<Duration> {
    let captures = Regex::new(RETRY_DELAY_PATTERN).ok()?.captures(message)?;
    SpanParser::new().parse_unsigned_duration(&captures[1]).ok()
}

/// Describes a non-JSON `body`. HTML, such as a proxy's error page, is reduced to its title.
fn describe_body(body: &[u8]) -> String {
    let text = String::from_utf8_lossy(body);
    if !text.trim_start().starts_with('<') {
        return text.into_owned();
    }
    match text.split_once("<title>").and_then(|(_, suffix)| suffix.split_once("</title>")) {
        Some((title, _)) => format!("a web page titled \"{}\"", title.trim()),
        None => "a web page".into(),
    }
}
