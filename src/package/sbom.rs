//! A CycloneDX bill of materials. It has no timestamp and nothing random, so the same package gives the same bytes.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::helm::chart::Chart;
use crate::k8s::images::Name;
use crate::package::{Lock, LockedCrd, Stripped};
use crate::source::{Pin, SourceKind};
use crate::util::digest::Digest;

pub fn document(chart: &Chart, archive: Digest, lock: &Lock, images: &BTreeSet<String>) -> Value {
    let pinned = lock.pins().map(|pin| source(pin, &lock.stripped));
    let family = chart.family().unwrap_or_default();
    let subcharts = family.iter().skip(1).map(|member| chart_component(member.chart.name(), member.chart.version()));
    let all = subcharts
        .chain(pinned)
        .chain(lock.crds.iter().map(|(name, locked)| crd(name, locked, &lock.stripped)))
        .chain(images.iter().map(|name| image(name)));
    // A pinned chart is a subchart too, and its later, fuller entry wins.
    let components: BTreeMap<String, Value> =
        all.map(|component| (component["bom-ref"].to_string(), component)).collect();
    let references: Vec<&Value> = components.values().map(|component| &component["bom-ref"]).collect();
    json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "serialNumber": serial_number(archive),
        "version": 1,
        "metadata": {
            "tools": {"components": [{"type": "application", "name": "crdpack"}]},
            "component": {"type": "application", "bom-ref": "package", "name": chart.name(), "version": chart.version(), "hashes": hashes(archive)},
        },
        "components": components.values().collect::<Vec<_>>(),
        "dependencies": [{"ref": "package", "dependsOn": references}],
    })
}

/// A name-based UUID, from the first half of the archive's digest.
fn serial_number(archive: Digest) -> String {
    let half = uuid::Uuid::try_parse(&archive.to_string()[..32]).unwrap_or_default();
    uuid::Builder::from_sha1_bytes(half.into_bytes()).into_uuid().urn().to_string()
}

fn hashes(digest: Digest) -> Value {
    json!([{"alg": "SHA-256", "content": digest}])
}

fn chart_component(name: &str, version: &str) -> Value {
    json!({"type": "application", "bom-ref": format!("chart:{name}@{version}"), "name": name, "version": version})
}

fn source(pin: &Pin, stripped: &Stripped) -> Value {
    let ours = stripped.archives.values().find(|archive| archive.upstream == pin.sha256);
    let mut component = match pin.name.as_deref().zip(pin.version.as_deref()) {
        Some((name, version)) => chart_component(name, version),
        None => json!({"type": "data", "bom-ref": format!("source:{}", pin.source), "name": pin.source.to_string()}),
    };
    component["hashes"] = hashes(pin.sha256);
    let (kind, url) = match pin.source.origin() {
        SourceKind::Git(url) => ("vcs", Some(url)),
        SourceKind::Repo { url, .. } | SourceKind::Oci(url) => ("distribution", pin.url.as_deref().or(Some(url))),
        SourceKind::Url(_) | SourceKind::Path(_) => ("distribution", pin.url.as_deref()),
    };
    if let Some(url) = url.and_then(|url| url::Url::parse(url).ok()) {
        component["externalReferences"] = json!([{"type": kind, "url": url.as_str()}]);
    }
    let facts = [
        ("commit", pin.commit.clone()),
        ("manifest", pin.manifest.map(|digest| digest.prefixed())),
        ("signer", pin.signature.as_ref().map(|signature| signature.signer.clone())),
        ("content", Some(pin.content.prefixed())),
        ("stripped-archive", ours.map(|archive| archive.ours.prefixed())),
    ];
    component["properties"] = facts.into_iter().filter_map(|(name, value)| Some(property(name, &value?))).collect();
    component
}

fn crd(name: &str, locked: &LockedCrd, stripped: &Stripped) -> Value {
    let mut properties =
        vec![property("api-digest", &locked.digest.prefixed()), property("installed-from", &locked.installed_from)];
    let sources = stripped.files.iter().filter(|(_, edit)| edit.removed.contains(name));
    properties.extend(sources.map(|(file, _)| property("stripped-from", file)));
    json!({"type": "data", "bom-ref": format!("crd:{name}"), "name": name, "properties": properties})
}

fn image(reference: &str) -> Value {
    let name = Name::parse(reference);
    let mut component =
        json!({"type": "container", "bom-ref": format!("image:{reference}"), "name": name.full_repository()});
    component["purl"] = package_url(name).into();
    if let Some(version) = name.tag_or_latest().or(name.digest) {
        component["version"] = version.into();
    }
    if let Some(digest) = name.digest.and_then(|digest| digest.parse().ok()) {
        component["hashes"] = hashes(digest);
    }
    component
}

/// For the type `oci`, only a digest is a version.
fn package_url(name: Name<'_>) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let escaped = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
    let version = name.digest.map(|digest| format!("@{}", escaped(digest))).unwrap_or_default();
    let tag = name.tag_or_latest().map(|tag| format!("&tag={}", escaped(tag))).unwrap_or_default();
    let repository = escaped(&name.full_repository());
    format!("pkg:oci/{}{version}?repository_url={repository}{tag}", escaped(&name.base_name().to_lowercase()))
}

fn property(name: &str, value: &str) -> Value {
    json!({"name": format!("crdpack:{name}"), "value": value})
}
