//! Lists of type `set` or `map`, which are equal in any order, and whose sum repeats nothing.
//!
//! The library has one kind of list. So the operators are ours, and know such a list by its value. Where that leaves
//! doubt they fail, and the rule counts as not evaluated.

use std::cell::RefCell;
use std::sync::Arc;

use kube_cel::cel::common::ast::{Expr, operators};
use kube_cel::cel::parser::Expression;
use kube_cel::cel::{self, Context, ExecutionError, FunctionContext};

use super::budget;

const OPERATORS: [(&str, &str); 4] = [
    (operators::EQUALS, "@equals"),
    (operators::NOT_EQUALS, "@differs"),
    (operators::IN, "@isIn"),
    (operators::ADD, "@add"),
];

type CelList = Arc<Vec<cel::Value>>;

/// The lists in a rule's `self`.
#[derive(Default)]
pub struct Lists {
    sets: Vec<CelList>,
    maps: Vec<CelList>,
    ordered: Vec<CelList>,
}

thread_local! {
    /// The library gives a function no state of its own.
    static LISTS: RefCell<Lists> = RefCell::default();
}

impl Lists {
    pub fn add(&mut self, list_type: &str, list: &CelList) {
        match list_type {
            "set" => self.sets.push(list.clone()),
            "map" => self.maps.push(list.clone()),
            _ => self.ordered.push(list.clone()),
        }
    }

    /// For the rules that this thread evaluates next.
    pub fn enter(self) {
        LISTS.set(self);
    }
}

pub fn add_to(functions: &mut Context<'_>) {
    OPERATORS.iter().for_each(|(_, name)| functions.add_function(name, operate));
}

/// Our function for an operator, unless the library's own gives the same answer.
pub fn function_for(operator: &str, operands: &[Expression]) -> Option<&'static str> {
    let has_unordered = LISTS.with_borrow(|lists| !lists.sets.is_empty() || !lists.maps.is_empty());
    // The loop that a macro expands to adds to a variable of its own.
    let is_plain = |operand: &Expression| match &operand.expr {
        Expr::Ident(name) => name.starts_with('@'),
        other => matches!(other, Expr::Literal(_)),
    };
    let (_, name) = OPERATORS.iter().find(|(known, _)| *known == operator)?;
    (has_unordered && !operands.iter().any(is_plain)).then_some(name)
}

fn operate(call: &FunctionContext<'_, '_>, left: cel::Value, right: cel::Value) -> Result<cel::Value, ExecutionError> {
    let doubt = || call.error("it depends on whether a list is ordered");
    let (operator, _) = OPERATORS.iter().find(|(_, name)| *name == call.name).ok_or_else(doubt)?;
    let usual = budget::call_with(call, operator, None, vec![left.clone(), right.clone()])?;
    let is_true = usual == cel::Value::Bool(true);
    let is_field = call.args.first().is_some_and(is_selection);
    let decided = match (call.name, &right) {
        ("@equals", _) if !is_true => equal_in_any_order(is_field, &left, &right)?.map(cel::Value::Bool),
        ("@differs", _) if is_true => {
            equal_in_any_order(is_field, &left, &right)?.map(|equal| cel::Value::Bool(!equal))
        }
        ("@isIn", cel::Value::List(items)) if !is_true && is_collection(&left) => {
            budget::spend(budget::weight(&left).saturating_mul(budget::weight(&right)))?;
            (!items.iter().any(|item| are_alike(&left, item))).then_some(usual)
        }
        ("@add", cel::Value::List(added)) => sum(is_field, &left, added, usual)?,
        _ => Some(usual),
    };
    decided.ok_or_else(doubt)
}

/// For two values that differ as they are ordered. The left one's type decides.
fn equal_in_any_order(is_field: bool, left: &cel::Value, right: &cel::Value) -> Result<Option<bool>, ExecutionError> {
    if is_collection(left) {
        budget::spend(budget::weight(left).saturating_mul(budget::weight(right)) / 8)?;
    }
    if !is_collection(left) || !are_alike(left, right) {
        return Ok(Some(false));
    }
    let (cel::Value::List(list), cel::Value::List(other)) = (left, right) else { return Ok(None) };
    let has_same_items = list.iter().all(|item| other.contains(item));
    Ok(match kind_of(list).filter(|_| is_field && has_same_items) {
        Some(ListType::Set | ListType::Map) => Some(true),
        Some(ListType::Ordered) if !list.iter().any(is_collection) => Some(false),
        _ => None,
    })
}

fn sum(
    is_field: bool,
    left: &cel::Value,
    added: &CelList,
    usual: cel::Value,
) -> Result<Option<cel::Value>, ExecutionError> {
    let (cel::Value::List(list), cel::Value::List(all)) = (left, &usual) else { return Ok(Some(usual)) };
    budget::spend(all.len().saturating_mul(all.len()) / 8)?;
    let is_first = |(at, item): &(usize, &cel::Value)| !all[..*at].contains(item);
    let distinct: Vec<cel::Value> = all.iter().enumerate().filter(is_first).map(|(_, item)| item.clone()).collect();
    Ok(match kind_of(list).filter(|_| is_field) {
        Some(ListType::Ordered) => Some(usual),
        Some(ListType::Set) => Some(distinct.into()),
        // Items with the same keys would merge.
        _ if added.is_empty() || (distinct.len() == all.len() && !added.iter().any(is_collection)) => Some(usual),
        _ => None,
    })
}

enum ListType {
    Set,
    Map,
    Ordered,
}

/// None unless the lists of `self` that have this value are all of one kind.
fn kind_of(list: &CelList) -> Option<ListType> {
    LISTS.with_borrow(|lists| match [&lists.sets, &lists.maps, &lists.ordered].map(|known| known.contains(list)) {
        [true, false, false] => Some(ListType::Set),
        [false, true, false] => Some(ListType::Map),
        [false, false, true] => Some(ListType::Ordered),
        _ => None,
    })
}

/// `self.a.b`, whose value is a part of `self` and not a list that the rule has built.
fn is_selection(expression: &Expression) -> bool {
    match &expression.expr {
        Expr::Select(select) => is_selection(&select.operand),
        other => matches!(other, Expr::Ident(name) if name == "self"),
    }
}

fn is_collection(value: &cel::Value) -> bool {
    matches!(value, cel::Value::List(_) | cel::Value::Map(_))
        || matches!(value, cel::Value::Opaque(it) if it.downcast_ref::<cel::objects::OptionalValue>().is_some())
}

/// Whether they could be equal, if no list had an order.
fn are_alike(one: &cel::Value, other: &cel::Value) -> bool {
    match (one, other) {
        (cel::Value::List(one), cel::Value::List(other)) => {
            one.len() == other.len() && other.iter().all(|item| one.iter().any(|it| are_alike(it, item)))
        }
        (cel::Value::Map(one), cel::Value::Map(other)) => {
            one.map.len() == other.map.len()
                && one.map.iter().all(|(key, item)| other.map.get(key).is_some_and(|it| are_alike(item, it)))
        }
        _ => match [one, other].map(budget::inside_optional) {
            [Some(one), Some(other)] => are_alike(one, other),
            _ => one == other,
        },
    }
}
