//! A structure-aware mutator for JSON Lines inputs. Most byte-level mutations produce invalid
//! JSON, so it usually mutates the parsed values instead.

use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Parses each line of `text` as a `T`, skipping invalid lines.
pub fn parse_lines<T: DeserializeOwned>(text: &str) -> impl Iterator<Item = T> {
    text.lines().filter_map(|line| serde_json::from_str(line).ok())
}

/// Mutates `data[..size]` in place and returns the new size, which is at most `max_size`.
pub fn mutate_input(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    if rng.u8(..5) == 0 {
        return fuzzer_mutate(data, size, max_size);
    }
    let mut root: Value = parse_lines::<Value>(&String::from_utf8_lossy(&data[..size])).collect();
    let mut pointers = vec![String::new()];
    collect_pointers(&root, "", &mut pointers);
    let pointer = if rng.u8(..4) == 0 { "" } else { rng.choice(&pointers).unwrap() };
    let replacement = if !pointer.is_empty() && rng.bool() {
        choose_with_same_key(&pointers, pointer, &mut rng)
            .and_then(|source| root.pointer(source).cloned())
    } else {
        None
    };
    match (root.pointer_mut(pointer), replacement) {
        (Some(value), Some(replacement)) => *value = replacement,
        (Some(value), None) => mutate_value(value, &mut rng),
        (None, _) => {}
    }
    let values = root.as_array().into_iter().flatten();
    let text: String = values.map(|value| format!("{value}\n")).collect();
    if text.is_empty() || text.len() > max_size {
        return fuzzer_mutate(data, size, max_size);
    }
    data[..text.len()].copy_from_slice(text.as_bytes());
    text.len()
}

/// Appends to `pointers` the JSON pointer of every descendant of `value`, which is at `prefix`.
fn collect_pointers(value: &Value, prefix: &str, pointers: &mut Vec<String>) {
    let items = value.as_array().into_iter().flatten().enumerate();
    let items = items.map(|(index, item)| (format!("{prefix}/{index}"), item));
    let fields = value.as_object().into_iter().flatten();
    let fields = fields.map(|(key, field)| (format!("{prefix}/{key}"), field));
    for (pointer, child) in items.chain(fields) {
        collect_pointers(child, &pointer, pointers);
        pointers.push(pointer);
    }
}

/// Chooses one of `pointers` with the same last segment as `pointer`, and so probably its type.
fn choose_with_same_key<'a>(
    pointers: &'a [String],
    pointer: &str,
    rng: &mut Rng,
) -> Option<&'a String> {
    let key = pointer.rsplit('/').next();
    rng.choice(Vec::from_iter(pointers.iter().filter(|other| other.rsplit('/').next() == key)))
}

fn mutate_value(value: &mut Value, rng: &mut Rng) {
    match value {
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(_) => {
            *value = rng.choice([0, 1, 2, 3, 1000, u32::MAX.into(), u64::MAX]).into();
        }
        Value::String(text) => {
            let max_size = text.len() + 32;
            let mut bytes = text.clone().into_bytes();
            bytes.resize(max_size, 0);
            let size = fuzzer_mutate(&mut bytes, text.len(), max_size);
            *text = String::from_utf8_lossy(&bytes[..size]).into_owned();
        }
        Value::Array(items) if !items.is_empty() => {
            let source_index = rng.usize(..items.len());
            let target_index = rng.usize(..items.len());
            match rng.u8(..3) {
                0 => items.insert(target_index, items[source_index].clone()),
                1 => items.swap(source_index, target_index),
                _ => drop(items.remove(source_index)),
            }
        }
        Value::Object(fields) => fields.retain(|_, _| rng.u8(..4) > 0),
        _ => *value = Value::Null,
    }
}
