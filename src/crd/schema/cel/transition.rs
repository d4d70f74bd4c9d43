//! Rules that read `oldSelf`, which judge an update.

use std::sync::Arc;

use kube_cel::cel;
use kube_cel::cel::objects::OptionalValue;
use serde_json::Value;

use super::{FUNCTIONS, Lists, bind, budget, evaluate, without_literals};
use crate::crd::schema::Violations;
use crate::crd::schema::node::Node;
use crate::k8s::Lookup;
use crate::k8s::trail::Trail;

pub fn check(schema: &Value, old: &Value, new: &Value, found: &mut Violations) {
    budget::renew();
    check_below(schema, old, new, &Trail::Root, found);
}

/// A rule applies only where both values exist. Its `messageExpression` is not used, as that may quote a secret.
fn check_below(schema: &Value, old: &Value, new: &Value, at: &Trail<'_>, found: &mut Violations) {
    if old.is_null() || new.is_null() {
        return;
    }
    let node = Node::read(schema);
    for rule in node.rules.iter().filter(|rule| without_literals(rule["rule"].text()).contains("oldSelf")) {
        let mut scope = FUNCTIONS.new_inner_scope();
        let mut lists = Lists::default();
        let mut was = bind(schema, old, &mut lists);
        if rule["optionalOldSelf"] == true {
            was = cel::Value::Opaque(Arc::new(OptionalValue::of(was)));
        }
        scope.add_variable_from_value("oldSelf", was);
        scope.add_variable_from_value("self", bind(schema, new, &mut lists));
        lists.enter();
        let source = rule["rule"].text();
        if let Some(Ok(cel::Value::Bool(false))) = evaluate(source, &scope) {
            let quoted = source.split_whitespace().collect::<Vec<_>>().join(" ");
            let message = rule["message"].as_str().map(|message| format!(": {message}")).unwrap_or_default();
            found.invalid(at, format!("breaks the rule `{quoted}`{message}"));
        }
    }
    for (key, value) in new.entries() {
        if let Some(schema) = node.field(key) {
            check_below(schema, &old[key], value, &at.key(key), found);
        }
    }
    // Only a list of type `map` says which old item a new one stands for.
    let Some(items) = node.items.filter(|_| node.list_type == Some("map")) else { return };
    for (index, item) in new.items().iter().enumerate() {
        let is_same = |other: &&Value| node.list_keys.iter().all(|key| other[key.text()] == item[key.text()]);
        check_below(items, old.items().iter().find(is_same).unwrap_or(&Value::Null), item, &at.index(index), found);
    }
}
