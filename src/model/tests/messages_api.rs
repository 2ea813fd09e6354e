//! The Messages API.

use super::*;

const PROFILE: &str = "api = 'messages'\npreset = 'deepseek'";

/// Builds a stream in which each element of `blocks` is a content block followed by its deltas.
fn build_message_stream(blocks: &[&[Value]], stop_reason: &str) -> MockResponse {
    let usage = json!({
        "input_tokens": 100, "cache_read_input_tokens": 8000, "cache_creation_input_tokens": 400,
        "output_tokens": 1,
    });
    let mut events = vec![
        json!({ "type": "message_start", "message": { "content": [], "usage": usage } }),
        json!({ "type": "ping" }),
    ];
    for (index, parts) in blocks.iter().enumerate() {
        events.push(
            json!({ "type": "content_block_start", "index": index, "content_block": parts[0] }),
        );
        for delta in &parts[1..] {
            events.push(json!({ "type": "content_block_delta", "index": index, "delta": delta }));
        }
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let usage = json!({ "input_tokens": null, "output_tokens": 200 });
    events.push(
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }),
    );
    events.push(json!({ "type": "message_stop" }));
    let format_event =
        |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    build_response(200, "text/event-stream", String::from_iter(events.iter().map(format_event)))
}

fn build_text_message(stop_reason: &str) -> MockResponse {
    let text_block =
        [json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": "Done" })];
    build_message_stream(&[&text_block], stop_reason)
}

/// Builds a reply with one signed thinking block and one call, both identified by `id`.
fn build_thinking_message(id: &str) -> MockResponse {
    let thinking =
        json!({ "type": "thinking", "thinking": "", "signature": format!("signed-{id}") });
    let call = json!({ "type": "tool_use", "id": id, "name": "read", "input": {} });
    build_message_stream(&[&[thinking], &[call]], "tool_use")
}

#[tokio::test]
async fn interleaved_blocks_are_decoded_and_echoed_in_order() {
    let response = build_message_stream(
        &[
            &[
                json!({ "type": "thinking", "thinking": "", "signature": "" }),
                json!({ "type": "thinking_delta", "thinking": "Read " }),
                json!({ "type": "thinking_delta", "thinking": "both." }),
                json!({ "type": "signature_delta", "signature": "signed" }),
            ],
            &[
                json!({ "type": "tool_use", "id": "a", "name": "read", "input": {} }),
                json!({ "type": "input_json_delta", "partial_json": "{\"limit\":" }),
                json!({ "type": "input_json_delta", "partial_json": "1.10}" }),
            ],
            &[json!({ "type": "redacted_thinking", "data": "opaque" })],
            &[json!({ "type": "text", "text": "" })],
            &[
                json!({ "type": "text", "text": "" }),
                json!({ "type": "text_delta", "text": "\nNext" }),
            ],
            &[json!({ "type": "tool_use", "id": "b", "name": "read", "input": {} })],
        ],
        "tool_use",
    );
    let fixture = Fixture::with_profile(PROFILE, [response, build_text_message("end_turn")]);
    let reply = fixture.request_default_reply().await.unwrap();
    assert_eq!((&*reply.reasoning, &*reply.text), ("Read both.", "Next"));
    assert_eq!(reply.calls[0].arguments, r#"{"limit":1.10}"#);

    let image_result =
        Message::Tool { call_id: "a".into(), text: "".into(), images: vec![build_image()] };
    let history = [
        build_user_message("Go"),
        Message::Assistant(reply.into()),
        image_result,
        build_tool_result("b"),
    ];
    fixture.request_reply(&history).await.unwrap();
    let body = fixture.get_request_body(1);
    let expected_blocks = json!([
        { "type": "thinking", "thinking": "Read both.", "signature": "signed" },
        { "type": "tool_use", "id": "a", "name": "read", "input": { "limit": 1.1 } },
        { "type": "redacted_thinking", "data": "opaque" },
        { "type": "text", "text": "\nNext" },
        { "type": "tool_use", "id": "b", "name": "read", "input": {} },
    ]);
    assert_eq!(body["messages"][1], json!({ "role": "assistant", "content": expected_blocks }));
    let results = body["messages"][2]["content"].as_array().unwrap();
    let block_types = Vec::from_iter(results.iter().map(|block| &block["type"]));
    assert_eq!(block_types, ["tool_result", "tool_result", "text", "image"]);
    let expected_source =
        json!({ "type": "base64", "media_type": "image/gif", "data": "R0lGODlh" });
    assert_eq!(results[3]["source"], expected_source);
}

#[tokio::test]
async fn request_has_version_output_limit_and_three_cache_breakpoints() {
    let fixture = Fixture::with_profile(PROFILE, [build_text_message("end_turn")]);
    let reply = Message::Assistant(Arc::new(Reply { text: "Yes".into(), ..Reply::default() }));
    let history = [build_user_message("Go"), reply].into_iter().cycle().take(5);
    fixture.request_reply(&Vec::from_iter(history)).await.unwrap();

    assert_eq!(fixture.list_request_paths(), ["/v1/messages"]);
    assert!(fixture.list_request_heads()[0].contains("anthropic-version: 2023-06-01"));
    let body = fixture.get_request_body(0);
    assert_eq!(body["max_tokens"], 64_000);
    assert!(body["tools"][0]["input_schema"].is_object());
    assert_eq!(body["system"][0]["cache_control"], json!({ "type": "ephemeral" }));
    let turns = body["messages"].as_array().unwrap().iter();
    let has_breakpoint = turns.map(|turn| turn["content"][0]["cache_control"].is_object());
    assert_eq!(Vec::from_iter(has_breakpoint), [false, false, true, false, true]);
}

#[tokio::test]
async fn usage_includes_cached_tokens_and_cost_from_prices() {
    let prices = "prices = { input = 3, output = 15, cache_read = 0.3, cache_write = 3.75 }";
    let fixture =
        Fixture::with_profile(&format!("{PROFILE}\n{prices}"), [build_text_message("max_tokens")]);
    let (reply, usage) =
        fixture.request_reply_with_events(&[build_user_message("Go")], &mut drop).await.unwrap();
    let Usage { input_tokens, cached_tokens, output_tokens, cost, .. } = usage.unwrap();
    assert_eq!([input_tokens, cached_tokens, output_tokens], [8500, 8000, 200]);
    assert_eq!(format!("{:.6}", cost.unwrap()), "0.007200");
    assert!(reply.is_truncated);
}

#[tokio::test]
async fn non_streaming_message_preserves_number_literals() {
    let body = r#"{"type": "message", "stop_reason": "tool_use", "content": [
        {"type": "tool_use", "id": "a", "name": "read", "input": {"limit": 1.10}}]}"#;
    let fixture = Fixture::with_profile(PROFILE, [build_response(200, "application/json", body)]);
    let reply = fixture.request_default_reply().await.unwrap();
    assert_eq!(reply.calls[0].arguments, r#"{"limit": 1.10}"#);
}

#[tokio::test]
async fn overload_event_is_retried_and_refusal_is_not() {
    let overload = json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Retry in 0s" } });
    let responses = [build_stream_response([overload]), build_text_message("refusal")];
    let fixture = Fixture::with_profile(PROFILE, responses);
    assert!(fixture.request_default_reply().await.unwrap_err().is_refusal());
    assert_eq!(fixture.list_request_paths().len(), 2);
}

#[tokio::test]
async fn only_thinking_from_before_a_signature_error_is_dropped() {
    let message = "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound \
                   to a different conversation";
    let responses = [
        build_thinking_message("old"),
        build_error_response(400, message),
        build_thinking_message("new"),
        build_text_message("end_turn"),
    ];
    let fixture = Fixture::with_profile(&format!("{PROFILE}\neffort = 'high'"), responses);
    let mut history = vec![build_user_message("Go")];
    for call_id in ["old", "new"] {
        let reply = fixture.request_reply(&history).await.unwrap();
        history.extend([Message::Assistant(reply.into()), build_tool_result(call_id)]);
    }
    fixture.request_reply(&history).await.unwrap();
    let body = fixture.get_request_body(3).to_string();
    assert!(body.contains("adaptive") && body.contains("signed-new"), "{body}");
    assert!(!body.contains("signed-old"), "{body}");
}

#[tokio::test]
async fn older_model_gets_a_thinking_budget_and_its_own_output_limit() {
    let responses = [
        build_error_response(400, "adaptive thinking is not supported on this model"),
        build_error_response(
            400,
            "max_tokens: 64000 > 8192, which is the maximum for claude-4-20250",
        ),
        build_text_message("end_turn"),
    ];
    let profile = format!("{PROFILE}\neffort = 'high'\nmodel = 'claude-4-20250'");
    let fixture = Fixture::with_profile(&profile, responses);
    fixture.request_default_reply().await.unwrap();
    assert_eq!(fixture.get_request_body(0)["output_config"], json!({ "effort": "high" }));
    let body = fixture.get_request_body(2);
    assert_eq!(body["max_tokens"], 8192);
    assert_eq!(body["thinking"], json!({ "type": "enabled", "budget_tokens": 4096 }));
    assert!(body["output_config"].is_null());
}

#[tokio::test]
async fn context_window_is_read_from_a_later_page_and_bounds_the_output_limit() {
    let build_page = |id: &str, size: u64, has_more: bool| {
        let model = json!({ "id": id, "max_input_tokens": size });
        build_json_response(200, json!({ "data": [model], "has_more": has_more, "last_id": id }))
    };
    let responses = [
        build_text_message("end_turn"),
        build_page("large", 90_000, true),
        build_page("small-20251001", 20_000, false),
        build_text_message("end_turn"),
    ];
    let fixture = Fixture::with_profile("preset = 'anthropic'", responses);
    fixture.request_default_reply().await.unwrap();
    fixture.request_default_reply().await.unwrap();
    assert_eq!(fixture.list_request_paths()[1..3], ["/v1/models", "/v1/models?after_id=large"]);
    assert_eq!(fixture.client.context_window(), Some(20_000));
    let max_tokens = fixture.get_request_body(3)["max_tokens"].as_u64().unwrap();
    assert!((19_000..20_000).contains(&max_tokens), "{max_tokens}");
}
