//! Progress notifications for a reply that is being streamed.

use std::time::Duration;

/// A progress notification from [`ModelClient::request_reply`](super::ModelClient::request_reply).
#[derive(Debug, Clone, PartialEq)]
pub enum StreamEvent {
    Text(String),
    Reasoning(String),
    /// A call to `tool` is being streamed, and `byte_count` bytes of its arguments have arrived.
    ToolCall {
        tool: String,
        byte_count: usize,
    },
    /// Attempt number `attempt` failed and its earlier events must be discarded. The next attempt
    /// starts after `delay`.
    Retrying {
        reason: String,
        attempt: u32,
        delay: Duration,
    },
}
