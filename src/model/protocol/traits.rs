//! The interface between the client and a wire protocol.

use serde_json::Value;
use serde_json::value::RawValue;

use crate::config::Endpoint;
use crate::model::ModelRequest;
use crate::model::capabilities::Capabilities;
use crate::model::error::TransportError;
use crate::model::reply_builder::ReplyBuilder;
use crate::model::transport::Route;

/// A wire format for requests and streamed replies. Implementations are stateless and do no I/O.
pub trait Protocol {
    fn route(&self) -> Route;

    /// Serializes the request body, using only the optional features enabled in `capabilities`.
    fn encode_request(
        &self,
        request: ModelRequest,
        capabilities: &Capabilities,
        endpoint: &Endpoint,
    ) -> serde_json::Result<Box<RawValue>>;

    /// Creates the decoder for one response.
    fn create_decoder(&self) -> Box<dyn StreamDecoder>;

    /// Whether token usage can arrive after the event that finishes the reply.
    fn has_trailing_usage(&self) -> bool;

    /// Whether every server marks a reply that reached a token limit. If not, the client infers
    /// truncation from the token usage.
    fn has_reliable_truncation_flag(&self) -> bool;
}

/// Decodes the events of one response.
pub trait StreamDecoder {
    /// Adds the content of `event` to `builder`, and sets `builder.is_finished` at the end of the
    /// reply. The whole body of a non-streaming response is passed as a single event.
    fn decode_event(
        &mut self,
        event: &Value,
        builder: &mut ReplyBuilder,
    ) -> Result<(), TransportError>;
}
