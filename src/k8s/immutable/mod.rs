//! The changes to a built-in object that the API server refuses.

mod defaults;
mod table;

use std::collections::BTreeSet;

use serde_json::Value;

use super::trail::steps;
use super::{Lookup, Object};
use table::TABLE;

#[derive(Debug, PartialEq)]
pub struct ImmutableField {
    /// As the table has it, such as `spec.template`.
    pub field: &'static str,
    /// Where in it the two differ.
    pub paths: Vec<Vec<String>>,
    /// What lets the change through on some clusters.
    pub unless: Option<&'static str>,
}

/// `minor` is the cluster's version of Kubernetes; none means the newest.
pub fn refusals(old: &Object, new: &Object, minor: Option<u32>) -> Vec<ImmutableField> {
    let is_of_kind = |row: &&table::ImmutableRule| row.kinds.split(' ').any(|kind| kind == new.kind());
    if !super::is_builtin(new.group()) || !TABLE.iter().any(|row| is_of_kind(&row)) || old.value == new.value {
        return Vec::new();
    }
    let (was, is) = (defaults::stored(old), defaults::stored(new));
    let in_force = |row: &&table::ImmutableRule| row.until == u32::MAX || minor.is_some_and(|minor| minor < row.until);
    let mut refusals = Vec::new();
    for row in TABLE.iter().filter(is_of_kind).filter(in_force).filter(|row| (row.applies)(&old.value, &new.value)) {
        for field in row.fields.split(' ') {
            let (top, mut paths) = (Vec::from_iter(field.split('.').map(str::to_owned)), Vec::new());
            differences(was.at(&steps(&top)), is.at(&steps(&top)), &mut top.clone(), &mut paths);
            paths.retain(|path| !row.except.split_whitespace().any(|allowed| is_under(&path[top.len()..], allowed)));
            paths.retain(|path| !keeps_first_default(old, new, &steps(path)));
            if !paths.is_empty() {
                refusals.push(ImmutableField { field, paths, unless: row.unless });
            }
        }
    }
    refusals
}

/// The default follows the image, but only when the object is created.
fn keeps_first_default(old: &Object, new: &Object, path: &[&str]) -> bool {
    path.ends_with(&["imagePullPolicy"]) && old.at(path).is_null() && new.at(path).is_null()
}

fn is_under(path: &[String], pattern: &str) -> bool {
    pattern.split('.').enumerate().all(|(at, wanted)| path.get(at).is_some_and(|step| wanted == "*" || wanted == step))
}

/// The deepest paths at which two values differ. A list that changes its length differs as a whole.
fn differences(old: &Value, new: &Value, at: &mut Vec<String>, found: &mut Vec<Vec<String>>) {
    let keys: BTreeSet<String> = match (old, new) {
        _ if old == new || (old.is_number() && old.as_f64() == new.as_f64()) => return,
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            (0..old.len()).map(|index| index.to_string()).collect()
        }
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            old.entries().chain(new.entries()).map(|(key, _)| key.to_owned()).collect()
        }
        _ => BTreeSet::new(),
    };
    if keys.is_empty() {
        found.push(at.clone());
    }
    for key in keys {
        let (old, new) = (old.at(&[&key]), new.at(&[&key]));
        at.push(key);
        differences(old, new, at, found);
        at.pop();
    }
}
