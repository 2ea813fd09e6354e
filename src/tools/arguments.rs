//! Parses the arguments of a tool call against the tool's schema.
//!
//! A value of the wrong type is converted where the schema allows only one reading. Invalid JSON
//! is never repaired, because a repair could write half a file.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::stored_json;
use crate::text_format::{join_truncated, truncate_line};

#[derive(Debug, thiserror::Error)]
pub(crate) enum ArgumentError {
    #[error("the arguments are not valid JSON ({0}). Send them again")]
    Syntax(#[from] serde_json::Error),
    #[error("there is no argument `{name}`. Use only: {valid_names}")]
    UnknownField { name: String, valid_names: String },
    #[error("{0}. Correct the arguments")]
    InvalidValue(String),
}

/// Parses `json` with no conversion. Some models send nothing, or null, for an empty object.
pub(crate) fn parse_json<'a, T: serde::Deserialize<'a>>(json: &'a str) -> Result<T, ArgumentError> {
    let json = if matches!(json.trim(), "" | "null") { "{}" } else { json };
    Ok(serde_json::from_str(json)?)
}

pub(crate) fn parse_arguments<T: DeserializeOwned>(
    json: &str,
    schema: &Value,
) -> Result<T, ArgumentError> {
    let arguments = coerce_value(parse_json(json)?, schema)?;
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        ArgumentError::InvalidValue(truncate_line(&error.to_string(), 400).into_owned())
    })
}

/// Works on source text, so that the number `1.10` becomes the string "1.10" and not "1.1".
fn coerce_value(raw: &RawValue, schema: &Value) -> Result<Value, ArgumentError> {
    let json = raw.get();
    let expected_type = schema["type"].as_str().unwrap_or_default();
    match (expected_type, json.as_bytes().first()) {
        ("string", Some(b'0'..=b'9' | b'-' | b't' | b'f')) => Ok(json.into()),
        ("array" | "object" | "integer" | "number" | "boolean", Some(b'"'))
            if let text = serde_json::from_str::<String>(json)?
                && let Ok(inner) = serde_json::from_str(&text) =>
        {
            coerce_value(inner, schema)
        }
        ("array", Some(b'[')) => {
            let items: Vec<&RawValue> = serde_json::from_str(json)?;
            items.into_iter().map(|item| coerce_value(item, &schema["items"])).collect()
        }
        ("array", _) => Ok(vec![coerce_value(raw, &schema["items"])?].into()),
        ("object", Some(b'{')) => coerce_fields(serde_json::from_str(json)?, schema),
        _ => Ok(serde_json::from_str(json)?),
    }
}

/// Some servers make a model fill in every field, so fields without content are dropped.
fn coerce_fields(
    fields: BTreeMap<String, &RawValue>,
    schema: &Value,
) -> Result<Value, ArgumentError> {
    let properties = &schema["properties"];
    let mut object = Map::new();
    for (name, raw) in fields {
        let Some(field_schema) = properties.get(&name) else {
            if stored_json::is_empty(&serde_json::from_str(raw.get())?) {
                continue;
            }
            let valid_names = properties.as_object().into_iter().flat_map(Map::keys);
            return Err(ArgumentError::UnknownField {
                name: truncate_line(&name, 60).into_owned(),
                valid_names: join_truncated(valid_names, 30),
            });
        };
        let is_free_text = field_schema["type"] == "string" && field_schema.get("enum").is_none();
        let is_absent = raw.get() == "null" || (raw.get() == r#""""# && !is_free_text);
        if !is_absent {
            object.insert(name, coerce_value(raw, field_schema)?);
        }
    }
    Ok(object.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tools::list_task_tools;

    fn parse_call(tool_name: &str, arguments: &str) -> Result<Value, String> {
        let tools = list_task_tools();
        let spec = tools.specs().iter().find(|spec| spec.name == tool_name).unwrap();
        parse_arguments(arguments, &spec.parameters).map_err(|error| error.to_string())
    }

    #[test]
    fn mistyped_arguments_are_coerced_without_changing_values() {
        let cases = [
            ("list_files", "", json!({})),
            (
                "read_file",
                r#"{"path":7,"offset":"3","limit":null}"#,
                json!({"path":"7","offset":3}),
            ),
            ("run_command", r#"{"command":"ls","access":""}"#, json!({"command":"ls"})),
            ("search", r#"{"pattern": 1.10 }"#, json!({"pattern":"1.10"})),
            (
                "ask_user",
                r#"{"question":true,"options":1e3}"#,
                json!({"question":"true","options":["1e3"]}),
            ),
            (
                "propose_changes",
                r#"{"changes":"{\"op\":\"edit\",\"new\":\"\",\"all\":\"true\"}"}"#,
                json!({"changes":[{"op":"edit","new":"","all":true}]}),
            ),
        ];
        for (tool_name, arguments, expected) in cases {
            assert_eq!(parse_call(tool_name, arguments), Ok(expected));
        }
    }

    #[test]
    fn unknown_field_is_rejected_by_name_unless_it_is_empty() {
        for value in ["null", "false", r#""""#, "[ ]", "{}"] {
            let arguments = format!(r#"{{"command":"ls","workdir":{value}}}"#);
            assert_eq!(parse_call("run_command", &arguments), Ok(json!({"command":"ls"})));
        }
        let error = parse_call("run_command", r#"{"command":"ls","workdir":"web"}"#).unwrap_err();
        assert!(error.contains("`workdir`") && error.contains("timeout_seconds"), "{error}");
        let nested = r#"{"changes":[{"op":"write","append":true}]}"#;
        assert!(parse_call("propose_changes", nested).unwrap_err().contains("`append`"));
    }

    #[test]
    fn invalid_json_is_rejected() {
        assert!(parse_call("read_file", r#"{"path":"a"#).unwrap_err().contains("not valid JSON"));
    }
}
