//! The language model client.
//!
//! [`ModelClient`] encodes a [`ModelRequest`] with the endpoint's wire protocol (`protocol`), sends
//! it (`transport`) and decodes the event stream into a [`Reply`]. When a server rejects an
//! optional part of a request, the client adjusts its `capabilities` (`adaptation`) and retries.

mod adaptation;
mod api_error;
mod api_key;
mod capabilities;
mod catalog;
mod client;
mod context_window;
mod discovery;
mod error;
mod error_classification;
mod error_text;
mod message;
mod parameter_schema;
mod protocol;
mod rejected_feature;
mod reply_builder;
mod request_limits;
mod response_body;
mod retry;
mod stream_event;
#[cfg(test)]
mod tests;
mod text_calls;
pub(crate) mod tokens;
mod tool_schema;
mod transport;
mod wire_event;

pub(crate) use api_error::ApiError;
pub use client::ModelClient;
pub(crate) use discovery::{LocalServer, discover_local_servers};
pub(crate) use error::ModelError;
pub(crate) use error::find_root_cause;
pub(crate) use message::{Image, Usage};
pub use message::{Message, ModelRequest, Reply, ToolCall, ToolSpec};
pub(crate) use parameter_schema::ParameterSchema;
pub use protocol::get_protocol;
pub use reply_builder::ReplyBuilder;
pub use stream_event::StreamEvent;
pub(crate) use tool_schema::normalize_schema_root;
pub(crate) use transport::{build_http_client, create_client_builder};
pub use wire_event::WireEvent;
