//! Whether a version's schema is structural, which is to say that it gives every field one type. One walk does it all.

use serde_json::Value;

use super::node::{
    EMBEDDED, INT_OR_STRING, JUNCTORS, LIST_KEYS, LIST_TYPE, MAP_TYPE, Node, PRESERVE_UNKNOWN, RESOURCE_FIELDS, RULES,
};
use super::{Cause, Violations, decode, pattern, rules, shape, topology};
use crate::k8s::Lookup;
use crate::k8s::trail::Trail;
use crate::util::value::is_set;

const TYPES: [&str; 6] = ["object", "array", "string", "integer", "number", "boolean"];
/// With the status subresource, the root has to be one that can be split into `status` and the rest.
const NOT_AT_ROOT_WITH_STATUS: [&str; 10] =
    ["allOf", "anyOf", "oneOf", "not", "enum", "default", "minProperties", "maxProperties", MAP_TYPE, EMBEDDED];
const NOT_IN_JUNCTORS: [&str; 11] = [
    "type",
    "title",
    "description",
    "nullable",
    PRESERVE_UNKNOWN,
    EMBEDDED,
    INT_OR_STRING,
    LIST_TYPE,
    LIST_KEYS,
    MAP_TYPE,
    RULES,
];

/// Where a schema stands.
#[derive(Clone, Copy, Default)]
pub struct Nesting {
    pub is_root: bool,
    /// Below a list whose items cannot be paired with their old selves.
    pub is_uncorrelated: bool,
    /// In the `apiVersion`, `kind` or `metadata` of the root.
    in_root_metadata: bool,
    /// Below a map's values, where the API server does not look at defaults.
    in_map: bool,
}

pub fn check(version: &Value, at: &Trail<'_>, found: &mut Violations) {
    let schema = &version["schema"]["openAPIV3Schema"];
    if schema.is_null() {
        return found.missing(at);
    }
    check_root(schema, at, found);
    if version["subresources"]["status"].is_object() {
        for keyword in NOT_AT_ROOT_WITH_STATUS.into_iter().filter(|keyword| is_set(&schema[keyword])) {
            found.invalid(&at.key(keyword), "must not be at the root of a version with the status subresource");
        }
    }
    check_schema(schema, Nesting { is_root: true, ..Nesting::default() }, at, found);
}

fn check_root(schema: &Value, at: &Trail<'_>, found: &mut Violations) {
    let root = Node::read(schema);
    if !matches!(root.type_name, "" | "object") {
        found.invalid(&at.key("type"), "must be `object` at the root");
    }
    if root.nullable {
        found.invalid(&at.key("nullable"), "must not be true at the root");
    }
    if root.additional.is_some() {
        found.invalid(&at.key("additionalProperties"), "must not be used at the root");
    }
    let restricts_more = |(keyword, value): (&str, &Value)| match keyword {
        "type" | "default" | "example" => false,
        "properties" => value.entries().any(|(name, _)| name != "name" && name != "generateName"),
        _ => is_set(value),
    };
    if root.property("metadata").is_some_and(|metadata| metadata.entries().any(restricts_more)) {
        found.invalid(&at.key("properties").key("metadata"), "may only restrict `name` and `generateName`");
    }
    // The API server asks this of the root's junctors only.
    check_specified_outside(schema, schema, at, found);
}

fn check_schema(schema: &Value, position: Nesting, at: &Trail<'_>, found: &mut Violations) {
    let before = found.0.len();
    let node = Node::read(schema);
    check_keywords(schema, at, found);
    check_type(&node, at, found);
    topology::check(&node, at, found);
    let is_resource = position.is_root || node.embedded;
    if is_resource {
        check_resource(&node, at, found);
    }

    let below = Nesting { is_root: false, ..position };
    for (name, property) in node.properties() {
        let in_root_metadata = position.in_root_metadata || (position.is_root && RESOURCE_FIELDS.contains(&name));
        check_schema(property, Nesting { in_root_metadata, ..below }, &at.key("properties").key(name), found);
    }
    if let Some(additional) = node.additional.filter(|additional| !additional.is_boolean()) {
        check_schema(additional, Nesting { in_map: true, ..below }, &at.key("additionalProperties"), found);
    }
    if let Some(items) = node.items {
        let is_uncorrelated = position.is_uncorrelated || node.list_type != Some("map");
        check_schema(items, Nesting { is_uncorrelated, ..below }, &at.key("items"), found);
    }

    // Defaults and rules mean nothing against a schema that is itself broken.
    if !found.0.iter().skip(before).any(super::Violation::is_refusal) {
        if let Some(default) = node.default {
            check_default(schema, default, position, &at.key("default"), found);
        }
        for (index, rule) in node.rules.iter().enumerate() {
            rules::check(rule, schema, position, &at.key(RULES).index(index), found);
        }
    }
}

