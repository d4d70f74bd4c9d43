//! Takes CRDs out of a chart that has no value to turn them off.
//!
//! A file that holds one is renamed to where Helm passes over it, and a stand-in gives the rest of it. So [`restore`]
//! can give upstream's files back exactly: a fork merges them, and a fresh clone checks them with no download.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::keeper::{self, values_schema};
use crate::crd::Crd;
use crate::helm::chart::{Bytes, Chart, Files, archive, files_under, is_manifest, split_at_chart};
use crate::k8s::{Object, Place};
use crate::util::error::problem;
use crate::util::text;
use crate::yaml;

/// Every stripped archive has this file.
const MARKER: &str = "crdpack-stripped.txt";
/// Where the files of `crds/` go.
const FOLDER: &str = "crdpack-stripped/";
/// Helm renders no template, and loads no subchart, whose name starts with `_`.
const PREFIX: &str = "_crdpack_";
/// Every stand-in says this near its top.
const SIGNATURE: &str = "`crdpack sync` writes this file.";

/// By the file's name in Helm's output.
pub type Edits = BTreeMap<String, StripEdit>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StripEdit {
    /// The CRDs that have a copy in the package's `crds/`, or are excluded.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub removed: BTreeSet<String>,
    /// The CRDs that the keeper renders with no copy, each with its options for Argo CD.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub protected: BTreeMap<String, String>,
}

/// Packs the stripped chart that is to stand at a path of `charts/`.
pub type Pack<'a> = &'a dyn Fn(&str, &Chart) -> Result<Bytes>;

pub fn compress(_path: &str, chart: &Chart) -> Result<Bytes> {
    Ok(archive::write(chart)?.into())
}

/// The chart's files with the edits made. With a keeper, a template gives up every CRD, and not only those named.
pub fn apply(chart: &Chart, edits: &Edits, has_keeper: bool, pack: Pack<'_>) -> Result<Files> {
    let mut files = chart.files().clone();
    if edits.keys().any(|path| path.starts_with("crds/")) {
        strip_crds_folder(&mut files, edits)?;
    }
    for (path, edit) in edits.iter().filter(|(path, _)| path.starts_with("templates/")) {
        let template = files.insert(path.clone(), stand_in(path, edit, has_keeper).into_bytes().into());
        files.insert(hidden(path), template.with_context(|| format!("{} has no {path}", chart.name()))?);
    }
    for (path, (subchart, edits)) in by_subchart(chart, edits)? {
        let mut inner = apply(subchart, &edits, has_keeper, &compress)?;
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
    Ok(())
}

/// What stays of a file of `crds/`. None if nothing does, since Helm fails on a file there that holds no object.
fn remainder(path: &str, bytes: &[u8], edit: Option<&StripEdit>) -> Result<Option<String>> {
    let is_removed =
        |object: &Object| Crd::new(object).zip(edit).is_some_and(|(crd, edit)| edit.removed.contains(crd.name()));
    let objects = Object::parse_all(&text::decode(bytes)?, path, Place::CrdsFolder)?;
    let text_of =
        |object: &Object| object.text.as_deref().map_or_else(|| yaml::to_string(&object.value), str::to_owned);
    let rest: Vec<String> = objects.iter().filter(|object| !is_removed(object)).map(text_of).collect();
    Ok((!rest.is_empty())
        .then(|| format!("---\n# {SIGNATURE} Its source is {}.\n{}", hidden(path), rest.join("---\n"))))
}

/// The helpers that stand-ins call, with their path in the package's chart.
pub fn helpers() -> (&'static str, String) {
    ("templates/_crdpack-split.tpl", template(include_str!("split.tpl")))
}

fn stand_in(path: &str, edit: &StripEdit, has_keeper: bool) -> String {
    let original = hidden(path);
    let within = |path: &str| go_string(path.trim_start_matches("templates"));
    let mut arguments = format!(r#""chart" . "name" {} "original" {}"#, within(path), within(&original));
    if !has_keeper {
        arguments += &format!(r#" "only" (fromJsonArray {})"#, go_string(&json!(edit.removed).to_string()));
    }
    let name = text::printable(original.rsplit('/').next().unwrap_or_default());
    format!(
        "{{{{- /* {SIGNATURE} It renders {name}, less its CRDs. */ -}}}}\n\
         {{{{- include \"crdpack.standIn\" (dict {arguments}) -}}}}\n"
    )
}

/// The text of the guard, for the subcharts with these keys.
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

/// The file that a hidden one is the original of.
fn original(path: &str) -> Option<String> {
    let (chart, own) = split_at_chart(path);
    if let Some(name) = own.strip_prefix(FOLDER) {
        return Some(format!("{chart}crds/{name}"));
    }
    let (folder, name) = path.rsplit_once('/')?;
    Some(format!("{folder}/{}", name.strip_prefix(PREFIX)?))
}

/// A subchart that is a package keeps what its own `sync` did.
fn is_of_other_package(files: &Files, path: &str) -> bool {
    let mut folders = path.match_indices('/').map(|(at, _)| &path[..=at]);
    folders.any(|folder| files.contains_key(&format!("{folder}{}", keeper::TEMPLATE)))
}

pub fn is_stripped_archive(bytes: &[u8]) -> bool {
    Chart::from_archive(bytes).is_ok_and(|chart| chart.files().contains_key(MARKER))
}

/// Undoes [`apply`] and [`values_schema::opened`]. It does not open an archive in `charts/` whose original was left out.
pub fn restore(stripped: &Files) -> Result<Files> {
    let mut files = stripped.clone();
    files.remove(MARKER);
    for (path, bytes) in stripped {
        let Some(place) = original(path).filter(|_| !is_of_other_package(stripped, path)) else { continue };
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
    for (path, bytes) in &mut files {
        let Ok(text) = str::from_utf8(bytes) else { continue };
        if path == values_schema::FILE {
            *bytes = values_schema::restored(text).into_bytes().into();
        } else if split_at_chart(path).1.starts_with("templates/") && text.contains(".Files") {
            // Packages with a lock of version 1 pointed templates at the moved folder.
            *bytes = text.replace(&format!("\"{FOLDER}"), "\"crds/").into_bytes().into();
        }
    }
    Ok(files)
}
