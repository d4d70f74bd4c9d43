//! The fork layout: upstream's files in `chart/`, which the maintainer may edit unless `editable` is false.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::Value;

use super::Draft;
use super::generated::digest_of;
use super::inputs::{FetchedSources, objects_of};
use crate::crd::Crd;
use crate::crd::templates::{Reads, reads_crds_folder};
use crate::helm::chart::{Chart, Files, Subchart, content_digest, files_under, is_manifest};
use crate::k8s::{Lookup, ObjectRef};
use crate::package::strip;
use crate::package::tree::{Tree, in_chart};
use crate::package::{LOCK_VERSION, Layout, Lock};
use crate::report::{CheckId, Finding, Location};
use crate::source::{FetchedChart, kpt};
use crate::util::digest::Digest;
use crate::util::error::problem;
use crate::util::text::with_unix_newlines;
use crate::yaml;

pub const WITHOUT_THE_OLD_FILES: &str = "If the old release is gone for good, remove chart/, run `crdpack sync \
    --accept-digest`, and make any edit of yours again";

/// The files in upstream's own `crds/` that are a source of CRDs and not part of the fork:
/// those that hold nothing else, unless a template may read that folder.
pub fn crd_files(upstream: &Chart) -> Files {
    if reads_crds_folder(upstream) != Reads::No {
        return Files::new();
    }
    let mut files = upstream.files().clone();
    files.retain(|path, bytes| {
        let objects = || objects_of(&Files::from([(path.clone(), bytes.clone())]));
        path.starts_with("crds/")
            && is_manifest(path)
            && objects().is_ok_and(|objects| Crd::among(&objects).count() == objects.len())
    });
    files
}

/// The files of upstream's that a fork carries, and that a bump merges.
pub fn carried_files(upstream: &Chart) -> Files {
    let crds = crd_files(upstream);
    let mut files = upstream.files().clone();
    files.retain(|path, _| !crds.contains_key(path));
    files
}

/// The digest of each of upstream's files that the fork has changed. One that is gone has the digest of nothing.
pub fn edited_files(tree: &Tree, lock: &Lock, upstream: &Chart) -> Result<BTreeMap<String, Digest>> {
    let ours = strip::restore(&tree.chart_folder())?;
    let mut edited = BTreeMap::new();
    for (path, original) in carried_files(upstream) {
        // `sync` writes these itself, and so finds any edit to them.
        if path == "Chart.lock" || lock.files.contains_key(&in_chart(&path)) {
            continue;
        }
        let present = ours.get(&path).map_or(&[][..], |bytes| bytes);
        if with_unix_newlines(present) != with_unix_newlines(&original) {
            edited.insert(in_chart(&path), digest_of(present));
        }
    }
    Ok(edited)
}

/// With `editable: false`, a finding for each of upstream's files that is not as crdpack left it.
pub fn forbidden_edits(tree: &Tree, lock: &Lock, upstream: &Chart) -> Result<Vec<Finding>> {
    let is_locked = lock.upstream.as_ref().is_some_and(|pin| pin.content == content_digest(upstream.files()));
    if lock.layout != Layout::Fork || tree.kptfile()?.editable || !is_locked {
        return Ok(Vec::new());
    }
    let mut edited = edited_files(tree, lock, upstream)?;
    edited.retain(|path, digest| lock.edited.get(path) != Some(digest));
    let finding = |path: String| {
        let hidden = in_chart(&strip::hidden(&path[in_chart("").len()..]));
        let path = if tree.get(&hidden).is_some() { hidden } else { path };
        let state = if tree.get(&path).is_some() { "differs from upstream's file" } else { "is missing" };
        Finding::error(CheckId::PinMismatch, ObjectRef::other("File", &path), format!("{path} {state}"))
            .at(Location::file(tree.shown(&path)))
            .help("restore it from version control; or, to allow edits, set `editable: true` in kptfile")
    };
    Ok(edited.into_keys().map(finding).collect())
}

