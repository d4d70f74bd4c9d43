//! Puts our own functions into a parsed rule, where the library has no other way to take them.

use kube_cel::cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue};
use kube_cel::cel::parser::Expression;

use super::{budget, times, unordered};

/// What a call that compiles a pattern costs, in nodes.
const PATTERN_NODES: i64 = 50;

pub fn rewritten(rule: &Expression) -> Expression {
    let mut rule = rule.clone();
    rewrite(&mut rule, &mut vec!["self".to_owned()]);
    rule
}

fn rewrite(expression: &mut Expression, variables: &mut Vec<String>) {
    if let Expr::Comprehension(each) = &mut expression.expr {
        let (name, cost) = cost_of_loop(each, variables);
        rewrite(&mut each.iter_range, variables);
        each.iter_range = call(name, [std::mem::take(&mut each.iter_range)].into_iter().chain(cost).collect());
        variables.push(each.iter_var.clone());
        rewrite(&mut each.loop_step, variables);
        variables.pop();
        return;
    }
    for part in parts(expression) {
        rewrite(part, variables);
    }
    if let Expr::Call(called) = &mut expression.expr {
        rewrite_call(called, variables);
    }
}

fn rewrite_call(called: &mut CallExpr, variables: &[String]) {
    if let Some(ours) = unordered::function_for(&called.func_name, &called.args) {
        called.func_name = ours.to_owned();
    } else if called.func_name == "string" && called.args.len() == 1 {
        called.args = vec![call(times::AS_TEXT, std::mem::take(&mut called.args))];
    } else {
        // `sets.contains(a, b)` is parsed as a method of `sets`.
        let (name, has_receiver) = match called.target.as_deref().map(|target| &target.expr) {
            Some(Expr::Ident(prefix)) if !variables.contains(prefix) => {
                (format!("{prefix}.{}", called.func_name), false)
            }
            _ => (called.func_name.clone(), true),
        };
        if budget::COSTLY_FUNCTIONS.contains(&name.as_str()) {
            let receiver = called.target.take().filter(|_| has_receiver).map_or(literal(LiteralValue::Null), |it| *it);
            called.args.splice(..0, [literal(LiteralValue::String(name.into())), receiver]);
            called.func_name = budget::COSTLY_CALL.to_owned();
        }
    }
}

/// The function that pays for a loop, and its further arguments. A loop within it pays for its own body.
fn cost_of_loop(each: &mut ComprehensionExpr, variables: &[String]) -> (&'static str, Vec<Expression>) {
    let (mut nodes, mut copies, mut outside) = (0_i64, 0_i64, Vec::new());
    let mut pending = vec![&mut each.loop_step];
    while let Some(expression) = pending.pop() {
        nodes += 1;
        match &expression.expr {
            Expr::Ident(name) if *name == each.iter_var => copies += 1,
            Expr::Ident(name) if variables.contains(name) => outside.push(expression.clone()),
            Expr::Call(it) if ["matches", "find", "findAll"].contains(&&*it.func_name) => nodes += PATTERN_NODES,
            Expr::Literal(LiteralValue::String(text)) => nodes += i64::try_from(text.inner().len() / 8).unwrap_or(0),
            _ => {}
        }
        pending.extend(parts(expression));
    }
    let name = if matches!(each.accu_init.expr, Expr::List(_)) { budget::GROWING_LOOP } else { budget::LOOP };
    (name, [nodes, copies].into_iter().map(|count| literal(LiteralValue::Int(count.into()))).chain(outside).collect())
}

/// Of a loop, only its range.
fn parts(expression: &mut Expression) -> Vec<&mut Expression> {
    match &mut expression.expr {
        Expr::Call(called) => called.target.as_deref_mut().into_iter().chain(&mut called.args).collect(),
        Expr::Comprehension(each) => vec![&mut each.iter_range],
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Map(map) => {
            let entries = map.entries.iter_mut().flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            });
            entries.collect()
        }
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
    }
}

fn call(name: &str, args: Vec<Expression>) -> Expression {
    Expression { id: 0, expr: Expr::Call(CallExpr { func_name: name.to_owned(), target: None, args }) }
}

fn literal(value: LiteralValue) -> Expression {
    Expression { id: 0, expr: Expr::Literal(value) }
}
