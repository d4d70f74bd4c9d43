//! A value against the OpenAPI keywords of its schema.
//!
//! A free-form string is never quoted, since it may be a password.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Number, Value};

use super::node::Node;
use super::{Cause, Violations, format, metadata, pattern, type_of};
use crate::k8s::Lookup;
use crate::k8s::schemas::QUANTITY;
use crate::k8s::trail::Trail;
use crate::util::text;

static QUANTITY_TEXT: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"^\s*[+-]?[0-9]*\.?[0-9]*([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?\s*$"));

pub fn check(schema: &Value, value: &Value, at: &Trail<'_>, found: &mut Violations) {
    let node = Node::read(schema);
    if let Some(wanted) = wrong_type(&node, value) {
        return found.invalid(at, format!("must be {wanted}, not {}", type_of(value)));
    }
    check_enum(schema["enum"].items(), value, at, found);
    match value {
        Value::Null => return,
        Value::Bool(_) => {}
        Value::Number(number) => check_number(schema, number, at, found),
        Value::String(text) => check_string(schema, text, at, found),
        Value::Array(items) => check_array(schema, &node, items, at, found),
        Value::Object(map) => check_object(schema, &node, map, at, found),
    }
    if node.embedded {
        metadata::check_embedded(value, at, found);
    }
    check_alternatives(schema, value, at, found);
}

