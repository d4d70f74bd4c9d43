//! The little of a render that the checks across packages need: names, and no object's body.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use crate::crd::{Crd, kinds_written_in};
use crate::helm::chart::Chart;
use crate::k8s::{Object, ObjectRef, Place, Scopes, is_builtin};
use crate::util::digest::Digest;

pub struct Inventory {
    pub chart: String,
    pub version: String,
    pub crds: Vec<InstalledCrd>,
    /// The group and kind of each CRD in the chart's files, whether or not it is installed.
    written: BTreeSet<(String, String)>,
    /// The first custom resource of each kind.
    pub resources: Vec<CustomResource>,
    /// The objects that the release owns. CRDs are apart.
    pub owned: Vec<ObjectRef>,
    pub scopes: Scopes,
}

#[derive(Clone)]
pub struct InstalledCrd {
    pub name: String,
    pub group: String,
    pub kind: String,
    pub served: Vec<String>,
    pub file: String,
    /// The API's digest, for a file in `crds/` or a plain one. A templated CRD clashes with any other copy, whatever it holds.
    pub file_digest: Option<Digest>,
}

pub struct CustomResource {
    pub id: ObjectRef,
    pub file: String,
}

impl InstalledCrd {
    pub fn new(crd: Crd<'_>) -> Self {
        Self {
            file_digest: (crd.origin.place != Place::Template).then(|| crd.api_digest()),
            ..Self::without_digest(crd)
        }
    }

    /// Enough to know its APIs, and far quicker.
    pub fn without_digest(crd: Crd<'_>) -> Self {
        Self {
            name: crd.name().to_owned(),
            group: crd.resource_group().to_owned(),
            kind: crd.resource_kind().to_owned(),
            served: crd.served_versions().map(str::to_owned).collect(),
            file: crd.origin.file.clone(),
            file_digest: None,
        }
    }

    /// As `.Capabilities.APIVersions` lists them.
    pub fn apis(&self) -> Vec<String> {
        let Self { group, kind, served, .. } = self;
        served.iter().flat_map(|version| [format!("{group}/{version}"), format!("{group}/{version}/{kind}")]).collect()
    }
}

impl Inventory {
    pub fn new(chart: &Chart, objects: &[Object]) -> Self {
        let written = chart.family().into_iter().flatten().flat_map(|member| kinds_written_in(member.chart));
        Self {
            written: written.map(|(group, kind)| (group.to_owned(), kind.to_owned())).collect(),
            chart: chart.name().to_owned(),
            version: chart.version().to_owned(),
            ..Self::of_objects(objects)
        }
    }

    pub fn of_objects(objects: &[Object]) -> Self {
        let mut first_of_kind = BTreeMap::new();
        for object in objects.iter().filter(|object| !is_builtin(object.group())) {
            first_of_kind.entry((object.group(), object.kind())).or_insert(object);
        }
        let resource = |object: &Object| CustomResource { id: object.id(), file: object.origin.file.clone() };
        Self {
            written: BTreeSet::new(),
            chart: String::new(),
            version: String::new(),
            crds: objects.par_iter().filter_map(Crd::new).map(InstalledCrd::new).collect(),
            resources: first_of_kind.into_values().map(resource).collect(),
            owned: objects.iter().filter(|object| is_owned(object)).map(Object::id).collect(),
            scopes: Scopes::of(objects),
        }
    }

    /// Whether the chart could install the resource's CRD.
    pub fn has_file_for(&self, resource: &CustomResource) -> bool {
        self.written.iter().any(|(group, kind)| (group, kind) == (&resource.id.group, &resource.id.kind))
    }

    pub fn definition_of(&self, resource: &CustomResource) -> Option<&InstalledCrd> {
        self.crds.iter().find(|crd| crd.group == resource.id.group && crd.kind == resource.id.kind)
    }
}

/// Whether no other release can have it too. CRDs have a check of their own, and no release owns a hook.
pub fn is_owned(object: &Object) -> bool {
    !object.is_hook() && Crd::new(object).is_none() && !object.name().is_empty()
}
