//! A CRD's `spec` as an API server gives it back: defaults filled in, and empty or unknown fields gone.

use serde_json::{Map, Value, json};

use crate::digest::Digest;
use crate::kube::Lookup;
use crate::kube::value::remove_at;

/// Kept whatever they hold.
const POINTERS: &[&str] = &[
    "default",
    "example",
    "maximum",
    "minimum",
    "multipleOf",
    "maxLength",
    "minLength",
    "maxItems",
    "minItems",
    "maxProperties",
    "minProperties",
    "externalDocs",
    "$ref",
    "x-kubernetes-list-type",
    "x-kubernetes-map-type",
    "x-kubernetes-preserve-unknown-fields",
];
/// Dropped when empty or false.
const PLAIN: &[&str] = &[
    "id",
    "$schema",
    "description",
    "type",
    "format",
    "title",
    "pattern",
    "enum",
    "required",
    "nullable",
    "uniqueItems",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "x-kubernetes-embedded-resource",
    "x-kubernetes-int-or-string",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-validations",
];

/// Leaves out the conversion `caBundle`, which a controller owns.
pub fn served_spec(spec: &Value) -> Value {
    let mut names = without_empty(&spec["names"]);
    let kind = spec["names"]["kind"].text();
    names.entry("singular").or_insert_with(|| kind.to_lowercase().into());
    names.entry("listKind").or_insert_with(|| format!("{kind}List").into());

    let mut conversion = if spec["conversion"]["strategy"] == "Webhook" {
        spec["conversion"].clone()
    } else {
        json!({"strategy": "None"})
    };
    remove_at(&mut conversion, &["webhook", "clientConfig", "caBundle"]);
    if let Some(service) = conversion.pointer_mut("/webhook/clientConfig/service").and_then(Value::as_object_mut) {
        service.entry("port").or_insert(443.into());
    }
    let versions: Value = spec["versions"].items().iter().map(version).collect();
    json!({"group": spec["group"], "names": names, "scope": spec["scope"], "versions": versions, "conversion": conversion})
}

/// What a template gets from `pick .spec "names" "scope" "versions" | toRawJson | sha256sum`.
pub(super) fn api_digest(spec: &Value) -> Digest {
    let mut api = served_spec(spec);
    remove_at(&mut api, &["group"]);
    remove_at(&mut api, &["conversion"]);
    api.sort_all_objects();
    Digest::of(api.to_string().replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029"))
}

fn version(version: &Value) -> Value {
    let mut served =
        json!({"name": version["name"], "served": version["served"] == true, "storage": version["storage"] == true});
    for (key, value) in version.entries().filter(|(_, value)| !value.is_null()) {
        served[key] = match key {
            "schema" => json!({"openAPIV3Schema": schema(&value["openAPIV3Schema"])}),
            "subresources" => {
                value.entries().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, value.clone())).collect()
            }
            "deprecationWarning" => value.clone(),
            _ if is_empty(value) => continue,
            "deprecated" | "selectableFields" => value.clone(),
            "additionalPrinterColumns" => value.items().iter().map(without_empty).collect(),
            _ => continue,
        };
    }
    served
}

fn schema(node: &Value) -> Value {
    if !node.is_object() {
        return node.clone();
    }
    let keyword = |(key, value): (&str, &Value)| {
        let served = match key {
            _ if value.is_null() => return None,
            "items" | "not" | "additionalProperties" => schema(value),
            _ if POINTERS.contains(&key) => value.clone(),
            _ if is_empty(value) => return None,
            "properties" => value
                .entries()
                .map(|(name, property)| (name, if property.is_null() { json!({}) } else { schema(property) }))
                .collect(),
            "allOf" | "anyOf" | "oneOf" => value.items().iter().map(schema).collect(),
            _ if PLAIN.contains(&key) => value.clone(),
            _ => return None,
        };
        Some((key.to_owned(), served))
    };
    Value::Object(node.entries().filter_map(keyword).collect())
}

fn without_empty(map: &Value) -> Map<String, Value> {
    map.entries().filter(|(_, value)| !is_empty(value)).map(|(key, value)| (key.to_owned(), value.clone())).collect()
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(set) => !set,
        Value::Number(number) => number.as_i64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
    }
}
