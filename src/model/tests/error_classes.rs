//! Classifying error responses, and extracting their limits and delays.

use std::time::Duration;

use super::*;
use crate::model::error_classification::ErrorClass;
use crate::model::rejected_feature::list_rejected_features;

const MODEL_NAME: &str = "llama3.2-vision";

fn build_error(status: Option<u16>, fields: Value) -> ApiError {
    ApiError { status, ..ApiError::from_json(&json!({ "error": fields })) }
}

#[test]
fn code_takes_precedence_over_status_and_message() {
    use ErrorClass::*;
    for (status, code, message, expected) in [
        (Some(400), "context_length_exceeded", "Invalid API key in prompt", ContextOverflow),
        (Some(400), "invalid_function_parameters", "No context window field", InvalidRequest),
        (Some(400), "content_filter", "The prompt was filtered", PolicyViolation),
        (Some(404), "DeploymentNotFound", "Wait five minutes", UnknownModel),
        (Some(413), "rate_limit_exceeded", "Request too large for model", ContextOverflow),
        (Some(413), "request_too_large", "Request exceeds the maximum size", BodyTooLarge),
        (Some(429), "", "Input tokens per minute exceed the maximum", Transient),
        (Some(400), "", "max_tokens exceeds the token limit", InvalidRequest),
        (None, "rate_limit_exceeded", "Input tokens exceed the rate", Transient),
        (None, "server_error", "Invalid state", Transient),
        (None, "bio_policy", "Blocked", PolicyViolation),
        (None, "data_residency_mismatch", "Wrong region", InvalidRequest),
        (None, "image_content_policy_violation", "Blocked", InvalidRequest),
        (None, "billing_error", "Overloaded", QuotaExhausted),
    ] {
        for key in ["code", "type"] {
            let error = build_error(status, json!({ key: code, "message": message }));
            assert_eq!(ErrorClass::from_error(&error, MODEL_NAME), expected, "{code} {message}");
        }
    }
}

#[test]
fn incidental_words_reject_no_feature() {
    for (status, message) in [
        (400, "Operation is not available for Provisioned deployments"),
        (400, "llama3.2-vision:latest does not support this endpoint"),
        (400, "The maximum context length is 8000 tokens, including images and reasoning"),
        (500, "The reasoning service crashed"),
        (503, "The image service is restarting"),
    ] {
        let error = build_error(Some(status), json!({ "message": message }));
        assert_eq!(list_rejected_features(&error, MODEL_NAME), [], "{message}");
    }
}

#[test]
fn retry_delay_is_parsed_from_the_message() {
    for (message, expected_milliseconds) in [
        ("Rate limit exceeded. Try again in 3 seconds.", Some(3000)),
        ("Please try again in 20ms. Visit the dashboard", Some(20)),
        ("Please try again in 1m30.5s", Some(90_500)),
        ("Please retry after 26 seconds. To increase it", Some(26_000)),
        ("Try again in 2 more attempts", None),
    ] {
        let error = build_error(None, json!({ "message": message }));
        assert_eq!(
            error.retry_after,
            expected_milliseconds.map(Duration::from_millis),
            "{message}"
        );
    }
}
