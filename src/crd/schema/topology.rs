//! The list and map types of a schema, by which server-side apply merges values.

use serde_json::Value;

use super::Violations;
use super::node::{LIST_KEYS, LIST_TYPE, MAP_TYPE, Node};
use crate::k8s::Lookup;
use crate::k8s::trail::Trail;

pub fn check(node: &Node<'_>, at: &Trail<'_>, found: &mut Violations) {
    let markers: [(&str, Option<&str>, &str, &[&str]); 2] = [
        (MAP_TYPE, node.map_type, "object", &["atomic", "granular"]),
        (LIST_TYPE, node.list_type, "array", &["atomic", "set", "map"]),
    ];
    for (keyword, marker, type_name, allowed) in markers {
        let Some(marker) = marker else { continue };
        found.one_of(&at.key(keyword), marker, allowed);
        if node.type_name != type_name {
            found.invalid(&at.key(keyword), format!("needs `type: {type_name}`"));
        }
    }
    if (node.list_type == Some("map")) == node.list_keys.is_empty() {
        found.invalid(&at.key(LIST_KEYS), format!("must be given if, and only if, `{LIST_TYPE}` is `map`"));
    }
    let (Some(list_type @ ("set" | "map")), Some(items)) = (node.list_type, node.items) else { return };
    let item = Node::read(items);
    if item.nullable {
        found.invalid(&at.key("items").key("nullable"), format!("must not be true in a {list_type}"));
    }
    match list_type {
        "set" if !is_atomic(&item) => found.invalid(&at.key("items"), "must be scalar or atomic in a set"),
        "map" if item.type_name != "object" => found.invalid(&at.key("items"), "must be objects in a map"),
        "map" => check_keys(node.list_keys, items, &at.key(LIST_KEYS), found),
        _ => {}
    }
}

fn is_atomic(item: &Node<'_>) -> bool {
    match item.type_name {
        "array" => item.list_type.is_none_or(|list_type| list_type == "atomic"),
        "object" => item.map_type == Some("atomic"),
        _ => true,
    }
}

fn check_keys(keys: &[Value], item: &Value, at: &Trail<'_>, found: &mut Violations) {
    for (index, key) in keys.iter().enumerate() {
        let property = &item["properties"][key.text()];
        let fault = if property.is_null() {
            "is not a property of the items"
        } else if matches!(property["type"].text(), "object" | "array") || property["nullable"] == true {
            "must be a scalar that is not nullable"
        } else if property["default"].is_null() && !item["required"].items().contains(key) {
            "must be required or have a default"
        } else if keys.iter().take(index).any(|earlier| earlier == key) {
            "is listed already"
        } else {
            continue;
        };
        found.invalid(&at.index(index), format!("names {key}, which {fault}"));
    }
}