/// Sets values as `--set` does: a null removes the chart's own default, which Helm 3 would otherwise keep as null.
pub fn with_values(text: &str, values: &Value) -> Result<String> {
    let defaults = yaml::parse(text)?;
    let mut text = yaml::edit::merge(text, values)?;
    for (path, _) in values.leaves().iter().filter(|(path, it)| it.is_null() && defaults.lookup(path).is_some()) {
        text = yaml::edit::remove(&text, path)?;
    }
    Ok(text)
}

impl Draft<'_> {
    pub(super) fn fork(&mut self, upstream: &FetchedChart) -> Result<()> {
        if self.tree.get(&in_chart("Chart.yaml")).is_none() {
            for (path, bytes) in carried_files(&upstream.chart) {
                if self.tree.get(&in_chart(&path)).is_none() {
                    self.tree.write(&in_chart(&path), bytes);
                }
            }
            return self.tree.edit(&in_chart("values.yaml"), |text| with_values(text, &self.options.initial_values));
        }
        // With a lock of version 1, fewer ways to read crds/ were known, so the fork may lack those files.
        if self.old_lock.is_some_and(|lock| lock.version < LOCK_VERSION && lock.has_keeper())
            && !self.tree.files().keys().any(|path| path.starts_with(&in_chart("crds/")) && is_manifest(path))
        {
            for (path, bytes) in files_under(&carried_files(&upstream.chart), "crds") {
                self.tree.write(&in_chart(&format!("crds/{path}")), bytes);
            }
        }
        let old =
            self.old_lock.and_then(|lock| lock.upstream.as_ref()).filter(|old| old.content != upstream.pin.content);
        if let Some(old) = old.filter(|_| !self.options.fork_is_merged) {
            let (from, to) = (old.version.as_deref().unwrap_or_default(), upstream.chart.version());
            if from != to {
                bail!(problem(
                    format!("chart/ is a fork of version {from}, and its edits have to be merged with {to}"),
                    format!("set the version in kptfile back to {from}, then run `crdpack bump {to}`")
                ));
            }
            // Nobody could then tell the old files from forbidden edits.
            if !self.kptfile.editable {
                bail!(problem(
                    format!("upstream's files for {to} have changed, and chart/ has the old ones"),
                    format!("run `crdpack bump {to} --accept-digest`. {WITHOUT_THE_OLD_FILES}")
                ));
            }
            self.remarks.warnings.push(format!(
                "upstream's files for {to} have changed, and chart/ has not; `crdpack diff` shows how they differ"
            ));
        }
        self.remove_copies_of(&upstream.chart)
    }

    /// A copy in `charts/` of upstream, or of a subchart that came with it, would be rendered with no pin.
    fn remove_copies_of(&mut self, upstream: &Chart) -> Result<()> {
        let chart = self.tree.chart()?;
        let (ours, theirs) = (chart.subcharts()?, upstream.subcharts()?);
        let is_upstreams = |subchart: &Subchart| theirs.iter().any(|it| it.path == subchart.path);
        for copy in ours.iter().filter(|it| !is_upstreams(it)) {
            let name = copy.chart.name();
            let has_original = ours.iter().any(|it| is_upstreams(it) && it.chart.name() == name);
            let entries = chart.metadata.dependencies.iter().filter(|it| it.name == name).count();
            if (has_original && entries <= 1) || (name == upstream.name() && entries == 0) {
                self.remove_copy(copy)?;
            }
        }
        Ok(())
    }

    /// kpt's own Kptfiles, where they stay, say what the lock says.
    pub(super) fn update_kpt_files(&mut self, inputs: &FetchedSources) -> Result<()> {
        let pins: Vec<_> =
            inputs.upstream_pin().into_iter().chain(inputs.sources.iter().map(|source| source.pin())).collect();
        for path in kpt::PATHS {
            let Some(origin) = self.tree.kpt_origin(path)? else { continue };
            if let Some(pin) = pins.iter().find(|pin| origin.is_folder_of(&pin.source)) {
                self.tree.edit(path, |text| kpt::repinned(text, pin))?;
            }
        }
        Ok(())
    }
}
