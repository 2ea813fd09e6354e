//! A `[profiles.NAME]` table of the user config.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Api, Effort, Preset, Prices};

/// The settings for one model and its server. [`Endpoint`](super::Endpoint) applies the defaults.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub preset: Option<Preset>,
    pub base_url: Option<String>,
    pub model: Option<String>,
    /// The environment variable that contains the API key.
    pub key_variable: Option<String>,
    /// A shell command that prints the API key.
    pub key_command: Option<String>,
    pub api: Option<Api>,
    pub effort: Option<Effort>,
    /// For a server that does not report the cost of a request.
    pub prices: Option<Prices>,
    /// A limit in tokens, for a server that reports none or to use less than the server allows.
    #[serde(rename = "window")]
    pub context_window: Option<NonZeroU64>,
    /// How long to wait for data from the server before the request fails.
    #[serde(rename = "silence_seconds")]
    pub idle_timeout_seconds: Option<NonZeroU64>,
    /// If unset, images are sent until the server rejects one.
    #[serde(rename = "images")]
    pub supports_images: Option<bool>,
    /// Additional fields for every request body, such as `temperature`.
    #[serde(rename = "request", skip_serializing_if = "Map::is_empty")]
    pub request_fields: Map<String, Value>,
}
