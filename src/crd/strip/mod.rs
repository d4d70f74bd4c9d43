//! Takes CRDs out of a chart that has no value to turn them off.
//!
//! A file that holds one is renamed to where Helm passes over it, and a stand-in gives the rest of it. So [`restore`]
//! can give upstream's files back exactly: a fork merges them, and a fresh clone checks them with no download.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Crd;
use crate::chart::{Bytes, Chart, Files, archive, files_under, is_manifest, split_at_chart};
use crate::error::problem;
use crate::kube::{Object, Place, yaml};
use crate::text;

/// The package's template that notices an archive which is no longer stripped.
pub const GUARD: &str = "templates/crdpack-guard.yaml";
/// Every stripped archive has this file.
const MARKER: &str = "crdpack-stripped.txt";
/// Where the files of `crds/` go.
const FOLDER: &str = "crdpack-stripped/";
/// Helm renders no template, and loads no subchart, whose name starts with `_`.
const PREFIX: &str = "_crdpack_";
/// Every stand-in says this near its top.
const SIGNATURE: &str = "`crdpack sync` writes this file.";

/// By the file's name in Helm's output.
pub type Edits = BTreeMap<String, Edit>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub removed: BTreeSet<String>,
    /// The CRDs that stay and get `keep`, each with its options for Argo CD.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub protected: BTreeMap<String, String>,
}

/// Packs the stripped chart that is to stand at a path of `charts/`.
pub type Pack<'a> = &'a dyn Fn(&str, &Chart) -> Result<Bytes>;

pub fn compress(_path: &str, chart: &Chart) -> Result<Bytes> {
    Ok(archive::write(chart)?.into())
}

/// The chart's files with the edits made.
pub fn apply(chart: &Chart, edits: &Edits, pack: Pack<'_>) -> Result<Files> {
    let mut files = chart.files().clone();
    if edits.keys().any(|path| path.starts_with("crds/")) {
        strip_crds_folder(&mut files, edits)?;
    }
    for (path, edit) in edits.iter().filter(|(path, _)| path.starts_with("templates/")) {
        let template = files.insert(path.clone(), filter(path, edit).into_bytes().into());
        files.insert(hidden(path), template.with_context(|| format!("{} has no {path}", chart.name()))?);
    }
    for (path, (subchart, edits)) in by_subchart(chart, edits)? {
        let mut inner = apply(subchart, &edits, &compress)?;
        if let Some(original) = files.remove(path) {
            let note = "crdpack has taken CRDs out of this chart. The package's kptfile.lock lists them.\n";
            inner.insert(MARKER.to_owned(), note.as_bytes().into());
            files.extend([(hidden(path), original), (path.to_owned(), pack(path, &Chart::new(inner)?)?)]);
        } else {
            files.retain(|file, _| !file.starts_with(&format!("{path}/")));
            files.extend(inner.into_iter().map(|(file, bytes)| (format!("{path}/{file}"), bytes)));
        }
    }
    Ok(files)
}

/// The edits of each folder or archive in `charts/`. Its aliases share it, so theirs are joined.
fn by_subchart<'a>(chart: &'a Chart, edits: &Edits) -> Result<BTreeMap<&'a str, (&'a Chart, Edits)>> {
    let mut found = BTreeMap::new();
    for subchart in chart.subcharts()? {
        for (path, edit) in edits {
            let Some(inner) = path.strip_prefix(&format!("charts/{}/", subchart.key())) else { continue };
            let (_, edits) = found.entry(subchart.path.as_str()).or_insert((&subchart.chart, Edits::new()));
            let joined = edits.entry(inner.to_owned()).or_default();
            joined.removed.extend(edit.removed.clone());
            joined.protected.extend(edit.protected.clone());
        }
    }
    Ok(found)
}

/// The whole folder moves, so that a template which reads it, as for a hook, still finds every file.
fn strip_crds_folder(files: &mut Files, edits: &Edits) -> Result<()> {
    for (name, bytes) in files_under(files, "crds") {
        let path = format!("crds/{name}");
        files.remove(&path);
        if is_manifest(&path) {
            let rest = remainder(&path, &bytes, edits.get(&path)).with_context(|| format!("cannot strip {path}"))?;
            files.extend(rest.map(|rest| (path.clone(), rest.into_bytes().into())));
        }
        files.insert(hidden(&path), bytes);
    }
    replace_in_templates(files, "\"crds/", &format!("\"{FOLDER}"));
    Ok(())
}

