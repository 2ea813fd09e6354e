//! The model that a session currently uses.

use std::cell::RefCell;
use std::rc::Rc;

use super::SessionError;
use crate::config::Endpoint;
use crate::model::ModelClient;

type ClientCell = RefCell<Option<Rc<ModelClient>>>;

pub(crate) struct ModelSlot {
    client: ClientCell,
    /// Takes precedence over `client` while a [`ModelOverride`] exists.
    override_client: ClientCell,
}

/// Dropping it restores the session's own model.
pub(crate) struct ModelOverride<'a>(&'a ClientCell);

impl Drop for ModelOverride<'_> {
    fn drop(&mut self) {
        self.0.take();
    }
}

impl ModelSlot {
    pub(super) fn new(endpoint: Option<Endpoint>) -> Self {
        let client = endpoint.map(|endpoint| Rc::new(ModelClient::new(endpoint)));
        Self { client: RefCell::new(client), override_client: RefCell::default() }
    }

    pub(crate) fn get_client(&self) -> Result<Rc<ModelClient>, SessionError> {
        let override_client = self.override_client.borrow().clone();
        override_client.or_else(|| self.client.borrow().clone()).ok_or_else(|| {
            SessionError::fatal("No model is set. Choose one with /model, or with --model")
        })
    }

    /// Applies from the next request on.
    pub(crate) fn set_endpoint(&self, endpoint: Endpoint) {
        self.client.replace(Some(ModelClient::new(endpoint).into()));
    }

    /// Sends requests to `endpoint` until the result is dropped.
    pub(crate) fn override_endpoint(&self, endpoint: Endpoint) -> ModelOverride<'_> {
        self.override_client.replace(Some(ModelClient::new(endpoint).into()));
        ModelOverride(&self.override_client)
    }
}
