//! The objects of a folder: through kustomize where it has a kustomization, and from its files otherwise.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde_json::{Value, json};
use walkdir::{DirEntry, WalkDir};

use super::checkout::shown;
use crate::chart::is_manifest;
use crate::context::Context;
use crate::deployment::Obstacle;
use crate::error::problem;
use crate::kube::{Lookup, Object, Place, yaml};
use crate::render::Kustomize;
use crate::text;

pub fn kustomization_in(folder: &Path) -> Option<PathBuf> {
    let names = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
    names.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// In a fixed order, without hidden files and without what is in charts.
pub fn walk(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_wanted = |entry: &DirEntry| {
        entry.depth() == 0
            || !(entry.file_name().as_encoded_bytes().starts_with(b".") || entry.path().join("Chart.yaml").is_file())
    };
    WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_wanted).flatten().map(DirEntry::into_path)
}

/// The folders with a kustomization, and the YAML files that are in none of them.
pub fn parts(folder: &Path) -> Vec<PathBuf> {
    let mut parts: Vec<PathBuf> = Vec::new();
    for path in walk(folder) {
        let is_yaml = path.is_file() && path.extension().is_some_and(|it| it == "yaml" || it == "yml");
        if !parts.last().is_some_and(|last| path.starts_with(last)) && (is_yaml || kustomization_in(&path).is_some()) {
            parts.push(path);
        }
    }
    parts
}

/// The folders below `top` that Flux was bootstrapped with, or else those in `clusters/`.
pub fn clusters(top: &Path) -> Vec<PathBuf> {
    let is_cluster = |folder: &Path| folder.join("flux-system/gotk-sync.yaml").is_file();
    if is_cluster(top) || kustomization_in(top).is_some() {
        return Vec::new();
    }
    let bootstrapped: Vec<PathBuf> = walk(top).filter(|folder| is_cluster(folder)).collect();
    let listed = top.join("clusters");
    match bootstrapped.is_empty() {
        true => walk(&listed).filter(|it| it.is_dir() && it.parent() == Some(&listed)).collect(),
        false => bootstrapped,
    }
}

/// What a kustomization takes in, at any depth.
#[derive(Default)]
pub struct Inputs {
    pub paths: BTreeSet<PathBuf>,
    is_remote: bool,
    has_charts: bool,
}

impl Inputs {
    pub fn of(folders: &[PathBuf]) -> Self {
        let (mut inputs, mut pending) = (Self::default(), folders.to_vec());
        while let Some(folder) = pending.pop() {
            let read = kustomization_in(&folder).and_then(|file| yaml::parse(&text::read(&file).ok()?).ok());
            let Some(settings) = read else { continue };
            inputs.has_charts |= settings["helmCharts"].is_array();
            for entry in ["resources", "bases", "components"].iter().flat_map(|key| settings[key].texts()) {
                match folder.join(entry).canonicalize() {
                    Ok(path) if inputs.paths.insert(path.clone()) => pending.push(path),
                    Ok(_) => {}
                    Err(_) => inputs.is_remote |= is_remote(entry),
                }
            }
        }
        inputs
    }
}

fn is_remote(entry: &str) -> bool {
    let host = entry.split_once('/').map(|(first, _)| first);
    entry.contains(':') || host.is_some_and(|host| host.trim_start_matches('.').contains('.'))
}

/// The objects of `parts`, which lie in `folder`, under further kustomize `settings`. Origins are canonical paths.
pub fn build(context: &Context, folder: &Path, parts: &[PathBuf], settings: Value) -> Result<Vec<Object>, Obstacle> {
    let (mut objects, mut resources) = (Vec::new(), Vec::new());
    for part in parts {
        let own = if part.is_dir() { Vec::new() } else { read_file(part).map_err(Obstacle::Fatal)? };
        resources.extend((part.is_dir() || !own.is_empty()).then(|| part.clone()));
        objects.extend(own);
    }
    if resources.is_empty() || (settings == json!({}) && !parts.iter().any(|part| part.is_dir())) {
        return Ok(objects);
    }
    let components: Vec<PathBuf> = settings["components"].texts().map(|path| folder.join(path)).collect();
    let inputs = Inputs::of(&[&resources[..], &components].concat());
    if inputs.has_charts {
        let help = "pipe `kustomize build --enable-helm` to `crdpack verify --manifests -`";
        return Err(Obstacle::Unknown(problem("a kustomization has `helmCharts`", help)));
    }
    if inputs.is_remote && context.offline {
        let help = "leave out --offline, or copy that resource into the repository";
        return Err(Obstacle::Unknown(problem("a kustomization has a remote resource", help)));
    }
    let built = Kustomize::locate().map_err(Obstacle::Unknown)?.build_paths(&resources, &components, settings);
    built.map_err(if inputs.is_remote { Obstacle::Unknown } else { Obstacle::Fatal })
}

/// A repository holds other YAML too, such as values, which need not even parse.
fn read_file(file: &Path) -> Result<Vec<Object>> {
    let text = text::read(file)?;
    if !is_manifest(&file.to_string_lossy()) || !text.contains("apiVersion") {
        return Ok(Vec::new());
    }
    let mut objects = Object::parse_all(&text, &shown(file), Place::Plain).context("a file is not YAML")?;
    objects.retain(|object| !object.kind().is_empty() && !object.api_version().is_empty() && !object.name().is_empty());
    objects.iter_mut().for_each(|object| object.origin.file = file.display().to_string());
    Ok(objects)
}
