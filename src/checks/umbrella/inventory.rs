//! The little of a render that the checks across packages need: names, and no object's body.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use crate::chart::Chart;
use crate::crd::{self, Crd, kinds_written_in};
use crate::digest::Digest;
use crate::kube::{Object, Place, is_builtin};

pub struct Inventory {
    pub chart: String,
    pub version: String,
    pub crds: Vec<InstalledCrd>,
    /// The group and kind of each CRD in the chart's files, whether or not it is installed.
    written: BTreeSet<(String, String)>,
    /// The first custom resource of each kind.
    pub resources: Vec<Resource>,
    /// `Kind/name` and the namespace of each object that the release owns. CRDs are apart.
    pub owned: BTreeSet<(String, String)>,
}

pub struct InstalledCrd {
    pub name: String,
    pub group: String,
    pub kind: String,
    pub served: Vec<String>,
    pub file: String,
    /// The API's digest, for a file in `crds/`. A templated CRD clashes with any other copy, whatever it holds.
    pub file_digest: Option<Digest>,
}

pub struct Resource {
    pub group: String,
    pub kind: String,
    pub id: String,
    pub file: String,
}

impl Inventory {
    /// `namespace` is the release's.
    pub fn new(chart: &Chart, namespace: &str, objects: &[Object]) -> Self {
        let mut first_of_kind = BTreeMap::new();
        for object in objects.iter().filter(|object| !is_builtin(object.group())) {
            first_of_kind.entry((object.group(), object.kind())).or_insert(object);
        }
        let resource = |object: &Object| Resource {
            group: object.group().to_owned(),
            kind: object.kind().to_owned(),
            id: object.id(),
            file: object.origin.file.clone(),
        };
        let crd = |crd: Crd<'_>| InstalledCrd {
            name: crd.name().to_owned(),
            group: crd.resource_group().to_owned(),
            kind: crd.resource_kind().to_owned(),
            served: crd.served_versions().map(str::to_owned).collect(),
            file: crd.origin.file.clone(),
            file_digest: (crd.origin.place == Place::CrdsFolder).then(|| crd.api_digest()),
        };
        let written = chart.family().into_iter().flatten().flat_map(|member| kinds_written_in(member.chart));
        Self {
            written: written.map(|(group, kind)| (group.to_owned(), kind.to_owned())).collect(),
            chart: chart.name().to_owned(),
            version: chart.version().to_owned(),
            crds: objects.par_iter().filter_map(Crd::new).map(crd).collect(),
            resources: first_of_kind.into_values().map(resource).collect(),
            owned: objects.iter().filter_map(|object| identity(object, namespace)).collect(),
        }
    }

    /// Whether the chart could install the resource's CRD.
    pub fn has_file_for(&self, resource: &Resource) -> bool {
        self.written.iter().any(|(group, kind)| (group, kind) == (&resource.group, &resource.kind))
    }

    pub fn definition_of(&self, resource: &Resource) -> Option<&InstalledCrd> {
        self.crds.iter().find(|crd| crd.group == resource.group && crd.kind == resource.kind)
    }
}

/// What no two releases can both own. None for a CRD, and for a hook, which no release owns.
pub fn identity(object: &Object, namespace: &str) -> Option<(String, String)> {
    let namespace = if is_cluster_wide(object) { "" } else { object.namespace().unwrap_or(namespace) };
    let is_owned = !object.is_hook() && Crd::new(object).is_none() && !object.name().is_empty();
    is_owned.then(|| (object.id(), namespace.to_owned()))
}

/// As far as that can be told without the kind's definition.
pub fn is_cluster_wide(object: &Object) -> bool {
    let kind = object.kind();
    kind.starts_with("Cluster")
        || kind.ends_with("WebhookConfiguration")
        || matches!(kind, crd::KIND | "Namespace" | "APIService" | "PriorityClass" | "StorageClass" | "IngressClass")
}
