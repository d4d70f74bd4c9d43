//! What a folder holds: files of objects, kustomizations with what they take in, and charts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use super::checkout::shown;
use crate::gitops::argocd;
use crate::gitops::declared::stated;
use crate::helm::chart::is_manifest;
use crate::k8s::{Lookup, Object, Place};
use crate::util::text;
use crate::yaml;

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

/// The folders of the charts that are in no other chart.
pub fn charts(top: &Path) -> Vec<PathBuf> {
    let below = walk(top).filter_map(|folder| folder.read_dir().ok()).flatten().flatten().map(|entry| entry.path());
    let mut charts: Vec<PathBuf> = below.filter(|folder| folder.join("Chart.yaml").is_file()).collect();
    charts.sort();
    charts
}

/// A YAML file that fails a Flux Kustomization of this folder, since it is no object and no kustomization omits it.
pub fn stray_file(top: &Path, folder: &Path) -> Option<PathBuf> {
    // Flux leaves these out of every source, with the hidden files of other CI systems.
    const IGNORED: [&str; 4] = ["appveyor.yml", "cloudbuild.yaml", "codeship-services.yml", "codeship-steps.yml"];
    let may_be_ignored = |file: &Path| {
        let mut above = file.ancestors().take_while(|above| above.starts_with(top));
        IGNORED.iter().any(|name| file.ends_with(name)) || above.any(|it| it.join(".sourceignore").is_file())
    };
    let is_object = |value: &Value| {
        let is_named = stated(&value["metadata"]["name"]).is_some() || value["kind"].text().ends_with("List");
        value.is_null() || *value == serde_json::json!({}) || (stated(&value["kind"]).is_some() && is_named)
    };
    let is_stray = |file: &PathBuf| {
        let documents = text::read(file).and_then(|text| yaml::parse_all(&text));
        !documents.is_ok_and(|documents| documents.iter().all(is_object)) && !may_be_ignored(file)
    };
    parts(folder).into_iter().filter(|part| part.is_file()).find(is_stray)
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
pub struct KustomizeInputs {
    pub paths: BTreeSet<PathBuf>,
    /// One that is taken in several times is here twice.
    pub kustomizations: Vec<KustomizationFile>,
    pub is_remote: bool,
}

pub struct KustomizationFile {
    /// Canonical.
    pub folder: PathBuf,
    pub settings: Value,
    /// Its own, or else that of the nearest one that takes it in.
    pub namespace: Option<String>,
}

impl KustomizeInputs {
    pub fn of(folders: &[PathBuf]) -> Self {
        let mut inputs = Self::default();
        folders.iter().for_each(|folder| inputs.read(folder, None));
        inputs
    }

    fn read(&mut self, folder: &Path, namespace: Option<&str>) {
        if self.kustomizations.iter().filter(|known| known.folder == folder).count() < 2
            && let Some(settings) = kustomization_in(folder).and_then(|file| yaml::parse(&text::read(&file).ok()?).ok())
        {
            self.add(folder, settings, namespace);
        }
    }

    pub fn add(&mut self, folder: &Path, settings: Value, inherited: Option<&str>) {
        let namespace = stated(&settings["namespace"]).or(inherited);
        let own = KustomizationFile {
            folder: folder.into(),
            settings: settings.clone(),
            namespace: namespace.map(Into::into),
        };
        self.kustomizations.push(own);
        for entry in ["resources", "bases", "components"].iter().flat_map(|key| settings[key].texts()) {
            match folder.join(entry).canonicalize() {
                Ok(path) => {
                    self.read(&path, namespace);
                    self.paths.insert(path);
                }
                Err(_) => self.is_remote |= is_remote(entry),
            }
        }
    }
}

fn is_remote(entry: &str) -> bool {
    let host = entry.split_once('/').map(|(first, _)| first);
    entry.contains(':') || host.is_some_and(|host| host.trim_start_matches('.').contains('.'))
}

/// Whether the file asks Argo CD to leave it out.
pub fn is_skipped(file: &Path) -> bool {
    file.is_file() && text::read(file).is_ok_and(|text| text.contains(argocd::SKIP_FILE))
}

/// A repository holds other YAML too, such as values, which need not even parse.
pub fn read_file(file: &Path) -> Result<Vec<Object>> {
    let text = text::read(file)?;
    if !is_manifest(&file.to_string_lossy()) || !text.contains("apiVersion") {
        return Ok(Vec::new());
    }
    let mut objects = Object::parse_all(&text, &shown(file), Place::Plain).context("a file is not YAML")?;
    objects.retain(|object| !object.kind().is_empty() && !object.api_version().is_empty() && !object.name().is_empty());
    objects.iter_mut().for_each(|object| object.origin.file = file.display().to_string());
    Ok(objects)
}
