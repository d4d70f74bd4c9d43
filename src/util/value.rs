//! Reading and changing untyped objects. A path is map keys and list indexes.

use serde_json::{Map, Value};

/// Look-ups that treat anything absent or of the wrong type as empty, since charts render all sorts.
pub trait Lookup {
    fn lookup(&self, path: &[&str]) -> Option<&Value>;
    /// The value at `path`, or null.
    fn at(&self, path: &[&str]) -> &Value;
    /// The string itself, or "".
    fn text(&self) -> &str;
    /// A list's items, or none.
    fn items(&self) -> &[Value];
    /// A list's strings.
    fn texts(&self) -> impl Iterator<Item = &str>;
    /// A map's entries, or none.
    fn entries(&self) -> impl Iterator<Item = (&str, &Value)>;
    /// A map of those entries that pass.
    fn filtered(&self, passes: impl Fn(&str, &Value) -> bool) -> Value;
    /// Everything that is not a map with entries, with the keys that lead to it. Lists are leaves.
    fn leaves(&self) -> Vec<(Vec<&str>, &Value)>;
}

impl Lookup for Value {
    fn lookup(&self, path: &[&str]) -> Option<&Value> {
        path.iter().try_fold(self, |value, step| match value {
            Value::Array(items) => items.get(step.parse::<usize>().ok()?),
            _ => value.get(step),
        })
    }

    fn at(&self, path: &[&str]) -> &Value {
        self.lookup(path).unwrap_or(&Value::Null)
    }

    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.items().iter().filter_map(Value::as_str)
    }

    fn entries(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
    }

    fn filtered(&self, passes: impl Fn(&str, &Value) -> bool) -> Value {
        self.entries().filter(|(key, value)| passes(key, value)).map(|(key, value)| (key, value.clone())).collect()
    }

    fn leaves(&self) -> Vec<(Vec<&str>, &Value)> {
        let mut leaves = Vec::new();
        for (key, value) in self.entries() {
            match value.leaves() {
                below if below.is_empty() => leaves.push((vec![key], value)),
                below => leaves.extend(below.into_iter().map(|(path, leaf)| ([&[key], &path[..]].concat(), leaf))),
            }
        }
        leaves
    }
}

/// Sets `path`, making maps on the way. The index one past a list's end appends.
pub fn set_at(target: &mut Value, path: &[&str], value: Value) {
    let Some((step, rest)) = path.split_first() else {
        *target = value;
        return;
    };
    if let (Value::Array(items), Ok(index)) = (&mut *target, step.parse::<usize>()) {
        let index = index.min(items.len());
        if index == items.len() {
            items.push(Value::Null);
        }
        return set_at(&mut items[index], rest, value);
    }
    if !target.is_object() {
        *target = Value::Object(Map::new());
    }
    set_at(&mut target[step], rest, value);
}

pub fn remove_at(target: &mut Value, path: &[&str]) -> Option<Value> {
    match (target, path) {
        (Value::Object(map), [last]) => map.shift_remove(*last),
        (Value::Object(map), [step, rest @ ..]) => remove_at(map.get_mut(*step)?, rest),
        (Value::Array(items), [step, rest @ ..]) => {
            let index = step.parse().ok().filter(|index| *index < items.len())?;
            if rest.is_empty() { Some(items.remove(index)) } else { remove_at(&mut items[index], rest) }
        }
        _ => None,
    }
}

/// `{a: {b: value}}` for the path `a`, `b`.
pub fn nested(path: &[&str], value: Value) -> Value {
    let mut outer = Value::Null;
    set_at(&mut outer, path, value);
    outer
}

/// Whether a value survives decoding, which drops Go's zero values. A number always does.
pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(set) => *set,
        Value::Number(_) => true,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(map) => !map.is_empty(),
    }
}