/// The type that `value` should have had.
pub fn wrong_type(node: &Node<'_>, value: &Value) -> Option<&'static str> {
    let is_integer = value.is_i64() || value.as_f64().is_some_and(|number| is_whole(number) && number.abs() < 9e15);
    let (wanted, fits) = match node.type_name {
        _ if node.int_or_string => ("an integer or a string", is_integer || value.is_string()),
        "object" => ("an object", value.is_object()),
        "array" => ("an array", value.is_array()),
        "string" => ("a string", value.is_string()),
        "boolean" => ("a boolean", value.is_boolean()),
        "integer" => ("an integer", is_integer),
        "number" => ("a number", value.is_number()),
        QUANTITY => {
            let is_quantity = value.as_str().is_some_and(|text| !text.is_empty() && QUANTITY_TEXT.is_match(text));
            ("a quantity such as 500m or 2Gi", is_quantity || value.is_number())
        }
        _ => return None,
    };
    (!(fits || value.is_null() && node.nullable)).then_some(wanted)
}

/// Within the rounding that makes 0.3 a multiple of 0.1.
fn is_whole(number: f64) -> bool {
    (number - number.round()).abs() <= 1e-9 * number.abs().min(1.0)
}

fn check_enum(allowed: &[Value], value: &Value, at: &Trail<'_>, found: &mut Violations) {
    let is_same = |other: &Value| other == value || (value.is_number() && other.as_f64() == value.as_f64());
    // The API server finds null in no enum, even one that lists it.
    if allowed.is_empty() || (!value.is_null() && allowed.iter().any(is_same)) {
        return;
    }
    let listed = text::some_of(allowed.iter().map(Value::to_string), 8);
    found.invalid(at, format!("must be one of {listed}, not {value}"));
}

fn check_number(schema: &Value, number: &Number, at: &Trail<'_>, found: &mut Violations) {
    // The API server compares an integer with the whole part of a limit.
    let limit =
        |keyword: &str| schema[keyword].as_f64().map(|limit| if number.is_f64() { limit } else { limit.trunc() });
    let number = number.as_f64().unwrap_or_default();
    let bounds = [
        ("minimum", "exclusiveMinimum", 1.0, ["at least", "more than"]),
        ("maximum", "exclusiveMaximum", -1.0, ["at most", "less than"]),
    ];
    for (keyword, exclusive, sign, wording) in bounds {
        let Some(bound) = limit(keyword) else { continue };
        let exclusive = schema[exclusive] == true;
        if (number - bound) * sign < 0.0 || (exclusive && number == bound) {
            found.invalid(at, format!("must be {} {bound}, not {number}", wording[usize::from(exclusive)]));
        }
    }
    if limit("multipleOf").is_some_and(|factor| factor <= 0.0 || !is_whole(number / factor)) {
        found.invalid(at, format!("must be a multiple of {}, not {number}", schema["multipleOf"]));
    }
}

fn check_size(schema: &Value, keywords: [&str; 2], size: usize, unit: &str, at: &Trail<'_>, found: &mut Violations) {
    let [least, most] = keywords.map(|keyword| schema[keyword].as_u64().and_then(|bound| usize::try_from(bound).ok()));
    if let Some(least) = least.filter(|least| size < *least) {
        found.invalid(at, format!("must have at least {}, not {size}", text::count(least, unit)));
    }
    if let Some(most) = most.filter(|most| size > *most) {
        found.invalid(at, format!("must have at most {}, not {size}", text::count(most, unit)));
    }
}

fn check_string(schema: &Value, text: &str, at: &Trail<'_>, found: &mut Violations) {
    check_size(schema, ["minLength", "maxLength"], text.chars().count(), "character", at, found);
    if let Some(pattern) = schema["pattern"].as_str() {
        match pattern::matches(pattern, text) {
            Some(true) => {}
            Some(false) => found.invalid(at, format!("must match `{pattern}`")),
            None => found.add(Cause::Unevaluated, at, format!("must match `{pattern}`, which cannot be compiled")),
        }
    }
    if let Some(name) = schema["format"].as_str().filter(|name| !format::allows(name, text)) {
        found.invalid(at, format!("must be in the format `{name}`"));
    }
}

fn check_array(schema: &Value, node: &Node<'_>, items: &[Value], at: &Trail<'_>, found: &mut Violations) {
    check_size(schema, ["minItems", "maxItems"], items.len(), "item", at, found);
    let mut first_with = HashMap::new();
    for (index, item) in items.iter().enumerate() {
        if let Some(schema) = node.items {
            check(schema, item, &at.index(index), found);
        }
        let identity = match node.list_type {
            Some("set") => vec![item],
            Some("map") => node.list_keys.iter().map(|key| &item[key.text()]).collect(),
            _ => continue,
        };
        let first = *first_with.entry(identity).or_insert(index);
        if first != index {
            let what = match node.list_keys {
                [] => String::new(),
                keys => format!("the {} of ", text::some_of(keys.iter().map(Lookup::text), keys.len())),
            };
            found.invalid(&at.index(index), format!("repeats {what}item {first}"));
        }
    }
}

fn check_object(schema: &Value, node: &Node<'_>, map: &Map<String, Value>, at: &Trail<'_>, found: &mut Violations) {
    check_size(schema, ["minProperties", "maxProperties"], map.len(), "field", at, found);
    for name in schema["required"].texts().filter(|name| !map.contains_key(*name)) {
        found.missing(&at.key(name));
    }
    for (key, value) in map {
        match node.field(key) {
            Some(schema) => check(schema, value, &at.key(key), found),
            None if node.additional == Some(&Value::Bool(false)) => found.invalid(&at.key(key), "is not allowed"),
            None => {}
        }
    }
}

fn check_alternatives(schema: &Value, value: &Value, at: &Trail<'_>, found: &mut Violations) {
    for branch in schema["allOf"].items() {
        check(branch, value, at, found);
    }
    let try_branch = |branch: &Value| {
        let mut tried = Violations::default();
        check(branch, value, at, &mut tried);
        tried
    };
    for (keyword, wanted) in [("anyOf", "at least"), ("oneOf", "exactly")] {
        let tries: Vec<Violations> = schema[keyword].items().iter().map(try_branch).collect();
        let fitting = tries.iter().filter(|tried| tried.refusals() == 0).count();
        if tries.is_empty() || fitting == 1 || (fitting > 1 && keyword == "anyOf") {
            continue;
        }
        let mut message = format!("must fit {wanted} one schema of its `{keyword}`, and fits {fitting}");
        if fitting == 0 {
            let reasons = tries.iter().filter_map(|tried| tried.0.first()).map(ToString::to_string);
            message = format!("{message}: {}", text::some_of(reasons, 3));
        }
        found.invalid(at, message);
    }
    if schema["not"].is_object() && try_branch(&schema["not"]).0.is_empty() {
        found.invalid(at, "must not fit the schema of its `not`");
    }
}
