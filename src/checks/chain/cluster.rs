//! The cluster as it will be once the release is installed, indexed so that following a chain searches nothing.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use serde_json::{Value, json};

use super::{Workloads, issuance, secret};
use crate::checks::{Release, site};
use crate::crd::Crd;
use crate::k8s::{Index, Lookup, Object, ObjectRef, is_builtin, names, without_excess_copies};
use crate::report::Site;
use crate::yaml;

pub struct KnownObjects<'a> {
    pub release: &'a Release<'a>,
    /// The release's objects, then the existing ones that it does not replace.
    objects: Vec<&'a Object>,
    pub workloads: Workloads<'a>,
    /// By group and kind.
    by_kind: Index<(&'a str, &'a str), &'a Object>,
    /// By namespace, group and kind.
    by_namespace: Index<(&'a str, &'a str, &'a str), &'a Object>,
    /// By group, kind and name.
    by_name: Index<(&'a str, &'a str, &'a str), &'a Object>,
    /// All that the cluster has now, by kind and name.
    live: Index<(&'a str, &'a str), &'a Object>,
    /// Certificates, by the Secret that they fill.
    pub(super) by_secret: Index<&'a str, &'a Object>,
    /// Certificates, and Secrets that hold one, by each DNS name in lower case.
    by_dns_name: Index<String, &'a Object>,
    pub crds: Crds<'a>,
    /// The release's custom resources, by their plural.
    pub resources: Index<String, &'a Object>,
    /// The names of Secrets that a custom resource, such as an ExternalSecret, is named for or targets.
    pub(super) synced_secrets: HashSet<&'a str>,
    /// One configuration may hold hundreds of webhooks, each with a finding. By the object's address.
    lines: HashMap<usize, OnceLock<Option<yaml::Lines>>>,
    value_texts: OnceLock<HashSet<String>>,
    pub mesh_root: OnceLock<String>,
}

pub struct Crds<'a> {
    pub by_group: Index<&'a str, Crd<'a>>,
    pub by_plural: Index<&'a str, Crd<'a>>,
    by_kind: Index<&'a str, Crd<'a>>,
}

impl Crds<'_> {
    pub fn plural_of(&self, object: &Object) -> String {
        match self.by_kind.get(object.kind()).iter().find(|crd| crd.defines(object)) {
            Some(crd) => crd.plural().to_owned(),
            None => names::plural_of(object.kind()),
        }
    }
}

impl<'a> KnownObjects<'a> {
    pub fn after(release: &'a Release<'a>) -> Self {
        let installed = release.objects.iter().filter(|object| object.is_installed());
        let mut objects = without_excess_copies(installed, release.namespace);
        let ours = objects.len();
        if !release.existing.is_empty() {
            let replaced: HashSet<ObjectRef> = objects.iter().map(|object| release.id(object)).collect();
            objects.extend(release.existing.iter().filter(|object| !replaced.contains(&release.id(object))));
        }
        let all = || objects.iter().copied();
        let by_kind: Index<_, _> = all().map(|it| ((it.group(), it.kind()), it)).collect();
        let certificates = by_kind.get(&(issuance::GROUP, "Certificate")).iter().copied();
        let secrets = by_kind.get(&("", "Secret")).iter().copied();
        let crds: Vec<Crd<'a>> = Crd::among(all()).collect();
        let by = |key: fn(Crd<'a>) -> &'a str| crds.iter().map(|crd| (key(*crd), *crd)).collect();
        let crds =
            Crds { by_group: by(Crd::resource_group), by_plural: by(Crd::plural), by_kind: by(Crd::resource_kind) };
        let resources = all().take(ours).filter(|it| !is_builtin(it.group()));
        let has_webhooks = |it: &&Object| it.value["webhooks"].items().len() > 1;
        Self {
            release,
            workloads: Workloads::among(release, &objects),
            by_namespace: all().map(|it| ((release.namespace_of(it), it.group(), it.kind()), it)).collect(),
            by_name: all().map(|it| ((it.group(), it.kind(), it.name()), it)).collect(),
            live: release.existing.iter().map(|it| ((it.kind(), it.name()), it)).collect(),
            by_secret: certificates.clone().map(|it| (issuance::secret_name(it), it)).collect(),
            by_dns_name: certificates.chain(secrets).flat_map(dns_names).collect(),
            resources: resources.map(|it| (crds.plural_of(it), it)).collect(),
            synced_secrets: release.all().flat_map(synced_secrets).collect(),
            lines: all().filter(has_webhooks).map(|it| (address(it), OnceLock::new())).collect(),
            value_texts: OnceLock::new(),
            mesh_root: OnceLock::new(),
            crds,
            by_kind,
            objects,
        }
    }

    /// Whether the release installs it, as opposed to finding it there.
    pub fn is_ours(&self, object: &Object) -> bool {
        self.release.objects.as_ptr_range().contains(&std::ptr::from_ref(object))
    }

    pub fn ours(&self) -> impl Iterator<Item = &'a Object> {
        self.objects.iter().copied().take_while(|object| self.is_ours(object))
    }

