//! Where a walk through a value has got to. It lives on the stack, so a path costs nothing until it is wanted.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Lookup;

#[derive(Debug, Clone, Copy)]
pub enum Trail<'a> {
    Root,
    Key(&'a Trail<'a>, &'a str),
    Index(&'a Trail<'a>, usize),
}

impl<'a> Trail<'a> {
    pub fn key(&'a self, key: &'a str) -> Self {
        Self::Key(self, key)
    }

    pub fn index(&'a self, index: usize) -> Self {
        Self::Index(self, index)
    }

    /// The last key; for an item of a list, the list's.
    pub fn field(&self) -> &'a str {
        match self {
            Self::Root => "",
            Self::Key(_, key) => key,
            Self::Index(list, _) => list.field(),
        }
    }

    /// The key before [`Self::field`].
    pub fn parent_field(&self) -> &'a str {
        match self {
            Self::Root => "",
            Self::Key(parent, _) => parent.field(),
            Self::Index(list, _) => list.parent_field(),
        }
    }

    pub fn path(&self) -> Vec<String> {
        let (mut path, step) = match self {
            Self::Root => return Vec::new(),
            Self::Key(parent, key) => (parent.path(), (*key).to_owned()),
            Self::Index(parent, index) => (parent.path(), index.to_string()),
        };
        path.push(step);
        path
    }

    /// Visits `value`, which is here, and everything in it.
    pub fn walk<'v>(&self, value: &'v Value, visit: &mut impl FnMut(&Trail<'_>, &'v Value)) {
        visit(self, value);
        match value {
            Value::Object(map) => map.iter().for_each(|(key, value)| self.key(key).walk(value, visit)),
            Value::Array(items) => items.iter().enumerate().for_each(|(at, item)| self.index(at).walk(item, visit)),
            _ => {}
        }
    }
}

/// A path as Kubernetes writes it: `spec.ports[0].name`, `metadata.labels[app.kubernetes.io/name]`.
pub fn dotted(path: &[String]) -> String {
    let mut dotted = String::new();
    for step in path {
        if step.contains('.') || step.bytes().all(|byte| byte.is_ascii_digit()) {
            dotted.extend(["[", step, "]"]);
        } else {
            dotted.extend([if dotted.is_empty() { "" } else { "." }, step]);
        }
    }
    dotted
}

/// A path for a message, in which all items of a list go by one name: `spec.ports[].name`.
pub fn without_indexes(path: &[String]) -> String {
    let step =
        |step: &String| if step.bytes().all(|it| it.is_ascii_digit()) { "[]".to_owned() } else { format!(".{step}") };
    match path.iter().map(step).collect::<String>().strip_prefix('.') {
        Some(path) => format!("`{path}`"),
        None => "the object".to_owned(),
    }
}

/// A path as look-ups take it.
pub fn steps(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}

/// The deepest paths at which two values differ. A list that changes its length differs as a whole.
pub fn differences(old: &Value, new: &Value) -> Vec<Vec<String>> {
    let keys: BTreeSet<String> = match (old, new) {
        _ if old == new || ((old.is_f64() || new.is_f64()) && old.as_f64() == new.as_f64()) => return Vec::new(),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            (0..old.len()).map(|index| index.to_string()).collect()
        }
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            old.entries().chain(new.entries()).map(|(key, _)| key.to_owned()).collect()
        }
        _ => BTreeSet::new(),
    };
    if keys.is_empty() {
        return vec![Vec::new()];
    }
    let mut paths = Vec::new();
    for key in keys {
        let below = differences(old.at(&[&key]), new.at(&[&key]));
        paths.extend(below.into_iter().map(|path| [vec![key.clone()], path].concat()));
    }
    paths
}
