//! The operations that the model can propose in a batch, and their JSON form.

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::flat_schema::FlattenVariants;
use crate::stored_json;
use crate::text_format::{join_truncated, truncate_line};

/// One element of `changes` in a `propose_changes` call. Paths are as the model wrote them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
// `remote = "Self"` derives inherent functions, which the `Deserialize` impl below wraps.
#[serde(remote = "Self", tag = "op", rename_all = "snake_case")]
#[schemars(rename = "Operation", inline, transform = FlattenVariants { tag: "op" })]
pub enum Operation {
    /// Replaces `old` in one file. It must occur exactly once unless `all` is set.
    Edit {
        path: String,
        old: String,
        new: String,
        #[serde(default)]
        all: bool,
    },
    /// Creates or overwrites a file.
    Write { path: String, content: String },
    /// Adds `content` at the end of an existing file.
    Append { path: String, content: String },
    /// Deletes a file or symlink.
    Delete { path: String },
    /// Renames a file or directory, and rewrites the references that this would break.
    Move { path: String, to: String },
    /// Changes the text of the heading `old` in one note, and rewrites the references to it.
    RenameHeading { path: String, old: String, new: String },
    /// Replaces every occurrence of `old` in the files that both `path` and `glob` select.
    ReplaceAll {
        /// A file or directory. Empty selects the whole workspace.
        #[serde(default)]
        path: String,
        old: String,
        new: String,
        /// Empty selects every file.
        #[serde(default)]
        glob: String,
    },
    /// Moves a kanban card to `list`, or adds it there.
    Card {
        path: String,
        card: String,
        list: String,
        #[serde(default)]
        done: bool,
    },
}

/// Rejects a field that the operation does not have, because ignoring it could widen the change.
/// A null, false or empty value is accepted: some servers make the model fill in every field.
impl<'de> Deserialize<'de> for Operation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut fields = Map::deserialize(deserializer)?;
        fields.retain(|_, value| !value.is_null());
        parse_operation(&fields).map_err(D::Error::custom)
    }
}

fn parse_operation(fields: &Map<String, Value>) -> serde_json::Result<Operation> {
    let operation = Operation::deserialize(fields)?;
    let canonical = Operation::serialize(&operation, serde_json::value::Serializer)?;
    let unexpected_field = fields
        .iter()
        .find(|(name, value)| canonical.get(name).is_none() && !stored_json::is_empty(value));
    let Some((name, _)) = unexpected_field else { return Ok(operation) };
    let field_names = canonical.as_object().into_iter().flat_map(Map::keys);
    Err(serde_json::Error::custom(format_args!(
        "`{}` is not a field of op {}, whose fields are: {}",
        truncate_line(name, 60),
        canonical["op"],
        join_truncated(field_names.filter(|name| *name != "op"), 10),
    )))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse_json(value: Value) -> Result<Operation, String> {
        serde_json::from_value(value).map_err(|error| error.to_string())
    }

    #[test]
    fn unknown_or_inapplicable_field_is_rejected_by_name() {
        let cases = [
            (json!({"op": "replace_all", "old": "a", "new": "b", "file": "x"}), "`file`"),
            (json!({"op": "write", "path": "a", "content": "", "append": true}), "`append`"),
            (json!({"op": "edit", "path": "a", "old": "a", "new": "b", "line": 0}), "`line`"),
            (json!({"op": "move", "path": "a", "to": "b", "content": "c"}), "`content`"),
        ];
        for (value, expected) in cases {
            let error = parse_json(value).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
        assert_eq!(
            parse_json(json!({"op": "delete", "path": "a", "old": "one line"})).unwrap_err(),
            r#"`old` is not a field of op "delete", whose fields are: path"#
        );
    }

    #[test]
    fn null_false_and_empty_fields_are_accepted() {
        let value = json!({
            "op": "edit", "path": "a", "old": "b", "new": "", "all": null,
            "content": "", "to": null, "done": false, "tags": [], "options": {},
        });
        let expected =
            Operation::Edit { path: "a".into(), old: "b".into(), new: String::new(), all: false };
        assert_eq!(parse_json(value), Ok(expected));
    }

    #[test]
    fn null_required_field_is_not_treated_as_empty() {
        let error = parse_json(json!({"op": "write", "path": "a", "content": null})).unwrap_err();
        assert_eq!(error, "missing field `content`");
    }

    #[test]
    fn schema_is_one_flat_inline_object() {
        let schema = schemars::schema_for!(Vec<Operation>).to_value();
        let string = json!({"type": "string"});
        let boolean = json!({"type": "boolean"});
        let tags =
            ["edit", "write", "append", "delete", "move", "rename_heading", "replace_all", "card"];
        let expected = json!({
            "type": "object",
            "properties": {
                "op": {"type": "string", "enum": tags},
                "path": string, "old": string, "new": string, "all": boolean, "content": string,
                "to": string, "glob": string, "card": string, "list": string, "done": boolean,
            },
            "required": ["op"],
        });
        // Comparing the text also compares the order of the properties.
        assert_eq!(schema["items"].to_string(), expected.to_string());
    }
}
