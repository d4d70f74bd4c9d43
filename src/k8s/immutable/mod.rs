//! The changes to a built-in object that the API server refuses.

mod defaults;
mod table;

use super::trail::{differences, steps};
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
            let top: Vec<String> = field.split('.').map(str::to_owned).collect();
            let mut below = differences(was.at(&steps(&top)), is.at(&steps(&top)));
            below.retain(|path| !row.except.split_whitespace().any(|allowed| is_under(path, allowed)));
            let mut paths: Vec<_> = below.into_iter().map(|path| [top.clone(), path].concat()).collect();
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
