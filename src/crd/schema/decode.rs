//! What the API server does to a resource before it validates it.

use serde_json::Value;

use super::Violations;
use super::node::{Node, RESOURCE_FIELDS};
use crate::k8s::trail::Trail;

/// Removes the fields that the schema does not know, and says which they were.
pub fn prune(schema: &Value, value: &mut Value, at: &Trail<'_>, is_resource: bool, found: &mut Violations) {
    let node = Node::read(schema);
    prune_below(Node { embedded: node.embedded || is_resource, ..node }, value, at, found);
}

fn prune_below(node: Node<'_>, value: &mut Value, at: &Trail<'_>, found: &mut Violations) {
    match value {
        // A map where none belongs is a wrong type, and its keys are beside the point.
        Value::Object(_) if !matches!(node.type_name, "" | "object") || node.int_or_string => {}
        Value::Object(map) => map.retain(|key, value| {
            if node.embedded && RESOURCE_FIELDS.contains(&key.as_str()) {
                return true;
            }
            match node.property(key).or(node.additional) {
                Some(schema) => prune_below(Node::read(schema), value, &at.key(key), found),
                None if node.preserves_unknown => {}
                None => {
                    found.unknown(&at.key(key), node.properties().map(|(name, _)| name));
                    return false;
                }
            }
            true
        }),
        Value::Array(items) if matches!(node.type_name, "" | "array") => {
            let item = node.items.map(Node::read).unwrap_or_default();
            let item = Node { preserves_unknown: item.preserves_unknown || node.preserves_unknown, ..item };
            for (index, value) in items.iter_mut().enumerate() {
                prune_below(item, value, &at.index(index), found);
            }
        }
        _ => {}
    }
}

/// Gives absent fields their defaults. A null that the schema does not allow counts as absent.
pub fn fill_defaults(schema: &Value, value: &mut Value) {
    let node = Node::read(schema);
    if let Some(default) = node.default.filter(|_| value.is_null() && !node.nullable) {
        *value = default.clone();
    }
    match value {
        Value::Object(map) => {
            for (name, property) in node.properties().filter(|(_, property)| !property["default"].is_null()) {
                map.entry(name).or_insert_with(|| property["default"].clone());
            }
            map.retain(|key, value| {
                let Some(schema) = node.field(key) else { return true };
                fill_defaults(schema, value);
                !value.is_null() || schema["nullable"] == true
            });
        }
        Value::Array(items) => {
            if let Some(schema) = node.items {
                items.iter_mut().for_each(|item| fill_defaults(schema, item));
            }
        }
        _ => {}
    }
}
