//! Describes an internally tagged enum as one JSON object, since not every server supports `oneOf`.

use schemars::transform::Transform;
use schemars::{Schema, json_schema};
use serde_json::{Map, Value, json};

/// Replaces the derived `oneOf` with one object that has the fields of all variants, by type only.
/// The tool's description explains the fields.
pub(crate) struct FlattenVariants {
    /// The name of the field that selects the variant.
    pub tag: &'static str,
}

impl Transform for FlattenVariants {
    fn transform(&mut self, schema: &mut Schema) {
        let variants = schema.get("oneOf").and_then(Value::as_array).into_iter().flatten();
        let variant_fields = variants.filter_map(|variant| variant["properties"].as_object());
        let tags: Vec<_> = variant_fields
            .clone()
            .filter_map(|fields| fields.get(self.tag)?.get("const"))
            .collect();
        let mut properties = Map::new();
        properties.insert(self.tag.into(), json!({ "type": "string", "enum": tags }));
        for (name, field) in variant_fields.flatten() {
            properties.entry(name).or_insert_with(|| extract_type(field));
        }
        *schema =
            json_schema!({ "type": "object", "properties": properties, "required": [self.tag] });
    }
}

/// Keeps the keywords of `field` that state its type. Some servers require `items` in an array.
fn extract_type(field: &Value) -> Value {
    let read_keyword = |keyword: &str| Some((keyword.to_owned(), field.get(keyword)?.clone()));
    Value::Object(["type", "items"].into_iter().filter_map(read_keyword).collect())
}
