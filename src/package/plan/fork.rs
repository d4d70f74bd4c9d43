//! The fork layout: upstream's files in `chart/`, the maintainer's to edit once they are there.

use anyhow::{Result, bail};

use super::Draft;
use super::inputs::{Inputs, objects_of};
use crate::chart::{Chart, Files, is_manifest};
use crate::crd::Crd;
use crate::error::problem;
use crate::kube::yaml;
use crate::package::tree::in_chart;
use crate::source::{FetchedChart, kpt};

/// The files in upstream's own `crds/` that are a source of CRDs and not part of the fork:
/// those that hold nothing else, unless a template reads that folder.
pub fn crd_files(upstream: &Chart) -> Files {
    let reads_folder = |text: &str| text.contains(".Files") && text.contains("\"crds/");
    if upstream.templates().any(|(_, text)| reads_folder(text)) {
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

impl Draft<'_> {
    pub(super) fn fork(&mut self, upstream: &FetchedChart) -> Result<()> {
        if self.tree.get(&in_chart("Chart.yaml")).is_none() {
            for (path, bytes) in carried_files(&upstream.chart) {
                if self.tree.get(&in_chart(&path)).is_none() {
                    self.tree.write(&in_chart(&path), bytes);
                }
            }
            return self
                .tree
                .edit(&in_chart("values.yaml"), |text| yaml::edit::merge(text, &self.options.initial_values));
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
            self.remarks.warnings.push(format!(
                "upstream's files for {to} have changed, and chart/ has not; `crdpack diff` shows how they differ"
            ));
        }
        Ok(())
    }

    /// kpt's own Kptfiles, where they stay, say what the lock says.
    pub(super) fn update_kpt_files(&mut self, inputs: &Inputs) -> Result<()> {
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
