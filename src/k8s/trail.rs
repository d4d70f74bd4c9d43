//! Where a walk through a value has got to. It lives on the stack, so a path costs nothing until it is wanted.

use serde_json::Value;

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

/// A path as look-ups take it.
pub fn steps(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}
