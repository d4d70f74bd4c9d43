//! What an API server makes of a CRD and of a custom resource, worked out without one.
//!
//! The rules are those of `k8s.io/apiextensions-apiserver`, for an object that is being created.

mod builtin;
mod cel;
mod conversion;
mod decode;
mod definition;
mod format;
mod metadata;
pub(super) mod node;
mod pattern;
mod rules;
mod shape;
mod structural;
mod topology;
mod values;

use std::fmt;

use serde_json::Value;

pub use builtin::validate_builtin;
pub use metadata::validate_pairs;

use super::Crd;
use crate::k8s::Lookup;
use crate::k8s::trail::{Trail, dotted, steps};
use crate::util::value::remove_at;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// A value is not allowed, so the object is refused.
    Invalid,
    /// A required field is absent, so the object is refused.
    Missing,
    /// A field is not in the schema. It is dropped, or refused if the client asks for strictness.
    Pruned,
    /// Only an API server can tell whether a rule holds.
    Unevaluated,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Violation {
    pub path: Vec<String>,
    pub cause: Cause,
    /// What is said of the field: "must be a string".
    pub message: String,
}

impl Violation {
    /// Whether the API server refuses the object for it.
    pub fn is_refusal(&self) -> bool {
        matches!(self.cause, Cause::Invalid | Cause::Missing)
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.is_empty() {
            true => write!(f, "the object {}", self.message),
            false => write!(f, "{} {}", dotted(&self.path), self.message),
        }
    }
}

/// What the API server has against a CRD.
pub fn validate_crd(crd: Crd<'_>) -> Vec<Violation> {
    let mut found = Violations::default();
    definition::check(crd, &mut found);
    found.0
}

/// What the API server has against a custom resource of `version`, an entry of its CRD's `spec.versions`.
pub fn validate_resource(version: &Value, resource: &Value) -> Vec<Violation> {
    let mut found = Violations::default();
    let mut resource = resource.clone();
    // With the subresource, a new object's status is dropped unread.
    if version["subresources"]["status"].is_object() {
        remove_at(&mut resource, &["status"]);
    }
    metadata::check(&resource["metadata"], &mut found);
    if let Some(path) = version["subresources"]["scale"]["specReplicasPath"].as_str() {
        let path: Vec<String> = path.split('.').skip(1).map(str::to_owned).collect();
        if resource.at(&steps(&path)).as_i64().is_some_and(|replicas| replicas < 0) {
            found.0.push(Violation { path, cause: Cause::Invalid, message: "must not be negative".to_owned() });
        }
    }
    found.0.extend(validate(&version["schema"]["openAPIV3Schema"], &resource));
    found.0
}

/// Prunes, defaults and validates a resource against an `openAPIV3Schema`.
pub fn validate(schema: &Value, object: &Value) -> Vec<Violation> {
    let mut found = Violations::default();
    let mut object = object.clone();
    decode::prune(schema, &mut object, &Trail::Root, true, &mut found);
    decode::fill_defaults(schema, &mut object);
    check_value(schema, &object, &Trail::Root, &mut found);
    found.0
}

/// Those of `found` that are certain, and that another schema does not have too. That one is tried only if need be.
pub fn beyond(mut found: Vec<Violation>, by_other: impl FnOnce() -> Vec<Violation>) -> Vec<Violation> {
    found.retain(|violation| violation.cause != Cause::Unevaluated);
    if !found.is_empty() {
        let anyway = by_other();
        found.retain(|violation| !anyway.iter().any(|it| it.path == violation.path && it.cause == violation.cause));
    }
    found
}

/// The rules that an update from `old` to `new` breaks, of those that compare the two.
pub fn validate_update(schema: &Value, old: &Value, new: &Value) -> Vec<Violation> {
    let mut found = Violations::default();
    cel::transition::check(schema, &with_defaults(schema, old), &with_defaults(schema, new), &mut found);
    found.0
}

pub fn with_defaults(schema: &Value, value: &Value) -> Value {
    let mut value = value.clone();
    decode::fill_defaults(schema, &mut value);
    value
}

/// Whether a value of `schema` meets just these keywords; none if only an API server can tell.
pub fn meets(keywords: &Value, schema: &Value, value: &Value) -> Option<bool> {
    let mut found = Violations::default();
    values::check(keywords, value, &Trail::Root, &mut found);
    cel::check_only(keywords[node::RULES].items(), schema, value, &mut found);
    (found.0.is_empty() || found.refusals() > 0).then_some(found.0.is_empty())
}

fn check_value(schema: &Value, value: &Value, at: &Trail<'_>, found: &mut Violations) {
    let refusals = found.refusals();
    values::check(schema, value, at, found);
    // Rules assume the types and required fields that the schema promises.
    if found.refusals() == refusals {
        cel::check(schema, value, at, found);
    }
}

#[derive(Default)]
struct Violations(Vec<Violation>);

impl Violations {
    fn add(&mut self, cause: Cause, at: &Trail<'_>, message: impl Into<String>) {
        self.0.push(Violation { path: at.path(), cause, message: message.into() });
    }

    fn invalid(&mut self, at: &Trail<'_>, message: impl Into<String>) {
        self.add(Cause::Invalid, at, message);
    }

    fn missing(&mut self, at: &Trail<'_>) {
        self.add(Cause::Missing, at, "is required");
    }

    fn one_of(&mut self, at: &Trail<'_>, text: &str, allowed: &[&str]) {
        if text.is_empty() {
            self.missing(at);
        } else if !allowed.contains(&text) {
            self.invalid(at, format!("must be one of {}, not `{text}`", allowed.join(", ")));
        }
    }

    /// Says that the field at `at` is none of `known`.
    fn unknown<'k>(&mut self, at: &Trail<'_>, known: impl IntoIterator<Item = &'k str>) {
        let hint = crate::util::text::nearest(at.field(), known).map(|near| format!("; did you mean `{near}`?"));
        self.add(Cause::Pruned, at, format!("is not a known field{}", hint.unwrap_or_default()));
    }

    fn refusals(&self) -> usize {
        self.0.iter().filter(|violation| violation.is_refusal()).count()
    }
}

/// "a string", "an object".
fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(number) if number.is_f64() => "a number",
        Value::Number(_) => "an integer",
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Object(_) => "an object",
    }
}
