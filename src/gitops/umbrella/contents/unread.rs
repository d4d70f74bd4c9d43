//! What stands behind a part of an umbrella that could not be read, so that a change to it can be told.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use walkdir::{DirEntry, WalkDir};

use super::Contents;
use super::checkout::{fixed_start, within};
use super::folder::KustomizeInputs;
use super::follow::all_mentions;
use crate::gitops::declared::GitPath;
use crate::k8s::{Lookup, Object, ObjectRef};
use crate::util::digest::Digest;

impl Contents {
    /// For the subject of one of `not_followed`: a name that is the same in every revision, and all that it is made of.
    /// None if it was read after all, and the finding is only a remark.
    pub fn behind(&self, id: &ObjectRef) -> Option<(String, Value)> {
        if *id == ObjectRef::other("Path", &id.name) {
            let path = Path::new(&id.name).canonicalize().ok()?;
            let name = path.strip_prefix(self.checkout.top_above(&path)).ok()?.display().to_string();
            return Some((name, self.digests(vec![path])));
        }
        let object = self.own().iter().find(|object| object.id() == *id)?;
        if !self.partial.contains(id) {
            return None;
        }
        let reference = &object.spec()["sourceRef"];
        let sources =
            self.cluster().iter().filter(|it| reference["kind"] == it.kind() && reference["name"] == it.name());
        let mut paths = Vec::new();
        for wanted in all_mentions(object, self.cluster()).into_iter().chain(template_paths(object)) {
            let top = self.checkout.top_for(&wanted);
            paths.extend(top.and_then(|top| within(top, fixed_start(&wanted.path)).ok()));
        }
        let sources: Vec<&Value> = sources.map(Object::spec).collect();
        Some((id.in_full(), json!([object.spec(), sources, self.digests(paths)])))
    }

    /// Of each file at or below the paths, and of what their kustomizations take in.
    pub fn digests(&self, mut paths: Vec<PathBuf>) -> Value {
        paths.extend(KustomizeInputs::of(&paths).paths);
        let is_visible =
            |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        let mut digests = BTreeMap::new();
        for path in &paths {
            let top = self.checkout.top_above(path);
            for entry in WalkDir::new(path).into_iter().filter_entry(is_visible).flatten() {
                if entry.file_type().is_file()
                    && let Ok(bytes) = std::fs::read(entry.path())
                {
                    let name = entry.path().strip_prefix(top).unwrap_or(entry.path());
                    digests.insert(name.display().to_string(), Digest::of(bytes).to_string());
                }
            }
        }
        json!(digests)
    }
}

/// The folders that an ApplicationSet's template names, as far as they are written out.
fn template_paths(object: &Object) -> Vec<GitPath> {
    let spec = object.at(&["spec", "template", "spec"]);
    let mut paths = Vec::new();
    for source in spec["sources"].items().iter().chain([&spec["source"]]) {
        let pattern = source["path"].text().replace("{{", "*");
        if !fixed_start(&pattern).is_empty() {
            paths.push(GitPath::new(Some(source["repoURL"].text()), &pattern));
        }
    }
    paths
}
