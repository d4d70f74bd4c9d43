//! Chart.lock, with the digest that `helm dependency build` checks.

use serde_json::{Value, json};

use super::Dependency;
use crate::util::digest::Digest;

/// Helm wants a time here, and a real one would make two runs differ.
const GENERATED: &str = "1970-01-01T00:00:00Z";

/// `resolved` holds the version in `charts/` of each of `declared`.
pub fn build(declared: &[Dependency], resolved: &[&str]) -> Value {
    let locked = declared.iter().zip(resolved).map(|(dependency, version)| {
        json!({"name": dependency.name, "version": version, "repository": dependency.repository})
    });
    let mut lock = json!({"dependencies": locked.collect::<Value>()});
    lock["digest"] = digest(declared, &Dependency::list(&lock)).into();
    lock["generated"] = GENERATED.into();
    lock
}

pub fn digest(declared: &[Dependency], locked: &[Dependency]) -> String {
    let json = json!([
        declared.iter().map(as_go_writes).collect::<Value>(),
        locked.iter().map(as_go_writes).collect::<Value>()
    ]);
    Digest::of(json.to_string().replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026")).prefixed()
}

fn as_go_writes(dependency: &Dependency) -> Value {
    let mut written = json!({"name": dependency.name});
    if !dependency.version.is_empty() {
        written["version"] = dependency.version.as_str().into();
    }
    written["repository"] = dependency.repository.as_str().into();
    for key in ["condition", "tags", "enabled", "import-values", "alias"] {
        let mut value = dependency.entry[key].clone();
        if ![Value::Null, json!(false), json!(""), json!([])].contains(&value) {
            value.sort_all_objects();
            written[key] = value;
        }
    }
    written
}
