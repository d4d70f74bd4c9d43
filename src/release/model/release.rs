//! One render of one release, and what is known of its cluster.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Installer, Program, Role};
use crate::crd::{self, Crd};
use crate::gitops::declared::CrdUpgrade;
use crate::helm::chart::Chart;
use crate::helm::chart::templates::ValuePath;
use crate::helm::render::RenderOptions;
use crate::k8s::rbac::Rbac;
use crate::k8s::{Lookup, Object, ObjectRef, Scopes};
use crate::package::keeper::Keepers;

/// Of the values at some paths, gives those that a render shows to be read.
pub type ValueProof<'a> = &'a (dyn Fn(&[ValuePath]) -> Vec<ValuePath> + Sync);

#[derive(Clone)]
pub struct Release<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    /// What the release installs: `crds/`, templates and hooks.
    pub objects: &'a [Object],
    /// What the cluster already has.
    pub existing: &'a [Object],
    /// None for rendered YAML.
    pub chart: Option<&'a Chart>,
    /// What was given on top of the chart's own values.
    pub values: &'a Value,
    pub value_proof: ValueProof<'a>,
    pub installer: Installer<'a>,
    /// Whether the chart is that of a folder with a `kptfile`.
    pub has_kptfile: bool,
    pub scopes: Scopes,
    /// The cluster's Kubernetes version; empty if it is not known.
    pub kube_version: &'a str,
    /// The APIs that the user says the cluster has.
    pub api_versions: &'a [String],
}

impl<'a> Release<'a> {
    /// One of which only the objects are known.
    pub fn new(name: &'a str, namespace: &'a str, objects: &'a [Object], existing: &'a [Object]) -> Self {
        Self {
            name,
            namespace,
            objects,
            existing,
            chart: None,
            values: &Value::Null,
            value_proof: &|_| Vec::new(),
            installer: Installer::new(Program::Unknown),
            has_kptfile: false,
            scopes: Scopes::of(existing.iter().chain(objects)),
            kube_version: "",
            api_versions: &[],
        }
    }

    /// One that was rendered with these options.
    pub fn rendered(options: &'a RenderOptions, objects: &'a [Object], existing: &'a [Object]) -> Self {
        Self {
            kube_version: &options.kube_version,
            api_versions: &options.api_versions,
            ..Self::new(&options.name, &options.namespace, objects, existing)
        }
    }

    /// Whether Helm itself is known to install it, as under Flux: `lookup` works, and nothing is applied client-side.
    pub fn is_installed_by_helm(&self) -> bool {
        matches!(self.installer.program, Program::Helm | Program::Flux)
    }

    /// The object's identity once it is installed.
    pub fn id(&self, object: &Object) -> ObjectRef {
        self.scopes.place(object.id(), self.namespace)
    }

    /// The release's objects, then the cluster's.
    pub fn all(&self) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.objects.iter().chain(self.existing)
    }

    /// The CRDs that the release installs.
    pub fn crds(&self) -> impl Iterator<Item = Crd<'a>> + use<'a> {
        Crd::among(self.objects)
    }

    /// The namespace that a namespaced object ends up in.
    pub fn namespace_of(&self, object: &'a Object) -> &'a str {
        object.namespace().unwrap_or(self.namespace)
    }

    /// The text of the template that `object` came from.
    pub fn template_of(&self, object: &Object) -> Option<&'a str> {
        self.chart?.source_of(&object.origin.file)
    }

    /// Whether the object's template calls `lookup`. A render with no cluster cannot show what that would keep.
    pub fn reads_cluster(&self, object: &Object) -> bool {
        self.chart.zip(self.template_of(object)).is_some_and(|(chart, template)| chart.looks_up(template))
    }

    /// Whether Helm takes the object for one of this release's own.
    pub fn owns(&self, object: &Object) -> bool {
        object.labels()[crd::MANAGED_BY] == "Helm"
            && object.annotation(crd::RELEASE_NAME) == Some(self.name)
            && object.annotation(crd::RELEASE_NAMESPACE) == Some(self.namespace)
    }

    /// Whether an upgrade has put this CRD in place by the time that it applies the manifest's custom resources.
    pub fn upgrades(&self, crd: Crd<'_>) -> bool {
        match self.installer.role_of(&crd) {
            Role::Manifest | Role::Keeper => true,
            Role::Hook => !self.installer.runs_helm() || crd.hooks().any(|event| event == "pre-upgrade"),
            Role::CrdsFolder => {
                self.installer.crds_folder == CrdUpgrade::Overwrites
                    || self.chart.is_some_and(|chart| Keepers::of(chart, self.values).manage(crd))
                    || self.has_crd_job(&["pre-upgrade"])
            }
        }
    }

    /// Whether a hook's pod may change CRDs at one of these events. That is how charts upgrade their own `crds/`.
    pub fn has_crd_job(&self, events: &[&str]) -> bool {
        self.has_hook_that_may(&["patch", "update"], events)
    }

    pub fn has_crd_upgrade_hook(&self) -> bool {
        self.has_crd_job(&["pre-upgrade", "post-upgrade"])
    }

    /// Whether a hook's pod may do any of these verbs to CRDs, at one of these events.
    pub fn has_hook_that_may(&self, verbs: &'static [&'static str], events: &[&str]) -> bool {
        let request = crd::request_to(verbs);
        let hooks = self.objects.iter().filter(|object| object.hooks().any(|event| events.contains(&event)));
        let mut pods = hooks.filter(|hook| hook.pod_template().is_some());
        pods.any(|pod| {
            // Rendered YAML may not say the release's namespace, but the subjects of its bindings spell it out.
            let subjects = self.objects.iter().flat_map(|object| object.at(&["subjects"]).items());
            let namespaces: BTreeSet<&str> = subjects.filter_map(|subject| subject["namespace"].as_str()).collect();
            let mut namespaces = namespaces.into_iter().chain([self.namespace]);
            namespaces.any(|namespace| Rbac::new(self.objects, namespace).of_workload(pod).allows(request))
        })
    }
}
