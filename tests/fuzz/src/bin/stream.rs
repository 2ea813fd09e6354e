//! Decodes the events of a streamed reply with every protocol.
#![no_main]

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::{Value, json};
use surety::internals::config::{Api, Endpoint, Profile};
use surety::internals::conversation::Event;
use surety::internals::model::{
    Message, ModelClient, ModelRequest, Reply, ReplyBuilder, StreamEvent, WireEvent, get_protocol,
};
use surety_fuzz::{assert_linear_time, build_tool_specs, json, split_randomly};

const APIS: [Api; 3] = [Api::Chat, Api::Responses, Api::Messages];

static CLIENTS: LazyLock<[ModelClient; 3]> = LazyLock::new(|| {
    let profile = json!({"base_url": "http://model.invalid/v1", "model": "small"});
    let profile: Profile = serde_json::from_value(profile).unwrap();
    APIS.map(|api| ModelClient::new(Endpoint { api, ..Endpoint::from_profile(&profile).unwrap() }))
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    json::mutate_input(data, size, max_size, seed)
});

fuzz_target!(|text: &str| {
    let events: Vec<Value> = json::parse_lines(text).collect();
    for api in APIS {
        assert_linear_time(text, |text| {
            decode_reply(api, &Vec::from_iter(json::parse_lines::<Value>(text)))
        });
        if let Some(reply) = decode_reply(api, &events) {
            assert_storable_and_encodable(Arc::new(reply));
        }
    }
    if let Some(arguments) = events.iter().find(|event| event.is_object()) {
        assert_split_arguments_are_reassembled(&arguments.to_string());
    }
});

fn decode_reply(api: Api, events: &[Value]) -> Option<Reply> {
    let mut emitted_text = String::new();
    let mut on_event = |event| {
        if let StreamEvent::Text(text) = event {
            emitted_text.push_str(&text);
        }
    };
    let mut decoder = get_protocol(api).create_decoder();
    let mut builder = ReplyBuilder::new(&mut on_event, 1 << 20);
    for event in events {
        let WireEvent(event) = serde_json::from_str(&event.to_string()).ok()?;
        decoder.decode_event(&event, &mut builder).ok()?;
        builder.check_size().ok()?;
    }
    let reply = Reply { model: "small".into(), ..builder.build(&build_tool_specs()) };
    assert!(reply.text == emitted_text || (reply.text.is_empty() && !reply.calls.is_empty()));
    let ids: HashSet<_> = reply.calls.iter().map(|call| call.id.as_str()).collect();
    assert!(ids.len() == reply.calls.len() && !ids.contains(""));
    Some(reply)
}

fn assert_storable_and_encodable(reply: Arc<Reply>) {
    let events = [Event::ReplyCompleted { reply: reply.clone(), usage: None }];
    serde_json::from_str::<Vec<Event>>(&serde_json::to_string(&events).unwrap()).unwrap();
    let messages = [Message::Assistant(reply)];
    let request = ModelRequest { system_prompt: "", messages: &messages, tools: &[] };
    for client in &*CLIENTS {
        client.encode_request(request).unwrap();
    }
}

/// Streams two calls with the same index, repeating the tool name in every delta.
fn assert_split_arguments_are_reassembled(arguments: &str) {
    let build_chunk = |fragment| {
        let call = json!({"index": 0, "function": {"name": "read", "arguments": fragment}});
        json!({"choices": [{"delta": {"tool_calls": [call]}}]})
    };
    let events: Vec<_> = split_randomly(arguments).repeat(2).into_iter().map(build_chunk).collect();
    let calls = decode_reply(Api::Chat, &events).unwrap().calls;
    assert_eq!(Vec::from_iter(calls.iter().map(|call| &call.arguments)), [arguments; 2]);
}
