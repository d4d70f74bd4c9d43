//! A bound on the work that one object's rules may cause. A rule that would pass it counts as not evaluated.
//!
//! The library cannot be interrupted, so each loop, and each call that can multiply its input, pays before it starts.
//! The unit is about one value copied.

use std::cell::Cell;

use kube_cel::cel::common::ast::{CallExpr, Expr};
use kube_cel::cel::extractors::Arguments;
use kube_cel::cel::objects::OptionalValue;
use kube_cel::cel::parser::Expression;
use kube_cel::cel::{self, Context, ExecutionError, FunctionContext};

use crate::util::limits;

/// Stands around a loop's range. Also takes the size of its body, how often that copies an item, and all that the
/// body reads from outside.
pub const LOOP: &str = "@loop";
/// Stands around a loop's range too, if the loop builds a list: each item copies the list so far.
pub const GROWING_LOOP: &str = "@growingLoop";
/// Takes a function's name, its receiver or null, and its arguments.
pub const COSTLY_CALL: &str = "@costly";
/// Their work, or their result, is as large as the product of two operands.
pub const COSTLY_FUNCTIONS: [&str; 10] = [
    "replace",
    "join",
    "format",
    "indexOf",
    "lastIndexOf",
    "distinct",
    "lists.range",
    "sets.contains",
    "sets.equivalent",
    "sets.intersects",
];

const BYTES_IN_A_UNIT: usize = 8;

thread_local! {
    /// The library gives a function no state of its own.
    static LEFT: Cell<usize> = const { Cell::new(0) };
}

/// For the next object that this thread checks.
pub fn renew() {
    LEFT.set(limits::CEL_WORK);
}

pub fn spend(units: usize) -> Result<(), ExecutionError> {
    let left = LEFT.get().checked_sub(units);
    left.map(|left| LEFT.set(left)).ok_or_else(|| ExecutionError::function_error("budget", "it is spent"))
}

pub fn weight(value: &cel::Value) -> usize {
    1 + match value {
        cel::Value::String(text) => text.len() / BYTES_IN_A_UNIT,
        cel::Value::Bytes(bytes) => bytes.len() / BYTES_IN_A_UNIT,
        cel::Value::List(items) => items.iter().map(weight).sum(),
        cel::Value::Map(map) => map.map.values().map(|item| 1 + weight(item)).sum(),
        other => inside_optional(other).map_or(0, weight),
    }
}

pub fn inside_optional(value: &cel::Value) -> Option<&cel::Value> {
    let cel::Value::Opaque(opaque) = value else { return None };
    opaque.downcast_ref::<OptionalValue>()?.value()
}

pub fn add_to(functions: &mut Context<'_>) {
    functions.add_function(LOOP, pay_for_loop);
    functions.add_function(GROWING_LOOP, pay_for_loop);
    functions.add_function(COSTLY_CALL, pay_for_call);
}

fn pay_for_loop(call: &FunctionContext<'_, '_>, Arguments(arguments): Arguments) -> Result<cel::Value, ExecutionError> {
    let [range, cel::Value::Int(body), cel::Value::Int(copies), outside @ ..] = &arguments[..] else {
        return Err(call.error("the loop is malformed"));
    };
    let items = match range {
        cel::Value::List(items) => items.len(),
        cel::Value::Map(map) => map.map.len(),
        _ => 0,
    };
    let [body, copies] = [body, copies].map(|count| usize::try_from(*count).unwrap_or_default());
    let each_turn = body + outside.iter().map(weight).sum::<usize>();
    let turns = (items + 1).saturating_mul(each_turn).saturating_add(weight(range).saturating_mul(copies + 1));
    spend(if call.name == GROWING_LOOP { turns.saturating_mul(1 + items / 16) } else { turns })?;
    Ok(range.clone())
}

fn pay_for_call(call: &FunctionContext<'_, '_>, Arguments(arguments): Arguments) -> Result<cel::Value, ExecutionError> {
    let [cel::Value::String(name), receiver, rest @ ..] = &arguments[..] else {
        return Err(call.error("the call is malformed"));
    };
    let mut weights: Vec<usize> = arguments[1..].iter().map(weight).collect();
    weights.sort_unstable_by(|one, other| other.cmp(one));
    spend(match (name.as_str(), rest, &weights[..]) {
        ("lists.range", [cel::Value::Int(count)], _) => usize::try_from(*count).unwrap_or_default(),
        ("distinct", _, [only]) => only.saturating_mul(*only),
        (_, _, weights) => weights.iter().take(2).fold(BYTES_IN_A_UNIT, |product, it| product.saturating_mul(*it)),
    })?;
    call_with(call, name, (*receiver != cel::Value::Null).then(|| receiver.clone()), rest.to_vec())
}

/// Calls a function or an operator of the library on values that have been worked out already.
pub fn call_with(
    call: &FunctionContext<'_, '_>,
    name: &str,
    receiver: Option<cel::Value>,
    arguments: Vec<cel::Value>,
) -> Result<cel::Value, ExecutionError> {
    let (mut scope, mut bound) = (call.ptx.new_inner_scope(), 0);
    let mut bind = |value: cel::Value| {
        bound += 1;
        scope.add_variable_from_value(format!("@{bound}"), value);
        Expression { id: 0, expr: Expr::Ident(format!("@{bound}")) }
    };
    let target = receiver.map(&mut bind).map(Box::new);
    let args = arguments.into_iter().map(bind).collect();
    scope.resolve(&Expression { id: 0, expr: Expr::Call(CallExpr { func_name: name.to_owned(), target, args }) })
}
