//! What the checks look at: one render of one release.

use serde_json::Value;

use super::package::ValueProof;
use crate::chart::Chart;
use crate::crd::Crd;
use crate::deployment::{Deployment, Layer};
use crate::kube::{Object, ObjectRef, Scopes};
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
    pub value_proof: ValueProof<'a>,
    pub installer: Installer<'a>,
    /// What the package says will install it.
    pub deployed_by: Option<DeployedBy>,
    /// Whether the chart is that of a folder with a `kptfile`.
    pub has_kptfile: bool,
    pub scopes: Scopes,
    /// The cluster's Kubernetes version; empty if it is not known.
    pub kube_version: &'a str,
    /// The APIs that the user says the cluster has.
    pub api_versions: &'a [String],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DeployedBy {
    Helm,
    Flux,
    Argocd,
}

#[derive(Debug, Clone, Copy)]
pub enum Installer<'a> {
    /// Helm, Argo CD, kubectl or any other.
    Unknown,
    Flux {
        deployment: &'a Deployment<'a>,
        /// Where the values come from.
        layers: &'a [Layer],
        /// The path of the umbrella's value that becomes the HelmRelease's `upgrade.crds`, if it is known.
        crd_setting: Option<&'a [String]>,
    },
    ArgoCd {
        deployment: &'a Deployment<'a>,
        layers: &'a [Layer],
    },
}

impl Installer<'_> {
    pub fn is_flux(self) -> bool {
        matches!(self, Self::Flux { .. })
    }

    /// The remedy for a chart that expects to be in this namespace.
    pub fn help_with_namespace(self, expected: &str) -> String {
        match self {
            Self::Unknown => {
                format!("install the release in {expected} (-n {expected}), or set the value that names that namespace")
            }
            // Flux uninstalls a release to move it, so the chart has to follow the release.
            Self::Flux { deployment, .. } | Self::ArgoCd { deployment, .. } => {
                format!("set the chart's value that names {expected} to {}", deployment.namespace)
            }
        }
    }
}

impl<'a> Release<'a> {
    /// One of which only the objects are known.
    pub fn new(name: &'a str, namespace: &'a str, objects: &'a [Object], existing: &'a [Object]) -> Self {
        let (scopes, installer) = (Scopes::of(existing.iter().chain(objects)), Installer::Unknown);
        Self {
            name,
            namespace,
            objects,
            existing,
            chart: None,
            values: &Value::Null,
            value_proof: &|_| Vec::new(),
            installer,
            deployed_by: None,
            has_kptfile: false,
            scopes,
            kube_version: "",
            api_versions: &[],
        }
    }

    pub fn is_installed_by_flux(&self) -> bool {
        self.installer.is_flux() || self.deployed_by == Some(DeployedBy::Flux)
    }

    /// Whether Helm itself is known to install it, as under Flux: `lookup` works, and nothing is applied client-side.
    pub fn is_installed_by_helm(&self) -> bool {
        self.is_installed_by_flux() || self.deployed_by == Some(DeployedBy::Helm)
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
        super::site::source_of(self.chart?, &object.origin.file)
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
