//! JSON-RPC errors. Editors show an error's `message` and often hide its `data`, so the cause is
//! always in `message`.

use std::fmt::Display;

use agent_client_protocol::{Error, ErrorCode};

use crate::engine::OpenError;
use crate::storage::StorageError;

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

pub(crate) fn to_invalid_params_error(error: impl Display) -> Error {
    Error::new(Error::invalid_params().code, error.to_string())
}

pub(crate) fn to_internal_error(error: impl Display) -> Error {
    Error::new(Error::internal_error().code, error.to_string())
}

pub(crate) fn to_not_found_error(error: impl Display) -> Error {
    Error::new(ErrorCode::RESOURCE_NOT_FOUND, error.to_string())
}

pub(crate) fn convert_open_error(error: OpenError) -> Error {
    match error {
        OpenError::Storage(StorageError::NotFound(_) | StorageError::OtherWorkspace { .. }) => {
            to_not_found_error(error)
        }
        _ => to_internal_error(error),
    }
}
