//! Converting an arbitrary JSON schema into one that model servers accept for a tool.

use serde_json::{Map, Value, json};

type Schema = Map<String, Value>;

/// OpenAI and Anthropic reject these keywords at the root of a tool's schema.
const COMPOSITION_KEYWORDS: [&str; 4] = ["$ref", "allOf", "anyOf", "oneOf"];

/// References can be cyclic or expand exponentially. A subschema beyond either limit becomes `{}`.
const MAX_DEPTH: usize = 12;
const MAX_SCHEMAS: usize = 2000;

/// Makes the root of `schema` a plain object schema. Unless the root is a composition, the
/// subschemas are unchanged.
pub(crate) fn normalize_schema_root(mut schema: Schema) -> Value {
    if COMPOSITION_KEYWORDS.iter().any(|&keyword| schema.contains_key(keyword)) {
        schema = SchemaSimplifier::simplify_root(&schema.into());
    }
    for keyword in ["$schema", "enum", "not"] {
        schema.shift_remove(keyword);
    }
    schema.insert("type".into(), "object".into());
    schema.entry("properties").or_insert(json!({}));
    schema.into()
}

/// Inlines references, merges compositions and drops the keywords that some server rejects. The
/// result can accept more values than `schema`, which the tool still validates against.
pub(super) fn simplify_schema(schema: &Value) -> Value {
    SchemaSimplifier::simplify_root(schema).into()
}

struct SchemaSimplifier<'a> {
    root: &'a Value,
    remaining_schemas: usize,
}

impl<'a> SchemaSimplifier<'a> {
    fn simplify_root(root: &'a Value) -> Schema {
        Self { root, remaining_schemas: MAX_SCHEMAS }.simplify_value_schema(root, MAX_DEPTH)
    }

    /// Simplifies the complete schema of one value, and repairs what merging left inconsistent.
    fn simplify_value_schema(&mut self, schema: &Value, remaining_depth: usize) -> Schema {
        let mut simplified = self.simplify_subschema(schema, remaining_depth);
        if simplified.get("type").is_some_and(|name| name == "array") {
            simplified.entry("items").or_insert(json!({}));
        }
        if let Some(Value::Array(mut names)) = simplified.shift_remove("required") {
            let properties = simplified.get("properties").unwrap_or_default();
            names.retain(|name| name.as_str().is_some_and(|name| properties.get(name).is_some()));
            if !names.is_empty() {
                simplified.insert("required".into(), names.into());
            }
        }
        simplified
    }

    fn simplify_subschema(&mut self, schema: &Value, remaining_depth: usize) -> Schema {
        if remaining_depth == 0 || self.remaining_schemas == 0 {
            return Schema::new();
        }
        self.remaining_schemas -= 1;
        let child_depth = remaining_depth - 1;
        let keywords = schema.as_object().into_iter().flatten();
        let mut simplified: Schema = keywords
            .filter_map(|(keyword, value)| self.simplify_keyword(keyword, value, child_depth))
            .collect();

        let root = self.root;
        let reference =
            schema["$ref"].as_str().and_then(|uri| root.pointer(uri.strip_prefix('#')?));
        for part in reference.into_iter().chain(list_elements(&schema["allOf"])) {
            let part = self.simplify_subschema(part, child_depth);
            merge_schema(&mut simplified, part, Composition::Intersection);
        }
        for keyword in ["anyOf", "oneOf"] {
            let union = list_elements(&schema[keyword])
                .filter(|alternative| alternative["type"] != "null")
                .map(|alternative| self.simplify_subschema(alternative, child_depth))
                .reduce(|mut union, alternative| {
                    merge_schema(&mut union, alternative, Composition::Union);
                    union
                });
            merge_schema(&mut simplified, union.unwrap_or_default(), Composition::Intersection);
        }
        simplified
    }

