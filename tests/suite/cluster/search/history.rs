//! A release's revisions, read from Helm's Secrets.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::GzDecoder;
use serde_json::Value;

use super::api::Api;
use super::charts::Source;
use super::data::namesake;
use super::steps::Release;
use crate::support::yaml_documents;

#[derive(Clone)]
pub struct History {
    release: Release,
    /// Oldest first.
    secrets: Vec<Value>,
}

pub struct Revision {
    pub source: Source,
    /// Those of its manifest.
    pub crds: Vec<Value>,
}

impl History {
    pub fn read(api: &Api, release: Release) -> Self {
        let mut secrets = api.list(&format!("/api/v1/namespaces/{}/secrets", release.name()));
        secrets.sort_by_key(|secret| secret["metadata"]["labels"]["version"].as_str().unwrap().parse::<u32>().unwrap());
        Self { release, secrets }
    }

    pub fn last_number(&self) -> usize {
        self.secrets.len()
    }

    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    pub fn is_named_by(&self, crd: &Value) -> bool {
        crd["metadata"]["annotations"]["meta.helm.sh/release-name"] == self.release.name()
    }

    /// The CRD is in the last revision's manifest.
    pub fn holds(&self, crd: &Value) -> bool {
        !self.is_empty() && namesake(&self.before_last(0).crds, crd).is_some()
    }

    /// As far as a template can tell, the CRD may be in the manifest that the next upgrade starts from.
    pub fn may_hold(&self, crd: &Value) -> bool {
        let deployed = self.secrets.iter().rposition(|secret| secret["metadata"]["labels"]["status"] == "deployed");
        let mut revisions = (0..self.secrets.len() - deployed.unwrap_or(0)).map(|back| self.before_last(back));
        revisions.any(|revision| revision.source == Source::Upstream || namesake(&revision.crds, crd).is_some())
    }

    pub fn before_last(&self, revisions: usize) -> Revision {
        let secret = &self.secrets[self.secrets.len() - 1 - revisions];
        let gzip = STANDARD.decode(STANDARD.decode(secret["data"]["release"].as_str().unwrap()).unwrap()).unwrap();
        let release: Value = serde_json::from_reader(std::io::BufReader::new(GzDecoder::new(&gzip[..]))).unwrap();
        let mut templates = release["chart"]["templates"].as_array().into_iter().flatten();
        let has_keeper = templates.any(|template| template["name"] == "templates/crdpack-keeper.yaml");
        let mut crds = yaml_documents(release["manifest"].as_str().unwrap());
        crds.retain(|object| object["kind"] == "CustomResourceDefinition");
        Revision { source: if has_keeper { Source::Package } else { Source::Upstream }, crds }
    }
}
