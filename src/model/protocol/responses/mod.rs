//! The Responses API. Server-side storage is disabled, so each request contains the full history.

mod provider_fields;
mod request;
mod stream;

use serde_json::value::RawValue;

use super::traits::{Protocol, StreamDecoder};
use crate::config::Endpoint;
use crate::model::ModelRequest;
use crate::model::capabilities::Capabilities;
use crate::model::transport::Route;

pub(crate) struct ResponsesProtocol;

impl Protocol for ResponsesProtocol {
    fn route(&self) -> Route {
        Route { path: "/responses", reply_field: "output" }
    }

    fn encode_request(
        &self,
        request: ModelRequest,
        capabilities: &Capabilities,
        endpoint: &Endpoint,
    ) -> serde_json::Result<Box<RawValue>> {
        request::encode_request(request, capabilities, endpoint)
    }

    fn create_decoder(&self) -> Box<dyn StreamDecoder> {
        Box::<stream::ResponsesDecoder>::default()
    }

    fn has_trailing_usage(&self) -> bool {
        false
    }

    /// llama.cpp and Ollama report the status `completed` for a reply that reached a token limit.
    fn has_reliable_truncation_flag(&self) -> bool {
        false
    }
}
