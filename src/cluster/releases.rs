//! Helm's records of its releases.

use std::io::Read;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

use super::{Cluster, Query, Resource, refusal};
use crate::crd::{self, Crd};
use crate::k8s::{Lookup, Object, Place};
use crate::util::limits;
use crate::yaml;

pub enum History {
    NotInstalled,
    /// Why it cannot be read.
    Unknown(String),
    Installed(Box<Revision>),
}

/// The revision with which Helm compares an upgrade, and whose objects an uninstall deletes.
pub struct Revision {
    /// Where Helm keeps the release's records.
    pub storage_namespace: String,
    /// As Helm rendered it, Secrets included.
    pub manifest: String,
    /// What was given on top of the chart's own values.
    pub values: serde_json::Value,
    /// The chart's own values.
    pub defaults: serde_json::Value,
    /// Whether the newest revision was applied server-side.
    pub is_server_side: bool,
    pub pending: Option<Pending>,
    crds: Vec<Object>,
}

/// A release's newest revision, if Helm began it and has not ended it.
pub struct Pending {
    pub revision: String,
    /// Such as `pending-upgrade`.
    pub status: String,
    pub since: String,
    /// `kind/name` of the object that holds it.
    pub record: String,
    pub last_deployed: Option<String>,
}

impl Revision {
    /// The CRDs of its manifest.
    pub fn crds(&self) -> impl Iterator<Item = Crd<'_>> {
        Crd::among(&self.crds)
    }

    pub fn crd(&self, name: &str) -> Option<Crd<'_>> {
        self.crds().find(|crd| crd.name() == name)
    }
}

impl History {
    pub fn revision(&self) -> Option<&Revision> {
        if let Self::Installed(revision) = self { Some(revision) } else { None }
    }
}

impl Cluster {
    pub fn history(&self, name: &str, namespace: &str) -> Result<History> {
        if std::env::var("HELM_DRIVER").is_ok_and(|driver| driver == "sql") {
            return Ok(History::Unknown("HELM_DRIVER is sql, and crdpack reads no database".to_owned()));
        }
        let read = || match self.history_in(name, namespace)? {
            History::NotInstalled => match self.flux_storage(name, namespace)? {
                Some(storage) => self.history_in(name, &storage),
                None => Ok(History::NotInstalled),
            },
            found => Ok(found),
        };
        read().or_else(|error| refusal(&error).map(|it| History::Unknown(it.to_string())).ok_or(error))
    }

    /// The version of Kubernetes that the server behaves as, such as `1.34`; none if it will not say.
    pub fn kube_version(&self) -> Option<String> {
        let about = self.read("/version", super::JSON).ok()?;
        let minor = [&about["emulationMinor"], &about["minor"]].into_iter().find(|minor| !minor.text().is_empty())?;
        Some(format!("1.{}", minor.text().trim_end_matches('+')))
    }

    fn history_in(&self, name: &str, namespace: &str) -> Result<History> {
        let labels = format!("owner=helm,name={name},status!=superseded");
        for storage in [Resource::secrets(), Resource::new("v1", "ConfigMap", "configmaps", true)] {
            let mut records = self.list(&storage, Query { namespace: Some(namespace), labels: Some(&labels) })?;
            records.sort_by_key(|record| record.labels()["version"].text().parse::<u64>().ok());
            let Some(last) = records.last().filter(|last| last.labels()["status"] != "uninstalled") else { continue };
            let record = records.iter().rfind(|record| record.labels()["status"] == "deployed").unwrap_or(last);
            // A parser's error could quote the release's Secrets.
            let unknown = || History::Unknown(format!("{} does not hold a Helm release", record.id()));
            let Some(mut revision) = decode(record, namespace) else { return Ok(unknown()) };
            if record.name() != last.name() {
                revision.is_server_side = decode(last, namespace).is_some_and(|last| last.is_server_side);
            }
            revision.pending = pending(last, record);
            return Ok(History::Installed(Box::new(revision)));
        }
        Ok(History::NotInstalled)
    }

    /// Flux keeps a release's records in its HelmRelease's namespace, unless told otherwise.
    fn flux_storage(&self, name: &str, namespace: &str) -> Result<Option<String>> {
        for version in ["v2", "v2beta2"] {
            let Some(kind) = self.discover(&format!("helm.toolkit.fluxcd.io/{version}"), "HelmRelease")? else {
                continue;
            };
            let releases = self.list(&kind, Query::default())?;
            let mut statuses = releases.iter().map(|release| release.at(&["status"]));
            let status =
                statuses.find(|it| it["history"][0]["name"] == name && it["history"][0]["namespace"] == namespace);
            return Ok(status.and_then(|status| status["storageNamespace"].as_str()).map(str::to_owned));
        }
        Ok(None)
    }
}

fn pending(last: &Object, current: &Object) -> Option<Pending> {
    let label = |record: &Object, key: &str| record.labels()[key].text().to_owned();
    label(last, "status").starts_with("pending-").then(|| Pending {
        revision: label(last, "version"),
        status: label(last, "status"),
        since: last.at(&["metadata", "creationTimestamp"]).text().to_owned(),
        record: format!("{}/{}", last.kind().to_lowercase(), last.name()),
        last_deployed: (label(current, "status") == "deployed").then(|| label(current, "version")),
    })
}

fn decode(record: &Object, namespace: &str) -> Option<Revision> {
    #[derive(Deserialize)]
    struct Release {
        #[serde(default)]
        manifest: String,
        #[serde(default)]
        config: serde_json::Value,
        #[serde(default)]
        apply_method: String,
        chart: Chart,
    }
    #[derive(Deserialize)]
    struct Chart {
        #[serde(default)]
        values: serde_json::Value,
    }

    let mut zipped = STANDARD.decode(record.at(&["data", "release"]).text()).ok()?;
    if record.kind() == "Secret" {
        zipped = STANDARD.decode(zipped).ok()?;
    }
    let json = std::io::BufReader::new(flate2::read::GzDecoder::new(&zipped[..]).take(limits::RENDER_BYTES));
    let Release { manifest, config, apply_method, chart } = serde_json::from_reader(json).ok()?;
    let mut crds = Vec::new();
    for document in yaml::split(&manifest).into_iter().filter(|document| document.text.contains(crd::KIND)) {
        crds.extend(Object::parse_all(document.text, &record.id().to_string(), Place::Template).ok()?);
    }
    Some(Revision {
        storage_namespace: namespace.to_owned(),
        manifest,
        values: config,
        defaults: chart.values,
        is_server_side: apply_method == "ssa",
        pending: None,
        crds,
    })
}
