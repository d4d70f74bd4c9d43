//! CustomResourceDefinitions: normalising, validating and comparing them. No I/O.

pub mod diff;
pub mod extract;
pub mod json_schema;
pub mod normalise;
pub mod schema;
pub mod served;
pub mod switches;
pub mod templates;
mod written;

use std::ops::Deref;

use serde_json::Value;

pub use served::served_spec;
pub use written::kinds_written_in;

use crate::k8s::rbac::Request;
use crate::k8s::{Lookup, Object, ObjectRef, Place};
use crate::util::digest::Digest;

pub const GROUP: &str = "apiextensions.k8s.io";
pub const KIND: &str = "CustomResourceDefinition";

/// `helm.sh/resource-policy: keep` stops Helm from deleting an object.
pub const RESOURCE_POLICY: &str = "helm.sh/resource-policy";
pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const ARGO_SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
/// Holds [`served::keeper_digest`], in a package's copy of a CRD and in what the keeper renders.
pub const DIGEST: &str = "crdpack.dev/digest";
/// The chart whose release has rendered a live CRD. The copies in `crds/` lack it.
pub const CHART_STAMP: &str = "crdpack.dev/chart";
/// The APIs that Kubernetes' own projects publish for a cluster to install once, and many charts to use.
pub const SHARED_GROUPS: [&str; 6] = [
    "gateway.networking.k8s.io",
    "gateway.networking.x-k8s.io",
    "policy.networking.k8s.io",
    "multicluster.x-k8s.io",
    "snapshot.storage.k8s.io",
    "groupsnapshot.storage.k8s.io",
];
/// What an object's annotations may total. Client-side apply keeps the object's JSON in one.
pub const ANNOTATION_BYTES: usize = 262_144;

pub fn id(name: &str) -> ObjectRef {
    ObjectRef::new(GROUP, KIND, None, name)
}

/// The right to do any of these verbs to CRDs.
pub fn request_to<'a>(verbs: &'a [&'a str]) -> Request<'a> {
    Request::to(verbs, GROUP, "customresourcedefinitions").cluster_wide()
}

/// How an object gets into the cluster. Of two copies, the one whose role is listed first counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// The installer tracks it: it creates, updates and deletes it.
    Manifest,
    /// A CRD in `crds/` that a package's keeper puts into the manifest when it must.
    Keeper,
    Hook,
    CrdsFolder,
}

/// An object that is known to be a CRD.
#[derive(Debug, Clone, Copy)]
pub struct Crd<'a>(&'a Object);

impl Deref for Crd<'_> {
    type Target = Object;

    fn deref(&self) -> &Object {
        self.0
    }
}

impl<'a> Crd<'a> {
    pub fn new(object: &'a Object) -> Option<Self> {
        object.is(GROUP, KIND).then_some(Self(object))
    }

    pub fn among(objects: impl IntoIterator<Item = &'a Object>) -> impl Iterator<Item = Self> {
        objects.into_iter().filter_map(Self::new)
    }

    pub fn object(self) -> &'a Object {
        self.0
    }

    pub fn name(self) -> &'a str {
        self.0.name()
    }

    /// The group of its custom resources.
    pub fn resource_group(self) -> &'a str {
        self.0.spec()["group"].text()
    }

    pub fn resource_kind(self) -> &'a str {
        self.0.spec()["names"]["kind"].text()
    }

    pub fn plural(self) -> &'a str {
        self.0.spec()["names"]["plural"].text()
    }

    pub fn is_namespaced(self) -> bool {
        self.0.spec()["scope"] != "Cluster"
    }

    /// Kubernetes has not served `apiextensions.k8s.io/v1beta1` since 1.22.
    pub fn is_v1beta1(self) -> bool {
        self.0.version() == "v1beta1"
    }

    pub fn is_shared_api(self) -> bool {
        SHARED_GROUPS.contains(&self.resource_group())
    }

    pub fn defines(self, resource: &Object) -> bool {
        resource.is(self.resource_group(), self.resource_kind())
    }

    /// The entries of `spec.versions`.
    pub fn versions(self) -> &'a [Value] {
        self.0.spec()["versions"].items()
    }

    pub fn version_named(self, name: &str) -> Option<&'a Value> {
        self.versions().iter().find(|version| version["name"] == name)
    }

    /// A version's `openAPIV3Schema`, which may be null. None if there is no such version.
    pub fn schema_of(self, version: &str) -> Option<&'a Value> {
        Some(&self.version_named(version)?["schema"]["openAPIV3Schema"])
    }

    pub fn served_versions(self) -> impl Iterator<Item = &'a str> {
        self.versions().iter().filter(|version| version["served"] == true).map(|version| version["name"].text())
    }

    pub fn storage_version(self) -> Option<&'a str> {
        let marked = self.versions().iter().find(|version| version["storage"] == true);
        marked.map_or(&self.0.spec()["version"], |version| &version["name"]).as_str()
    }

    /// The `clientConfig` of its conversion webhook, if it converts by webhook.
    pub fn conversion_client(self) -> Option<&'a Value> {
        let conversion = &self.0.spec()["conversion"];
        (conversion["strategy"] == "Webhook").then(|| &conversion["webhook"]["clientConfig"])
    }

    /// Whether it converts through a Service that scaffolding left for someone to fill in.
    pub fn has_placeholder_conversion(self) -> bool {
        self.conversion_client().is_some_and(|client| {
            let service = &client["service"];
            matches!(
                (service["namespace"].text(), service["name"].text()),
                ("default", "kubernetes") | ("system", "webhook-service")
            )
        })
    }

    /// As its origin alone says. [`keeper::Keepers::role`] also knows the keeper's.
    pub fn role(self) -> Role {
        match self.origin.place {
            Place::Template if self.is_hook() => Role::Hook,
            Place::Template => Role::Manifest,
            Place::CrdsFolder | Place::Plain => Role::CrdsFolder,
        }
    }

    pub fn is_kept(self) -> bool {
        self.annotation(RESOURCE_POLICY) == Some("keep")
    }

    /// The name and namespace of the Helm release that its metadata gives it to.
    pub fn owner(self) -> Option<(&'a str, &'a str)> {
        self.named_release().filter(|_| self.0.labels()[MANAGED_BY] == "Helm")
    }

    /// The same, even if someone has changed the label that Helm also wants.
    pub fn named_release(self) -> Option<(&'a str, &'a str)> {
        self.0.annotation(RELEASE_NAME).zip(self.0.annotation(RELEASE_NAMESPACE))
    }

    /// The digest of the API that it defines. A live CRD gives the same one as the file that it came from.
    pub fn api_digest(self) -> Digest {
        served::api_digest(self.0.spec())
    }

    pub fn json_size(self) -> usize {
        self.0.value.to_string().len()
    }
}
