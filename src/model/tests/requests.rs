//! Request encoding, and its adaptation to API errors.

use super::*;

fn join_roles(body: &Value) -> String {
    let messages = body["messages"].as_array().unwrap().iter();
    messages.map(|message| message["role"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn build_tool_call_message(model: &str, arguments: &[&str]) -> Message {
    let build_call = |(index, arguments): (usize, &&str)| ToolCall {
        id: index.to_string(),
        name: "read".into(),
        arguments: arguments.to_string(),
        ..ToolCall::default()
    };
    Message::Assistant(Arc::new(Reply {
        calls: arguments.iter().enumerate().map(build_call).collect(),
        model: model.into(),
        provider_fields: [("reasoning_content".into(), "Soil first".into())].into_iter().collect(),
        ..Reply::default()
    }))
}

#[tokio::test]
async fn history_is_normalized_to_alternating_roles() {
    let fixture = Fixture::new([build_text_stream("Done")]);
    let history = [
        build_user_message("One"),
        Message::Assistant(Arc::default()),
        build_user_message("Two"),
        build_tool_call_message("small", &[r#"{"path": "be"#, "[1]"]),
        Message::Tool {
            call_id: "0".into(),
            text: "A picture".into(),
            images: vec![build_image()],
        },
        build_tool_result("1"),
        build_user_message("Three"),
    ];
    fixture.request_reply(&history).await.unwrap();
    let body = fixture.get_request_body(0);
    assert_eq!(join_roles(&body), "system user assistant tool tool user");
    assert_eq!(body["messages"][1]["content"], "One\n\nTwo");
    for call in body["messages"][2]["tool_calls"].as_array().unwrap() {
        assert_eq!(call["function"]["arguments"], "{}");
    }
    assert_eq!(
        body["messages"][5]["content"][1]["image_url"]["url"],
        "data:image/gif;base64,R0lGODlh"
    );
}

#[tokio::test]
async fn call_ids_of_other_models_are_renumbered() {
    let fixture = Fixture::new([build_text_stream("Done")]);
    let mut history = vec![build_user_message("Go")];
    for model in ["other", "small", "other"] {
        history.extend([build_tool_call_message(model, &["{}"]), build_tool_result("0")]);
    }
    fixture.request_reply(&history).await.unwrap();
    let messages = &fixture.get_request_body(0)["messages"];
    for (index, expected_id) in [(2, "call00000"), (4, "0"), (6, "call00001")] {
        assert_eq!(messages[index]["tool_calls"][0]["id"], expected_id);
        assert_eq!(messages[index + 1]["tool_call_id"], expected_id);
    }
}

#[tokio::test]
async fn provider_fields_are_echoed_only_to_the_originating_model() {
    let build_delta = |fields: Value| json!({ "reasoning_details": [fields] });
    let call =
        json!({ "id": "a", "function": { "name": "read" }, "extra_content": { "token": 1 } });
    let first_response = build_delta_stream([
        build_delta(
            json!({ "type": "reasoning.text", "index": 0, "text": "Soil ", "signature": "" }),
        ),
        build_delta(json!({ "type": "reasoning.text", "index": 0, "text": "first" })),
        build_delta(json!({ "type": "reasoning.text", "index": 0, "signature": "s" })),
        build_delta(json!({ "type": "reasoning.encrypted", "index": 0, "data": "d" })),
        json!({ "tool_calls": [call] }),
    ]);
    let fixture = Fixture::new([first_response, build_text_stream("Done")]);
    let reply = fixture.request_default_reply().await.unwrap();
    let history =
        [build_user_message("Go"), Message::Assistant(reply.into()), build_tool_result("a")];
    fixture.request_reply(&history).await.unwrap();

    let sent_json = &fixture.get_request_body(1)["messages"][2];
    let details = json!([
        { "type": "reasoning.text", "index": 0, "text": "Soil first", "signature": "s" },
        { "type": "reasoning.encrypted", "index": 0, "data": "d" },
    ]);
    assert_eq!(sent_json["reasoning_details"], details);
    assert_eq!(sent_json["tool_calls"][0]["extra_content"]["token"], 1);

    let other_fixture = Fixture::with_profile("model = 'large'", [build_text_stream("Done")]);
    other_fixture.request_reply(&history).await.unwrap();
    let sent_json = other_fixture.get_request_body(0).to_string();
    assert!(
        !sent_json.contains("reasoning_details") && !sent_json.contains("token"),
        "{sent_json}"
    );
}

#[tokio::test]
async fn reasoning_items_are_echoed_before_their_tool_call() {
    let reasoning_item =
        json!({ "type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "e" });
    let call =
        json!({ "type": "function_call", "call_id": "a", "name": "read", "arguments": "{}" });
    let message_item = json!({
        "type": "message", "role": "assistant", "phase": "commentary",
        "content": [{ "type": "output_text", "text": "Looking" }],
    });
    let response =
        build_json_response(200, json!({ "output": [message_item, reasoning_item, call] }));
    let fixture = Fixture::with_profile("api = 'responses'", [response.clone(), response]);
    let reply = fixture.request_default_reply().await.unwrap();
    fixture
        .request_reply(&[
            build_user_message("Go"),
            Message::Assistant(reply.into()),
            build_tool_result("a"),
        ])
        .await
        .unwrap();

    let body = fixture.get_request_body(1);
    let output = json!({ "type": "function_call_output", "call_id": "a", "output": "tulips" });
    assert_eq!(
        body["input"].as_array().unwrap()[1..],
        [message_item, reasoning_item, call, output]
    );
    assert_eq!((&body["store"], &body["tools"][0]["strict"]), (&json!(false), &json!(false)));
}

#[tokio::test]
async fn cache_control_is_sent_only_to_claude_behind_a_gateway() {
    for (profile, expected_count) in [
        ("model = 'anthropic/claude-x'", 2),
        ("model = 'claude-x'\npreset = 'anthropic'\napi = 'chat'", 0),
        ("", 0),
    ] {
        let responses = [build_text_stream("Done"), build_json_response(200, json!([]))];
        let fixture = Fixture::with_profile(profile, responses);
        fixture
            .request_reply(&[
                build_user_message("Go"),
                build_tool_call_message("small", &["{}"]),
                build_tool_result("0"),
            ])
            .await
            .unwrap();
        assert_eq!(
            fixture.get_request_body(0).to_string().matches("cache_control").count(),
            expected_count,
            "{profile}"
        );
    }
}

#[tokio::test]
async fn capability_change_after_api_error_persists() {
    let image_message = Message::User { text: "See".into(), images: vec![build_image()] };
    let history = [
        image_message,
        build_tool_call_message("small", &["{}"]),
        build_tool_result("0"),
        build_tool_call_message("x", &["{}"]),
        build_tool_result("0"),
        build_user_message("On"),
    ];
    for (status, message, fragment, is_required) in [
        (422, "Extra inputs are not permitted: stream_options", "stream_options", false),
        (400, "property 'reasoning_content' is unsupported", "Soil first", false),
        (500, "image input is not supported", "image_url", false),
        (400, "Function call is missing a thought_signature", "skip_thought_signature", true),
        (400, "`reasoning_content` must be passed back", r#""reasoning_content":"""#, true),
        (400, "Unexpected role 'user' after role 'tool'", "Noted.", true),
    ] {
        let fixture = Fixture::new([
            build_error_response(status, message),
            build_text_stream("Done"),
            build_text_stream("Done"),
        ]);
        fixture.request_reply(&history).await.unwrap();
        fixture.request_reply(&history).await.unwrap();
        let has_fragment = [0, 1, 2]
            .map(|request| fixture.get_request_body(request).to_string().contains(fragment));
        assert_eq!(has_fragment, [!is_required, is_required, is_required], "{message}");
    }
}

#[tokio::test]
async fn api_error_without_applicable_capability_is_not_retried() {
    let fixture = Fixture::new([build_error_response(400, "no such revision of this image")]);
    assert!(matches!(fixture.request_default_reply().await, Err(ModelError::Rejected(_))));
    assert!(fixture.client.supports_images());
}

#[tokio::test]
async fn client_switches_to_responses_api_when_required() {
    let error_response = build_error_response(404, "This model is only supported in v1/responses");
    let fixture = Fixture::new([error_response, build_json_response(200, json!({ "output": [] }))]);
    fixture.request_default_reply().await.unwrap();
    assert_eq!(fixture.list_request_paths(), ["/v1/chat/completions", "/v1/responses"]);
}

#[tokio::test]
async fn profile_sets_request_fields_and_provider_auth_header() {
    for (preset, header) in [
        ("deepseek", "authorization: Bearer k-1\r\n"),
        ("azure", "api-key: k-1\r\n"),
        ("anthropic", "x-api-key: k-1\r\n"),
    ] {
        let profile = format!("preset = '{preset}'\nkey_command = 'echo k-1'\nrequest.seed = 4");
        let fixture = Fixture::with_profile(&profile, [build_error_response(400, "No")]);
        fixture.request_default_reply().await.unwrap_err();
        assert!(fixture.list_request_heads()[0].contains(header), "{preset}");
        assert_eq!(fixture.get_request_body(0)["seed"], 4);
    }
}

#[tokio::test]
async fn requests_reuse_the_connection_without_extra_requests() {
    let fixture = Fixture::new(vec![build_text_stream("Done"); 20]);
    for _ in 0..20 {
        fixture.request_default_reply().await.unwrap();
    }
    assert_eq!(fixture.list_request_paths(), ["/v1/chat/completions"; 20]);
    // The second request may start before the first connection is back in the pool.
    assert!(fixture.server_state.lock().unwrap().connection_count <= 2);
    assert!(!fixture.list_request_heads()[0].contains("authorization"));
}
