//! The fields that a CRD has, and their types. The API server cannot even decode one that has the wrong type.

use serde_json::Value;

use super::node::{EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, MAP_TYPE, PRESERVE_UNKNOWN, RULES};
use super::{Violations, type_of};
use crate::k8s::Lookup;
use crate::k8s::trail::Trail;
use JsonShape::{Any, Flag, Integer, List, Map, Number, Record, Text};

pub enum JsonShape {
    Any,
    Text,
    Flag,
    Integer,
    Number,
    /// An object whose contents are checked elsewhere.
    Map,
    List(&'static JsonShape),
    Record(&'static [(&'static str, JsonShape)]),
}

const TEXTS: JsonShape = List(&Text);

pub const CRD: JsonShape =
    Record(&[("apiVersion", Text), ("kind", Text), ("metadata", Map), ("spec", SPEC), ("status", Map)]);

const SPEC: JsonShape = Record(&[
    ("group", Text),
    ("names", NAMES),
    ("scope", Text),
    ("versions", List(&VERSION)),
    ("conversion", Record(&[("strategy", Text), ("webhook", WEBHOOK)])),
    ("preserveUnknownFields", Flag),
]);

const NAMES: JsonShape = Record(&[
    ("plural", Text),
    ("singular", Text),
    ("kind", Text),
    ("listKind", Text),
    ("shortNames", TEXTS),
    ("categories", TEXTS),
]);

const VERSION: JsonShape = Record(&[
    ("name", Text),
    ("served", Flag),
    ("storage", Flag),
    ("deprecated", Flag),
    ("deprecationWarning", Text),
    ("schema", Record(&[("openAPIV3Schema", Map)])),
    ("subresources", Record(&[("status", Record(&[])), ("scale", SCALE)])),
    ("additionalPrinterColumns", List(&COLUMN)),
    ("selectableFields", List(&Record(&[("jsonPath", Text)]))),
]);

const SCALE: JsonShape =
    Record(&[("specReplicasPath", Text), ("statusReplicasPath", Text), ("labelSelectorPath", Text)]);

const COLUMN: JsonShape = Record(&[
    ("name", Text),
    ("type", Text),
    ("format", Text),
    ("description", Text),
    ("priority", Integer),
    ("jsonPath", Text),
]);

const WEBHOOK: JsonShape = Record(&[
    ("clientConfig", Record(&[("url", Text), ("service", SERVICE), ("caBundle", Text)])),
    ("conversionReviewVersions", TEXTS),
]);

const SERVICE: JsonShape = Record(&[("namespace", Text), ("name", Text), ("path", Text), ("port", Integer)]);

const RULE: JsonShape = Record(&[
    ("rule", Text),
    ("message", Text),
    ("messageExpression", Text),
    ("reason", Text),
    ("fieldPath", Text),
    ("optionalOldSelf", Flag),
]);

/// One schema, without those below it. The commonest keywords stand first.
pub const SCHEMA: JsonShape = Record(&[
    ("type", Text),
    ("description", Text),
    ("properties", Map),
    ("items", Any),
    ("required", TEXTS),
    (LIST_TYPE, Text),
    (MAP_TYPE, Text),
    ("additionalProperties", Any),
    ("default", Any),
    ("format", Text),
    ("pattern", Text),
    ("enum", List(&Any)),
    (PRESERVE_UNKNOWN, Flag),
    (INT_OR_STRING, Flag),
    (EMBEDDED, Flag),
    (LIST_KEYS, TEXTS),
    (RULES, List(&RULE)),
    ("nullable", Flag),
    ("minLength", Integer),
    ("maxLength", Integer),
    ("minItems", Integer),
    ("maxItems", Integer),
    ("minProperties", Integer),
    ("maxProperties", Integer),
    ("minimum", Number),
    ("maximum", Number),
    ("multipleOf", Number),
    ("exclusiveMinimum", Flag),
    ("exclusiveMaximum", Flag),
    ("uniqueItems", Flag),
    ("allOf", List(&Map)),
    ("anyOf", List(&Map)),
    ("oneOf", List(&Map)),
    ("not", Map),
    ("title", Text),
    ("example", Any),
    ("externalDocs", Record(&[("description", Text), ("url", Text)])),
    ("id", Text),
    ("$schema", Text),
    ("$ref", Text),
    ("definitions", Map),
    ("dependencies", Map),
    ("patternProperties", Map),
    ("additionalItems", Any),
]);

impl JsonShape {
    pub fn check(&self, value: &Value, at: &Trail<'_>, found: &mut Violations) {
        let (wanted, fits) = match self {
            Any => return,
            Text => ("a string", value.is_string()),
            Flag => ("a boolean", value.is_boolean()),
            Integer => ("an integer", value.as_f64().is_some_and(|number| number.fract() == 0.0)),
            Number => ("a number", value.is_number()),
            List(_) => ("an array", value.is_array()),
            Map | Record(_) => ("an object", value.is_object()),
        };
        match self {
            _ if value.is_null() => {}
            _ if !fits => found.invalid(at, format!("must be {wanted}, not {}", type_of(value))),
            List(shape) => {
                value.items().iter().enumerate().for_each(|(index, item)| shape.check(item, &at.index(index), found));
            }
            Record(fields) => {
                for (key, value) in value.entries() {
                    match fields.iter().find(|(name, _)| *name == key) {
                        Some((_, shape)) => shape.check(value, &at.key(key), found),
                        None => found.unknown(&at.key(key), fields.iter().map(|(name, _)| *name)),
                    }
                }
            }
            _ => {}
        }
    }
}

/// Whether a keyword's value survives decoding, which drops Go's zero values.
pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(set) => *set,
        Value::Number(_) => true,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(map) => !map.is_empty(),
    }
}
