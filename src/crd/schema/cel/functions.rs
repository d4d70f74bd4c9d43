//! Kubernetes' CEL functions, from kube-cel, with those put right on which it differs from the API server.

use std::sync::{Arc, LazyLock};

use kube_cel::KubeCelExt;
use kube_cel::cel::extractors::This;
use kube_cel::cel::{self, Context, ExecutionError, FunctionContext};

use super::{budget, times, unordered, urls};
use crate::crd::schema::pattern;

pub static FUNCTIONS: LazyLock<Context<'static>> = LazyLock::new(|| {
    let mut functions = Context::default().with_all();
    functions.add_function("size", size);
    functions.add_function("matches", matches);
    functions.add_function("type", type_of);
    for add_to in [budget::add_to, times::add_to, unordered::add_to, urls::add_to] {
        add_to(&mut functions);
    }
    for name in ["int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type"] {
        functions.add_variable_from_value(name, name);
    }
    functions
});

/// The library has no type values, so a type's name stands in: enough for `type(self) == int`.
fn type_of(call: &FunctionContext<'_, '_>, value: cel::Value) -> Result<cel::Value, ExecutionError> {
    let name = match value {
        cel::Value::Int(_) => "int",
        cel::Value::UInt(_) => "uint",
        cel::Value::Float(_) => "double",
        cel::Value::Bool(_) => "bool",
        cel::Value::String(_) => "string",
        cel::Value::Bytes(_) => "bytes",
        cel::Value::List(_) => "list",
        cel::Value::Map(_) => "map",
        cel::Value::Null => "null_type",
        _ => return Err(call.error("the type has no name here")),
    };
    Ok(name.into())
}

/// CEL counts a string's characters, and the library its bytes.
fn size(call: &FunctionContext<'_, '_>, This(this): This<cel::Value>) -> Result<i64, ExecutionError> {
    match this {
        cel::Value::String(text) => Ok(i64::try_from(text.chars().count()).unwrap_or(i64::MAX)),
        other => cel::functions::size(call, This(other)),
    }
}

/// The library reads the pattern as Rust does, not as Go does.
fn matches(
    call: &FunctionContext<'_, '_>,
    This(text): This<Arc<String>>,
    pattern: Arc<String>,
) -> Result<bool, ExecutionError> {
    pattern::matches(&pattern, &text).ok_or_else(|| call.error("the pattern cannot be compiled"))
}
