//! A package's chart, from its source or from the folder that stands in for it.

use std::path::Path;

use anyhow::{Context as _, Result, bail};
use regex::Regex;

use super::contents::{Contents, checkout};
use super::plan::Entry;
use super::render::Renderer;
use crate::gitops::declared::{ChartSource, Obstacle, TagRange};
use crate::gitops::flux::HelmRelease;
use crate::helm::chart::{Chart, Subchart, archive, values};
use crate::helm::render::RenderOptions;
use crate::package::plan::with_dependencies;
use crate::package::target::{RenderFlags, Target};
use crate::source::version::satisfies;
use crate::source::{Policy, SourceKind, SourceSpec};
use crate::util::error::{help_of, problem};
use crate::yaml;

impl Renderer<'_> {
    /// The chart, with the release's name and namespace and as yet no values.
    pub(super) fn target(&self, entry: &Entry<'_>) -> Result<Target, Obstacle> {
        let contents = entry.contents;
        let options = RenderOptions {
            name: entry.deployment.release_name.clone(),
            namespace: entry.deployment.namespace.to_owned(),
            ..contents.options.with_only(serde_json::Value::Null)
        };
        if let Some(path) = entry.local {
            return Ok(Target { options, ..self.load(path)? });
        }
        if let Some(folder) = entry.own_chart() {
            let target = self.load(&folder.map_err(Obstacle::Fatal)?)?;
            return Ok(Target { options, path: checkout::from_here(&target.path), ..target });
        }
        let fetch = |source| self.resolve(source).and_then(|spec| self.whole_chart(&spec)).map_err(Obstacle::Unknown);
        match entry.source().and_then(fetch) {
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
        self.with_dependencies(
            Target::load(self.context, Some(path), &RenderFlags::default()).map_err(Obstacle::Fatal)?,
        )
    }

    /// A wrapper chart in a repository seldom vendors them.
    pub(super) fn with_dependencies(&self, mut target: Target) -> Result<Target, Obstacle> {
        if !target.chart.missing_dependencies().map_err(Obstacle::Fatal)?.is_empty() {
            let whole = std::path::absolute(&target.path).map_err(anyhow::Error::new).and_then(|path| {
                self.whole_chart(&SourceSpec { path: Some(path.display().to_string()), ..SourceSpec::default() })
            });
            target.chart = whole.map_err(Obstacle::Unknown)?;
        }
        Ok(target)
    }

    /// The source, with its tag chosen.
    pub(super) fn resolve(&self, ChartSource { spec, tags, .. }: ChartSource) -> Result<SourceSpec> {
        match tags {
            Some(tags) => Ok(spec.at_tag(&self.highest_tag(&spec, &tags)?)),
            None => Ok(spec),
        }
    }

    /// The controllers fetch the dependencies that a chart does not vendor.
    pub(super) fn whole_chart(&self, spec: &SourceSpec) -> Result<Chart> {
        let fetched = self.fetcher.chart(spec, None, Policy::default())?;
        Ok(with_dependencies(&self.fetcher, &fetched, &[], Policy::default())?.0.chart)
    }

    fn highest_tag(&self, spec: &SourceSpec, TagRange { range, filter, prefix }: &TagRange) -> Result<String> {
        let filter = Regex::new(filter.as_deref().unwrap_or_default()).context("cannot read `semverFilter`")?;
        let tags = self.fetcher.versions(&match spec.origin() {
            SourceKind::Git(_) => spec.at_tag(&format!("{prefix}{{version}}")),
            SourceKind::Repo { .. } | SourceKind::Oci(_) | SourceKind::Url(_) | SourceKind::Path(_) => spec.clone(),
        })?;
        let highest = tags.into_iter().find(|tag| satisfies(tag, range) && filter.is_match(tag));
        let highest = highest.map(|version| format!("{prefix}{version}"));
        highest.ok_or_else(|| problem(format!("{spec} has no tag in the range `{range}`"), "correct `ref.semver`"))
    }
}

/// The chart as Flux hands it to Helm.
pub fn as_flux_packages_it(contents: &Contents, release: HelmRelease<'_>, chart: &Chart) -> Result<Chart> {
    // A local chart needs no source object.
    let source = release.source(contents.cluster()).unwrap_or_else(|_| {
        let directory = release.git_path(contents.cluster()).map(|it| it.path).filter(|path| !path.is_empty());
        let files = directory.as_ref().map(|_| release.values_files()).unwrap_or_default();
        ChartSource { spec: SourceSpec { directory, ..SourceSpec::default() }, ..files }
    });
    let mut chart = chart.clone();
    if !source.values_files.is_empty() {
        chart = chart.with_file("values.yaml", yaml::to_string(&merged_files(&source, &chart)?))?;
    }
    if release.validates_values() { Ok(chart) } else { without_schemas(&chart) }
}

/// The chart, with this after a `+` in its version.
pub fn with_build_metadata(chart: &Chart, metadata: &str) -> Result<Chart> {
    let version = format!("{}+{metadata}", chart.version().split('+').next().unwrap_or_default());
    let text = yaml::edit::set(chart.text("Chart.yaml").unwrap_or_default(), &["version"], &version.into())?;
    chart.with_file("Chart.yaml", text)
}

/// Helm skips the schemas of subcharts too, and most of those are in archives.
pub fn without_schemas(chart: &Chart) -> Result<Chart> {
    let mut files = chart.files().clone();
    files.retain(|path, _| path.rsplit('/').next() != Some("values.schema.json"));
    for Subchart { path, chart: subchart, .. } in chart.subcharts()? {
        let subchart = without_schemas(subchart)?;
        match files.get_mut(path) {
            Some(packed) => *packed = archive::write(&subchart)?.into(),
            None => {
                files.extend(subchart.files().iter().map(|(file, bytes)| (format!("{path}/{file}"), bytes.clone())))
            }
        }
    }
    Chart::new(files)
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
