//! Error classification and retries.

use std::time::Duration;

use futures::FutureExt;

use super::*;

/// Returns the error message and the number of requests that the server received.
async fn request_error(
    profile: &str,
    responses: impl IntoIterator<Item = MockResponse>,
) -> (String, usize) {
    let fixture = Fixture::with_profile(profile, responses);
    (
        fixture.request_default_reply().await.unwrap_err().to_string(),
        fixture.list_request_paths().len(),
    )
}

#[tokio::test]
async fn permanent_errors_are_reported_without_retry() {
    let quota_error =
        json!({ "error": { "message": "See billing", "code": "insufficient_quota" } });
    let wrapped_in_array = json!([{ "error": { "code": 400, "message": "API key not valid" } }]);
    let html_page = "<!doctype html><title>Hotel Wi-Fi</title><p>Log in";
    let redirect = build_response(307, "text/plain", "")
        .with_header("Location: http://127.0.0.1:1/v2?token=t");
    for (response, expected) in [
        (
            build_error_response(401, "Bad key k-secret\x1b[2J"),
            "Bad key [key]␛[2J (HTTP 401). Check the key",
        ),
        (build_json_response(400, wrapped_in_array), "denied access: API key not valid"),
        (build_json_response(429, quota_error), "quota is exhausted: See billing"),
        (build_error_response(402, "Insufficient Balance"), "quota is exhausted"),
        (build_error_response(404, "model 'small' not found"), "has no model \"small\""),
        (
            build_error_response(400, "small does not support tools"),
            "rejected the request: small does not",
        ),
        (build_response(404, "text/plain", "404 page not found"), "usually ends in /v1"),
        (build_response(200, "text/html", html_page), "a web page titled \"Hotel Wi-Fi\""),
        (
            build_json_response(200, json!({ "message": "Welcome" })),
            "not a compatible model API: Welcome",
        ),
        (redirect, "redirects to http://127.0.0.1:1/v2 (HTTP 307)"),
        (build_stream_response([build_finish_chunk("content_filter")]), "content filter"),
        (
            build_response(429, "text/plain", "Later").with_header("Retry-After: 3600"),
            "a retry delay of 60 minutes",
        ),
        (
            build_stream_response([json!({ "error": "Please retry in 599.5s." })]),
            "a retry delay of 10 minutes",
        ),
        (build_text_stream(&"la ".repeat(800_000)), "exceeded the size limit"),
    ] {
        let (error, request_count) =
            request_error("key_command = 'echo k-secret'", [response]).await;
        assert!(error.contains(expected) && request_count == 1, "{error}");
    }
}

#[tokio::test]
async fn context_overflow_sets_context_window() {
    for (message, expected_size) in [
        ("This model's maximum context length is 128,000 tokens. However", 128_000),
        ("request (4534 tokens) exceeds the available context size (2048 tokens)", 2048),
        ("The input (9 tokens) is longer than the model's context length (8 tokens).", 8),
        ("prompt is too long: 210000 tokens > 200000 maximum", 200_000),
        ("Input length 9000 exceeds the maximum allowed input length of 8000 tokens.", 8000),
        ("Your request exceeded model token limit: 8000 (requested: 9000)", 8000),
        ("Range of input length should be [1, 8000]", 8000),
        ("prompt token count of 9000 exceeds the limit of 8000", 8000),
    ] {
        let fixture = Fixture::new([build_error_response(400, message)]);
        let error = fixture.request_default_reply().await.unwrap_err();
        assert!(matches!(error, ModelError::ContextOverflow { .. }), "{error}");
        assert_eq!(fixture.client.context_window(), Some(expected_size), "{message}");
    }
    let too_large = "Request too large for small on tokens per min (TPM): Limit 30000, Requested";
    let fixture = Fixture::new([build_error_response(429, too_large)]);
    fixture.request_default_reply().await.unwrap_err();
    assert_eq!(fixture.client.context_window(), Some(30_000));

    let fixture =
        Fixture::new([build_error_response(400, "Your input exceeds the context window")]);
    fixture.request_reply(&[build_user_message(&"peat ".repeat(1000))]).await.unwrap_err();
    assert!(fixture.client.context_window().is_some_and(|size| (900..1200).contains(&size)));
}

#[tokio::test]
async fn context_window_is_cleared_when_usage_exceeds_it() {
    let response_with_usage = build_stream_response([
        build_finish_chunk("stop"),
        json!({ "usage": { "prompt_tokens": 3000 } }),
    ]);
    let fixture = Fixture::new([
        build_error_response(400, "maximum context length is 2048"),
        response_with_usage,
    ]);
    fixture.request_default_reply().await.unwrap_err();
    fixture.request_default_reply().await.unwrap();
    assert_eq!(fixture.client.context_window(), None);
}

