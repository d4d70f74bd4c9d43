//! The patch that a client-side upgrade sends: the new object, and a deletion for what only the old one had.

use serde_json::{Value, json};

use crate::k8s::Lookup;

/// The lists that a strategic merge patch merges, by their field, each with the key of its items.
const MERGE_KEYS: [(&str, &str); 15] = [
    ("containers", "name"),
    ("env", "name"),
    ("hostAliases", "ip"),
    ("imagePullSecrets", "name"),
    ("initContainers", "name"),
    ("matchConditions", "name"),
    ("ownerReferences", "uid"),
    ("resourceClaims", "name"),
    ("schedulingGates", "name"),
    ("secrets", "name"),
    ("topologySpreadConstraints", "topologyKey"),
    ("volumeDevices", "devicePath"),
    ("volumeMounts", "mountPath"),
    ("volumes", "name"),
    ("webhooks", "name"),
];

/// For Kubernetes' own kinds.
pub fn strategic(old: &Value, new: &Value) -> Value {
    let is_service = new["kind"] == "Service";
    of_map(old, new, "", &|parent, field| match field {
        "ports" if is_service => Some("port"),
        "ports" if matches!(parent, "containers" | "initContainers") => Some("containerPort"),
        // A ServiceAccount's are replaced whole.
        "imagePullSecrets" if parent.is_empty() => None,
        _ => MERGE_KEYS.iter().find(|(list, _)| *list == field).map(|(_, key)| *key),
    })
}

/// For a custom resource, whose lists are replaced whole.
pub fn merge(old: &Value, new: &Value) -> Value {
    of_map(old, new, "", &|_, _| None)
}

/// Gives the key of a list's items, from the list's parent and its own field.
type MergeKey<'a> = &'a dyn Fn(&str, &str) -> Option<&'static str>;

fn of_map(old: &Value, new: &Value, name: &str, merge_key: MergeKey<'_>) -> Value {
    if !new.is_object() {
        return new.clone();
    }
    let mut patch = json!({});
    for (field, _) in old.entries() {
        patch[field] = Value::Null;
    }
    for (field, value) in new.entries() {
        patch[field] = match merge_key(name, field) {
            Some(key) if value.is_array() => of_list(&old[field], value, field, key, merge_key),
            _ => of_map(&old[field], value, field, merge_key),
        };
    }
    // These hold one of several alternatives, so a patch also clears what the server has defaulted for another.
    let is_union = matches!(name, "strategy" | "volumes") && merge_key("", "volumes").is_some();
    if is_union && old != new {
        let kept = new.entries().filter(|(_, value)| !value.is_null());
        patch["$retainKeys"] = kept.map(|(field, _)| field).collect();
    }
    patch
}

fn of_list(old: &Value, new: &Value, name: &str, key: &str, merge_key: MergeKey<'_>) -> Value {
    let find = |list: &'_ Value, item: &Value| list.items().iter().position(|other| other[key] == item[key]);
    let mut patch: Vec<Value> = Vec::new();
    for item in new.items() {
        patch.push(find(old, item).map_or_else(|| item.clone(), |at| of_map(&old[at], item, name, merge_key)));
    }
    for item in old.items().iter().filter(|item| find(new, item).is_none()) {
        patch.push(json!({"$patch": "delete", key: item[key]}));
    }
    patch.into()
}

/// Whether `live` has all that `wanted` sets, so that a patch would be empty.
pub fn is_met(wanted: &Value, live: &Value) -> bool {
    match wanted {
        Value::Object(map) => map.iter().all(|(key, value)| is_met(value, &live[key])),
        Value::Array(items) => {
            items.len() == live.items().len() && items.iter().zip(live.items()).all(|(item, live)| is_met(item, live))
        }
        _ => wanted == live,
    }
}
