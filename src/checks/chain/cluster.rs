//! The cluster as it will be once the release is installed.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::Workload;
use crate::checks::Release;
use crate::kube::rbac::Rbac;
use crate::kube::{Lookup, Object};
use crate::report::Site;

pub struct Cluster<'a> {
    pub release: &'a Release<'a>,
    /// The release's objects, then the existing ones that it does not replace.
    objects: Vec<&'a Object>,
    pub workloads: Vec<Workload<'a>>,
}

impl<'a> Cluster<'a> {
    pub fn after(release: &'a Release<'a>) -> Self {
        let identity = |object: &Object| release.id(object);
        let mut objects: Vec<&Object> = release.objects.iter().filter(|object| is_installed(object)).collect();
        let replaced: HashSet<_> = objects.iter().copied().map(identity).collect();
        objects.extend(release.existing.iter().filter(|object| !replaced.contains(&identity(object))));
        let rbac = Rbac::new(objects.iter().copied(), release.namespace);
        let workloads = objects.iter().filter_map(|object| Workload::new(object, release.namespace_of(object), &rbac));
        Self { release, workloads: workloads.collect(), objects }
    }

    /// Whether the release installs it, as opposed to finding it there.
    pub fn is_ours(&self, object: &Object) -> bool {
        self.release.objects.as_ptr_range().contains(&std::ptr::from_ref(object))
    }

    pub fn ours(&self) -> impl Iterator<Item = &'a Object> {
        self.objects.iter().copied().filter(|object| self.is_ours(object))
    }

    pub fn all(&self, group: &str, kind: &str) -> impl Iterator<Item = &'a Object> {
        self.objects.iter().copied().filter(move |object| object.is(group, kind))
    }

    pub fn within(&self, namespace: &str, group: &str, kind: &str) -> impl Iterator<Item = &'a Object> {
        self.all(group, kind).filter(move |object| self.namespace_of(object) == namespace)
    }

    pub fn find(&self, namespace: &str, group: &str, kind: &str, name: &str) -> Option<&'a Object> {
        self.within(namespace, group, kind).find(|object| object.name() == name)
    }

    pub fn namespace_of(&self, object: &'a Object) -> &'a str {
        self.release.namespace_of(object)
    }

    /// `namespace/name`.
    pub fn qualified(&self, object: &'a Object) -> String {
        format!("{}/{}", self.namespace_of(object), object.name())
    }

    pub fn locate(&self, object: &Object, path: &[&str]) -> Site {
        self.release.site(object, path)
    }

    pub fn knows_namespace(&self, name: &str) -> bool {
        self.all("", "Namespace").any(|namespace| namespace.name() == name)
    }

    /// The labels that a namespace is known to have. An upgrade keeps those that others have set.
    pub fn namespace_labels(&self, name: &str) -> Value {
        let mut labels = json!({"kubernetes.io/metadata.name": name});
        let objects = self.release.existing.iter().chain(self.release.objects);
        for namespace in objects.filter(|object| object.is("", "Namespace") && object.name() == name) {
            namespace.labels().entries().for_each(|(key, value)| labels[key] = value.clone());
        }
        labels
    }
}

/// Hooks for tests and for deletion take no part in a running release.
fn is_installed(object: &Object) -> bool {
    !object.is_hook() || object.hooks().any(|event| event.ends_with("-install") || event.ends_with("-upgrade"))
}
