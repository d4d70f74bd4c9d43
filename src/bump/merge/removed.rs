//! The dependencies that a fork has removed, which stay removed while upstream only moves their versions.

use serde_json::Value;

use super::Sides;
use crate::helm::chart::{Chart, Dependency, Files};
use crate::source::version::Version;

/// Whether two entries of `dependencies` differ in no more than the version.
pub fn is_same_but_for_version(one: &Value, other: &Value) -> bool {
    let [one, other] = [one, other].map(|entry| {
        let mut keys = entry.as_object().cloned().unwrap_or_default();
        keys.remove("version");
        keys
    });
    one == other
}

/// A chart of upstream's of which we have neither an entry nor a file.
pub struct Removed {
    /// Upstream's new entry.
    pub dependency: Dependency,
    /// Upstream now lists it under another alias too, which we have not turned down.
    pub is_needed_again: bool,
}

pub fn dependencies(trees: Sides<&Files>) -> Vec<Removed> {
    let listed = trees.map(|files| Chart::new(files.clone()).map(|chart| chart.metadata.dependencies.clone()));
    let Sides { base: Ok(base), ours: Ok(ours), theirs: Ok(theirs) } = listed else { return Vec::new() };
    let is_removed = |it: &&Dependency| {
        base.iter().any(|old| old.name == it.name)
            && ours.iter().all(|kept| kept.name != it.name)
            && !trees.ours.keys().any(|path| is_file_of(it, path))
    };
    let is_new = |it: &Dependency| base.iter().all(|old| old.key() != it.key());
    let removed = |it: &Dependency| Removed {
        dependency: it.clone(),
        is_needed_again: theirs.iter().any(|other| other.name == it.name && is_new(other)),
    };
    theirs.iter().filter(is_removed).map(removed).collect()
}

/// Whether `path` is the dependency's archive, or in its folder.
pub fn is_file_of(dependency: &Dependency, path: &str) -> bool {
    let Some(rest) = path.strip_prefix("charts/").and_then(|it| it.strip_prefix(&dependency.name)) else {
        return false;
    };
    let version = rest.strip_prefix('-').and_then(|rest| rest.strip_suffix(".tgz"));
    rest.starts_with('/') || version.and_then(Version::parse).is_some()
}