    /// Returns the entry that replaces `keyword`, if any.
    fn simplify_keyword(
        &mut self,
        keyword: &str,
        value: &Value,
        remaining_depth: usize,
    ) -> Option<(String, Value)> {
        let mut simplify =
            |schema| Value::from(self.simplify_value_schema(schema, remaining_depth));
        let value = match (keyword, value) {
            ("properties", Value::Object(properties)) => {
                properties.iter().map(|(name, schema)| (name.clone(), simplify(schema))).collect()
            }
            ("items", _) => simplify(value),
            ("type", Value::Array(names)) => names.iter().find(|name| *name != "null")?.clone(),
            ("const", Value::String(_)) => return Some(("enum".into(), json!([value]))),
            ("enum", Value::Array(variants)) => {
                let variants = variants.iter().filter(|variant| !variant.is_null());
                // Gemini allows only strings.
                variants.map(|variant| variant.as_str().map(Value::from)).collect::<Option<_>>()?
            }
            (_, Value::Null) => return None,
            ("type" | "description" | "required" | "default" | "minimum" | "maximum", _) => {
                value.clone()
            }
            _ => return None,
        };
        Some((keyword.to_owned(), value))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Composition {
    Intersection,
    Union,
}

/// Merges `source` into `target`. Where they conflict, as in their type, `target` is kept.
fn merge_schema(target: &mut Schema, source: Schema, composition: Composition) {
    if composition == Composition::Union {
        if target.get("type").zip(source.get("type")).is_some_and(|(left, right)| left != right) {
            return;
        }
        // A constraint holds for a union only if both alternatives have it.
        target.retain(|keyword, _| !is_constraint(keyword) || source.contains_key(keyword));
    }
    for (keyword, value) in source {
        match (keyword.as_str(), target.get_mut(&keyword), value) {
            ("properties", Some(Value::Object(properties)), Value::Object(new_properties)) => {
                merge_properties(properties, new_properties, composition);
            }
            ("required", Some(Value::Array(names)), Value::Array(other_names)) => match composition
            {
                Composition::Intersection => extend_unique(names, other_names),
                Composition::Union => names.retain(|name| other_names.contains(name)),
            },
            ("enum", Some(Value::Array(variants)), Value::Array(others)) => match composition {
                Composition::Intersection => variants.retain(|variant| others.contains(variant)),
                Composition::Union => extend_unique(variants, others),
            },
            (_, None, value)
                if composition == Composition::Intersection || !is_constraint(&keyword) =>
            {
                target.insert(keyword, value);
            }
            _ => {}
        }
    }
}

fn merge_properties(target: &mut Schema, source: Schema, composition: Composition) {
    for (name, schema) in source {
        match (target.get_mut(&name), schema) {
            (Some(Value::Object(existing)), Value::Object(schema)) => {
                merge_schema(existing, schema, composition);
            }
            (_, schema) => drop(target.insert(name, schema)),
        }
    }
}

fn is_constraint(keyword: &str) -> bool {
    matches!(keyword, "required" | "enum" | "minimum" | "maximum")
}

fn extend_unique(values: &mut Vec<Value>, mut new_values: Vec<Value>) {
    new_values.retain(|value| !values.contains(value));
    values.append(&mut new_values);
}

fn list_elements(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_variant(kind: &str, field: &str) -> Value {
        json!({
            "type": "object",
            "properties": { "kind": { "const": kind }, field: { "type": "string" } },
            "required": ["kind", field],
        })
    }

    #[test]
    fn compositions_are_merged_into_one_schema() {
        let page = build_variant("page", "page_id");
        let table = build_variant("table", "table_id");
        let title = json!({ "properties": { "title": {} }, "required": ["title"] });
        let due_date = json!({ "properties": { "due": {} }, "required": ["due"] });
        for (schema, expected) in [
            (
                json!({ "oneOf": [page, table] }),
                json!({
                    "type": "object",
                    "properties": {
                        "kind": { "enum": ["page", "table"] },
                        "page_id": { "type": "string" },
                        "table_id": { "type": "string" },
                    },
                    "required": ["kind"],
                }),
            ),
            (
                json!({ "allOf": [title, due_date] }),
                json!({ "properties": { "title": {}, "due": {} }, "required": ["title", "due"] }),
            ),
            (
                json!({ "anyOf": [{ "type": "null" }, { "type": "string" }, { "type": "array" }] }),
                json!({ "type": "string" }),
            ),
            (
                json!({ "anyOf": [{ "type": "string", "enum": ["auto"] }, { "type": "string" }] }),
                json!({ "type": "string" }),
            ),
            (
                json!({ "type": ["array", "null"], "format": "set", "required": ["missing"] }),
                json!({ "type": "array", "items": {} }),
            ),
        ] {
            assert_eq!(simplify_schema(&schema), expected, "{schema}");
        }
    }

    #[test]
    fn cyclic_references_are_inlined_to_a_bounded_size() {
        let children: Schema =
            (0..30).map(|index| (format!("child_{index}"), json!({ "$ref": "#" }))).collect();
        let simplified = simplify_schema(&json!({ "type": "object", "properties": children }));
        assert_eq!(simplified["properties"]["child_0"]["type"], "object");
        let text = simplified.to_string();
        assert!(!text.contains('$') && text.len() < 200_000, "{} bytes", text.len());
    }

    #[test]
    fn only_a_root_composition_is_rewritten() {
        let normalize = |schema: &Value| normalize_schema_root(schema.as_object().unwrap().clone());
        let nested = json!({
            "type": "object",
            "properties": { "parent": { "anyOf": [{ "$ref": "#/$defs/id" }, { "type": "null" }] } },
            "$defs": { "id": { "type": "string", "pattern": "^[a-f]+$" } },
        });
        assert_eq!(normalize(&nested), nested);
        let root_union = json!({
            "properties": { "id": {}, "name": {} },
            "anyOf": [{ "required": ["id"] }, { "required": ["name"] }],
        });
        let expected = json!({ "type": "object", "properties": { "id": {}, "name": {} } });
        assert_eq!(normalize(&root_union), expected);
    }
}
