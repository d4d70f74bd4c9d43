//! Releases that a file lists, and that no object in the cluster declares: `helmCharts`, a helmfile's, a folder of charts.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Context as _;
use serde_json::{Value, json};

use super::build::Build;
use super::checkout::shown;
use crate::gitops::argocd::Application;
use crate::gitops::declared::{Controller, CrdUpgrade, DeclaredRelease, Key, Layer, Obstacle, Values};
use crate::helm::chart::values;
use crate::k8s::{Object, Origin, Place};
use crate::source::SourceSpec;
use crate::util::error::Help;
use crate::util::{limits, text};

/// The releases of one file or one build.
pub struct Listing {
    /// The place of the Application that deploys them, if one does.
    pub owner: Option<usize>,
    pub releases: Vec<Listed>,
    /// What Helm's output goes through. Its charts are `releases`, in order.
    pub build: Option<Build>,
}

pub struct Listed {
    /// The Application, or an object that is made up to name the entry in findings.
    pub object: Object,
    pub name: String,
    pub namespace: String,
    pub chart: Result<ChartAt, Obstacle>,
    pub values: Result<Values, Obstacle>,
    /// Why some of its values are stand-ins, or lacking.
    pub stand_in: Option<String>,
    /// Its entry of `helmCharts`, without the values; null for any other.
    pub settings: Value,
    /// The namespaces and names of the releases that it needs.
    pub needs: Vec<(String, String)>,
    /// Set where the releases go to several clusters.
    pub cluster: Option<String>,
    /// Helm's output, if a build needed it for another's sake.
    pub render: OnceLock<Result<Vec<Object>, Obstacle>>,
}

pub enum ChartAt {
    /// Canonical.
    Folder(PathBuf),
    Source(Box<SourceSpec>),
}

impl ChartAt {
    /// In a Helm repository, or in a registry if the URL starts with `oci://`.
    pub fn in_repository(url: &str, name: &str, version: Option<&str>) -> Self {
        let mut spec = SourceSpec { version: version.map(str::to_owned), ..SourceSpec::default() };
        let url = url.trim_end_matches('/');
        if url.starts_with("oci://") {
            spec.oci = Some(format!("{url}/{name}"));
        } else {
            spec.repo = Some(url.to_owned());
            spec.chart = Some(name.to_owned());
        }
        Self::Source(spec.into())
    }
}

impl Listed {
    /// A release with no values.
    pub fn new(kind: &str, name: &str, namespace: &str, file: &Path, chart: Result<ChartAt, Obstacle>) -> Self {
        let object = json!({"kind": kind, "metadata": {"name": name, "namespace": namespace}});
        Self {
            object: Object::new(object, Origin { file: shown(file), line: None, place: Place::Plain }),
            name: name.to_owned(),
            namespace: namespace.to_owned(),
            chart,
            values: Ok(layered(Vec::new())),
            stand_in: None,
            settings: Value::Null,
            needs: Vec::new(),
            cluster: None,
            render: OnceLock::new(),
        }
    }

    pub fn deployment(&self) -> DeclaredRelease<'_> {
        let is_inflated = self.settings.is_object();
        let deployer = Application::new(&self.object).map(Application::deployment).unwrap_or_else(|| DeclaredRelease {
            object: &self.object,
            controller: if is_inflated { Controller::Kustomize } else { Controller::Helm },
            release_name: String::new(),
            namespace: "",
            storage_namespace: "",
            remote_cluster: self.cluster.as_deref().map(|name| Key { namespace: "", name }),
            depends_on: self.needs.iter().map(|(namespace, name)| Key { namespace, name }).collect(),
            comes_after: Vec::new(),
            installs_crds: true,
            crd_upgrade: CrdUpgrade::Skips,
            takes_ownership_at_install: is_inflated,
            takes_ownership_at_upgrade: is_inflated,
        });
        let includes_crds = self.settings["includeCRDs"] == true;
        DeclaredRelease {
            release_name: self.name.clone(),
            namespace: &self.namespace,
            storage_namespace: &self.namespace,
            installs_crds: includes_crds || !is_inflated,
            crd_upgrade: if includes_crds { CrdUpgrade::Overwrites } else { CrdUpgrade::Skips },
            ..deployer
        }
    }
}

pub fn layered(layers: Vec<Layer>) -> Values {
    Values { merged: values::merged(layers.iter().map(|layer| &layer.values)), layers }
}

/// `written` is the path as its file has it.
pub fn values_file(folder: &Path, written: &str) -> Result<Layer, Obstacle> {
    let read = text::read_bytes(&folder.join(written), limits::SETTINGS_BYTES).and_then(|bytes| values::parse(&bytes));
    let read =
        read.with_context(|| format!("cannot read the values in {written}")).help("correct the path, or the file");
    Ok(Layer::new(format!("the file {written}"), read.map_err(Obstacle::Fatal)?))
}
