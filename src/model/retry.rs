//! The retry policy.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::HeaderMap;

use super::ModelError;

/// With exponential backoff, the last attempt starts about 30 seconds after the first.
const MAX_ATTEMPTS: u32 = 7;
const INITIAL_DELAY: Duration = Duration::from_millis(500);
const MAX_DELAY: Duration = Duration::from_mins(5);

/// Returns the delay before the next attempt after `attempt_count` failures, or the final error.
///
/// A connection failure is retried only if the server `has_responded` before. Otherwise a wrong URL
/// is more likely than a restart.
pub(crate) fn get_retry_delay(
    error: ModelError,
    attempt_count: u32,
    has_responded: bool,
) -> Result<Duration, ModelError> {
    let requested_delay = match &error {
        ModelError::Unavailable(api_error) => api_error.retry_after,
        ModelError::StreamInterrupted(_) => None,
        ModelError::Unreachable { .. } if has_responded => None,
        _ => return Err(error),
    };
    if attempt_count >= MAX_ATTEMPTS {
        return Err(ModelError::RetriesExhausted { attempt_count, last_error: error.into() });
    }
    match requested_delay {
        Some(delay) if delay > MAX_DELAY => {
            Err(ModelError::RetryDelayTooLong { delay, last_error: error.into() })
        }
        Some(delay) => Ok(delay),
        None => {
            // Jitter keeps the clients of one server from retrying simultaneously.
            let jitter_factor = 1.0 - fastrand::f64() / 4.0;
            Ok((INITIAL_DELAY * 2u32.pow(attempt_count - 1)).mul_f64(jitter_factor))
        }
    }
}

/// Parses `retry-after-ms` (OpenAI and Azure), or else `Retry-After` as seconds or as a date.
pub(crate) fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    let get_header = |name| headers.get(name)?.to_str().ok();
    let parse_number = |name| get_header(name)?.trim().parse::<f64>().ok();
    let parse_date = || {
        let date = DateTimeParser::new().parse_timestamp(get_header("retry-after")?).ok()?;
        Some(date.duration_since(Timestamp::now()).as_secs_f64().max(0.0))
    };
    let seconds = parse_number("retry-after-ms")
        .map(|milliseconds| milliseconds / 1000.0)
        .or_else(|| parse_number("retry-after"))
        .or_else(parse_date)?;
    Duration::try_from_secs_f64(seconds).ok()
}
