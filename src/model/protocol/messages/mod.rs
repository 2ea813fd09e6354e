//! Anthropic's Messages API, which llama.cpp and several gateways also serve.

mod provider_fields;
mod request;
mod stream;
mod thinking;

use serde_json::value::RawValue;

use super::traits::{Protocol, StreamDecoder};
use crate::config::Endpoint;
use crate::model::ModelRequest;
use crate::model::capabilities::Capabilities;
use crate::model::transport::Route;

pub(crate) struct MessagesProtocol;

impl Protocol for MessagesProtocol {
    fn route(&self) -> Route {
        Route { path: "/messages", reply_field: "content" }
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
        Box::<stream::MessagesDecoder>::default()
    }

    fn has_trailing_usage(&self) -> bool {
        false
    }

    fn has_reliable_truncation_flag(&self) -> bool {
        true
    }
}
