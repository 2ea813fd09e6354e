//! Decoding the stream formats of different servers.

use super::*;

const BEDS_ARGUMENTS: &str = r#"{"path":"beds.md"}"#;
const SEEDS_ARGUMENTS: &str = r#"{"path":"seeds.md"}"#;

fn build_tool_call_delta(
    index: impl Into<Value>,
    id: &str,
    name: &str,
    arguments: impl Into<Value>,
) -> Value {
    let function = json!({ "name": name, "arguments": arguments.into() });
    json!({ "tool_calls": [{ "index": index.into(), "id": id, "function": function }] })
}

fn build_character_stream(text: &str) -> MockResponse {
    build_delta_stream(text.chars().map(|character| json!({ "content": character })))
}

async fn request_call_arguments(profile: &str, response: MockResponse) -> Vec<String> {
    let reply = Fixture::with_profile(profile, [response]).request_default_reply().await.unwrap();
    let ids: std::collections::HashSet<_> = reply.calls.iter().map(|call| &call.id).collect();
    assert!(ids.len() == reply.calls.len() && ids.iter().all(|id| !id.is_empty()), "{reply:?}");
    assert!(reply.calls.iter().all(|call| call.name == "read"), "{reply:?}");
    reply.calls.into_iter().map(|call| call.arguments).collect()
}

#[tokio::test]
async fn two_tool_calls_are_decoded_from_every_delta_layout() {
    let (start, end) = BEDS_ARGUMENTS.split_at(7);
    let build_second_call = || build_tool_call_delta(1, "b", "read", SEEDS_ARGUMENTS);
    for (layout, deltas) in [
        (
            "in order",
            vec![
                build_tool_call_delta(0, "a", "read", start),
                build_tool_call_delta(0, "", "", end),
                build_second_call(),
            ],
        ),
        (
            "interleaved",
            vec![
                build_tool_call_delta(0, "a", "read", start),
                build_second_call(),
                build_tool_call_delta(0, "", "", end),
            ],
        ),
        (
            "one index",
            vec![
                build_tool_call_delta(0, "a", "read", BEDS_ARGUMENTS),
                build_tool_call_delta(0, "b", "read", SEEDS_ARGUMENTS),
            ],
        ),
        (
            "no index or id",
            vec![
                build_tool_call_delta((), "", "read", BEDS_ARGUMENTS),
                build_tool_call_delta((), "", "read", SEEDS_ARGUMENTS),
            ],
        ),
        (
            "one id",
            vec![
                build_tool_call_delta(0, "a", "read", BEDS_ARGUMENTS),
                build_tool_call_delta(1, "a", "read", SEEDS_ARGUMENTS),
            ],
        ),
        (
            "name repeated",
            vec![
                build_tool_call_delta(0, "a", "read", start),
                build_tool_call_delta(0, "a", "read", end),
                build_second_call(),
            ],
        ),
        (
            "new id per delta",
            vec![
                build_tool_call_delta(0, "a", "read", start),
                build_tool_call_delta(0, "z", "", end),
                build_second_call(),
            ],
        ),
        (
            "name last",
            vec![
                build_tool_call_delta(0, "a", "", ""),
                build_tool_call_delta(0, "", "read", BEDS_ARGUMENTS),
                build_second_call(),
            ],
        ),
        (
            "object",
            vec![
                build_tool_call_delta(0, "a", "read", json!({ "path": "beds.md" })),
                build_second_call(),
            ],
        ),
    ] {
        assert_eq!(
            request_call_arguments("", build_delta_stream(deltas)).await,
            [BEDS_ARGUMENTS, SEEDS_ARGUMENTS],
            "{layout}"
        );
    }
    let without_arguments = [
        build_tool_call_delta(0, "a", "read", ""),
        build_tool_call_delta(0, "b", "read", SEEDS_ARGUMENTS),
    ];
    assert_eq!(
        request_call_arguments("", build_delta_stream(without_arguments)).await,
        ["{}", SEEDS_ARGUMENTS]
    );
}

