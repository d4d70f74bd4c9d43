//! The edits that controllers make to settings before they use them.

use serde_json::{Value, json};

use crate::k8s::Lookup;

/// A JSON merge patch: maps merge, null removes a key, and anything else replaces what was there.
pub fn merge_patch(target: &mut Value, patch: &Value) {
    let Value::Object(patch) = patch else {
        *target = patch.clone();
        return;
    };
    if !target.is_object() {
        *target = json!({});
    }
    let Value::Object(map) = target else { return };
    for (key, value) in patch {
        match value {
            Value::Null => drop(map.shift_remove(key)),
            _ => merge_patch(map.entry(key).or_insert(Value::Null), value),
        }
    }
}

/// Adds to the list under a key of a map. With nothing to add, the map stays as it is.
pub fn append(map: &mut Value, key: &str, items: impl IntoIterator<Item = Value>) {
    let items: Vec<Value> = items.into_iter().collect();
    if !items.is_empty() {
        map[key] = [map[key].items(), &items].concat().into();
    }
}
