//! The wire protocols, one directory each.
//!
//! To add one, add a variant to [`Api`], implement [`Protocol`] in a new directory, and return the
//! implementation from [`get_protocol`].

mod chat;
mod message_normalization;
mod messages;
mod request_body;
mod responses;
mod traits;

pub(crate) use traits::Protocol;

use crate::config::Api;

/// Returns the implementation of `api`.
pub fn get_protocol(api: Api) -> &'static dyn Protocol {
    match api {
        Api::Chat => &chat::ChatProtocol,
        Api::Responses => &responses::ResponsesProtocol,
        Api::Messages => &messages::MessagesProtocol,
    }
}
