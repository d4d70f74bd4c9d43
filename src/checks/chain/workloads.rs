//! A cluster's workloads, by their labels and by the names that they know.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::Workload;
use crate::checks::Release;
use crate::k8s::rbac::{CHANGE, Rbac, Request};
use crate::k8s::{Index, Lookup, Object, selector};

/// Labels that Kubernetes puts on pods itself, so no template shows them.
pub const ADDED_LABELS: [&str; 2] = ["statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"];
/// The resources that hold a `caBundle`.
const CALLERS: [(&str, &str); 4] = [
    ("admissionregistration.k8s.io", "validatingwebhookconfigurations"),
    ("admissionregistration.k8s.io", "mutatingwebhookconfigurations"),
    ("apiextensions.k8s.io", "customresourcedefinitions"),
    ("apiregistration.k8s.io", "apiservices"),
];

/// The indexes hold places in `all`. They only narrow a search: whoever asks still tests each workload.
pub struct Workloads<'a> {
    all: Vec<Workload<'a>>,
    by_namespace: Index<&'a str, usize>,
    /// By namespace, and the key and value of a pod's label.
    by_label: Index<(&'a str, &'a str, &'a str), usize>,
    by_word: Index<String, usize>,
    patchers: Vec<usize>,
}

impl<'a> Workloads<'a> {
    pub fn among(release: &Release<'a>, objects: &[&'a Object]) -> Self {
        let objects = || objects.iter().copied();
        let rbac = Rbac::new(objects(), release.namespace);
        let maps = objects().rev().filter(|object| object.is("", "ConfigMap"));
        let maps: HashMap<_, _> = maps.map(|map| ((release.namespace_of(map), map.name()), map)).collect();
        let all: Vec<_> =
            objects().filter_map(|it| Workload::new(it, release.namespace_of(it), &rbac, &maps)).collect();

        let placed = || all.iter().enumerate();
        let labels = |(place, it): (usize, &Workload<'a>)| {
            let namespace = it.namespace;
            it.labels().entries().map(move |(key, value)| ((namespace, key, value.text()), place))
        };
        let may_patch = |it: &Workload<'_>| {
            CALLERS
                .iter()
                .any(|(group, resource)| it.rights.allows(Request::to(CHANGE, group, resource).cluster_wide()))
        };
        let mut workloads = Self {
            by_namespace: placed().map(|(place, it)| (it.namespace, place)).collect(),
            by_label: placed().flat_map(labels).collect(),
            by_word: placed()
                .flat_map(|(place, it)| words_of(it).into_iter().map(move |word| (word.to_owned(), place)))
                .collect(),
            patchers: placed().filter(|(_, it)| may_patch(it)).map(|(place, _)| place).collect(),
            all,
        };
        objects().for_each(|object| workloads.attach_policy(object, release.namespace_of(object)));
        workloads
    }

    fn attach_policy(&mut self, policy: &'a Object, namespace: &str) {
        let wanted = match (policy.group(), policy.kind()) {
            ("networking.k8s.io", "NetworkPolicy") => &policy.spec()["podSelector"],
            ("security.istio.io", "PeerAuthentication" | "AuthorizationPolicy") => &policy.spec()["selector"],
            _ => return,
        };
        for place in self.places_with(namespace, &wanted["matchLabels"]) {
            if selector::selects(wanted, self.all[place].labels()) {
                self.all[place].policies.push(policy);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Workload<'a>> {
        self.all.iter()
    }

    /// Those in the namespace that may have all these labels.
    pub fn labelled(&self, namespace: &str, labels: &Value) -> Vec<&Workload<'a>> {
        self.places_with(namespace, labels).into_iter().map(|place| &self.all[place]).collect()
    }

    fn places_with(&self, namespace: &str, labels: &Value) -> Vec<usize> {
        let written = labels.entries().filter(|(key, _)| !ADDED_LABELS.contains(key));
        let holders = written.map(|(key, value)| self.by_label.get(&(namespace, key, value.text())));
        holders.min_by_key(|places| places.len()).unwrap_or(self.by_namespace.get(namespace)).to_vec()
    }

    /// Those that have rights and may mention, mount or be granted one of these names, or are to keep a certificate in it.
    pub fn knowing<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> Vec<&Workload<'a>> {
        let first_words = names.into_iter().filter_map(|name| words(name).next());
        let places: BTreeSet<usize> = first_words.flat_map(|word| self.by_word.get(word)).copied().collect();
        places.into_iter().map(|place| &self.all[place]).collect()
    }

    /// Those that may change some object that holds a `caBundle`.
    pub fn patchers(&self) -> impl Iterator<Item = &Workload<'a>> {
        self.patchers.iter().map(|place| &self.all[*place])
    }
}

fn words_of<'w>(workload: &'w Workload<'_>) -> BTreeSet<&'w str> {
    let mut texts = Vec::from_iter(workload.certificate_secret());
    if !workload.rights.is_empty() {
        texts.extend(workload.texts());
        texts.extend(workload.mounts.iter().map(|mount| mount.secret));
        texts.extend(workload.rights.rules.iter().flat_map(|rule| rule.value["resourceNames"].texts()));
    }
    texts.into_iter().flat_map(words).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '-').filter(|word| !word.is_empty())
}
