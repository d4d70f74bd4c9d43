//! The keys of an old and a new map, handed to rules one by one, so that those which no rule took can be reported.

use std::collections::BTreeSet;

use serde_json::Value;

use super::change::{SchemaChange, transition};
use crate::k8s::Lookup;
use crate::report::CheckId;

/// What a schema says only to its readers.
pub const PROSE: &[&str] = &["description", "title", "example", "externalDocs"];

pub struct Keywords<'a> {
    pub old: &'a Value,
    pub new: &'a Value,
    /// Whether the old schema dropped every field here that it did not list.
    pub prunes: bool,
    /// The keys whose values differ, and that no rule has taken yet.
    pending: BTreeSet<&'a str>,
}

impl<'a> Keywords<'a> {
    pub fn new(old: &'a Value, new: &'a Value) -> Self {
        let keys = old.entries().chain(new.entries()).map(|(key, _)| key);
        let mut pending: BTreeSet<&str> = keys.collect();
        pending.retain(|key| !same(&old[key], &new[key]));
        Self { old, new, prunes: false, pending }
    }

    /// The old and the new value, if they differ. An absent one is null.
    pub fn take(&mut self, key: &str) -> Option<(&'a Value, &'a Value)> {
        self.pending.remove(key).then(|| (&self.old[key], &self.new[key]))
    }

    /// The new state of a switch that is off when absent, if it differs.
    pub fn take_switch(&mut self, key: &str) -> Option<bool> {
        self.take(key).filter(|(old, new)| (**old == true) != (**new == true)).map(|(_, new)| *new == true)
    }

    /// The items that an unordered list loses, and those that it gains.
    pub fn take_set(&mut self, key: &str) -> (Vec<&'a Value>, Vec<&'a Value>) {
        self.take(key).map(|(old, new)| (missing_from(new, old), missing_from(old, new))).unwrap_or_default()
    }

    pub fn ignore(&mut self, keys: &[&str]) {
        self.pending.retain(|key| !keys.contains(key));
    }

    pub fn leftovers<'c>(self) -> impl Iterator<Item = SchemaChange<'c>> {
        self.pending.into_iter().map(move |key| {
            let what = format!("{}, and no rule knows that keyword", transition(key, &self.old[key], &self.new[key]));
            SchemaChange::review(CheckId::KeywordUnknown, what, "read upstream's release notes for what it does")
                .downgrade("not known")
        })
    }
}

/// The items of `list` that `other` lacks.
pub fn missing_from<'a>(other: &Value, list: &'a Value) -> Vec<&'a Value> {
    list.items().iter().filter(|item| !other.items().iter().any(|candidate| same(item, candidate))).collect()
}

/// Equality for which `1` is `1.0`.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}
