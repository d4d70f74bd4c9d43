//! The two manifests of an upgrade, as Helm compares them.

use std::collections::BTreeMap;

use super::Options;
use crate::checks::{Installer, Release};
use crate::crd::{Crd, MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE, RESOURCE_POLICY};
use crate::deployment::Deployment;
use crate::kube::{Object, ObjectRef, Place, Scopes};
use crate::text::word;

/// What a cluster says of an object.
pub enum Live {
    Present(Object),
    Absent,
    /// There is no cluster to ask, or it would not say.
    Unknown,
}

/// Asks a cluster for an object, given where the release puts it.
pub type AskCluster<'a> = &'a (dyn Fn(&Object, &ObjectRef) -> Live + Sync);

pub struct Upgrade<'a> {
    pub old: &'a Release<'a>,
    pub new: &'a Release<'a>,
    /// Each release's manifest, which has neither hooks nor `crds/`.
    pub before: BTreeMap<ObjectRef, &'a Object>,
    pub after: BTreeMap<ObjectRef, &'a Object>,
    options: &'a Options<'a>,
    scopes: Scopes,
}

impl<'a> Upgrade<'a> {
    pub fn new(old: &'a Release<'a>, new: &'a Release<'a>, options: &'a Options<'a>) -> Self {
        // A kind has one scope, though only one of the releases may have its CRD.
        let mut scopes = old.scopes.clone();
        scopes.extend(&new.scopes);
        let manifest = |release: &Release<'a>| {
            let objects = release.objects.iter().filter(|object| is_in_manifest(object));
            objects.map(|object| (scopes.place(object.id(), release.namespace), object)).collect()
        };
        Self { old, new, before: manifest(old), after: manifest(new), options, scopes }
    }

    pub fn id(&self, release: &Release<'_>, object: &Object) -> ObjectRef {
        self.scopes.place(object.id(), release.namespace)
    }

    /// A hook of `release`, or an object of its `crds/`.
    pub fn outside_manifest(&self, release: &Release<'a>, id: &ObjectRef) -> Option<&'a Object> {
        let mut others = release.objects.iter().filter(|object| !is_in_manifest(object));
        others.find(|object| object.name() == id.name && self.id(release, object) == *id)
    }

    pub fn is_live(&self) -> bool {
        self.options.cluster.is_some()
    }

    pub fn live(&self, object: &Object, id: &ObjectRef) -> Live {
        self.options.cluster.map_or(Live::Unknown, |ask| ask(object, id))
    }

    /// The CRD of a resource's kind that the cluster has when the upgrade starts.
    pub fn crd_before(&self, resource: &Object) -> Option<Crd<'a>> {
        let (own, given) = (self.old.objects, self.new.existing);
        let (first, second) = if self.is_live() { (given, own) } else { (own, given) };
        Crd::among(first).chain(Crd::among(second)).find(|crd| crd.defines(resource))
    }

    pub fn flux(&self) -> Option<&'a Deployment<'a>> {
        if let Installer::Flux { deployment, .. } = self.new.installer { Some(deployment) } else { None }
    }

    /// Whether Helm takes the object for one of the new release's own.
    pub fn owns(&self, object: &Object) -> bool {
        object.labels()[MANAGED_BY] == "Helm"
            && object.annotation(RELEASE_NAME) == Some(self.new.name)
            && object.annotation(RELEASE_NAMESPACE) == Some(self.new.namespace)
    }

    /// `kubectl VERB KIND/NAME`, and then `arguments`, which need no quoting or have it already.
    pub fn kubectl(&self, verb: &str, id: &ObjectRef, arguments: &str) -> String {
        let dot = if id.group.is_empty() { "" } else { "." };
        let object = word(&format!("{}{dot}{}/{}", id.kind.to_lowercase(), id.group, id.name));
        let namespace = id.namespace.as_deref().map(|name| format!(" -n {}", word(name))).unwrap_or_default();
        format!("{} {verb} {object}{namespace} {arguments}", self.options.kubectl.unwrap_or("kubectl"))
            .trim_end()
            .into()
    }
}

/// The label of a detail that holds a command to run before the upgrade.
pub const RUN: &str = "run";

pub fn is_in_manifest(object: &Object) -> bool {
    object.origin.place != Place::CrdsFolder && !object.is_hook() && !object.name().is_empty()
}

pub fn is_kept(object: &Object) -> bool {
    object.annotation(RESOURCE_POLICY) == Some("keep")
}

pub fn runs_at(hook: &Object, events: &[&str]) -> bool {
    hook.hooks().any(|event| events.contains(&event))
}
