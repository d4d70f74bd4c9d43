//! An object of one of Kubernetes' own kinds, against its published schema.

use serde_json::Value;

use super::node::Node;
use super::{Cause, Violation, Violations, decode, values};
use crate::k8s::trail::{Trail, dotted};
use crate::k8s::{Lookup, Object, schemas};

/// Of a kind that has no published schema, only `metadata` is checked.
pub fn validate_builtin(object: &Object) -> Vec<Violation> {
    let schema = schemas::of(object.api_version(), object.kind());
    let mut found = Violations::default();
    check(schema, &object.value, &Trail::Root, &mut found);
    for violation in found.0.iter_mut().filter(|violation| violation.cause == Cause::Pruned) {
        if let Some(home) = right_place(schema, &violation.path) {
            let home = if home.is_empty() { "at the top".to_owned() } else { format!("in {}", dotted(&home)) };
            violation.message = format!("is not a known field; one of that name belongs {home}");
        }
    }
    found.0
}

pub(super) fn check(published: &Value, value: &Value, at: &Trail<'_>, found: &mut Violations) {
    let mut value = value.clone();
    decode::prune(published, &mut value, at, false, found);
    decode::fill_defaults(published, &mut value);
    values::check(published, &value, at, found);
}

/// Where a field of this name is known: one level further in, or the nearest level further out.
fn right_place(schema: &Value, path: &[String]) -> Option<Vec<String>> {
    let (field, parents) = path.split_last()?;
    let mut levels = vec![schema];
    for step in parents {
        let node = Node::read(levels.last()?);
        levels.push(node.items.or(node.field(step))?);
    }
    let has_it = |schema: &Value| schema["properties"].get(field).is_some();
    let mut children = levels.last()?["properties"].entries();
    match children.find(|(name, child)| *name != "status" && has_it(child)) {
        Some((child, _)) => Some([parents, &[child.to_owned()]].concat()),
        None => levels.iter().rposition(|level| has_it(level)).map(|depth| parents[..depth].to_vec()),
    }
}
