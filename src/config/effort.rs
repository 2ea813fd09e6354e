//! How much a model reasons before it replies.

use serde::{Deserialize, Serialize};

/// The levels of OpenAI's API, which include those of Anthropic's.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[value(rename_all = "lower")]
pub enum Effort {
    #[serde(rename = "none")]
    #[strum(serialize = "none")]
    #[value(name = "none")]
    Disabled,
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}
