//! Finds the enum variants that a set of JSON samples does not contain.
//!
//! No list of enums is maintained by hand. Each string and object key of a sample is replaced by
//! [`PROBE`] in turn. If it was an enum tag, the derived `Deserialize` fails with an error that
//! lists every variant of that enum.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const PROBE: &str = "?";

#[derive(Default)]
pub(crate) struct VariantCoverage {
    /// Maps the tags that an enum declares to the tags found in samples.
    enums: BTreeMap<Vec<String>, BTreeSet<String>>,
    /// Maps the name of each enum used with `#[serde(flatten)]` to its declared tags.
    flattened_enums: BTreeMap<&'static str, Vec<String>>,
}

impl VariantCoverage {
    /// Registers an enum used with `#[serde(flatten)]`, whose errors do not list its variants.
    pub(crate) fn register_flattened_enum<T: DeserializeOwned>(&mut self) {
        let name = std::any::type_name::<T>().rsplit("::").next().unwrap();
        let error = T::deserialize(json!(PROBE)).err().unwrap();
        self.flattened_enums.insert(name, self.parse_declared_tags(&error.to_string()).unwrap());
    }

    /// Marks every variant in `sample`, the JSON form of a `T`, as covered.
    pub(crate) fn add_sample<T: Serialize + DeserializeOwned>(&mut self, sample: &Value) {
        for (index, tag) in list_strings(sample).into_iter().enumerate() {
            let Err(error) = T::deserialize(replace_string(sample, index, PROBE)) else { continue };
            let Some(declared_tags) = self.parse_declared_tags(&error.to_string()) else {
                continue;
            };
            // An alias is accepted but never written, so it needs no sample.
            let is_alias = |candidate: &&String| {
                let input = replace_string(sample, index, candidate);
                T::deserialize(&input).is_ok_and(|value| {
                    let output = serde_json::to_value(value).unwrap();
                    !list_strings(&output).contains(candidate)
                })
            };
            let aliases = declared_tags.iter().filter(is_alias).cloned();
            self.enums.entry(declared_tags.clone()).or_default().extend(aliases.chain([tag]));
        }
    }

    /// Returns the tags that no sample contains, for every enum that a sample contains.
    pub(crate) fn list_missing_variants(&self) -> Vec<&str> {
        let missing = self.enums.iter().flat_map(|(declared_tags, covered_tags)| {
            declared_tags.iter().filter(|tag| !covered_tags.contains(*tag))
        });
        missing.map(String::as_str).collect()
    }

    /// Returns the enum's tags if `error` reports an unknown variant.
    fn parse_declared_tags(&self, error: &str) -> Option<Vec<String>> {
        if let Some(remainder) = error.strip_prefix("no variant of enum ") {
            let name = remainder.split(' ').next()?;
            let tags = self.flattened_enums.get(name);
            return Some(tags.unwrap_or_else(|| panic!("register flattened enum {name}")).clone());
        }
        let expected = error.strip_prefix(&format!("unknown variant `{PROBE}`"))?;
        Some(expected.split('`').skip(1).step_by(2).map(str::to_owned).collect())
    }
}

/// Returns every string and object key of `value`, in document order.
fn list_strings(value: &Value) -> Vec<String> {
    let mut strings = Vec::new();
    map_strings(value, &mut |string| strings.push_mut(string.to_owned()).clone());
    strings
}

/// Replaces the string that has position `index` in the result of [`list_strings`].
fn replace_string(value: &Value, index: usize, replacement: &str) -> Value {
    let mut positions = 0..;
    map_strings(value, &mut |string| {
        if positions.next() == Some(index) { replacement } else { string }.to_owned()
    })
}

fn map_strings(value: &Value, map: &mut impl FnMut(&str) -> String) -> Value {
    match value {
        Value::String(string) => map(string).into(),
        Value::Array(items) => items.iter().map(|item| map_strings(item, map)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (map(key), map_strings(field, map))).collect()
        }
        _ => value.clone(),
    }
}

#[test]
fn missing_variants_are_found_in_every_enum_representation() {
    #[derive(Serialize, serde::Deserialize)]
    enum External {
        Covered,
        MissingUnit,
        MissingNewtype(u8),
    }
    #[derive(Serialize, serde::Deserialize)]
    #[serde(tag = "kind")]
    enum Internal {
        #[serde(alias = "Alias")]
        Covered,
        MissingInternal,
    }
    #[derive(Serialize, serde::Deserialize)]
    enum Flattened {
        Covered(External),
        MissingFlattened(u8),
    }
    #[derive(Serialize, serde::Deserialize)]
    struct Sample {
        internal: Internal,
        #[serde(flatten)]
        flattened: Flattened,
    }

    let mut coverage = VariantCoverage::default();
    coverage.register_flattened_enum::<Flattened>();
    coverage.add_sample::<Sample>(&json!({"internal": {"kind": "Covered"}, "Covered": "Covered"}));
    assert_eq!(
        coverage.list_missing_variants(),
        ["MissingInternal", "MissingFlattened", "MissingUnit", "MissingNewtype"]
    );
}
