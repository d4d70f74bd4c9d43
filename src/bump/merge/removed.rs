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

/// Edits the copies `base` and `theirs` for each chart of upstream's of which we have neither an entry nor a file.
/// Gives upstream's new entry for those that stay removed.
pub fn settle(trees: Sides<&Files>, base: &mut Files, theirs: &mut Files) -> Vec<Dependency> {
    let listed = trees.map(|files| Chart::new(files.clone()).map(|chart| chart.metadata.dependencies.clone()));
    let Sides { base: Ok(old), ours: Ok(ours), theirs: Ok(new) } = listed else { return Vec::new() };
    let is_removed = |it: &&Dependency| {
        old.iter().any(|old| old.name == it.name)
            && ours.iter().all(|kept| kept.name != it.name)
            && !trees.ours.keys().any(|path| is_file_of(it, path))
    };
    let is_new = |it: &Dependency| old.iter().all(|old| old.key() != it.key());
    let mut stay_removed = Vec::new();
    // Its files come or stay away together, since a part of a chart does not load.
    for dependency in new.iter().filter(is_removed) {
        if new.iter().any(|other| other.name == dependency.name && is_new(other)) {
            // Upstream now lists it under another alias too, which we have not turned down.
            base.retain(|path, _| !is_file_of(dependency, path));
        } else {
            theirs.retain(|path, _| !is_file_of(dependency, path));
            stay_removed.push(dependency.clone());
        }
    }
    stay_removed
}

/// Whether `path` is the dependency's archive, or in its folder.
fn is_file_of(dependency: &Dependency, path: &str) -> bool {
    let Some(rest) = path.strip_prefix("charts/").and_then(|it| it.strip_prefix(&dependency.name)) else {
        return false;
    };
    let version = rest.strip_prefix('-').and_then(|rest| rest.strip_suffix(".tgz"));
    rest.starts_with('/') || version.and_then(Version::parse).is_some()
}
