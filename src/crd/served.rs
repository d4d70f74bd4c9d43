//! A CRD's `spec` as an API server gives it back: defaults filled in, and empty or unknown fields gone.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;
use serde_json::{Map, Serializer, Value, json};

use super::Crd;
use crate::k8s::Lookup;
use crate::util::digest::Digest;
use crate::util::value::{is_set, nested, remove_at};

/// Kept whatever they hold.
const POINTERS: &[&str] = &[
    "default",
    "example",
    "maxLength",
    "minLength",
    "maxItems",
    "minItems",
    "maxProperties",
    "minProperties",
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
    let mut served = json!({"group": spec["group"], "names": names, "scope": spec["scope"], "conversion": conversion});
    // `json!` would copy the schemas, which run to megabytes.
    served["versions"] = spec["versions"].items().iter().map(version).collect();
    served
}

/// Of the names, the scope and the versions. Locks hold it, so it must not change.
pub(super) fn api_digest(spec: &Value) -> Digest {
    let mut api = served_spec(spec);
    remove_at(&mut api, &["group"]);
    remove_at(&mut api, &["conversion"]);
    digest_with(api, GoFormatter { rounds_integers: false })
}

/// Equal for two copies of a CRD that behave alike. `client` is its conversion webhook's `clientConfig`.
pub fn keeper_digest(crd: Crd<'_>, client: &Value) -> String {
    let api = crd.spec().filtered(|key, _| ["names", "scope", "versions"].contains(&key));
    let client = if client.is_null() { json!({}) } else { client.clone() };
    // The keeper gets it from `fromYaml | toRawJson | sha256sum`.
    let hashed = Value::Array(vec![api, client, ca_annotations(crd)]);
    digest_with(hashed, GoFormatter { rounds_integers: true }).prefixed()
}

/// The annotations that ask for a `caBundle` to be injected.
pub fn ca_annotations(crd: Crd<'_>) -> Value {
    crd.at(&["metadata", "annotations"]).filtered(|key, _| key.contains("/inject-"))
}

fn digest_with(mut value: Value, formatter: GoFormatter) -> Digest {
    value.sort_all_objects();
    let mut json = Vec::new();
    value.serialize(&mut Serializer::with_formatter(&mut json, formatter)).expect("a value can be written to memory");
    Digest::of(json)
}

fn version(version: &Value) -> Value {
    let mut served =
        json!({"name": version["name"], "served": version["served"] == true, "storage": version["storage"] == true});
    for (key, value) in version.entries().filter(|(_, value)| !value.is_null()) {
        served[key] = match key {
            "schema" => nested(&["openAPIV3Schema"], schema(&value["openAPIV3Schema"])),
            "subresources" => value.filtered(|_, value| !value.is_null()),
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
            "maximum" | "minimum" | "multipleOf" => value.as_f64().map_or_else(|| value.clone(), number),
            "externalDocs" => without_empty(value).into(),
            _ if POINTERS.contains(&key) => literal(value),
            _ if is_empty(value) => return None,
            "properties" => value
                .entries()
                .map(|(name, property)| (name, if property.is_null() { json!({}) } else { schema(property) }))
                .collect(),
            "allOf" | "anyOf" | "oneOf" => value.items().iter().map(schema).collect(),
            "x-kubernetes-validations" => value.items().iter().map(rule).collect(),
            _ if PLAIN.contains(&key) => literal(value),
            _ => return None,
        };
        Some((key.to_owned(), served))
    };
    Value::Object(node.entries().filter_map(keyword).collect())
}

fn rule(rule: &Value) -> Value {
    rule.filtered(|key, value| !is_empty(value) || (key == "optionalOldSelf" && value.is_boolean()))
}

fn literal(value: &Value) -> Value {
    match value {
        Value::Number(it) if !it.is_i64() => it.as_f64().map_or_else(|| value.clone(), number),
        Value::Array(items) => items.iter().map(literal).collect(),
        Value::Object(map) => map.iter().map(|(key, value)| (key, literal(value))).collect(),
        _ => value.clone(),
    }
}

/// Go writes a whole float without a fraction, so it comes back as an integer.
fn number(float: f64) -> Value {
    float.to_string().parse::<i64>().map_or(float.into(), Value::from)
}

/// JSON as Go writes it, where that differs from serde's.
struct GoFormatter {
    /// Helm's `fromYaml` reads every number as a float.
    rounds_integers: bool,
}

impl Formatter for GoFormatter {
    fn write_i64<W: Write + ?Sized>(&mut self, writer: &mut W, integer: i64) -> io::Result<()> {
        if self.rounds_integers { self.write_f64(writer, integer as f64) } else { write!(writer, "{integer}") }
    }

    fn write_u64<W: Write + ?Sized>(&mut self, writer: &mut W, integer: u64) -> io::Result<()> {
        if self.rounds_integers { self.write_f64(writer, integer as f64) } else { write!(writer, "{integer}") }
    }

    fn write_f64<W: Write + ?Sized>(&mut self, writer: &mut W, float: f64) -> io::Result<()> {
        match float.abs() {
            0.0 => writer.write_all(b"0"),
            ..1e-6 => write!(writer, "{float:e}"),
            1e21.. => writer.write_all(format!("{float:e}").replace('e', "e+").as_bytes()),
            _ => write!(writer, "{float}"),
        }
    }

    fn write_string_fragment<W: Write + ?Sized>(&mut self, writer: &mut W, text: &str) -> io::Result<()> {
        if text.is_ascii() {
            return writer.write_all(text.as_bytes());
        }
        writer.write_all(text.replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029").as_bytes())
    }
}

fn without_empty(map: &Value) -> Map<String, Value> {
    map.entries().filter(|(_, value)| !is_empty(value)).map(|(key, value)| (key.to_owned(), value.clone())).collect()
}

fn is_empty(value: &Value) -> bool {
    !is_set(value) || value.as_i64() == Some(0)
}
