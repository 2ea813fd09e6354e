//! Derives a tool's JSON schema from its argument type, in the subset that every server accepts.

use std::any::TypeId;
use std::collections::BTreeMap;

use parking_lot::Mutex;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

use crate::model::ParameterSchema;

/// The keywords that are kept, in output order. The others cost tokens or break strict servers.
const KEYWORDS: [&str; 6] = ["type", "enum", "items", "properties", "required", "description"];

/// Each schema is generated once, because the agent lists its tools before every request and call.
pub(crate) fn get_schema<T: JsonSchema + 'static>() -> ParameterSchema {
    static SCHEMAS: Mutex<BTreeMap<TypeId, ParameterSchema>> = Mutex::new(BTreeMap::new());
    SCHEMAS.lock().entry(TypeId::of::<T>()).or_insert_with(generate_schema::<T>).clone()
}

fn generate_schema<T: JsonSchema>() -> ParameterSchema {
    let settings = SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(simplify_schema));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    // The tool has its own description.
    schema.as_object_mut().map(|keywords| keywords.shift_remove("description"));
    schema.to_value().into()
}

fn simplify_schema(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    // An optional field is omitted from `required`, and need not also be nullable.
    if let Some(Value::Array(types)) = keywords.get("type")
        && let Some(value_type) = types.iter().find(|name| *name != "null").cloned()
    {
        keywords.insert("type".into(), value_type);
    }
    if let Some(Value::Array(variants)) = keywords.get_mut("enum") {
        variants.retain(|variant| !variant.is_null());
    }
    let take_keyword = |keyword: &str| keywords.remove_entry(keyword);
    *keywords = KEYWORDS.into_iter().filter_map(take_keyword).collect();
}

/// Panics unless every value that `schema` describes has one plain type.
#[cfg(test)]
pub(crate) fn assert_schema_is_flat(schema: &Value, location: &str) {
    assert!(schema["type"].is_string(), "{location} has no plain type: {schema}");
    if schema["type"] == "array" {
        assert_schema_is_flat(&schema["items"], location);
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        assert_schema_is_flat(field, &format!("{location}.{name}"));
    }
}
