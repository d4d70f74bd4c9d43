//! The Flux Operator's ResourceSet.

use crate::k8s::{Lookup, Object, Origin};

/// The objects of a ResourceSet that has no inputs and no templates, and so applies them as they are written.
pub fn plain_resources(set: &Object) -> Option<Vec<Object>> {
    let spec = set.spec();
    let is_plain = set.is("fluxcd.controlplane.io", "ResourceSet")
        && ["inputs", "inputsFrom", "resourcesTemplate"].iter().all(|key| spec[key].is_null())
        && spec["resources"].is_array()
        && !spec["resources"].to_string().contains("<<");
    let object = |value: &serde_json::Value| Object::new(value.clone(), Origin { line: None, ..set.origin.clone() });
    is_plain.then(|| spec["resources"].items().iter().map(object).collect())
}
