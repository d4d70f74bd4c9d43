//! Fetches upstream and the further CRD sources, side by side.

use anyhow::{Context, Result};

use super::SyncOptions;
use crate::chart::{Bytes, Files};
use crate::kube::{Object, Place};
use crate::package::tree::Tree;
use crate::package::{Kptfile, Lock};
use crate::source::version::Version;
use crate::source::{FetchedChart, FetchedFiles, Fetcher, Origin, Pin, SourceSpec};
use crate::text;
use crate::threads::{both, side_by_side};

pub struct Inputs {
    pub upstream: FetchedChart,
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

impl Inputs {
    pub fn fetch(
        fetcher: &Fetcher,
        tree: &Tree,
        kptfile: &Kptfile,
        lock: Option<&Lock>,
        options: &SyncOptions,
    ) -> Result<Self> {
        let policy = options.policy;
        let pin = options.known_upstream.as_ref().or(lock.map(|lock| &lock.upstream));
        for (path, digest) in lock.iter().flat_map(|lock| &lock.files) {
            let is_pinned = lock.is_some_and(|lock| lock.pins().any(|pin| pin.sha256 == *digest));
            if let Some(archive) = tree.get(path).filter(|_| is_pinned) {
                // A cache that cannot be written may still hold the bytes; if it does not, the fetch says so.
                let _ = fetcher.seed(archive);
            }
        }
        let upstream = |version: &str| fetcher.chart(&kptfile.upstream.with_version(version), pin, policy);
        let sources = |version: &str| {
            side_by_side(&kptfile.crds.sources, |spec| {
                let mut spec = spec.with_version(version);
                let is_chart = match spec.origin() {
                    Origin::Repo { .. } | Origin::Oci(_) => true,
                    Origin::Git(_) | Origin::Url(_) | Origin::Path(_) => false,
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
        let Some(version) = kptfile.upstream.version.as_deref().filter(|version| Version::parse(version).is_some())
        else {
            let upstream = upstream("{version}")?;
            return Ok(Self { sources: sources(upstream.chart.version())?, upstream });
        };
        let (upstream, sources) = both(|| upstream(version), || sources(version));
        Ok(Self { upstream: upstream?, sources: sources? })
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
