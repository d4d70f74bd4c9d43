//! Tells what a change does to a render from what is new at every render, such as a password.

use serde_json::Value;

use crate::k8s::Lookup;

const RANDOM: &str = "(new at every render)";

/// Whether `other` differs from `first` in more than what is random. `again` is a second render like `first`.
pub fn differs(first: &Value, again: &Value, other: &Value) -> bool {
    let mut ours = first.clone();
    let mut theirs = other.clone();
    remove_random(first, again, &mut [&mut ours, &mut theirs]);
    ours != theirs
}

/// Wherever two renders of one release differ, gives both sides the same text.
pub fn remove_random(first: &Value, again: &Value, sides: &mut [&mut Value]) {
    if first == again {
        return;
    }
    match (first, again) {
        (Value::Object(map), Value::Object(other)) if map.keys().eq(other.keys()) => {
            for (key, value) in map {
                let mut below: Vec<_> = sides.iter_mut().filter_map(|side| side.get_mut(key)).collect();
                remove_random(value, &other[key], &mut below);
            }
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            for (index, (item, other)) in items.iter().zip(others).enumerate() {
                // Another side may have more items before this one, so a named item is found by its name.
                let name = item["name"].as_str().filter(|name| other["name"] == *name);
                let mut below = Vec::new();
                for list in sides.iter_mut().filter_map(|side| side.as_array_mut()) {
                    below.extend(match name {
                        Some(name) => list.iter_mut().find(|item| item["name"] == name),
                        None => list.get_mut(index),
                    });
                }
                remove_random(item, other, &mut below);
            }
        }
        // One random line must not hide the rest of a configuration file.
        (Value::String(text), Value::String(other)) if text.contains('\n') && !text.contains("-----BEGIN") => {
            let random = text.lines().zip(other.lines()).filter(|(line, other)| line != other);
            let keys: Vec<&str> = random.map(|(line, _)| key_of(line)).collect();
            for side in sides.iter_mut().filter(|side| side.is_string()) {
                let steady = |line: &str| match keys.contains(&key_of(line)) {
                    true => format!("{} {RANDOM}\n", key_of(line)),
                    false => format!("{line}\n"),
                };
                **side = side.text().lines().map(steady).collect::<String>().into();
            }
        }
        _ => sides.iter_mut().for_each(|side| **side = RANDOM.into()),
    }
}

/// Up to and with the first `:` or `=`.
fn key_of(line: &str) -> &str {
    line.find([':', '=']).map_or("", |end| &line[..=end])
}
