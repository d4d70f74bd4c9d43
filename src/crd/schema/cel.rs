//! Evaluates `x-kubernetes-validations` with Kubernetes' CEL functions.
//!
//! kube-cel's own validator is not used: it has no optional syntax (`self.?a`), and hides a field with a reserved
//! name, so that `has(self.namespace)` would be false and a sound resource refused.

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use base64::Engine;
use kube_cel::KubeCelExt;
use kube_cel::cel::extractors::This;
use kube_cel::cel::objects::OptionalValue;
use kube_cel::cel::parser::{Expression, Parser};
use kube_cel::cel::{self, Context, ExecutionError, FunctionContext};
use serde_json::Value;

use super::node::Node;
use super::{Cause, Violations};
use crate::kube::Lookup;
use crate::kube::trail::Trail;

const RESERVED: &str = "true false null in as break const continue else for function if import let loop package \
                        namespace return var void while";
/// The parser takes a great deal of stack for each level.
const DEEPEST_RULE: u16 = 32;

static FUNCTIONS: LazyLock<Context<'static>> = LazyLock::new(|| {
    let mut functions = Context::default().with_all();
    functions.add_function("size", size);
    functions
});

/// CEL counts a string's characters, and the library its bytes.
fn size(call: &FunctionContext<'_, '_>, This(this): This<cel::Value>) -> Result<i64, ExecutionError> {
    match this {
        cel::Value::String(text) => Ok(i64::try_from(text.chars().count()).unwrap_or(i64::MAX)),
        other => cel::functions::size(call, This(other)),
    }
}

pub fn check(schema: &Value, value: &Value, at: &Trail<'_>, found: &mut Violations) {
    let node = Node::read(schema);
    if !node.rules.is_empty() && !value.is_null() {
        let mut scope = FUNCTIONS.new_inner_scope();
        scope.add_variable_from_value("self", bind(schema, value));
        scope.add_variable_from_value("oldSelf", cel::Value::Opaque(Arc::new(OptionalValue::none())));
        node.rules.iter().for_each(|rule| check_rule(rule, &scope, at, found));
    }
    for (key, value) in value.entries() {
        if let Some(schema) = node.field(key) {
            check(schema, value, &at.key(key), found);
        }
    }
    if let Some(schema) = node.items {
        value.items().iter().enumerate().for_each(|(index, item)| check(schema, item, &at.index(index), found));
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
    [".all(", ".exists(", "?"].iter().any(|operator| source.contains(operator))
}

/// None if the evaluator does not know the syntax.
fn evaluate(source: &str, scope: &Context<'_>) -> Option<Result<cel::Value, ExecutionError>> {
    let expression = parse(source).ok()?;
    // The library has a `todo!` for message literals.
    catch_unwind(AssertUnwindSafe(|| cel::Value::resolve(&expression, scope))).ok()
}

/// The error is the parser's message.
pub fn parse(source: &str) -> Result<Arc<Expression>, String> {
    static PARSED: Mutex<BTreeMap<String, Result<Arc<Expression>, String>>> = Mutex::new(BTreeMap::new());
    let parse = || {
        let parser = || Parser::new().enable_optional_syntax(true).max_recursion_depth(DEEPEST_RULE);
        let parsed = catch_unwind(|| parser().parse(source)).map_err(|_| "the parser failed")?;
        parsed.map(Arc::new).map_err(|failed| failed.errors.first().map(|error| error.msg.clone()).unwrap_or_default())
    };
    PARSED.lock().unwrap_or_else(PoisonError::into_inner).entry(source.to_owned()).or_insert_with(parse).clone()
}

/// The value with the CEL types that its schema gives it.
fn bind(schema: &Value, value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(set) => cel::Value::Bool(*set),
        Value::Number(number) => match number.as_i64().filter(|_| schema["type"] != "number") {
            Some(integer) => cel::Value::Int(integer),
            None => cel::Value::Float(number.as_f64().unwrap_or_default()),
        },
        Value::String(text) => bind_formatted(schema["format"].text(), text).unwrap_or_else(|| text.as_str().into()),
        Value::Array(items) => items.iter().map(|item| bind(&schema["items"], item)).collect::<Vec<_>>().into(),
        Value::Object(map) => {
            let node = Node::read(schema);
            let mut fields = HashMap::new();
            for (key, value) in map {
                let value = bind(node.field(key).unwrap_or(&Value::Null), value);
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
        "duration" => cel::functions::duration(Arc::new(text.to_owned())).ok(),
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

/// A rule's text with its strings emptied and its comments gone.
pub fn without_literals(source: &str) -> String {
    let (mut code, mut rest) = (String::new(), source);
    while let Some(start) = rest.find(['"', '\'', '/']) {
        let (before, from) = rest.split_at(start);
        code.push_str(before);
        let Some(quote) = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| from.starts_with(quote)) else {
            let is_comment = from.starts_with("//");
            code.push(if is_comment { ' ' } else { '/' });
            rest = if is_comment { from.split_once('\n').map_or("", |(_, after)| after) } else { &from[1..] };
            continue;
        };
        let is_raw = before.ends_with(['r', 'R']);
        let mut inside = from[quote.len()..].chars();
        while !inside.as_str().is_empty() && !inside.as_str().starts_with(quote) {
            if inside.next() == Some('\\') && !is_raw {
                inside.next();
            }
        }
        code.push_str("''");
        rest = inside.as_str().strip_prefix(quote).unwrap_or_default();
    }
    code + rest
}
