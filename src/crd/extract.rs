//! Picks the CRDs out of a release's objects.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::Crd;
use crate::helm::chart::Chart;
use crate::k8s::Object;
use crate::util::error::problem;

pub type CrdsByName<'a> = BTreeMap<&'a str, Crd<'a>>;

/// Each CRD once. Two that share a name and differ are an error, since either choice would be a guess.
pub fn by_name<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Result<CrdsByName<'a>> {
    let mut crds = CrdsByName::new();
    for crd in Crd::among(objects) {
        match crds.get(crd.name()) {
            None => drop(crds.insert(crd.name(), crd)),
            Some(first) if first.api_digest() != crd.api_digest() => bail!(problem(
                format!("{} and {} define the CRD {} differently", first.origin.file, crd.origin.file, crd.name()),
                "turn one of them off with the chart's values, or narrow the source to one of them"
            )),
            Some(_) => {}
        }
    }
    Ok(crds)
}

/// The objects that share a file with a CRD, or stand in `crds/`, and are not CRDs.
pub fn companions(objects: &[Object]) -> impl Iterator<Item = &Object> {
    let files: BTreeSet<&str> = Crd::among(objects).map(|crd| crd.object().origin.file.as_str()).collect();
    objects.iter().filter(move |object| {
        Crd::new(object).is_none()
            && (object.origin.place != crate::k8s::Place::Template || files.contains(object.origin.file.as_str()))
    })
}

/// The Service that all of a release's webhooks call, if there is exactly one.
pub fn webhook_service(objects: &[Object]) -> Option<Value> {
    let is_webhook = |object: &&Object| match Crd::new(object) {
        Some(crd) => !crd.has_placeholder_conversion(),
        None => object.kind() != "APIService",
    };
    let clients = objects.iter().filter(is_webhook).flat_map(Object::webhook_clients);
    let mut services = clients.filter_map(|client| client.get("service")).map(|service| {
        json!({"name": service["name"], "namespace": service["namespace"], "port": service["port"].as_u64().unwrap_or(443)})
    });
    let first = services.next()?;
    services.all(|service| service == first).then_some(first)
}

/// The versions of a chart, its subcharts and their applications.
pub fn versions_of(chart: &Chart) -> Result<Vec<String>> {
    let family = chart.family()?;
    let versions =
        family.iter().flat_map(|member| [Some(member.chart.version()), member.chart.metadata.app_version.as_deref()]);
    Ok(versions.flatten().map(str::to_owned).collect())
}

/// What to tell someone about a CRD that no current cluster accepts.
pub fn v1beta1_warning(crd: Crd<'_>) -> Option<String> {
    let name = crd.name();
    crd.is_v1beta1()
        .then(|| format!("{name} is an apiextensions.k8s.io/v1beta1 CRD, which Kubernetes refuses since 1.22"))
}

/// The first comment of each CRD file that crdpack writes, by which it knows one of its own.
const HEADER: &str = "# Extracted by crdpack; edits are overwritten.\n";

pub fn is_ours(file: &[u8]) -> bool {
    file.strip_prefix(b"---").unwrap_or(file).trim_ascii_start().starts_with(HEADER.trim_end().as_bytes())
}

/// Whether `sync` wrote it, for a release to own.
pub fn is_of_package(file: &[u8]) -> bool {
    is_ours(file) && memchr::memmem::find(file, super::DIGEST.as_bytes()).is_some()
}

/// Upstream's text has the header already if crdpack made upstream too.
pub(super) fn with_header(text: &str) -> String {
    [HEADER, text.strip_prefix(HEADER).unwrap_or(text)].concat()
}
