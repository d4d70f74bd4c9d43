//! `secret-placeholder`: the release renders empty keys in a Secret that something else then fills.

use crate::k8s::rbac::{CHANGE, Grant, Rbac, Request};
use crate::k8s::references::{self, Usage};
use crate::k8s::{Lookup, Object};
use crate::release::model::Release;
use crate::report::{CheckId, Finding};
use crate::util::text::some_of;

/// The keys that a controller makes for itself. An empty password is more likely a setting that is not used.
const GENERATED: [&str; 4] = [".crt", ".key", ".pem", ".cert"];

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let secrets = release.objects.iter().filter(|object| object.is("", "Secret") && !object.is_hook());
    secrets.filter_map(|secret| judge(release, secret)).collect()
}

fn judge(release: &Release<'_>, secret: &Object) -> Option<Finding> {
    let entries = secret.value["data"].entries().chain(secret.value["stringData"].entries());
    let empty: Vec<&str> = entries.filter(|(_, value)| *value == "").map(|(key, _)| key).collect();
    if empty.is_empty() {
        return None;
    }
    let writer = writer_of(release, secret, &empty)?;
    if release.reads_cluster(secret) {
        return None;
    }
    let message = format!("the release renders empty keys that {} will fill: {}", writer.id(), some_of(&empty, 6));
    let finding = Finding::warning(CheckId::SecretPlaceholder, secret.id(), message)
        .detail("effect", "an upgrade empties them again under Helm 3 or Flux, and fails with a conflict under Helm 4")
        .at(release.locate(secret, &["metadata", "name"]))
        .edit("render their live values with `lookup`, or leave those keys out from the first install on");
    Some(finding)
}

fn writer_of<'a>(release: &Release<'a>, secret: &Object, empty: &[&str]) -> Option<&'a Object> {
    let namespace = release.namespace_of(secret);
    let rbac = Rbac::new(release.all(), release.namespace);
    let looks_generated = empty.iter().any(|key| GENERATED.iter().any(|ending| key.ends_with(ending)));
    release.objects.iter().filter(|object| release.namespace_of(object) == namespace).find(|object| {
        let mut references = references::of(object);
        references.retain(|reference| reference.name == secret.name());
        if object.pod_template().is_none() {
            return references.iter().any(|reference| reference.access == Usage::Written);
        }
        let is_argument = |word: &str| word.rsplit(['=', '/']).next() == Some(secret.name());
        let uses_it = !references.is_empty() || object.containers().any(|it| it["args"].texts().any(is_argument));
        match rbac.of_workload(object).grant(Request::to_secret(CHANGE, namespace, secret.name())) {
            Some(Grant::ByName) => true,
            Some(Grant::Broad) => uses_it && looks_generated,
            None => false,
        }
    })
}
