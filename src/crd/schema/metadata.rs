//! The `metadata` that every object has. The lengths of its names are another check's.

use serde_json::Value;

use super::{Violation, Violations, builtin};
use crate::crd::ANNOTATION_BYTES;
use crate::k8s::trail::Trail;
use crate::k8s::{Lookup, names, schemas};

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
    if metadata.is_null() {
        return;
    }
    builtin::check(schemas::metadata(), metadata, at, found);
    for field in ["labels", "annotations"] {
        found.0.extend(validate_pairs(&metadata[field], &at.key(field)));
    }
}

/// The text of annotations, or under any other key that of labels. Their types are the schema's to check.
pub fn validate_pairs(pairs: &Value, at: &Trail<'_>) -> Vec<Violation> {
    let mut found = Violations::default();
    let are_labels = at.field() != "annotations";
    for (key, value) in pairs.entries() {
        let at = &at.key(key);
        if !names::is_qualified_name(&if are_labels { key.to_owned() } else { key.to_lowercase() }) {
            found.invalid(at, "is not a valid key");
        }
        if are_labels && !names::is_label_value(value.text()) {
            found.invalid(at, "must be letters and digits with `-`, `_` or `.` between them");
        }
    }
    if !are_labels
        && pairs.entries().map(|(key, value)| key.len() + value.text().len()).sum::<usize>() > ANNOTATION_BYTES
    {
        found.invalid(at, format!("must total at most {ANNOTATION_BYTES} bytes"));
    }
    found.0
}
