//! The Secrets and namespaces that a release can count on.

use std::collections::BTreeSet;

use crate::checks::Release;
use crate::k8s::rbac::{Rbac, Request};
use crate::k8s::references::{self, Reference, Usage};
use crate::k8s::{Index, Lookup, Object};

/// A release's Secrets share a prefix, and three edits turn `-ca` into `-tls`.
pub const SLIPS: usize = 2;
const BUILT_IN_NAMESPACES: [&str; 4] = ["default", "kube-system", "kube-public", "kube-node-lease"];

pub struct Secret<'a> {
    /// None if it is not known.
    pub namespace: Option<&'a str>,
    pub name: &'a str,
    /// None if a controller decides them.
    pub keys: Option<Vec<&'a str>>,
    /// The Secret itself, or the object that has it written.
    pub source: &'a Object,
}

impl Secret<'_> {
    pub fn may_be_in(&self, namespace: Option<&str>) -> bool {
        self.namespace.zip(namespace).is_none_or(|(ours, wanted)| ours == wanted)
    }
}

pub struct Provided<'a> {
    secrets: Vec<Secret<'a>>,
    /// Places in `secrets`.
    by_name: Index<&'a str, usize>,
    pub namespaces: BTreeSet<&'a str>,
    pub made_at_run_time: BTreeSet<&'a str>,
}

impl<'a> Provided<'a> {
    pub fn by(release: &Release<'a>) -> Self {
        let mut secrets = Vec::new();
        let mut namespaces: BTreeSet<&str> = BUILT_IN_NAMESPACES.into_iter().chain([release.namespace]).collect();
        for source in release.all() {
            namespaces.extend(if source.is("", "Namespace") { Some(source.name()) } else { source.namespace() });
            if source.is("", "Secret") {
                let namespace = Some(release.namespace_of(source));
                secrets.push(Secret { namespace, name: source.name(), keys: keys_of(source), source });
            }
            for written in references::of(source).iter().filter(|reference| reference.access == Usage::Written) {
                let namespace = namespace_of(release, source, written);
                secrets.push(Secret { namespace, name: written.name, keys: None, source });
            }
        }
        let by_name = secrets.iter().enumerate().map(|(place, secret)| (secret.name, place)).collect();
        Self { secrets, by_name, namespaces, made_at_run_time: named_by_makers(release) }
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &Secret<'a>> {
        self.by_name.get(name).iter().map(|place| &self.secrets[*place])
    }

    /// Those that a count of their letters does not rule out as a misspelling, which is far quicker to tell.
    pub fn resembling(&self, name: &str) -> impl Iterator<Item = &Secret<'a>> {
        let letters = |name: &str| name.bytes().fold(0_u64, |set, byte| set | 1 << (byte % 64));
        let wanted = letters(name);
        self.secrets.iter().filter(move |secret| {
            secret.name.len().abs_diff(name.len()) <= SLIPS
                && (letters(secret.name) ^ wanted).count_ones() as usize <= 2 * SLIPS
        })
    }
}

/// None for a cluster-wide object that does not say, since its controller then chooses.
pub fn namespace_of<'a>(release: &Release<'a>, object: &'a Object, reference: &Reference<'a>) -> Option<&'a str> {
    reference.namespace.or_else(|| release.scopes.is_namespaced(&object.id()).then(|| release.namespace_of(object)))
}

/// A Secret without data is there for a controller to fill.
fn keys_of(secret: &Object) -> Option<Vec<&str>> {
    let entries = secret.value["data"].entries().chain(secret.value["stringData"].entries());
    let keys: Vec<&str> = entries.map(|(key, _)| key).collect();
    (!keys.is_empty() && secret.value["type"] != "kubernetes.io/service-account-token").then_some(keys)
}

/// What the workloads that may create Secrets name in their arguments, their environment and their roles.
fn named_by_makers<'a>(release: &Release<'a>) -> BTreeSet<&'a str> {
    let rbac = Rbac::new(release.all(), release.namespace);
    let mut named = BTreeSet::new();
    for workload in release.objects.iter().filter(|object| object.pod_template().is_some()) {
        let grants = rbac.of_workload(workload);
        if grants.allows(Request::to(&["create"], "", "secrets")) {
            let on_secrets =
                grants.rules.iter().filter(|rule| rule.value["resources"].texts().any(|it| it == "secrets"));
            named.extend(words_of(workload).chain(on_secrets.flat_map(|rule| rule.value["resourceNames"].texts())));
        }
    }
    named
}

fn words_of(workload: &Object) -> impl Iterator<Item = &str> {
    let texts = workload.containers().flat_map(|container| {
        let environment = container["env"].items().iter().map(|variable| variable["value"].text());
        container["command"].texts().chain(container["args"].texts()).chain(environment)
    });
    texts.flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '.'))
}
