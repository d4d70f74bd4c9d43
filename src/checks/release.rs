//! What the checks look at: one render of one release.

use serde_json::Value;

use crate::chart::Chart;
use crate::crd::Crd;
use crate::kube::Object;
use crate::report::{Location, Site};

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
    pub installer: Installer,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Installer {
    /// Helm, Argo CD, kubectl or any other.
    Unknown,
    /// With `CreateReplace`, it upgrades `crds/`.
    Flux { upgrades_crds: bool },
}

impl Installer {
    pub fn is_flux(self) -> bool {
        matches!(self, Self::Flux { .. })
    }

    /// The setting that puts a release in this namespace.
    pub fn namespace_setting(self, namespace: &str) -> String {
        if self.is_flux() { format!("`targetNamespace: {namespace}`") } else { format!("-n {namespace}") }
    }
}

impl<'a> Release<'a> {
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

    /// Where the key at `path` of `object` is written.
    pub fn locate(&self, object: &Object, path: &[&str]) -> Location {
        self.site(object, path).location
    }

    /// The same, with the rendered lines where no line of the template is certain.
    pub fn site(&self, object: &Object, path: &[&str]) -> Site {
        super::site::find(self.chart, object, path)
    }
}
