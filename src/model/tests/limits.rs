//! The effort, images, tools and output limit of a request, and their adaptation to a server.

use super::*;
use crate::config::Effort;

/// Encodes a request with the user message `text`, without sending it.
fn encode_body(client: &ModelClient, text: &str) -> Value {
    let messages = [build_user_message(text)];
    let request = ModelRequest { system_prompt: "", messages: &messages, tools: &[] };
    serde_json::from_str(client.encode_request(request).unwrap().get()).unwrap()
}

fn build_mcp_tools(tool_count: usize, parameters: &Value) -> Vec<ToolSpec> {
    let build_tool =
        |name| ToolSpec { name, description: String::new(), parameters: parameters.clone().into() };
    let names = (0..tool_count).map(|index| format!("mcp__wiki__tool_{index}"));
    ["read".to_owned()].into_iter().chain(names).map(build_tool).collect()
}

/// Returns the warnings after a successful request.
async fn request_with_tools(fixture: &Fixture, tools: &[ToolSpec]) -> Vec<String> {
    let messages = [build_user_message("Go")];
    let request = ModelRequest { system_prompt: "", messages: &messages, tools };
    fixture.client.request_reply(request, &mut drop).await.unwrap();
    fixture.client.take_warnings(request)
}

#[test]
fn effort_is_mapped_to_each_api() {
    for (profile, pointer, expected) in [
        ("", "/reasoning_effort", None),
        ("effort = 'xhigh'", "/reasoning_effort", Some("xhigh")),
        ("request.reasoning_effort = 'custom'", "/reasoning_effort", Some("custom")),
        ("preset = 'openai'", "/reasoning/effort", Some("medium")),
        ("preset = 'openai'\neffort = 'none'", "/reasoning/effort", Some("none")),
        ("preset = 'openai'\nrequest.reasoning_effort = 'low'", "/reasoning/effort", Some("low")),
        ("preset = 'openai'\nrequest.reasoning_effort = 'low'", "/reasoning_effort", None),
        ("preset = 'openai'\nrequest.temperature = 0.2", "/reasoning/effort", None),
        ("preset = 'anthropic'", "/output_config/effort", Some("high")),
        ("preset = 'anthropic'\neffort = 'minimal'", "/output_config/effort", Some("low")),
        ("preset = 'anthropic'\neffort = 'none'", "/thinking/type", Some("disabled")),
        ("preset = 'anthropic'\napi = 'chat'", "/reasoning_effort", None),
    ] {
        let body = encode_body(&Fixture::with_profile(profile, []).client, "Go");
        assert_eq!(body.pointer(pointer).and_then(Value::as_str), expected, "{profile}");
    }
}

#[tokio::test]
async fn rejected_effort_is_reduced_and_reported_once() {
    let error = json!({ "error": { "message": "Unsupported value", "param": "reasoning_effort" } });
    let responses =
        [build_json_response(400, error), build_text_stream("Done"), build_text_stream("Done")];
    let fixture = Fixture::with_profile("effort = 'xhigh'", responses);
    let warnings = request_with_tools(&fixture, &[]).await;
    assert_eq!(warnings, ["The model does not accept the effort xhigh, so it uses high"]);
    assert_eq!(request_with_tools(&fixture, &[]).await, [""; 0]);
    assert_eq!(fixture.get_request_body(2)["reasoning_effort"], "high");

    fixture.client.set_effort(Some(Effort::Low));
    assert_eq!(encode_body(&fixture.client, "Go")["reasoning_effort"], "low");
}

#[tokio::test]
async fn default_effort_is_dropped_silently_for_a_model_that_cannot_reason() {
    let error = build_error_response(400, "'reasoning.effort' is not supported with this model");
    let responses = [error.clone(), error, build_json_response(200, json!({ "output": [] }))];
    let fixture = Fixture::with_profile("preset = 'openai'", responses);
    assert_eq!(request_with_tools(&fixture, &[]).await, [""; 0]);
    assert!(fixture.get_request_body(2)["reasoning"].is_null());
}