#[tokio::test]
async fn retries_emit_events_and_are_bounded() {
    let fixture = Fixture::new([
        build_error_response(429, "Slow"),
        build_error_response(503, "Loading"),
        build_text_stream("Done"),
    ]);
    let mut events = Vec::new();
    fixture
        .request_reply_with_events(&[build_user_message("Go")], &mut |event| events.push(event))
        .await
        .unwrap();
    let StreamEvent::Retrying { reason, attempt: 2, .. } = &events[1] else { panic!("{events:?}") };
    assert!(reason.contains("Loading"), "{reason}");

    let (error, request_count) =
        request_error("", vec![build_error_response(502, "Down"); 9]).await;
    assert!(
        error.ends_with("Down (HTTP 502) (failed after 7 attempts)") && request_count == 7,
        "{error}"
    );
}

/// Returns the reply, or `None` as soon as the client emits `StreamEvent::Retrying`.
async fn run_first_attempt(response: MockResponse) -> Option<Reply> {
    let fixture = Fixture::new([response]);
    let history = [build_user_message("Go")];
    let retried = tokio::sync::Notify::new();
    let mut on_event = |event| {
        if let StreamEvent::Retrying { .. } = event {
            retried.notify_one();
        }
    };
    let request = fixture.request_reply_with_events(&history, &mut on_event);
    tokio::select! {
        (reply, _) = request.map(Result::unwrap) => Some(reply),
        () = retried.notified() => None,
    }
}

#[tokio::test]
async fn truncated_stream_is_retried_unless_complete() {
    let complete_response =
        build_delta_stream([json!({ "content": "Säen" }), json!({ "content": " 種" })]);
    let reply_length = complete_response.body.len() - "data: [DONE]\n\n".len();
    for length in 0..complete_response.body.len() {
        let response = MockResponse {
            body: complete_response.body[..length].to_vec(),
            ..complete_response.clone()
        };
        let text = run_first_attempt(response).await.map(|reply| reply.text);
        assert_eq!(
            text.as_deref(),
            (length >= reply_length).then_some("Säen 種"),
            "truncated to {length} bytes"
        );
    }
}

#[tokio::test]
async fn error_event_in_stream_is_retried() {
    for event in [
        json!({ "error": { "message": "Lost", "code": 502 } }),
        build_finish_chunk("error"),
        build_finish_chunk("function_call_filter: MALFORMED_FUNCTION_CALL"),
    ] {
        assert_eq!(
            run_first_attempt(build_stream_response([event, build_finish_chunk("stop")])).await,
            None
        );
    }
}

#[tokio::test]
async fn unresponsive_server_causes_idle_timeout() {
    let endpoint = Fixture::new([]).client.endpoint().clone();
    let client = ModelClient::new(Endpoint { idle_timeout: Duration::from_millis(20), ..endpoint });
    assert!(matches!(client.probe_tool_calling().await, Err(ModelError::IdleTimeout(_))));
}

#[tokio::test]
async fn unreadable_api_key_fails_before_any_request() {
    for (profile, expected) in [
        ("key_variable = 'SURETY_TEST_UNSET'", "SURETY_TEST_UNSET is empty or not set"),
        ("key_command = 'echo locked >&2; exit 3'", "exit status: 3): locked"),
        ("key_command = 'echo “k”'", "not printable ASCII"),
    ] {
        let (error, request_count) = request_error(profile, []).await;
        assert!(error.contains(expected) && request_count == 0, "{error}");
    }
}

#[tokio::test]
async fn key_command_is_rerun_once_after_unauthorized_error() {
    let responses = [
        build_text_stream("Done"),
        build_error_response(401, "Expired"),
        build_error_response(401, "Expired"),
    ];
    let fixture = Fixture::with_profile("key_command = 'echo k-$$'", responses);
    fixture.request_default_reply().await.unwrap();
    let initial_key = fixture.client.api_key();
    assert!(matches!(fixture.request_default_reply().await, Err(ModelError::Unauthorized { .. })));
    assert!(fixture.list_request_paths().len() == 3 && fixture.client.api_key() != initial_key);
}

#[tokio::test]
async fn probe_requires_a_tool_call() {
    let call = r#"<tool_call>{"name": "get_time", "arguments": {"city": "Lisbon"}}</tool_call>"#;
    let fixture = Fixture::new([build_text_stream("It is noon."), build_text_stream(call)]);
    assert!(matches!(fixture.client.probe_tool_calling().await, Err(ModelError::NoToolCall)));
    fixture.client.probe_tool_calling().await.unwrap();
}
