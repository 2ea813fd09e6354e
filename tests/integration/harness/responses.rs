//! Responses of the mock model server, and builders for tool calls.

use serde_json::{Value, json};

/// The text that [`MockResponse::Hang`] streams before it stalls.
pub(crate) const PARTIAL_REPLY: &str = "Let me think";

pub(crate) enum MockResponse {
    Text(String),
    /// Tool names and arguments. A string argument is sent verbatim, so it can be invalid JSON.
    ToolCalls(Vec<(String, Value)>),
    /// An HTTP status code and a response body.
    Http(u16, String),
    /// Streams [`PARTIAL_REPLY`] and keeps the connection open.
    Hang,
    /// Builds the response from the request body when the request arrives.
    Deferred(Box<dyn FnOnce(&Value) -> MockResponse + Send>),
}

pub(crate) fn reply_text(text: &str) -> MockResponse {
    MockResponse::Text(text.into())
}

pub(crate) fn call_tool(name: &str, arguments: Value) -> MockResponse {
    MockResponse::ToolCalls(vec![(name.into(), arguments)])
}

/// Merges the tool calls of `responses` into one reply.
pub(crate) fn merge_calls(responses: impl IntoIterator<Item = MockResponse>) -> MockResponse {
    let extract_calls = |response| match response {
        MockResponse::ToolCalls(calls) => calls,
        _ => panic!("only MockResponse::ToolCalls can be merged"),
    };
    MockResponse::ToolCalls(responses.into_iter().flat_map(extract_calls).collect())
}

/// Runs `action` when the request arrives, then serves `response`.
pub(crate) fn run_before_response(
    action: impl FnOnce() + Send + 'static,
    response: MockResponse,
) -> MockResponse {
    MockResponse::Deferred(Box::new(|_| {
        action();
        response
    }))
}

pub(crate) fn call_read_file(path: &str) -> MockResponse {
    call_tool("read_file", json!({"path": path}))
}

/// Builds a `set_work` call with one step per element of `statuses`, named "Part 1", "Part 2", etc.
pub(crate) fn call_set_work(statuses: &[&str]) -> MockResponse {
    let build_step = |(number, status)| json!({"text": format!("Part {number}"), "status": status});
    let steps: Vec<_> = (1..).zip(statuses).map(build_step).collect();
    call_tool("set_work", json!({"goal": "The next thing", "steps": steps}))
}

pub(crate) fn call_propose_changes(changes: impl IntoIterator<Item = Value>) -> MockResponse {
    call_tool(
        "propose_changes",
        json!({"summary": "A change", "changes": Value::from_iter(changes)}),
    )
}

pub(crate) fn call_run_command(command: &str) -> MockResponse {
    call_tool("run_command", json!({"command": command}))
}

pub(crate) fn call_verify_work(criteria: impl IntoIterator<Item = Value>) -> MockResponse {
    call_tool("verify_work", json!({"criteria": Value::from_iter(criteria)}))
}

pub(crate) fn build_edit(path: &str, old: &str, new: &str) -> Value {
    json!({"op": "edit", "path": path, "old": old, "new": new})
}

pub(crate) fn build_write(path: &str, content: &str) -> Value {
    json!({"op": "write", "path": path, "content": content})
}

pub(crate) fn expect_present(file: &str, text: &str) -> Value {
    json!({"kind": "present", "file": file, "text": text})
}

pub(crate) fn expect_absent(file: &str, text: &str) -> Value {
    json!({"kind": "absent", "file": file, "text": text})
}

pub(crate) fn expect_command(command: &str) -> Value {
    json!({"kind": "command", "command": command})
}