/// What holds for every schema, in a junctor or not.
fn check_keywords(schema: &Value, at: &Trail<'_>, found: &mut Violations) {
    shape::check_schema(schema, at, found);
    for (keyword, value) in schema.entries().filter(|(_, value)| !value.is_null()) {
        let here = &at.key(keyword);
        match keyword {
            "$ref" | "additionalItems" | "dependencies" => found.invalid(here, "is not supported"),
            "id" | "$schema" | "definitions" | "patternProperties" if is_set(value) => {
                found.invalid(here, "is not supported");
            }
            "uniqueItems" if value == true => found.invalid(here, format!("must not be true; use `{LIST_TYPE}: set`")),
            PRESERVE_UNKNOWN if value == false => found.invalid(here, "must be true or absent"),
            "pattern" => {
                if let Err(cause) = pattern::translate(value.text()) {
                    found.invalid(here, format!("is not a regular expression to the API server: {cause}"));
                }
            }
            "not" => check_branch(value, false, here, found),
            "allOf" | "anyOf" | "oneOf" if !(keyword == "anyOf" && is_int_or_string(value)) => {
                for (index, branch) in value.items().iter().enumerate() {
                    check_branch(branch, keyword == "allOf" && index == 0, &here.index(index), found);
                }
            }
            _ => {}
        }
    }
}

/// The one `anyOf` whose branches may have types.
fn is_int_or_string(branches: &Value) -> bool {
    let is_only = |branch: &Value, name: &str| branch["type"] == name && branch.entries().count() == 1;
    matches!(branches.items(), [first, second] if is_only(first, "integer") && is_only(second, "string"))
}

/// A schema inside `allOf`, `anyOf`, `oneOf` or `not`, which may restrict values but not describe them.
fn check_branch(branch: &Value, may_be_int_or_string: bool, at: &Trail<'_>, found: &mut Violations) {
    check_keywords(branch, at, found);
    for (keyword, value) in branch.entries().filter(|(_, value)| !value.is_null()) {
        let is_forbidden = match keyword {
            "default" => true,
            "additionalProperties" => value != false,
            "anyOf" => is_int_or_string(value) && !may_be_int_or_string,
            _ => NOT_IN_JUNCTORS.contains(&keyword) && is_set(value),
        };
        if is_forbidden {
            found.invalid(&at.key(keyword), "must not be inside allOf, anyOf, oneOf or not");
        }
    }
    for (name, property) in branch["properties"].entries() {
        let properties = at.key("properties");
        if name == "metadata" {
            found.invalid(&properties.key(name), "must not be inside allOf, anyOf, oneOf or not");
        }
        check_branch(property, false, &properties.key(name), found);
    }
    if let Some(items) = branch.get("items") {
        check_branch(items, false, &at.key("items"), found);
    }
}

/// Every field that the junctors of `restricting` name has to be in `schema` too.
fn check_specified_outside(restricting: &Value, schema: &Value, at: &Trail<'_>, found: &mut Violations) {
    for keyword in JUNCTORS {
        let here = at.key(keyword);
        if restricting[keyword].is_object() {
            check_fields_outside(&restricting[keyword], schema, &here, found);
        }
        for (index, branch) in restricting[keyword].items().iter().enumerate() {
            check_fields_outside(branch, schema, &here.index(index), found);
        }
    }
}

fn check_fields_outside(branch: &Value, schema: &Value, at: &Trail<'_>, found: &mut Violations) {
    if schema.is_null() {
        return found.invalid(at, "must also be specified outside allOf, anyOf, oneOf and not");
    }
    check_specified_outside(branch, schema, at, found);
    for (name, property) in branch["properties"].entries() {
        check_fields_outside(property, &schema["properties"][name], &at.key("properties").key(name), found);
    }
    if let Some(items) = branch.get("items") {
        check_fields_outside(items, &schema["items"], &at.key("items"), found);
    }
}

fn check_type(node: &Node<'_>, at: &Trail<'_>, found: &mut Violations) {
    if !node.type_name.is_empty() || !(node.int_or_string || node.preserves_unknown) {
        found.one_of(&at.key("type"), node.type_name, &TYPES);
    }
    if node.type_name == "array" && node.items.is_none() {
        found.missing(&at.key("items"));
    }
    if node.additional.is_some_and(|additional| additional != true) && node.properties().next().is_some() {
        found.invalid(&at.key("additionalProperties"), "must not be used together with `properties`");
    }
    if node.int_or_string && (node.preserves_unknown || node.embedded) {
        found.invalid(&at.key(INT_OR_STRING), "must not be set on an object");
    }
}

/// The root, or an embedded resource.
fn check_resource(node: &Node<'_>, at: &Trail<'_>, found: &mut Violations) {
    for (name, wanted) in RESOURCE_FIELDS.into_iter().zip(["string", "string", "object"]) {
        if node.property(name).is_some_and(|property| property["type"] != wanted) {
            found.invalid(&at.key("properties").key(name), format!("must have `type: {wanted}`"));
        }
    }
    let has_fields = node.preserves_unknown || node.properties().next().is_some();
    if node.embedded && (node.type_name != "object" || node.additional.is_some() || !has_fields) {
        let message = format!("needs `type: object`, and `properties` or `{PRESERVE_UNKNOWN}`");
        found.invalid(&at.key(EMBEDDED), message);
    }
}

/// A default is validated as it stands: the defaults of its own fields are not filled in first.
fn check_default(schema: &Value, default: &Value, position: Nesting, at: &Trail<'_>, found: &mut Violations) {
    if position.in_root_metadata {
        return found.invalid(at, "must not be set in apiVersion, kind or metadata");
    }
    if position.in_map {
        return;
    }
    let mut faults = Violations::default();
    if at.parent_field() != "metadata" {
        decode::prune(schema, &mut default.clone(), at, position.is_root, &mut faults);
    }
    super::check_value(schema, default, at, &mut faults);
    let certain = faults.0.into_iter().filter(|fault| fault.cause != Cause::Unevaluated);
    found.0.extend(certain.map(|fault| super::Violation { cause: Cause::Invalid, ..fault }));
}
