//! Tests of the client against a mock HTTP server on loopback.

mod error_classes;
mod failures;
mod limits;
mod logging;
mod messages_api;
mod requests;
mod streams;

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::*;
use crate::config::{Endpoint, Profile};

/// One HTTP response.
#[derive(Clone)]
struct MockResponse {
    status: u16,
    headers: String,
    body: Vec<u8>,
}

fn build_response(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> MockResponse {
    MockResponse { status, headers: format!("Content-Type: {content_type}\r\n"), body: body.into() }
}

fn build_json_response(status: u16, body: Value) -> MockResponse {
    build_response(status, "application/json", body.to_string())
}

/// Builds an error response with `Retry-After: 0`, so that retries are immediate.
fn build_error_response(status: u16, message: &str) -> MockResponse {
    build_json_response(status, json!({ "error": { "message": message } }))
        .with_header("Retry-After: 0")
}

fn build_stream_response(events: impl IntoIterator<Item = Value>) -> MockResponse {
    let body: String = events.into_iter().map(|event| format!("data: {event}\n\n")).collect();
    build_response(200, "text/event-stream", body + "data: [DONE]\n\n")
}

fn build_delta_chunk(delta: Value) -> Value {
    json!({ "choices": [{ "delta": delta, "finish_reason": null }] })
}

fn build_finish_chunk(reason: &str) -> Value {
    json!({ "choices": [{ "delta": {}, "finish_reason": reason }] })
}

fn build_delta_stream(deltas: impl IntoIterator<Item = Value>) -> MockResponse {
    build_stream_response(
        deltas.into_iter().map(build_delta_chunk).chain([build_finish_chunk("stop")]),
    )
}

fn build_text_stream(text: &str) -> MockResponse {
    build_delta_stream([json!({ "content": text })])
}

impl MockResponse {
    fn with_header(self, header: &str) -> Self {
        Self { headers: format!("{}{header}\r\n", self.headers), ..self }
    }
}

#[derive(Default)]
struct ServerState {
    responses: VecDeque<MockResponse>,
    /// The request line and headers of each request, and its body.
    requests: Vec<(String, Value)>,
    connection_count: usize,
}

struct Fixture {
    client: ModelClient,
    server_state: Arc<Mutex<ServerState>>,
}

impl Fixture {
    fn new(responses: impl IntoIterator<Item = MockResponse>) -> Self {
        Self::with_profile("", responses)
    }

    /// After the last of `responses`, the server accepts requests but does not respond.
    fn with_profile(profile: &str, responses: impl IntoIterator<Item = MockResponse>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut profile: Profile = toml::from_str(profile).unwrap();
        profile.base_url = Some(format!("http://{}/v1", listener.local_addr().unwrap()));
        profile.model.get_or_insert("small".into());
        let server_state =
            ServerState { responses: responses.into_iter().collect(), ..ServerState::default() };
        let server_state = Arc::new(Mutex::new(server_state));
        let listener_state = server_state.clone();
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let server_state = listener_state.clone();
                server_state.lock().unwrap().connection_count += 1;
                std::thread::spawn(move || serve_connection(&connection, &server_state));
            }
        });
        Self { client: ModelClient::new(Endpoint::from_profile(&profile).unwrap()), server_state }
    }

    /// Requests a reply to a single user message whose content is irrelevant.
    async fn request_default_reply(&self) -> Result<Reply, ModelError> {
        self.request_reply(&[build_user_message("Go")]).await
    }

    async fn request_reply(&self, messages: &[Message]) -> Result<Reply, ModelError> {
        self.request_reply_with_events(messages, &mut drop).await.map(|(reply, _)| reply)
    }

    async fn request_reply_with_events(
        &self,
        messages: &[Message],
        on_event: &mut dyn FnMut(StreamEvent),
    ) -> Result<(Reply, Option<Usage>), ModelError> {
        let parameters = json!({ "properties": { "path": { "type": "string" }, "limit": {} } });
        let tools = [ToolSpec {
            name: "read".into(),
            description: "Reads.".into(),
            parameters: parameters.into(),
        }];
        self.client
            .request_reply(
                ModelRequest { system_prompt: "Be brief.", messages, tools: &tools },
                on_event,
            )
            .await
    }

    fn list_request_heads(&self) -> Vec<String> {
        self.server_state.lock().unwrap().requests.iter().map(|(head, _)| head.clone()).collect()
    }

    fn list_request_paths(&self) -> Vec<String> {
        self.list_request_heads()
            .iter()
            .map(|head| head.split(' ').nth(1).unwrap().to_owned())
            .collect()
    }

    fn get_request_body(&self, request_index: usize) -> Value {
        self.server_state.lock().unwrap().requests[request_index].1.clone()
    }
}

fn serve_connection(mut connection: &TcpStream, server_state: &Mutex<ServerState>) -> Option<()> {
    let mut reader = BufReader::new(connection);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            reader.read_line(&mut head).ok().filter(|&byte_count| byte_count > 0)?;
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        let response = {
            let mut server_state = server_state.lock().unwrap();
            server_state.requests.push((head, serde_json::from_slice(&body).unwrap_or_default()));
            server_state.responses.pop_front()
        };
        if let Some(MockResponse { status, headers, body }) = response {
            let head =
                format!("HTTP/1.1 {status} \r\n{headers}Content-Length: {}\r\n\r\n", body.len());
            connection.write_all(&[head.as_bytes(), &body].concat()).ok()?;
        }
    }
}

fn build_user_message(text: &str) -> Message {
    Message::User { text: text.into(), images: Vec::new() }
}

fn build_tool_result(call_id: &str) -> Message {
    Message::Tool { call_id: call_id.into(), text: "tulips".into(), images: Vec::new() }
}

fn build_image() -> Image {
    Image::from_bytes(b"GIF89a").unwrap()
}
