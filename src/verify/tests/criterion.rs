use serde_json::{Value, json};

use super::*;

fn parse_criterion(value: Value) -> Result<Criterion, String> {
    serde_json::from_value(value).map_err(|error| error.to_string())
}

#[test]
fn schema_is_one_flat_object() {
    let schema = schemars::SchemaGenerator::default().subschema_for::<Criterion>();
    let kinds = ["present", "absent", "exists", "kanban", "structure", "command"];
    let expected = json!({
        "type": "object",
        "properties": {
            "kind": { "type": "string", "enum": kinds },
            "file": { "type": "string" },
            "text": { "type": "string" },
            "card": { "type": "string" },
            "list": { "type": "string" },
            "done": { "type": "boolean" },
            "command": { "type": "string" },
            "known_failures": { "type": "array", "items": { "type": "string" } },
        },
        "required": ["kind"],
    });
    assert_eq!(schema.to_value(), expected);
}

#[test]
fn every_kind_round_trips_through_json() {
    for value in [
        json!({ "kind": "present", "file": "a", "text": "b" }),
        json!({ "kind": "absent", "file": "a", "text": "" }),
        json!({ "kind": "exists", "file": "a" }),
        json!({ "kind": "kanban", "file": "a", "card": "b", "list": "c", "done": false }),
        json!({ "kind": "structure", "file": "a" }),
        json!({ "kind": "command", "command": "a" }),
    ] {
        assert_eq!(json!(parse_criterion(value.clone()).unwrap()), value);
    }
}

#[test]
fn invalid_field_is_rejected_by_name() {
    for (value, expected) in [
        (
            json!({ "kind": "exists", "file": "a", "text": "b" }),
            "a criterion of kind `exists` has no field `text`",
        ),
        (
            json!({ "kind": "command", "command": "a", "exit_code": 0 }),
            "a criterion of kind `command` has no field `exit_code`",
        ),
        (
            json!({ "kind": "absent", "file": "a", "text": "b", "regex": true }),
            "a criterion of kind `absent` has no field `regex`",
        ),
        (json!({ "kind": "present", "file": "a" }), "missing field `text`"),
        (json!({ "kind": "exists", "file": ["a"] }), "`file`: invalid type"),
        (json!({ "kind": "gone", "file": "a" }), "`kind`: unknown variant `gone`"),
    ] {
        let error = parse_criterion(value).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn inapplicable_field_is_ignored_if_null_false_or_empty() {
    for unset in [json!(null), json!(false), json!(""), json!([]), json!({})] {
        let value = json!({ "kind": "command", "command": "a", "file": unset, "unknown": unset });
        assert_eq!(parse_criterion(value), Ok(create_command_criterion("a")));
    }
}
