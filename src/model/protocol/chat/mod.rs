//! The Chat Completions API.

mod request;
mod stream;

use serde_json::value::RawValue;

use super::traits::{Protocol, StreamDecoder};
use crate::config::Endpoint;
use crate::model::ModelRequest;
use crate::model::capabilities::Capabilities;
use crate::model::transport::Route;

pub(crate) struct ChatProtocol;

impl Protocol for ChatProtocol {
    fn route(&self) -> Route {
        Route { path: "/chat/completions", reply_field: "choices" }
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
        Box::<stream::ChatDecoder>::default()
    }

    fn has_trailing_usage(&self) -> bool {
        true
    }

    fn has_reliable_truncation_flag(&self) -> bool {
        true
    }
}
