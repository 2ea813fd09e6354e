//! Decodes stored JSON without dropping any of it.
//!
//! serde ignores unknown fields, so data from a newer release would be misread, and lost when it
//! is written back. `deny_unknown_fields` is no alternative: it does not work with `flatten`.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Debug, thiserror::Error)]
pub(crate) enum DecodeError {
    /// The input is not JSON, which indicates corruption.
    #[error(transparent)]
    Syntax(serde_json::Error),
    /// The input is JSON that the target type cannot represent, which indicates a newer release.
    #[error("{0}")]
    UnknownShape(String),
}

/// Deserializes `json`, and fails if it has a field with a non-empty value that `T` would drop.
pub(crate) fn decode<T: Serialize + DeserializeOwned>(json: &[u8]) -> Result<T, DecodeError> {
    let parse_value = || serde_json::from_slice::<Value>(json).map_err(DecodeError::Syntax);
    let to_shape_error = |error: serde_json::Error| DecodeError::UnknownShape(error.to_string());
    let decoded = match serde_json::from_slice::<T>(json) {
        Ok(decoded) => decoded,
        Err(error) => return parse_value().and(Err(to_shape_error(error))),
    };
    // Fast path: compact JSON that this release wrote is reproduced byte for byte.
    if serde_json::to_vec(&decoded).map_err(to_shape_error)? == json {
        return Ok(decoded);
    }
    let reencoded = serde_json::to_value(&decoded).map_err(to_shape_error)?;
    match find_dropped_field(&parse_value()?, &reencoded) {
        Some(name) => Err(DecodeError::UnknownShape(format!("unknown field `{name}`"))),
        None => Ok(decoded),
    }
}

/// Returns the name of a field that has a non-empty value in `stored` and is not in `reencoded`.
fn find_dropped_field<'a>(stored: &'a Value, reencoded: &Value) -> Option<&'a str> {
    match (stored, reencoded) {
        (Value::Object(fields), _) => {
            fields.iter().find_map(|(name, value)| match reencoded.get(name) {
                Some(reencoded_value) => find_dropped_field(value, reencoded_value),
                None if is_empty(value) => None,
                None => Some(name.as_str()),
            })
        }
        (Value::Array(items), Value::Array(reencoded_items)) => items
            .iter()
            .zip(reencoded_items)
            .find_map(|(item, copy)| find_dropped_field(item, copy)),
        _ => None,
    }
}

/// Whether `value` is null, false or empty: a value that `skip_serializing_if` omits.
pub(crate) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(_) => false,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    #[derive(Debug, Serialize, serde::Deserialize)]
    #[serde(tag = "kind", rename_all = "lowercase")]
    enum Sample {
        Known {
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            children: Vec<Sample>,
        },
    }

    fn decode_sample(json: &str) -> Result<Sample, DecodeError> {
        decode(json.as_bytes())
    }

    #[test]
    fn whitespace_field_order_and_empty_values_are_accepted() {
        assert_matches!(decode_sample(r#"{"kind":"known"}"#), Ok(_));
        assert_matches!(decode_sample(r#"{ "children": [], "kind": "known" }"#), Ok(_));
    }

    #[test]
    fn unknown_variant_or_nested_field_is_an_unknown_shape() {
        for json in
            [r#"{"kind":"newer"}"#, r#"{"kind":"known","children":[{"kind":"known","newer":0}]}"#]
        {
            assert_matches!(
                decode_sample(json),
                Err(DecodeError::UnknownShape(reason)) if reason.contains("`newer`")
            );
        }
    }

    #[test]
    fn invalid_json_is_a_syntax_error_even_after_an_unknown_variant() {
        for json in ["", r#"{"kind":"known""#, r#"{"kind":"newer","#] {
            assert_matches!(decode_sample(json), Err(DecodeError::Syntax(_)));
        }
    }
}
