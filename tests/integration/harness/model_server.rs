//! A Chat Completions server that serves queued responses and validates message order.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::responses::{MockResponse, PARTIAL_REPLY};

const EVENT_STREAM_CONTENT_TYPE: &str = "text/event-stream";

type Interceptor = Box<dyn Fn(&Value) -> Option<MockResponse> + Send>;

pub(crate) struct MockModelServer {
    pub url: String,
    state: Arc<Mutex<ServerState>>,
}

#[derive(Default)]
struct ServerState {
    responses: VecDeque<MockResponse>,
    interceptor: Option<Interceptor>,
    requests: Vec<Value>,
    call_count: usize,
    history_error: Option<String>,
}

impl MockModelServer {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let state = Arc::<Mutex<ServerState>>::default();
        let server = Self { url, state: state.clone() };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || handle_connection(stream, &state));
            }
        });
        server
    }

    /// Replaces the response queue and clears the recorded requests. When the queue is empty, every
    /// request receives a text reply that claims success.
    pub(crate) fn set_responses(&self, responses: impl IntoIterator<Item = MockResponse>) {
        let mut state = self.state.lock().unwrap();
        state.responses = responses.into_iter().collect();
        state.requests.clear();
    }

    /// Calls `interceptor` on each request. If it returns a response, the queue is not consumed.
    pub(crate) fn set_interceptor(
        &self,
        interceptor: impl Fn(&Value) -> Option<MockResponse> + Send + 'static,
    ) {
        self.state.lock().unwrap().interceptor = Some(Box::new(interceptor));
    }

    pub(crate) fn is_exhausted(&self) -> bool {
        self.state.lock().unwrap().responses.is_empty()
    }

    /// Returns the request bodies received since the last [`Self::set_responses`].
    pub(crate) fn requests(&self) -> Vec<Value> {
        self.state.lock().unwrap().requests.clone()
    }

    /// Returns [`Self::requests`] as JSON text.
    pub(crate) fn serialize_requests(&self) -> String {
        Value::from(self.requests()).to_string()
    }

    /// Returns the content of the messages after the last assistant message in the request at
    /// `request_index`, joined by newlines.
    pub(crate) fn get_new_messages(&self, request_index: usize) -> String {
        let messages = self.requests()[request_index]["messages"].as_array().unwrap().clone();
        let last_reply_index = messages.iter().rposition(|message| message["role"] == "assistant");
        let format_content = |message: &Value| match &message["content"] {
            Value::String(text) => text.clone(),
            parts => parts.to_string(),
        };
        messages[last_reply_index.unwrap_or(0) + 1..]
            .iter()
            .map(format_content)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

impl Drop for MockModelServer {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(
                self.state.lock().unwrap().history_error,
                None,
                "a request had an invalid message history"
            );
        }
    }
}

fn handle_connection(mut stream: TcpStream, state: &Mutex<ServerState>) -> io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let header_lines: Vec<_> =
        lines.take_while(|line| !line.is_empty()).map(|line| line.to_lowercase()).collect();
    let content_length =
        header_lines.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; content_length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let mut response = match header_lines.first().and_then(|line| line.split(' ').nth(1)) {
        Some("/v1/chat/completions") => {
            state.lock().unwrap().take_response(serde_json::from_slice(&body)?)
        }
        Some("/v1/models") => {
            MockResponse::Http(200, json!({"data": [{"id": "scripted"}]}).to_string())
        }
        _ => MockResponse::Http(404, "{}".into()),
    };
    while let MockResponse::Deferred(build_response) = response {
        response = build_response(&serde_json::from_slice(&body)?);
    }
    let format_chunk = |delta: Value, finish_reason: Option<&str>| {
        format!(
            "data: {}\n\n",
            json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})
        )
    };
    let (status, content_type, body) = match &response {
        MockResponse::Http(status, body) => (*status, "application/json", body.clone()),
        MockResponse::Text(text) => {
            (200, EVENT_STREAM_CONTENT_TYPE, format_chunk(json!({"content": text}), Some("stop")))
        }
        MockResponse::ToolCalls(calls) => {
            let calls = state.lock().unwrap().assign_call_ids(calls);
            (
                200,
                EVENT_STREAM_CONTENT_TYPE,
                format_chunk(json!({"tool_calls": calls}), Some("tool_calls")),
            )
        }
        MockResponse::Hang | MockResponse::Deferred(_) => {
            (200, EVENT_STREAM_CONTENT_TYPE, format_chunk(json!({"content": PARTIAL_REPLY}), None))
        }
    };
    stream.write_all(
        format!("HTTP/1.0 {status} \r\nContent-Type: {content_type}\r\n\r\n{body}").as_bytes(),
    )?;
    if matches!(response, MockResponse::Hang) {
        reader.read_to_end(&mut Vec::new())?;
    }
    Ok(())
}

impl ServerState {
    fn take_response(&mut self, request: Value) -> MockResponse {
        self.history_error = self
            .history_error
            .take()
            .or_else(|| find_history_error(request["messages"].as_array().unwrap()));
        let intercepted = self.interceptor.as_ref().and_then(|interceptor| interceptor(&request));
        self.requests.push(request);
        intercepted
            .or_else(|| self.responses.pop_front())
            .unwrap_or(MockResponse::Text("It is all done.".into()))
    }

    fn assign_call_ids(&mut self, calls: &[(String, Value)]) -> Vec<Value> {
        let encode_call = |(index, (name, arguments)): (usize, &(String, Value))| {
            self.call_count += 1;
            let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), From::from);
            let function = json!({"name": name, "arguments": arguments});
            json!({"index": index, "id": format!("call_{}", self.call_count), "function": function})
        };
        calls.iter().enumerate().map(encode_call).collect()
    }
}

fn find_history_error(messages: &[Value]) -> Option<String> {
    let mut pending_call_ids = VecDeque::new();
    for (previous, message) in messages.iter().zip(&messages[1..]) {
        let is_in_order = match message["role"].as_str() {
            Some("tool") => pending_call_ids.pop_front() == Some(&message["tool_call_id"]),
            Some("user" | "assistant") => {
                pending_call_ids.is_empty() && previous["role"] != message["role"]
            }
            _ => false,
        };
        if !is_in_order {
            return Some(format!("{message} cannot follow {previous}"));
        }
        pending_call_ids
            .extend(message["tool_calls"].as_array().into_iter().flatten().map(|call| &call["id"]));
    }
    let awaits_reply = pending_call_ids.is_empty() && messages.last()?["role"] != "assistant";
    (!awaits_reply)
        .then(|| "the history ends with an assistant message or a pending call".to_owned())
}
