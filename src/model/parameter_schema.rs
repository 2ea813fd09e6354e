//! The JSON schema of a tool's arguments. Every request contains it, so it is serialized once.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

/// A JSON schema for an object. Clones share its content.
#[derive(Debug, Clone)]
pub struct ParameterSchema {
    value: Arc<Value>,
    json: Arc<RawValue>,
}

impl ParameterSchema {
    pub(super) fn as_json(&self) -> &str {
        self.json.get()
    }
}

impl From<Value> for ParameterSchema {
    fn from(value: Value) -> Self {
        let json = to_raw_value(&value).expect("every `Value` has a JSON text");
        Self { value: value.into(), json: json.into() }
    }
}

impl Deref for ParameterSchema {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.value
    }
}

impl Serialize for ParameterSchema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}
