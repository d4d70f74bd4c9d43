//! Fetches upstream and the further CRD sources, side by side.

use anyhow::{Context, Result};

use super::SyncOptions;
use crate::helm::chart::{Bytes, Chart, Files};
use crate::k8s::{Object, Place};
use crate::package::strip;
use crate::package::tree::{Tree, in_chart};
use crate::package::{Kptfile, Lock};
use crate::source::version::{Version, without_v};
use crate::source::{FetchedChart, FetchedFiles, Fetcher, Pin, SourceKind, SourceSpec};
use crate::util::digest::Digest;
use crate::util::text;
use crate::util::threads::{both, side_by_side};

pub struct FetchedSources {
    pub upstream: Option<FetchedChart>,
    /// One for each of `crds.sources`.
    pub sources: Vec<CrdSource>,
}

pub enum CrdSource {
    Chart(FetchedChart),
    Files(FetchedFiles),
}

impl CrdSource {
    pub fn pin(&self) -> &Pin {
        match self {
            Self::Chart(fetched) => &fetched.pin,
            Self::Files(fetched) => &fetched.pin,
        }
    }
}

impl FetchedSources {
    pub fn upstream_pin(&self) -> Option<&Pin> {
        self.upstream.as_ref().map(|fetched| &fetched.pin)
    }

    pub fn fetch(
        fetcher: &Fetcher,
        tree: &Tree,
        kptfile: &Kptfile,
        lock: Option<&Lock>,
        options: &SyncOptions,
    ) -> Result<Self> {
        let policy = options.policy;
        let pin = options.known_upstream.as_ref().or(lock.and_then(|lock| lock.upstream.as_ref()));
        lock.into_iter().for_each(|lock| seed(fetcher, tree, kptfile, lock));
        let sources = |version: &str| {
            side_by_side(&kptfile.crds.sources, |spec| {
                let mut spec = spec.with_version(version);
                let is_chart = match spec.origin() {
                    SourceKind::Repo { .. } | SourceKind::Oci(_) => true,
                    SourceKind::Git(_) | SourceKind::Url(_) | SourceKind::Path(_) => false,
                };
                if is_chart {
                    spec.version.get_or_insert_with(|| version.to_owned());
                }
                let locked = lock.and_then(|lock| pin_of(&lock.sources, &spec));
                Ok(match is_chart {
                    true => CrdSource::Chart(fetcher.chart(&spec, locked, policy)?),
                    false => CrdSource::Files(fetcher.manifests(&spec, locked, policy)?),
                })
            })
        };
        let Some(spec) = &kptfile.upstream else {
            // The CRDs of a chart of one's own are those of the application that it runs.
            let chart = tree.chart()?;
            let version = without_v(chart.metadata.app_version.as_deref().unwrap_or(chart.version()));
            return Ok(Self { upstream: None, sources: sources(version)? });
        };
        let upstream = |version: &str| fetcher.chart(&spec.with_version(version), pin, policy);
        let Some(version) = spec.version.as_deref().filter(|version| Version::parse(version).is_some()) else {
            let upstream = upstream("{version}")?;
            return Ok(Self { sources: sources(upstream.chart.version())?, upstream: Some(upstream) });
        };
        let (upstream, sources) = both(|| upstream(version), || sources(version));
        Ok(Self { upstream: Some(upstream?), sources: sources? })
    }
}

/// Gives the fetcher what the package has vendored, so that a fresh clone needs no network.
/// A failure here is passed over: the fetch then says what is missing.
fn seed(fetcher: &Fetcher, tree: &Tree, kptfile: &Kptfile, lock: &Lock) {
    for pin in lock.pins() {
        let as_it_is = lock.files.iter().filter(|(_, digest)| **digest == pin.sha256);
        as_it_is.filter_map(|(path, _)| tree.get(path)).for_each(|archive| drop(fetcher.seed(archive)));

        let stripped = lock.stripped.archives.iter().filter(|(_, archive)| archive.upstream == pin.sha256);
        for archive in stripped.filter_map(|(path, _)| tree.get(&in_chart(path))) {
            if Digest::of(archive) == pin.sha256 {
                let _ = fetcher.seed(archive);
            } else if kptfile.crds.strips() {
                let _ = fetcher.seed_files(pin, || strip::restore(Chart::from_archive(archive)?.files()));
            }
        }
    }
}

/// The pin of `spec`, whichever signing key either names.
pub fn pin_of<'a>(pins: &'a [Pin], spec: &SourceSpec) -> Option<&'a Pin> {
    pins.iter().find(|pin| pin.source.same_release(spec))
}

/// The objects of files of plain YAML.
pub fn objects_of(files: &Files) -> Result<Vec<Object>> {
    let parse = |(path, bytes): (&String, &Bytes)| {
        Object::parse_all(&text::decode(bytes).with_context(|| format!("cannot read {path}"))?, path, Place::Plain)
    };
    Ok(files.iter().map(parse).collect::<Result<Vec<_>>>()?.concat())
}
