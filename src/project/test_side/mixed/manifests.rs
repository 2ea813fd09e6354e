//! Exchanges the test configuration of two revisions of a TOML or JSON manifest.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::project::names::{has_any_word, has_check_word};
use crate::project::shell_words::{list_invocations, runs_tests};

const CARGO_TEST_KEYS: &[&str] = &[
    "test",
    "package.autotests",
    "lib.test",
    "lib.doctest",
    "lib.harness",
    "bin.*.test",
    "bin.*.harness",
    "example.*.test",
    "profile.test",
    "workspace.default-members",
];
const CARGO_DEPENDENCY_KEYS: &[&str] = &["dev-dependencies", "target.*.dev-dependencies"];
const PACKAGE_TEST_KEYS: &[&str] = &[
    "jest",
    "vitest",
    "mocha",
    "ava",
    "tap",
    "jasmine",
    "nyc",
    "c8",
    "test",
    "tasks.test",
    "autoload-dev",
];

/// How the value at a key is combined.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Policy {
    /// The value of the tests' revision replaces that of the source's.
    Replace,
    /// The entries of the tests' revision replace or join those of the source's.
    Extend,
    /// The entries of the tests' revision join those of the source's, and replace none.
    AddMissing,
}

type Rule<'a> = (Vec<&'a str>, Policy);

fn list_rules<'a>(dotted_keys: &[&'a str], policy: Policy) -> Vec<Rule<'a>> {
    dotted_keys.iter().map(|key| (key.split('.').collect(), policy)).collect()
}

pub(super) fn combine_cargo_manifests(texts: [&str; 2]) -> Option<String> {
    // A new or deleted manifest is a whole package.
    if texts[1].is_empty() {
        return Some(texts[0].to_owned());
    }
    let mut rules = list_rules(CARGO_TEST_KEYS, Policy::Replace);
    rules.extend(list_rules(CARGO_DEPENDENCY_KEYS, Policy::Extend));
    apply_toml_rules(texts, &rules)
}

/// Returns the Cargo manifest `source` with the `[workspace.dependencies]` that only `tests` has.
pub(crate) fn add_workspace_dependencies(source: &str, tests: &str) -> Option<String> {
    apply_toml_rules([source, tests], &list_rules(&["workspace.dependencies"], Policy::AddMissing))
}

pub(super) fn combine_toml(texts: [&str; 2], test_keys: &[&str]) -> Option<String> {
    apply_toml_rules(texts, &list_rules(test_keys, Policy::Replace))
}

fn apply_toml_rules(texts: [&str; 2], rules: &[Rule]) -> Option<String> {
    let [source, tests] = texts.map(|text| toml::from_str(text).ok());
    apply_rules(texts, &[source?, tests?], rules, |value| toml::to_string(value).ok())
}

pub(super) fn combine_package_manifests(texts: [&str; 2]) -> Option<String> {
    let [source, tests] =
        texts.map(|text| serde_json::from_str(if text.is_empty() { "{}" } else { text }).ok());
    let values = [source?, tests?];
    let mut rules = list_rules(PACKAGE_TEST_KEYS, Policy::Replace);
    let scripts = values.iter().flat_map(list_test_scripts);
    rules.extend(scripts.map(|name| (vec!["scripts", name], Policy::Replace)));
    apply_rules(texts, &values, &rules, |value| serde_json::to_string_pretty(value).ok())
}

/// Lists the scripts that check the package, and those that they run other than to build it.
fn list_test_scripts(manifest: &Value) -> BTreeSet<&str> {
    let Some(scripts) = manifest["scripts"].as_object() else { return BTreeSet::new() };
    let is_check = |(name, script): &(&String, &Value)| {
        has_check_word(name) || script.as_str().is_some_and(runs_tests)
    };
    let mut pending = Vec::from_iter(scripts.iter().filter(is_check));
    let mut names = BTreeSet::new();
    while let Some((name, script)) = pending.pop() {
        if names.insert(name.as_str()) {
            let invocations = list_invocations(script.as_str().unwrap_or_default());
            let words = invocations.iter().flat_map(|invocation| &invocation.arguments);
            let words = words.filter(|word| !has_any_word(word, &["build", "compile", "start"]));
            pending.extend(words.filter_map(|word| scripts.get_key_value(word)));
        }
    }
    names
}

/// Combines the `values` of the two `texts`. If the result equals one of them, returns its text.
fn apply_rules(
    texts: [&str; 2],
    values: &[Value; 2],
    rules: &[Rule],
    serialize: impl Fn(&Value) -> Option<String>,
) -> Option<String> {
    let [source, tests] = values;
    let mut combined = source.clone();
    for (keys, policy) in rules {
        copy_value(&mut combined, tests, keys, *policy);
    }
    match values.iter().position(|value| *value == combined) {
        Some(index) => Some(texts[index].to_owned()),
        None => serialize(&combined),
    }
}

/// Copies the value at `keys` from `origin` into `target`. The key `*` stands for each entry of a
/// table, and for each element of an array, which is matched by its `name`.
fn copy_value(target: &mut Value, origin: &Value, keys: &[&str], policy: Policy) {
    match (target, keys) {
        (Value::Array(elements), ["*", rest @ ..]) => {
            for element in elements {
                let mut others = origin.as_array().into_iter().flatten();
                let other = others.find(|other| other["name"] == element["name"]);
                copy_value(element, other.unwrap_or(&Value::Null), rest, policy);
            }
        }
        (Value::Object(table), ["*", rest @ ..]) => {
            let other_keys = origin.as_object().into_iter().flat_map(Map::keys);
            for key in BTreeSet::from_iter(table.keys().chain(other_keys).cloned()) {
                copy_entry(table, origin, &key, rest, policy);
            }
        }
        (Value::Object(table), [key, rest @ ..]) => copy_entry(table, origin, key, rest, policy),
        (Value::Object(table), []) => {
            for (key, value) in origin.as_object().into_iter().flatten() {
                if policy == Policy::Extend || !table.contains_key(key) {
                    table.insert(key.clone(), value.clone());
                }
            }
        }
        _ => {}
    }
}

fn copy_entry(
    table: &mut Map<String, Value>,
    origin: &Value,
    key: &str,
    rest: &[&str],
    policy: Policy,
) {
    if rest.is_empty() && policy == Policy::Replace {
        match origin.get(key) {
            Some(value) => table.insert(key.to_owned(), value.clone()),
            None => table.shift_remove(key),
        };
        return;
    }
    let is_empty = |value: &Value| value.as_object().is_some_and(Map::is_empty);
    let was_empty = table.get(key).is_some_and(is_empty);
    let entry = table.entry(key).or_insert(Value::Object(Map::new()));
    copy_value(entry, &origin[key], rest, policy);
    if is_empty(entry) && !was_empty {
        table.shift_remove(key);
    }
}
