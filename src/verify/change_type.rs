//! What a work claims to be, which determines the evidence that it needs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// Doc comments on the variants would turn the schema into a `oneOf`.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ChangeType {
    Fix,
    Feature,
    Refactor,
    Text,
}

impl ChangeType {
    /// Whether this type demands at least the evidence that `other` does.
    pub fn is_at_least_as_strict_as(self, other: Self) -> bool {
        let get_rank = |change_type| match change_type {
            Self::Text => 0,
            Self::Refactor => 1,
            Self::Fix | Self::Feature => 2,
        };
        get_rank(self) >= get_rank(other)
    }
}
