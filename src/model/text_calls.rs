//! Parsing tool calls that a server left in the reply text.
//!
//! The text must consist only of calls, so that an example in prose is never executed. Argument
//! values keep their source text: `1.10` does not become `1.1`.

use std::collections::HashMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::tool_schema::simplify_schema;
use super::wire_event::extract_arguments;
use super::{ToolCall, ToolSpec};

/// The opening tags of the Hermes and Qwen, Qwen Coder, Mistral and Llama formats, in that order.
pub(crate) const OPENING_TAGS: &[&str] =
    &["<tool_call>", "<function=", "[TOOL_CALLS]", "<|python_tag|>"];

/// The tokens that are skipped before, between and after calls.
const DELIMITERS: &[&str] =
    &["<tool_call>", "</tool_call>", "[TOOL_CALLS]", "<|python_tag|>", "```json", "```", ";"];

/// Returns the calls in `text`, with empty IDs, or `None` if `text` contains anything else.
pub(crate) fn parse_tool_calls(text: &str, tools: &[ToolSpec]) -> Option<Vec<ToolCall>> {
    let text = text.trim();
    let mut calls = Vec::new();
    let mut remainder = text;
    while !remainder.is_empty() {
        remainder = match DELIMITERS.iter().find_map(|token| remainder.strip_prefix(token)) {
            Some(suffix) => suffix,
            None if remainder.starts_with('<') => parse_tagged_call(remainder, tools, &mut calls)?,
            None => parse_json_calls(remainder, &mut calls)?,
        }
        .trim_start();
    }
    let is_offered_tool = |call: &ToolCall| tools.iter().any(|tool| tool.name == call.name);
    // After an opening tag, an unknown name is still a call, so that the model receives an error.
    let is_tagged = !tools.is_empty() && OPENING_TAGS.iter().any(|tag| text.starts_with(tag));
    (!calls.is_empty() && (is_tagged || calls.iter().all(is_offered_tool))).then_some(calls)
}

/// Parses `{"name": …, "arguments": …}`, or an array of such objects, into `calls`. Returns the
/// rest of `text`.
fn parse_json_calls<'a>(text: &'a str, calls: &mut Vec<ToolCall>) -> Option<&'a str> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let value = values.next()?.ok()?;
    let objects: Vec<&RawValue> = serde_json::from_str(value.get()).unwrap_or_else(|_| vec![value]);
    for object in objects {
        let fields: HashMap<String, &RawValue> = serde_json::from_str(object.get()).ok()?;
        // An object with a description is a tool definition.
        if fields.contains_key("description") {
            return None;
        }
        let name = serde_json::from_str(fields.get("name")?.get()).ok()?;
        let arguments = fields.get("arguments").or(fields.get("parameters"))?;
        let arguments = extract_arguments(arguments).ok()?;
        calls.push(ToolCall { name, arguments, ..ToolCall::default() });
    }
    text.get(values.byte_offset()..)
}

/// Parses `<function=NAME><parameter=KEY>VALUE</parameter></function>` into `calls`. Returns the
/// rest of `text`.
fn parse_tagged_call<'a>(
    text: &'a str,
    tools: &[ToolSpec],
    calls: &mut Vec<ToolCall>,
) -> Option<&'a str> {
    let (name, mut remainder) = text.strip_prefix("<function=")?.split_once('>')?;
    let tool = tools.iter().find(|tool| tool.name == name);
    let mut fields = Vec::new();
    while let Some(parameter) = remainder.trim_start().strip_prefix("<parameter=") {
        let (key, content) = parameter.split_once('>')?;
        let (value, suffix) = content.split_once("</parameter>")?;
        let value = value.strip_prefix('\n').unwrap_or(value);
        let value = value.strip_suffix('\n').unwrap_or(value);
        let schema_type = tool.map(|tool| get_parameter_type(tool, key));
        fields.push(format!("{}:{}", Value::from(key), encode_value(value, schema_type.as_ref())));
        remainder = suffix;
    }
    let arguments = format!("{{{}}}", fields.join(","));
    calls.push(ToolCall { name: name.into(), arguments, ..ToolCall::default() });
    remainder.trim_start().strip_prefix("</function>")
}

/// Returns the `type` of the parameter `name`, which may be inside a reference or an alternative.
fn get_parameter_type(tool: &ToolSpec, name: &str) -> Value {
    match &tool.parameters["properties"][name]["type"] {
        Value::Null => simplify_schema(&tool.parameters)["properties"][name]["type"].clone(),
        schema_type => schema_type.clone(),
    }
}

/// Encodes the unquoted `value` as JSON. Only `schema_type` distinguishes the string `"12"` from
/// the number `12`. It is `None` for an unknown tool.
fn encode_value(value: &str, schema_type: Option<&Value>) -> String {
    let is_string = match schema_type {
        Some(Value::Array(types)) => {
            types.contains(&"string".into()) && !(value == "null" && types.contains(&"null".into()))
        }
        Some(name) => name == "string",
        None => true,
    };
    match serde_json::from_str::<&RawValue>(value) {
        Ok(json) if !is_string => json.get().to_owned(),
        _ => Value::from(value).to_string(),
    }
}