    pub fn all<'s>(&'s self, group: &'s str, kind: &'s str) -> impl Iterator<Item = &'a Object> + use<'a, 's> {
        self.by_kind.get(&(group, kind)).iter().copied()
    }

    pub fn within<'s>(
        &'s self,
        namespace: &'s str,
        group: &'s str,
        kind: &'s str,
    ) -> impl Iterator<Item = &'a Object> + use<'a, 's> {
        self.by_namespace.get(&(namespace, group, kind)).iter().copied()
    }

    /// In any namespace.
    pub fn named<'s>(
        &'s self,
        group: &'s str,
        kind: &'s str,
        name: &'s str,
    ) -> impl Iterator<Item = &'a Object> + use<'a, 's> {
        self.by_name.get(&(group, kind, name)).iter().copied()
    }

    pub fn find(&self, namespace: &str, group: &str, kind: &str, name: &str) -> Option<&'a Object> {
        self.named(group, kind, name).find(|object| self.namespace_of(object) == namespace)
    }

    /// What the cluster has now in the place of one of the release's objects.
    pub fn live(&self, object: &Object) -> Option<&'a Object> {
        let alike = self.live.get(&(object.kind(), object.name()));
        alike.iter().copied().find(|live| self.release.id(live) == self.release.id(object))
    }

    /// The Certificates and Secrets that name `host`, outright or with a wildcard.
    pub(super) fn naming_host(&self, host: &str) -> impl Iterator<Item = &'a Object> {
        let host = host.to_lowercase();
        let wildcard = format!("*.{}", host.split_once('.').unwrap_or_default().1);
        self.by_dns_name.get(&host).iter().chain(self.by_dns_name.get(&wildcard)).copied()
    }

    pub fn namespace_of(&self, object: &'a Object) -> &'a str {
        self.release.namespace_of(object)
    }

    /// `namespace/name`.
    pub fn qualified(&self, object: &'a Object) -> String {
        format!("{}/{}", self.namespace_of(object), object.name())
    }

    pub fn locate(&self, object: &Object, path: &[&str]) -> Site {
        let Some(lines) = self.lines.get(&address(object)) else { return self.release.site(object, path) };
        let lines = lines.get_or_init(|| yaml::Lines::of(object.text.as_deref()?));
        site::at_line(self.release.chart, object, lines.as_ref().map(|lines| lines.at(path)))
    }

    pub fn knows_namespace(&self, name: &str) -> bool {
        self.named("", "Namespace", name).next().is_some()
    }

    /// The labels that a namespace is known to have. An upgrade keeps those that others have set.
    pub fn namespace_labels(&self, name: &str) -> Value {
        let mut labels = json!({"kubernetes.io/metadata.name": name});
        let live = self.live.get(&("Namespace", name)).iter().copied().filter(|it| it.group().is_empty());
        for namespace in live.chain(self.named("", "Namespace", name)) {
            namespace.labels().entries().for_each(|(key, value)| labels[key] = value.clone());
        }
        labels
    }

    /// Whether the name is one of the chart's values, as that of an object which the user brings would be.
    pub fn is_a_value(&self, name: &str) -> bool {
        let texts = self.value_texts.get_or_init(|| {
            let defaults = self.release.chart.and_then(|chart| chart.default_values().ok()).unwrap_or_default();
            let leaves = [self.release.values, &defaults].into_iter().flat_map(|values| values.leaves());
            leaves.filter_map(|(_, value)| value.as_str().map(str::to_owned)).collect()
        });
        texts.contains(name)
    }
}

fn address(object: &Object) -> usize {
    std::ptr::from_ref(object).addr()
}

fn dns_names(object: &Object) -> impl Iterator<Item = (String, &Object)> {
    let stored = secret::certificates(object).into_iter().flat_map(|(_, held)| held).flat_map(|it| it.dns_names);
    let ordered = object.spec()["dnsNames"].texts().map(str::to_owned);
    stored.chain(ordered).map(move |name| (name.to_lowercase(), object))
}

fn synced_secrets(object: &Object) -> Vec<&str> {
    if object.kind() == "Secret" || !object.kind().ends_with("Secret") {
        return Vec::new();
    }
    let targets = ["target", "destination"].into_iter().filter_map(|key| object.spec()[key]["name"].as_str());
    targets.chain([object.name()]).collect()
}
