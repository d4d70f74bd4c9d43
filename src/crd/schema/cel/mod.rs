//! Evaluates `x-kubernetes-validations` with Kubernetes' CEL functions.
//!
//! kube-cel's own validator is not used: it has no optional syntax (`self.?a`), and hides a field with a reserved
//! name, so that `has(self.namespace)` would be false and a sound resource refused.

mod budget;
mod functions;
mod rewrite;
mod syntax;
mod times;
pub mod transition;
mod unordered;
mod urls;

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use kube_cel::cel::objects::OptionalValue;
use kube_cel::cel::{self, Context, ExecutionError};
use serde_json::Value;

use super::node::{LIST_TYPE, Node};
pub use syntax::{syntax_error, without_literals};

use super::{Cause, Violations, format};
use crate::k8s::Lookup;
use crate::k8s::trail::Trail;
use functions::FUNCTIONS;
use unordered::Lists;

const RESERVED: &str = "true false null in as break const continue else for function if import let loop package \
                        namespace return var void while";

pub fn check(schema: &Value, value: &Value, at: &Trail<'_>, found: &mut Violations) {
    budget::renew();
    check_below(schema, value, at, found);
}

fn check_below(schema: &Value, value: &Value, at: &Trail<'_>, found: &mut Violations) {
    let node = Node::read(schema);
    check_rules(node.rules, schema, value, at, found);
    for (key, value) in value.entries() {
        if let Some(schema) = node.field(key) {
            check_below(schema, value, &at.key(key), found);
        }
    }
    if let Some(schema) = node.items {
        value.items().iter().enumerate().for_each(|(index, item)| check_below(schema, item, &at.index(index), found));
    }
}

/// Just these rules, and none of those below.
pub fn check_only(rules: &[Value], schema: &Value, value: &Value, found: &mut Violations) {
    budget::renew();
    check_rules(rules, schema, value, &Trail::Root, found);
}

fn check_rules(rules: &[Value], schema: &Value, value: &Value, at: &Trail<'_>, found: &mut Violations) {
    if !rules.is_empty() && !value.is_null() {
        let mut scope = FUNCTIONS.new_inner_scope();
        let mut lists = Lists::default();
        scope.add_variable_from_value("self", bind(schema, value, &mut lists));
        lists.enter();
        scope.add_variable_from_value("oldSelf", cel::Value::Opaque(Arc::new(OptionalValue::none())));
        rules.iter().for_each(|rule| check_rule(rule, &scope, at, found));
    }
}

fn check_rule(rule: &Value, scope: &Context<'_>, at: &Trail<'_>, found: &mut Violations) {
    let source = rule["rule"].text();
    // A transition rule does not apply to a new object.
    if without_literals(source).contains("oldSelf") && rule["optionalOldSelf"] != true {
        return;
    }
    let quoted = || format!("`{}`", source.split_whitespace().collect::<Vec<_>>().join(" "));
    match evaluate(source, scope) {
        Some(Ok(cel::Value::Bool(true))) => {}
        Some(Ok(cel::Value::Bool(false))) => {
            let message = match rule["messageExpression"].as_str().and_then(|source| evaluate(source, scope)) {
                Some(Ok(cel::Value::String(computed))) => computed.to_string(),
                _ => rule["message"].as_str().map_or_else(quoted, str::to_owned),
            };
            found.invalid(at, format!("breaks a rule: {message}"));
        }
        Some(Err(ExecutionError::NoSuchKey(key))) if !can_absorb_errors(source) => {
            found.add(Cause::Missing, at, format!("has no `{key}`, which the rule {} reads", quoted()));
        }
        _ => found.add(Cause::Unevaluated, at, format!("has the rule {}", quoted())),
    }
}

/// In Go's CEL a decisive item outweighs another's error, and this evaluator stops at the error.
fn can_absorb_errors(source: &str) -> bool {
    [".all(", ".exists(", ".?", "[?"].iter().any(|operator| source.contains(operator))
}

/// None if the evaluator does not know the syntax.
fn evaluate(source: &str, scope: &Context<'_>) -> Option<Result<cel::Value, ExecutionError>> {
    Some(cel::Value::resolve(&rewrite::rewritten(&*syntax::parse(source).ok()?), scope))
}

/// The value with the CEL types that its schema gives it.
fn bind(schema: &Value, value: &Value, lists: &mut Lists) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(set) => cel::Value::Bool(*set),
        Value::Number(number) => match number.as_i64().filter(|_| schema["type"] != "number") {
            Some(integer) => cel::Value::Int(integer),
            None => cel::Value::Float(number.as_f64().unwrap_or_default()),
        },
        Value::String(text) => bind_formatted(schema["format"].text(), text).unwrap_or_else(|| text.as_str().into()),
        Value::Array(items) => {
            let list = Arc::new(items.iter().map(|item| bind(&schema["items"], item, lists)).collect());
            lists.add(schema[LIST_TYPE].text(), &list);
            cel::Value::List(list)
        }
        Value::Object(map) => {
            let node = Node::read(schema);
            let mut fields = HashMap::new();
            for (key, value) in map {
                let value = bind(node.field(key).unwrap_or(&Value::Null), value, lists);
                if node.property(key).is_some() {
                    // To `has`, a null property is absent.
                    if matches!(value, cel::Value::Null) {
                        continue;
                    }
                    fields.insert(escape(key), value.clone());
                }
                fields.insert(key.clone(), value);
            }
            fields.into()
        }
    }
}

fn bind_formatted(format: &str, text: &str) -> Option<cel::Value> {
    match format {
        "date-time" => text.parse().ok().map(cel::Value::Timestamp),
        "date" => format!("{text}T00:00:00Z").parse().ok().map(cel::Value::Timestamp),
        "duration" => cel::functions::duration(Arc::new(format!("{:.0}ns", format::nanoseconds(text)?))).ok(),
        "byte" => base64::engine::general_purpose::STANDARD.decode(text).ok().map(Into::into),
        _ => None,
    }
}

/// What a rule calls a property.
pub fn escape(property: &str) -> String {
    if RESERVED.split(' ').any(|word| word == property) {
        return format!("__{property}__");
    }
    property.replace("__", "__underscores__").replace('.', "__dot__").replace('-', "__dash__").replace('/', "__slash__")
}
