//! A package's chart, from its source or from the folder that stands in for it.

use std::path::Path;

use anyhow::{Context as _, Result, bail};
use regex::Regex;

use super::Run;
use super::plan::Entry;
use crate::chart::{Chart, values};
use crate::deployment::Obstacle;
use crate::error::{help_of, problem};
use crate::flux::{ChartSource, TagRange};
use crate::kube::yaml;
use crate::package::plan::with_dependencies;
use crate::package::target::{RenderFlags, Target};
use crate::render::RenderOptions;
use crate::source::version::satisfies;
use crate::source::{Origin, Policy, SourceSpec};

impl Run<'_> {
    /// The chart, with the release's name and namespace and as yet no values.
    pub(super) fn target(&self, entry: &Entry<'_>) -> Result<Target, Obstacle> {
        let options = RenderOptions {
            name: entry.release.release_name(),
            namespace: entry.release.release_namespace().to_owned(),
            ..self.umbrella.options.with_only(serde_json::Value::Null)
        };
        if let Some(path) = entry.local {
            return Ok(Target { options, ..self.load(path)? });
        }
        let fetch = |source: ChartSource| self.fetch(source).map_err(Obstacle::Unknown);
        match entry.release.source(self.cluster).and_then(fetch) {
            Ok(chart) => Ok(Target { path: chart.archive_name().into(), chart, package: None, options }),
            Err(Obstacle::Unknown(error)) => {
                let first =
                    help_of(&error).map(|help| format!("{help}{}", if help.ends_with('?') { " Or " } else { "; or " }));
                let help =
                    format!("{}give a local chart with `--package {}=DIR`", first.unwrap_or_default(), entry.name);
                Err(Obstacle::Unknown(problem(format!("{error:#}"), help)))
            }
            Err(fatal) => Err(fatal),
        }
    }

    fn load(&self, path: &Path) -> Result<Target, Obstacle> {
        let mut target = Target::load(self.context, Some(path), &RenderFlags::default()).map_err(Obstacle::Fatal)?;
        let present = target.chart.subcharts().map_err(Obstacle::Fatal)?;
        let is_present = |name: &str| present.iter().any(|subchart| subchart.chart.name() == name);
        if !target.chart.metadata.dependencies.iter().all(|dependency| is_present(&dependency.name)) {
            let whole = std::path::absolute(&target.path).map_err(anyhow::Error::new).and_then(|path| {
                self.whole_chart(&SourceSpec { path: Some(path.display().to_string()), ..SourceSpec::default() })
            });
            target.chart = whole.map_err(Obstacle::Unknown)?;
        }
        Ok(target)
    }

    fn fetch(&self, mut source: ChartSource) -> Result<Chart> {
        if let Some(tags) = &source.tags {
            source.spec = source.spec.at_tag(&self.highest_tag(&source.spec, tags)?);
        }
        self.whole_chart(&source.spec)
    }

    /// Flux fetches the dependencies that a chart does not vendor.
    fn whole_chart(&self, spec: &SourceSpec) -> Result<Chart> {
        let fetched = self.fetcher.chart(spec, None, Policy::default())?;
        Ok(with_dependencies(&self.fetcher, &fetched, &[], Policy::default())?.0.chart)
    }

    fn highest_tag(&self, spec: &SourceSpec, TagRange { range, filter }: &TagRange) -> Result<String> {
        let filter = Regex::new(filter.as_deref().unwrap_or_default()).context("cannot read `semverFilter`")?;
        let tags = self.fetcher.versions(&match spec.origin() {
            Origin::Git(_) => spec.at_tag("{version}"),
            Origin::Repo { .. } | Origin::Oci(_) | Origin::Url(_) | Origin::Path(_) => spec.clone(),
        })?;
        let highest = tags.into_iter().find(|tag| satisfies(tag, range) && filter.is_match(tag));
        highest.ok_or_else(|| problem(format!("{spec} has no tag in the range `{range}`"), "correct `ref.semver`"))
    }

    /// The chart as Flux hands it to Helm.
    pub(super) fn as_packaged(&self, entry: &Entry<'_>, chart: &Chart) -> Result<Chart> {
        // A local chart needs no source object.
        let source = entry.release.source(self.cluster).unwrap_or_default();
        if source.values_files.is_empty() && entry.release.validates_values() {
            return Ok(chart.clone());
        }
        let mut files = chart.files().clone();
        if !source.values_files.is_empty() {
            files.insert("values.yaml".to_owned(), yaml::to_string(&merged_files(&source, chart)?).into_bytes().into());
        }
        if !entry.release.validates_values() {
            files.retain(|path, _| path.rsplit('/').next() != Some("values.schema.json"));
        }
        Chart::new(files)
    }
}

fn merged_files(source: &ChartSource, chart: &Chart) -> Result<serde_json::Value> {
    let folder = source.spec.directory.as_ref().map(|folder| format!("{folder}/")).unwrap_or_default();
    let mut layers = Vec::new();
    for path in &source.values_files {
        match path.strip_prefix(&folder).map(|within| chart.files().get(within)) {
            Some(Some(bytes)) => layers.push(values::parse(bytes).with_context(|| format!("cannot read {path}"))?),
            Some(None) if source.ignores_missing_values_files => {}
            _ => bail!(problem(
                format!("`valuesFiles` names {path}, which is not in the chart"),
                "crdpack reads only the chart's folder: move the file there, or pass its values with `valuesFrom`"
            )),
        }
    }
    Ok(values::merged(&layers))
}
