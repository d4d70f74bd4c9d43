//! The `metadata` that every object has. The lengths of its names are another check's.

use serde_json::Value;

use super::{Violations, type_of};
use crate::k8s::trail::Trail;
use crate::k8s::{Lookup, names, schemas};

const ANNOTATION_BYTES: usize = 256 * 1024;

pub fn check(metadata: &Value, found: &mut Violations) {
    let at = &Trail::Root.key("metadata");
    check_fields(metadata, at, found);
    match metadata["name"].text() {
        "" if metadata["generateName"].text().is_empty() => found.missing(&at.key("name")),
        name if name.is_empty() || names::is_dns_subdomain(name) => {}
        _ => found.invalid(&at.key("name"), "must be lower-case letters and digits with `-` or `.` between them"),
    }
}

/// A resource inside another, as `x-kubernetes-embedded-resource` marks it.
pub fn check_embedded(resource: &Value, at: &Trail<'_>, found: &mut Violations) {
    for field in ["apiVersion", "kind"].into_iter().filter(|field| resource[field].text().is_empty()) {
        found.missing(&at.key(field));
    }
    check_fields(&resource["metadata"], &at.key("metadata"), found);
}

fn check_fields(metadata: &Value, at: &Trail<'_>, found: &mut Violations) {
    let known = &schemas::metadata()["properties"];
    for (field, value) in metadata.entries().filter(|(_, value)| !value.is_null()) {
        let at = &at.key(field);
        match field {
            "name" | "generateName" | "namespace" if !value.is_string() => found.invalid(at, not_a_string(value)),
            "labels" | "annotations" if !value.is_object() => {
                found.invalid(at, format!("must be an object, not {}", type_of(value)));
            }
            "labels" | "annotations" => check_pairs(value, at, found),
            _ if known.get(field).is_some() => {}
            _ => found.unknown(at, known.entries().map(|(name, _)| name)),
        }
    }
}

fn check_pairs(pairs: &Value, at: &Trail<'_>, found: &mut Violations) {
    let are_labels = at.field() == "labels";
    for (key, value) in pairs.entries() {
        let at = &at.key(key);
        if !names::is_qualified_name(&if are_labels { key.to_owned() } else { key.to_lowercase() }) {
            found.invalid(at, "is not a valid key");
        } else if !value.is_string() && !value.is_null() {
            found.invalid(at, not_a_string(value));
        } else if are_labels && !names::is_label_value(value.text()) {
            found.invalid(at, format!("must be letters and digits with `-`, `_` or `.` between them, not {value}"));
        }
    }
    if pairs.entries().map(|(key, value)| key.len() + value.text().len()).sum::<usize>() > ANNOTATION_BYTES {
        found.invalid(at, format!("must total at most {ANNOTATION_BYTES} bytes"));
    }
}

fn not_a_string(value: &Value) -> String {
    format!("must be a string, not {}", type_of(value))
}
