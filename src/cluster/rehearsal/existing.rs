//! Creates the objects that the user says a cluster already has, each as early as it can exist.

use anyhow::Result;
use serde_json::Value;

use super::Scene;
use super::server::{Served, answer, is_conflict, namespaces};
use crate::cluster::{Cluster, Resource};
use crate::crd::Crd;
use crate::k8s::{Object, is_builtin};
use crate::util::value::remove_at;

/// The server holds back each create for two seconds while a CRD is new.
pub const REQUESTS_AT_ONCE: usize = 32;

/// What another server has written, or what only its controllers would act on.
const OF_ANOTHER_SERVER: [&str; 9] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
    "finalizers",
];

/// Helm would take its records of the real release for this one's.
pub fn is_helms_record(object: &Object) -> bool {
    object.is("", "Secret") && object.value["type"] == "helm.sh/release.v1"
}

/// None while nothing serves the object's kind, or its namespace is missing.
pub fn place_for(served: &Served<'_>, scene: &Scene<'_>, object: &Object) -> Result<Option<Resource>> {
    match scene.id(object).namespace {
        Some(namespace) if served.cluster.get(&namespaces(), None, &namespace)?.is_none() => Ok(None),
        _ => served.resource_of(object),
    }
}

/// The object without what ties it to the cluster that it was read from.
pub fn portable(scene: &Scene<'_>, object: &Object) -> Value {
    let mut value = (*object.value).clone();
    for key in OF_ANOTHER_SERVER {
        remove_at(&mut value, &["metadata", key]);
    }
    if value["metadata"].is_object() {
        value["metadata"]["namespace"] = scene.id(object).namespace.into();
    }
    if object.is("", "Service") && object.spec()["clusterIP"] != "None" {
        remove_at(&mut value, &["spec", "clusterIP"]);
        remove_at(&mut value, &["spec", "clusterIPs"]);
    }
    if object.is("batch", "Job") && object.spec()["manualSelector"] != true {
        remove_at(&mut value, &["spec", "selector"]);
        for label in ["controller-uid", "batch.kubernetes.io/controller-uid"] {
            remove_at(&mut value, &["spec", "template", "metadata", "labels", label]);
        }
    }
    value
}

/// An object that is there already, such as the old release's own, is edited to match.
pub fn store(cluster: &Cluster, resource: &Resource, mut sent: Value) -> Result<(Value, Object)> {
    let created = cluster.create(resource, &sent);
    let stored = if is_conflict(&created) { cluster.merge(resource, &sent)? } else { created? };
    let status = match Crd::new(&stored) {
        Some(_) => sent["status"].get("storedVersions").map(|it| serde_json::json!({"storedVersions": it})),
        None if is_builtin(stored.group()) || stored.value.get("status").is_some() => None,
        None => sent.get("status").cloned(),
    };
    let Some(status) = status else { return Ok((sent, stored)) };
    match answer(cluster.merge_status(resource, &stored.value, status))? {
        Ok(stored) => Ok((sent, stored)),
        Err(_) => {
            remove_at(&mut sent, &["status"]);
            Ok((sent, stored))
        }
    }
}
