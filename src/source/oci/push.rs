//! Publishes a chart as `helm push` does, but for the time of day, so that the manifest's digest is reproducible.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::manifest::{Descriptor, HELM_CHART, HELM_CONFIG, HELM_PROVENANCE};
use super::reference::{OciReference, tag_of};
use super::registry::Registry;
use crate::helm::chart::{Bytes, Chart};
use crate::k8s::Lookup;
use crate::source::Fetcher;
use crate::source::address::holds_credential;
use crate::source::index::metadata_of;
use crate::util::digest::Digest;
use crate::util::error::problem;

pub struct Pushed {
    /// `registry/path/chart`.
    pub repository: String,
    pub tag: String,
    pub manifest: Digest,
    /// False if the registry had these bytes under this version already.
    pub uploaded: bool,
}

impl Fetcher {
    /// `destination` is the path above the chart's name. Mirrors play no part.
    pub fn push(&self, destination: &str, archive: Bytes, provenance: Option<Bytes>, force: bool) -> Result<Pushed> {
        let chart = Chart::from_archive(&archive)?;
        let registry = Registry { will_push: true, ..Registry::new(self, repository_for(destination, &chart)?)? };
        let tag = tag_of(chart.version());
        let pushed = |manifest, uploaded| {
            let OciReference { host, path, .. } = &registry.reference;
            Pushed { repository: format!("{host}/{path}"), tag: tag.clone(), manifest, uploaded }
        };
        let mut layers = vec![(Descriptor::of(HELM_CHART, &archive), archive)];
        layers.extend(provenance.map(|bytes| (Descriptor::of(HELM_PROVENANCE, &bytes), bytes)));
        if let Some((digest, existing)) = registry.manifest(&tag)? {
            let lacks = |ours: &&Descriptor| existing.layers().iter().all(|theirs| theirs.digest != ours.digest);
            let Some(ours) = layers.iter().map(|(layer, _)| layer).find(lacks) else {
                return Ok(pushed(digest, false));
            };
            if !force {
                let theirs = existing.layer(&ours.media_type).map_or("none", |layer| &layer.digest);
                let what = if ours.media_type == HELM_CHART { "archive" } else { "provenance" };
                bail!(problem(
                    format!(
                        "{}:{tag} exists with a different {what}\n  there  {theirs}\n  here   {}",
                        registry.reference, ours.digest
                    ),
                    "raise the chart's version; --force replaces what others may have pinned"
                ));
            }
        }
        layers.sort_by(|(a, _), (b, _)| a.digest.cmp(&b.digest));
        let metadata = metadata_of(&chart);
        let config: Bytes = serde_json::to_vec(&metadata)?.into();
        let manifest: Bytes = serde_json::to_vec(&json!({
            "schemaVersion": 2,
            "config": Descriptor::of(HELM_CONFIG, &config),
            "layers": layers.iter().map(|(layer, _)| layer).collect::<Vec<_>>(),
            "annotations": annotations(&metadata),
        }))?
        .into();
        for bytes in layers.into_iter().map(|(_, bytes)| bytes).chain([config]) {
            registry.upload(bytes).context("cannot upload a layer")?;
        }
        registry.put_manifest(&tag, manifest.clone()).context("cannot upload the manifest")?;
        Ok(pushed(Digest::of(manifest), true))
    }
}

fn repository_for(destination: &str, chart: &Chart) -> Result<OciReference> {
    let path = destination.trim_start_matches("oci://").split_once('/').map_or("", |(_, path)| path);
    if path.contains([':', '@']) && destination.starts_with("oci://") && !holds_credential(destination) {
        bail!(problem("the destination has a tag or a digest", "leave it out: the chart's name and version are added"));
    }
    OciReference::parse(&format!("{}/{}", destination.trim_end_matches('/'), chart.name()))
}

fn annotations(metadata: &Value) -> BTreeMap<String, String> {
    let author = |person: &Value| match person["email"].text() {
        "" => person["name"].text().to_owned(),
        email => format!("{} ({email})", person["name"].text()),
    };
    let authors = metadata["maintainers"].items().iter().map(author).collect::<Vec<_>>().join(", ");
    let standard = |(key, text): (&str, &str)| (format!("org.opencontainers.image.{key}"), text.to_owned());
    let defaults = [
        ("description", metadata["description"].text()),
        ("url", metadata["home"].text()),
        ("source", metadata.at(&["sources", "0"]).text()),
        ("authors", &authors),
    ];
    let own = metadata["annotations"].entries().map(|(key, value)| (key.to_owned(), value.text().to_owned()));
    let fixed = [("title", metadata["name"].text()), ("version", metadata["version"].text())];
    let all = defaults.map(standard).into_iter().chain(own).chain(fixed.map(standard));
    all.filter(|(_, text)| !text.is_empty()).collect()
}
