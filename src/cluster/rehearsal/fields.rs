//! Fields that the API server dropped.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Scene;
use crate::k8s::trail::{Trail, dotted, steps};
use crate::k8s::{Lookup, Object};
use crate::report::{CheckId, Finding};
use crate::util::text::{pattern, some_of};

const SHOWN: usize = 10;

static UNKNOWN_FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"unknown field \\?"([^"\\]+)"#));

pub type Paths = BTreeSet<Vec<String>>;

/// Whose fields they were.
#[derive(Clone, Copy)]
pub enum Loser {
    Stored,
    Release,
}

/// The paths that have a value in `written` and are missing from `stored`.
pub fn lost(written: &Value, stored: &Value) -> Paths {
    let mut paths = Paths::new();
    for (key, value) in written.entries().filter(|(key, _)| *key != "metadata") {
        find_lost(&Trail::Root.key(key), value, stored.get(key), &mut paths);
    }
    paths
}

fn find_lost(trail: &Trail<'_>, written: &Value, stored: Option<&Value>, paths: &mut Paths) {
    match (written, stored) {
        (Value::Null, _) => {}
        (Value::Object(map), None) if map.is_empty() => {}
        (Value::Array(items), None) if items.is_empty() => {}
        (_, None) => drop(paths.insert(trail.path())),
        (Value::Object(map), Some(stored)) => {
            map.iter().for_each(|(key, value)| find_lost(&trail.key(key), value, stored.get(key), paths));
        }
        (Value::Array(items), Some(stored)) => {
            items.iter().enumerate().for_each(|(at, item)| find_lost(&trail.index(at), item, stored.get(at), paths));
        }
        _ => {}
    }
}

/// `written` without what the server never stored. Unlike `stored`, it has no defaults.
pub fn also_in(written: &Value, stored: &Value) -> Value {
    match written {
        Value::Object(map) => {
            map.iter().filter_map(|(key, value)| Some((key.clone(), also_in(value, stored.get(key)?)))).collect()
        }
        Value::Array(items) => items.iter().zip(stored.items()).map(|(item, stored)| also_in(item, stored)).collect(),
        other => other.clone(),
    }
}

/// The object's fields among those that the server warned of. A warning does not name its object.
pub fn warned_of(warnings: &str, object: &Object) -> Paths {
    let path = |found: regex::Captures<'_>| -> Vec<String> {
        found[1].split(['.', '[', ']']).filter(|step| !step.is_empty()).map(str::to_owned).collect()
    };
    UNKNOWN_FIELD.captures_iter(warnings).map(path).filter(|path| !object.at(&steps(path)).is_null()).collect()
}

/// One finding for the objects of a kind that lost the same fields. It names only paths: a value could be a secret.
pub fn findings(scene: &Scene<'_>, loser: Loser, losses: Vec<(&Object, Paths)>) -> Vec<Finding> {
    let mut alike: BTreeMap<(&str, Paths), Vec<&Object>> = BTreeMap::new();
    for (object, paths) in losses.into_iter().filter(|(_, paths)| !paths.is_empty()) {
        alike.entry((object.kind(), paths)).or_default().push(object);
    }
    let (message, help) = match loser {
        Loser::Stored => (
            "under the chart's CRD, this stored object loses",
            "back up the object and move those values first, or take a release whose CRD has the fields",
        ),
        Loser::Release => (
            "Helm reported success, but the API server dropped",
            "correct the field's name or place. If a CRD in crds/ has it, upgrade that CRD first, since Helm does not",
        ),
    };
    let finding = |((_, paths), objects): ((&str, Paths), Vec<&Object>)| {
        let message = format!("{message} {}", some_of(paths.iter().map(|path| dotted(path)), SHOWN));
        let first_path = paths.first().map(|path| steps(path)).unwrap_or_default();
        Finding::error(CheckId::RehearsalDataLoss, scene.id(objects[0]), message)
            .help(help)
            .at(scene.location(objects[0], &first_path))
            .also(objects[1..].iter().map(|it| scene.id(it).in_full()), SHOWN)
    };
    alike.into_iter().map(finding).collect()
}
