//! The `[keys]` table of the user config. The TUI validates its names.

use std::collections::BTreeMap;

use serde::Deserialize;

/// Maps a scope and an action to the keys that replace the default ones.
pub(crate) type KeyConfig = BTreeMap<String, BTreeMap<String, KeyList>>;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(untagged, expecting = "expected a key such as \"Ctrl+S\", or a list of keys")]
pub enum KeyList {
    Single(String),
    Multiple(Vec<String>),
}

impl KeyList {
    pub(crate) fn as_slice(&self) -> &[String] {
        match self {
            Self::Single(key) => std::slice::from_ref(key),
            Self::Multiple(keys) => keys,
        }
    }
}
