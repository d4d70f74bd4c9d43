//! Operators that have no chart: a YAML bundle, a folder of manifests, or a kustomization.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail};

use super::plan::objects_of;
use crate::helm::chart::{Files, is_manifest};
use crate::helm::render::Kustomize;
use crate::k8s::{Lookup, Object};
use crate::source::{FetchedFiles, Fetcher, Policy, SourceKind, SourceSpec};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::relative::join;
use crate::util::text;
use crate::yaml;

const KUSTOMIZATIONS: [&str; 2] = ["kustomization.yaml", "kustomization.yml"];

/// The source's files if it holds plain manifests, and none if it may be a chart.
/// The pin's source says which kustomization to build, and is wide enough for all that this refers to.
pub fn fetch(
    context: &Context,
    fetcher: &Fetcher,
    source: &SourceSpec,
    policy: Policy,
) -> Result<Option<FetchedFiles>> {
    let is_bundle = match source.origin() {
        SourceKind::Repo { .. } | SourceKind::Oci(_) => false,
        SourceKind::Url(url) => is_manifest(url.split(['?', '#']).next().unwrap_or(url)),
        SourceKind::Path(path) if context.path(path).is_dir() => {
            !["Chart.yaml", "chart/Chart.yaml", "index.yaml", "kptfile"]
                .iter()
                .any(|file| context.path(path).join(file).exists())
        }
        SourceKind::Path(path) => is_manifest(path),
        // The chart's own error says more about a folder that has neither.
        SourceKind::Git(_) => fetcher
            .manifests(source, None, policy)
            .is_ok_and(|it| !it.files.keys().any(|path| path.ends_with("Chart.yaml"))),
    };
    if !is_bundle {
        return Ok(None);
    }
    let mut fetched = fetcher.manifests(source, None, policy)?;
    if KUSTOMIZATIONS.iter().any(|name| fetched.files.contains_key(*name)) {
        fetched.pin.source.kustomize = Some(".".to_owned());
    }
    while let Some(folder) = &fetched.pin.source.kustomize
        && !is_self_contained(&fetched.files, folder)?
    {
        fetched = fetcher.manifests(&one_folder_up(context, &fetched.pin.source)?, None, policy)?;
    }
    Ok(Some(fetched))
}

/// The objects of a source of manifests.
pub fn objects(source: &SourceSpec, files: &Files) -> Result<Vec<Object>> {
    let Some(folder) = &source.kustomize else { return objects_of(files) };
    if !is_self_contained(files, folder)? {
        bail!(outside(source));
    }
    Kustomize::locate()?.build_files(files, folder)
}

fn outside(source: &SourceSpec) -> anyhow::Error {
    problem(
        format!("the kustomization of {source} refers to files outside that folder"),
        "name a folder that holds them all as the source, and the kustomization's folder within it with `kustomize`",
    )
}

fn one_folder_up(context: &Context, source: &SourceSpec) -> Result<SourceSpec> {
    let mut wider = source.clone();
    let name = match source.origin() {
        SourceKind::Git(_) => {
            let directory = source.directory.as_deref().ok_or_else(|| outside(source))?;
            let (parent, name) = directory.rsplit_once('/').unwrap_or(("", directory));
            wider.directory = (!parent.is_empty()).then(|| parent.to_owned());
            name.to_owned()
        }
        SourceKind::Path(path) => {
            wider.path = Some(format!("{}/..", path.trim_end_matches('/')));
            let folder = fs_err::canonicalize(context.path(path))?;
            folder.file_name().ok_or_else(|| outside(source))?.to_string_lossy().into_owned()
        }
        SourceKind::Repo { .. } | SourceKind::Oci(_) | SourceKind::Url(_) => bail!(outside(source)),
    };
    wider.kustomize = join(&name, source.kustomize.as_deref().unwrap_or_default());
    Ok(wider)
}

/// Whether the kustomization in `folder`, and those that it builds on, stay among `files`.
fn is_self_contained(files: &Files, folder: &str) -> Result<bool> {
    let Some(start) = join("", folder) else { return Ok(false) };
    let (mut pending, mut seen) = (vec![start], BTreeSet::new());
    while let Some(folder) = pending.pop() {
        let Some(bytes) = KUSTOMIZATIONS.iter().find_map(|name| files.get(&join(&folder, name)?)) else { continue };
        let kustomization = yaml::parse(&text::decode(bytes)?)?;
        for entry in ["resources", "bases", "components"].iter().flat_map(|key| kustomization[key].texts()) {
            let Some(path) = join(&folder, entry) else { return Ok(false) };
            // Kustomize would download it, past the lock, the mirrors and --offline.
            if !files.keys().any(|file| Path::new(file).starts_with(&path)) {
                bail!(problem(
                    format!(
                        "the kustomization in `{folder}/` names a resource that is remote or missing, so it cannot be pinned"
                    ),
                    "name the kustomization that holds only the CRDs, such as config/crd, or a released bundle's URL"
                ));
            }
            pending.extend(seen.insert(path.clone()).then_some(path));
        }
    }
    Ok(true)
}
