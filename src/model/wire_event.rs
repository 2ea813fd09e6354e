//! Parsing the JSON of a stream event without altering tool call arguments.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// The JSON of one stream event, in which every `arguments` and `input` field is a string.
///
/// Tool call arguments are specified as JSON inside a string, but some servers send the object
/// itself, as the Messages API does in `input`. Its source text is kept, because a round trip
/// through [`Value`] turns `1.10` into `1.1`.
#[derive(Debug)]
pub struct WireEvent(pub Value);

impl<'de> Deserialize<'de> for WireEvent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(WireEventVisitor).map(Self)
    }
}

struct WireEventVisitor;

impl<'de> Visitor<'de> for WireEventVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Value, A::Error> {
        let mut elements = Vec::new();
        while let Some(WireEvent(element)) = sequence.next_element()? {
            elements.push(element);
        }
        Ok(elements.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            let value = if key == "arguments" || key == "input" {
                let source = map.next_value::<Box<RawValue>>()?;
                extract_arguments(&source).map_err(serde::de::Error::custom)?.into()
            } else {
                map.next_value::<WireEvent>()?.0
            };
            fields.insert(key, value);
        }
        Ok(fields.into())
    }
}

/// Returns the argument text in `source`: the content of a string, an empty string for `null`, and
/// otherwise the source text itself.
pub(crate) fn extract_arguments(source: &RawValue) -> serde_json::Result<String> {
    match source.get() {
        "null" => Ok(String::new()),
        json if json.starts_with('"') => serde_json::from_str(json),
        json => Ok(json.to_owned()),
    }
}