/// What stays of a file of `crds/`. None if nothing does, since Helm fails on a file there that holds no object.
fn remainder(path: &str, bytes: &[u8], edit: Option<&Edit>) -> Result<Option<String>> {
    let is_removed =
        |object: &Object| Crd::new(object).zip(edit).is_some_and(|(crd, edit)| edit.removed.contains(crd.name()));
    let objects = Object::parse_all(&text::decode(bytes)?, path, Place::CrdsFolder)?;
    let text_of =
        |object: &Object| object.text.as_deref().map_or_else(|| yaml::to_string(&object.value), str::to_owned);
    let rest: Vec<String> = objects.iter().filter(|object| !is_removed(object)).map(text_of).collect();
    Ok((!rest.is_empty())
        .then(|| format!("---\n# {SIGNATURE} Its source is {}.\n{}", hidden(path), rest.join("---\n"))))
}

fn replace_in_templates(files: &mut Files, from: &str, to: &str) {
    for (_, bytes) in files.iter_mut().filter(|(path, _)| split_at_chart(path).1.starts_with("templates/")) {
        if let Some(text) = str::from_utf8(bytes).ok().filter(|text| text.contains(".Files") && text.contains(from)) {
            *bytes = text.replace(from, to).into_bytes().into();
        }
    }
}

fn filter(path: &str, edit: &Edit) -> String {
    let source = hidden(path);
    let edit = json!({"removed": edit.removed, "protected": edit.protected});
    let name = source.rsplit('/').next().unwrap_or_default();
    template(include_str!("filter.yaml"))
        .replacen("@PATH@", &go_string(source.trim_start_matches("templates")), 1)
        .replacen("@EDIT@", &go_string(&edit.to_string()), 1)
        .replacen("@HIDDEN@", &text::printable(name), 1)
}

/// The text of [`GUARD`], for the subcharts with these keys.
pub fn guard(keys: &BTreeSet<&str>) -> String {
    template(include_str!("guard.yaml"))
        .replace("@MARKER@", MARKER)
        .replace("@KEYS@", &go_string(&json!(keys).to_string()))
}

fn template(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// Go reads a JSON string as one of its own.
fn go_string(text: &str) -> String {
    json!(text).to_string()
}

/// Where the original of a stripped file is kept.
pub fn hidden(path: &str) -> String {
    let (chart, own) = split_at_chart(path);
    match (own.strip_prefix("crds/"), path.rsplit_once('/')) {
        (None, Some((folder, name))) => format!("{folder}/{PREFIX}{name}"),
        (name, _) => format!("{chart}{FOLDER}{}", name.unwrap_or(own)),
    }
}

fn original(path: &str) -> Option<String> {
    let (chart, own) = split_at_chart(path);
    if let Some(name) = own.strip_prefix(FOLDER) {
        return Some(format!("{chart}crds/{name}"));
    }
    let (folder, name) = path.rsplit_once('/')?;
    Some(format!("{folder}/{}", name.strip_prefix(PREFIX)?))
}

pub fn is_stripped_archive(bytes: &[u8]) -> bool {
    Chart::from_archive(bytes).is_ok_and(|chart| chart.files().contains_key(MARKER))
}

/// Undoes [`apply`]. It does not open an archive in `charts/` whose original was left out.
pub fn restore(stripped: &Files) -> Result<Files> {
    let mut files = stripped.clone();
    files.remove(MARKER);
    for (path, bytes) in stripped {
        let Some(place) = original(path) else { continue };
        files.remove(path);
        let is_stand_in = |present: &Bytes| {
            memchr::memmem::find(present, SIGNATURE.as_bytes()).is_some() || is_stripped_archive(present)
        };
        if files.insert(place.clone(), bytes.clone()).is_some_and(|present| present != *bytes && !is_stand_in(&present))
        {
            bail!(problem(
                format!("{place} has replaced the file that crdpack wrote there, and {path} is another version of it"),
                "remove one of the two; `crdpack sync` then takes the CRDs out of the other again"
            ));
        }
    }
    replace_in_templates(&mut files, &format!("\"{FOLDER}"), "\"crds/");
    Ok(files)
}
