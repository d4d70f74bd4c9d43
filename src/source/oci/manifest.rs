//! OCI manifests and indexes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::util::digest::Digest;

pub const IMAGE_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const HELM_CONFIG: &str = "application/vnd.cncf.helm.config.v1+json";
pub const HELM_CHART: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
pub const HELM_PROVENANCE: &str = "application/vnd.cncf.helm.chart.provenance.v1.prov";
/// What Helm called the chart's layer before 3.7.
const OLD_HELM_CHART: &str = "application/tar+gzip";

/// A manifest has `layers`; an index has `manifests`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Descriptor {
    pub media_type: String,
    pub digest: String,
    pub size: u64,
    #[serde(skip_serializing)]
    pub artifact_type: Option<String>,
    #[serde(skip_serializing)]
    pub annotations: Option<BTreeMap<String, String>>,
}

impl Descriptor {
    pub fn of(media_type: &str, bytes: &[u8]) -> Self {
        Self {
            media_type: media_type.to_owned(),
            digest: Digest::of(bytes).prefixed(),
            size: bytes.len() as u64,
            ..Self::default()
        }
    }
}

impl Manifest {
    pub fn layers(&self) -> &[Descriptor] {
        self.layers.as_deref().unwrap_or_default()
    }

    pub fn manifests(&self) -> &[Descriptor] {
        self.manifests.as_deref().unwrap_or_default()
    }

    pub fn layer(&self, media_type: &str) -> Option<&Descriptor> {
        self.layers().iter().find(|layer| layer.media_type == media_type)
    }

    /// By its type: Helm sorts layers by digest, so the provenance may come first.
    pub fn chart_layer(&self) -> Option<&Descriptor> {
        self.layer(HELM_CHART).or_else(|| self.layer(OLD_HELM_CHART))
    }
}