#[test]
fn cache_key_is_sent_to_openai_and_depends_on_the_first_message() {
    let get_key = |profile, text| {
        encode_body(&Fixture::with_profile(profile, []).client, text)["prompt_cache_key"].take()
    };
    let key = get_key("preset = 'openai'", "Go");
    assert!(key.is_string() && key == get_key("preset = 'azure'", "Go"));
    assert_ne!(key, get_key("preset = 'openai'", "Stop"));
    assert!(get_key("", "Go").is_null());
}

#[tokio::test]
async fn output_limit_is_lowered_to_what_the_balance_allows() {
    let build_error = |token_count| {
        let message =
            format!("Add credits, or use fewer max_tokens. You can only afford {token_count}.");
        build_error_response(402, &message)
    };
    let fixture = Fixture::new([build_error(30_000), build_text_stream("Done"), build_error(50)]);
    assert!(request_with_tools(&fixture, &[]).await[0].contains("balance is low"));
    assert_eq!(fixture.get_request_body(1)["max_tokens"], 27_000);
    assert!(matches!(fixture.request_default_reply().await, Err(ModelError::QuotaExhausted(_))));
}

#[tokio::test]
async fn rejected_images_are_omitted_and_others_are_sent() {
    let build_image_message = |bytes: &[u8]| Message::User {
        text: "See".into(),
        images: Vec::from_iter(Image::from_bytes(bytes)),
    };
    let reply = Message::Assistant(Arc::new(Reply { text: "Yes".into(), ..Reply::default() }));
    let history = [build_image_message(b"GIF87a"), reply, build_image_message(b"GIF89a")];
    for (error, kept_image) in [
        (build_error_response(400, "image dimensions exceed 8000 pixels"), "R0lGODdh"),
        (build_error_response(413, "Request Entity Too Large"), "R0lGODlh"),
    ] {
        let fixture = Fixture::new([error, build_text_stream("Done")]);
        fixture.request_reply(&history).await.unwrap();
        let body = fixture.get_request_body(1).to_string();
        assert!(body.contains(kept_image) && body.matches("data:image").count() == 1, "{body}");
        assert!(fixture.client.supports_images() && fixture.client.context_window().is_none());
    }
}

#[tokio::test]
async fn mcp_tools_beyond_the_server_limit_are_omitted() {
    for message in [
        "Invalid 'tools': array too long. Expected maximum length 128, but got length 131",
        "tools[0].function_declarations: At most 128 function declarations can be specified",
    ] {
        let fixture = Fixture::new([build_error_response(400, message), build_text_stream("Done")]);
        let warnings = request_with_tools(&fixture, &build_mcp_tools(130, &json!({}))).await;
        assert_eq!(fixture.get_request_body(1)["tools"].as_array().unwrap().len(), 128);
        assert!(warnings[0].contains("not offered mcp__wiki__tool_127, "), "{warnings:?}");
    }
}

#[tokio::test]
async fn mcp_tools_take_at_most_half_of_the_context_window() {
    let tools = build_mcp_tools(100, &json!({ "description": "word ".repeat(100) }));
    for (window_size, expected_range) in [(100, 1..2), (4000, 14..20), (40_000, 101..102)] {
        let profile = format!("window = {window_size}");
        let fixture = Fixture::with_profile(&profile, [build_text_stream("Done")]);
        request_with_tools(&fixture, &tools).await;
        let tool_count = fixture.get_request_body(0)["tools"].as_array().unwrap().len();
        assert!(expected_range.contains(&tool_count), "{window_size}: {tool_count}");
    }
}

#[tokio::test]
async fn schemas_are_simplified_only_after_a_rejection() {
    let schema = json!({ "properties": { "id": { "anyOf": [{ "type": "string" }] } } });
    let error = build_error_response(400, "Invalid schema for function: 'anyOf' is not permitted");
    let fixture = Fixture::new([error, build_text_stream("Done")]);
    request_with_tools(&fixture, &build_mcp_tools(1, &schema)).await;
    let get_schema =
        |index| fixture.get_request_body(index)["tools"][1]["function"]["parameters"].take();
    assert_eq!(get_schema(0), schema);
    assert_eq!(get_schema(1), json!({ "properties": { "id": { "type": "string" } } }));
}