#[tokio::test]
async fn non_streaming_and_mislabeled_responses_are_decoded() {
    let message = build_tool_call_delta(0, "a", "read", BEDS_ARGUMENTS);
    let response_body = json!({ "choices": [{ "message": message }] });
    assert_eq!(
        request_call_arguments("", build_json_response(200, response_body)).await,
        [BEDS_ARGUMENTS]
    );
    let body = build_delta_stream([build_tool_call_delta(0, "a", "read", BEDS_ARGUMENTS)]).body;
    let body_with_bom = ["\u{FEFF}".as_bytes(), &body].concat();
    assert_eq!(
        request_call_arguments("", build_response(200, "application/json", body)).await,
        [BEDS_ARGUMENTS]
    );
    assert_eq!(
        request_call_arguments("", build_response(200, "text/event-stream", body_with_bom)).await,
        [BEDS_ARGUMENTS]
    );
}

#[tokio::test]
async fn whitespace_around_think_block_is_accepted() {
    let response = build_character_stream("\n \u{3000}<think>Hm</think>\n\n\n\n\n\n Yes");
    let reply = Fixture::new([response]).request_default_reply().await.unwrap();
    assert_eq!((&*reply.reasoning, &*reply.text), ("Hm", " Yes"));
}

#[tokio::test]
async fn text_after_two_think_blocks_is_preserved() {
    let text = "<think>A</think>\n<think>B</think>Yes";
    for response in [build_text_stream(text), build_character_stream(text)] {
        let reply = Fixture::new([response]).request_default_reply().await.unwrap();
        assert_eq!((&*reply.reasoning, &*reply.text), ("AB", "Yes"));
    }
}

