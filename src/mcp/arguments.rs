//! Parsing tool call arguments for an MCP server without changing any value.

use std::collections::HashMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::McpError;

/// Parses `json`, with no coercion and no field removed. `null` means no arguments.
///
/// rmcp stores a number as a 64-bit integer or float. One that fits neither exactly is an error,
/// because the server would receive a different value.
pub(crate) fn parse_arguments(json: &str) -> Result<Map<String, Value>, McpError> {
    let Some(mut arguments) = serde_json::from_str(json)? else { return Ok(Map::new()) };
    reparse_field_floats(&mut arguments, json)?;
    Ok(arguments)
}

fn reparse_field_floats(fields: &mut Map<String, Value>, json: &str) -> Result<(), McpError> {
    let sources: HashMap<String, &RawValue> = serde_json::from_str(json)?;
    for (key, value) in fields {
        if let Some(source) = sources.get(key) {
            reparse_floats(value, source.get())?;
        }
    }
    Ok(())
}

/// Replaces each float in `value` with the exact value of its literal in `json`. The default parser
/// of serde_json can round the last digit incorrectly.
fn reparse_floats(value: &mut Value, json: &str) -> Result<(), McpError> {
    match value {
        Value::Number(number) if number.is_f64() => *value = parse_exact_float(json)?.into(),
        Value::Array(elements) => {
            let sources: Vec<&RawValue> = serde_json::from_str(json)?;
            for (element, source) in elements.iter_mut().zip(sources) {
                reparse_floats(element, source.get())?;
            }
        }
        Value::Object(fields) => reparse_field_floats(fields, json)?,
        _ => {}
    }
    Ok(())
}

fn parse_exact_float(literal: &str) -> Result<f64, McpError> {
    let is_exact = |float: &f64| {
        extract_significant_digits(&format!("{float:e}")) == extract_significant_digits(literal)
    };
    literal.parse().ok().filter(is_exact).ok_or_else(|| McpError::InexactNumber(literal.to_owned()))
}

fn extract_significant_digits(literal: &str) -> String {
    let mantissa = literal.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}