#[tokio::test]
async fn text_containing_only_a_tool_call_is_parsed_as_a_call() {
    let call = format!(r#"{{"name": "read", "arguments": {BEDS_ARGUMENTS}}}"#);
    for text in [
        call.clone(),
        format!("\n<tool_call>\n{call}\n</tool_call>\n"),
        format!("<tool_call>[{call}]"),
        format!("<think>Which file?</think>\n<tool_call>{call}</tool_call>"),
        format!("[TOOL_CALLS] [{call}]"),
        format!("```json\n{call}\n```"),
        format!("<|python_tag|>{}", call.replace("arguments", "parameters")),
        "<function=read>\n<parameter=path>\nbeds.md\n</parameter>\n</function>\n</tool_call>"
            .into(),
    ] {
        assert_eq!(
            request_call_arguments("", build_character_stream(&text)).await,
            [BEDS_ARGUMENTS],
            "{text}"
        );
    }
    let numeric_values =
        "<function=read><parameter=path>7</parameter><parameter=limit>7</parameter></function>";
    assert_eq!(
        request_call_arguments("", build_text_stream(numeric_values)).await,
        [r#"{"path":"7","limit":7}"#]
    );
}

#[tokio::test]
async fn tool_call_in_text_preserves_number_literals() {
    let arguments = r#"{"limit":[1.10,1e3,123456789012345678901234567890]}"#;
    let list = "[1.10,1e3,123456789012345678901234567890]";
    for text in [
        format!(r#"<tool_call>{{"name": "read", "arguments": {arguments}}}</tool_call>"#),
        format!(r#"[TOOL_CALLS] [{{"name": "read", "parameters": {arguments}}}]"#),
        format!("<function=read><parameter=limit>{list}</parameter></function>"),
    ] {
        assert_eq!(
            request_call_arguments("", build_text_stream(&text)).await,
            [arguments],
            "{text}"
        );
    }
}

#[test]
fn tagged_value_of_nullable_string_is_a_string_unless_null() {
    let parameters = json!({ "properties": { "version": { "type": ["string", "null"] } } });
    let tools = [ToolSpec {
        name: "set".into(),
        description: String::new(),
        parameters: parameters.into(),
    }];
    for (value, expected) in [("1.10", r#"{"version":"1.10"}"#), ("null", r#"{"version":null}"#)] {
        let text = format!("<function=set><parameter=version>{value}</parameter></function>");
        assert_eq!(text_calls::parse_tool_calls(&text, &tools).unwrap()[0].arguments, expected);
    }
}

#[tokio::test]
async fn arguments_sent_as_an_object_preserve_number_literals() {
    let arguments = r#"{"limit": 1.10, "nested": {"arguments": [1e3]}}"#;
    let call = json!({ "type": "function_call", "name": "read", "arguments": "PLACEHOLDER" });
    let message = json!({ "tool_calls": [{ "function": call }] });
    for (profile, body) in [
        ("api = 'chat'", json!({ "choices": [{ "message": message }] })),
        ("api = 'responses'", json!({ "output": [call] })),
    ] {
        let body = body.to_string().replace("\"PLACEHOLDER\"", arguments);
        for response in [
            build_response(200, "text/event-stream", format!("data: {body}\n\ndata: [DONE]\n\n")),
            build_response(200, "application/json", body),
        ] {
            assert_eq!(request_call_arguments(profile, response).await, [arguments], "{profile}");
        }
    }
}

#[tokio::test]
async fn quoted_or_malformed_tool_call_remains_text() {
    let call = format!(r#"{{"name": "read", "arguments": {BEDS_ARGUMENTS}}}"#);
    for text in [
        format!("You could write <tool_call>{call}</tool_call>"),
        format!("<tool_call>{call}</tool_call> is how it looks."),
        format!("<tool_call>{}", &call[..30]),
        call.replace("read", "Ada"),
        r#"{"name": "read", "description": "Reads.", "parameters": {}}"#.into(),
        "<t".into(),
    ] {
        let mut emitted_text = String::new();
        let mut on_event = |event| {
            if let StreamEvent::Text(delta) = event {
                emitted_text += &delta;
            }
        };
        let fixture = Fixture::new([build_character_stream(&text)]);
        let (reply, _) = fixture
            .request_reply_with_events(&[build_user_message("Go")], &mut on_event)
            .await
            .unwrap();
        assert!(reply.calls.is_empty() && reply.text == text && emitted_text == text, "{reply:?}");
    }
}

#[tokio::test]
async fn reasoning_is_separated_from_text() {
    let text = json!({ "content": "Yes" });
    let parts = json!([{ "type": "thinking", "thinking": [{ "text": "1 < 2" }] }]);
    for response in [
        build_character_stream("<think>1 < 2</think>\n\nYes"),
        build_delta_stream([
            json!({ "reasoning_content": "1 < 2", "reasoning": "1 < 2" }),
            text.clone(),
        ]),
        build_delta_stream([
            json!({ "reasoning": "1 <" }),
            json!({ "reasoning": " 2" }),
            text.clone(),
        ]),
        build_delta_stream([json!({ "content": parts }), text.clone()]),
    ] {
        let reply = Fixture::new([response]).request_default_reply().await.unwrap();
        assert_eq!((&*reply.reasoning, &*reply.text), ("1 < 2", "Yes"));
    }
}

#[tokio::test]
async fn truncated_tool_call_arguments_are_unchanged() {
    let response = build_stream_response([
        build_delta_chunk(build_tool_call_delta(0, "a", "read", "")),
        build_finish_chunk("length"),
    ]);
    let reply = Fixture::new([response]).request_default_reply().await.unwrap();
    assert!(reply.is_truncated && reply.calls[0].arguments.is_empty());
}

#[tokio::test]
async fn llama_cpp_context_window_is_queried_once() {
    let usage = json!({
        "prompt_tokens": 50, "completion_tokens": 3, "cost": 0.25,
        "prompt_tokens_details": { "cached_tokens": 20 },
    });
    let build_reply = || {
        build_stream_response([
            build_finish_chunk("stop"),
            json!({ "choices": [], "usage": usage, "timings": {} }),
        ])
    };
    let models = json!({ "data": [{ "id": "other.gguf", "meta": { "n_ctx": 8192 } }] });
    let fixture = Fixture::new([build_reply(), build_json_response(200, models), build_reply()]);
    fixture.request_default_reply().await.unwrap();
    let (_, usage) =
        fixture.request_reply_with_events(&[build_user_message("Go")], &mut drop).await.unwrap();

    let expected_usage = Usage {
        input_tokens: 50,
        cached_tokens: 20,
        output_tokens: 3,
        cost: Some(0.25),
        ..Usage::default()
    };
    assert_eq!((usage, fixture.client.context_window()), (Some(expected_usage), Some(8192)));
    assert_eq!(
        fixture.list_request_paths(),
        ["/v1/chat/completions", "/v1/models", "/v1/chat/completions"]
    );
}

/// Builds an Ollama reply that reports `prompt_tokens`, and the `/api/ps` response that follows.
fn build_ollama_responses(prompt_tokens: u64) -> [MockResponse; 2] {
    let usage =
        json!({ "system_fingerprint": "fp_ollama", "usage": { "prompt_tokens": prompt_tokens } });
    let loaded_models = json!({ "models": [{ "name": "small:latest", "context_length": 4096 }] });
    [
        build_stream_response([build_finish_chunk("stop"), usage]),
        build_json_response(200, loaded_models),
    ]
}

#[tokio::test]
async fn ollama_silent_truncation_is_a_context_overflow() {
    let build_message = |word_count| build_user_message(&"mulch ".repeat(word_count));
    for (history, prompt_tokens, should_fit) in [
        (vec![build_message(100), build_message(2900)], 3400, true),
        (vec![build_message(1000), build_message(1000)], 2300, true),
        // The estimate is 20% too low, so the reported count matches it despite the truncation.
        (vec![build_message(1000), build_message(2000)], 3300, false),
        (vec![build_message(4500), build_message(1)], 21, false),
        (vec![build_message(2000), build_message(2000)], 2300, false),
        (vec![build_message(4500)], 4096, false),
    ] {
        let reply =
            Fixture::new(build_ollama_responses(prompt_tokens)).request_reply(&history).await;
        let is_overflow =
            matches!(reply, Err(ModelError::ContextOverflow { context_window: Some(4096), .. }));
        assert!(if should_fit { reply.is_ok() } else { is_overflow }, "{prompt_tokens}: {reply:?}");
    }
}

#[tokio::test]
async fn image_is_replaced_by_placeholder_when_ollama_lacks_vision() {
    let without_vision =
        build_json_response(200, json!({ "capabilities": ["completion", "tools"] }));
    let fixture = Fixture::new(
        build_ollama_responses(40)
            .into_iter()
            .chain([without_vision])
            .chain(build_ollama_responses(60)),
    );
    fixture
        .request_reply(&[Message::User { text: "See".into(), images: vec![build_image()] }])
        .await
        .unwrap();
    assert!(fixture.get_request_body(3).to_string().contains("image is left out"));
    assert!(!fixture.client.supports_images());
}

#[tokio::test]
async fn responses_api_is_decoded_with_or_without_item_ids_and_events() {
    let build_item = |id: Value, arguments: &str| {
        json!({
            "type": "function_call", "id": id, "call_id": "a", "name": "read",
            "arguments": arguments,
        })
    };
    let response_body =
        json!({ "status": "completed", "output": [build_item("fc".into(), BEDS_ARGUMENTS)] });
    let completed = json!({ "type": "response.completed", "response": response_body });
    let build_stream = |id: Value| {
        build_stream_response([
            json!({ "type": "response.output_text.delta", "delta": "\n" }),
            json!({ "type": "response.output_item.added", "item": build_item(id.clone(), "") }),
            json!({
                "type": "response.function_call_arguments.delta", "item_id": "fc",
                "delta": BEDS_ARGUMENTS,
            }),
            json!({ "type": "response.output_item.done", "item": build_item(id, BEDS_ARGUMENTS) }),
            completed.clone(),
        ])
    };
    let final_event_only = build_stream_response([completed.clone()]);
    for response in [
        build_stream("fc".into()),
        build_stream(Value::Null),
        final_event_only,
        build_json_response(200, response_body),
    ] {
        assert_eq!(request_call_arguments("api = 'responses'", response).await, [BEDS_ARGUMENTS]);
    }
}

#[tokio::test]
async fn encrypted_reasoning_is_taken_from_the_last_event() {
    let build_reasoning = |content: Value| json!({ "type": "reasoning", "id": "rs", "summary": [], "encrypted_content": content });
    let call = json!({ "type": "function_call", "call_id": "a", "name": "read" });
    let response = json!({ "output": [build_reasoning("ciphertext".into()), call] });
    let stream = build_stream_response([
        json!({ "type": "response.output_item.done", "item": build_reasoning(Value::Null) }),
        json!({ "type": "response.output_item.done", "item": call }),
        json!({ "type": "response.completed", "response": response }),
    ]);
    let fixture = Fixture::with_profile("api = 'responses'", [stream]);
    let reply = fixture.request_default_reply().await.unwrap();
    assert_eq!(reply.calls[0].provider_fields["reasoning_items"][0], response["output"][0]);
}

#[tokio::test]
async fn response_filling_the_context_window_is_marked_truncated() {
    let usage = json!({ "input_tokens": 48, "output_tokens": 2000 });
    let id = format!("resp_{}", "aB3d".repeat(8));
    let response = json!({ "id": id, "status": "completed", "output": [], "usage": usage });
    let responses = [
        build_stream_response([json!({ "type": "response.completed", "response": response })]),
        build_json_response(200, json!({ "data": [{ "id": "small", "meta": { "n_ctx": 2048 } }] })),
    ];
    let reply = Fixture::with_profile("api = 'responses'", responses).request_default_reply().await;
    assert!(reply.unwrap().is_truncated);
}
