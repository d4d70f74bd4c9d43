//! The archives in `chart/charts`, their entries in Chart.yaml, and Chart.lock.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::Draft;
use super::inputs::pin_of;
use crate::helm::chart::{Chart, Dependency, Subchart, archive, content_digest, dependency_list, helm_lock};
use crate::k8s::Lookup;
use crate::package::tree::in_chart;
use crate::package::{Layout, Upstream};
use crate::source::version::satisfies;
use crate::source::{
    FetchedChart, Fetcher, Pin, Policy, SourceKind, SourceSpec, as_helm_resolves, holds_token, without_token,
};
use crate::util::digest::Digest;
use crate::util::error::problem;
use crate::util::threads::side_by_side;
use crate::yaml;

/// Pins an archive that is already in `charts/` as it is, and puts it in the cache.
pub fn vendored_pin(fetcher: &Fetcher, parent: &Chart, subchart: &Subchart, spec: &SourceSpec) -> Result<Option<Pin>> {
    let Some(archive) = parent.files().get(&subchart.path) else { return Ok(None) };
    fetcher.seed(archive)?;
    Ok(Some(Pin {
        source: spec.clone(),
        name: Some(subchart.chart.name().to_owned()),
        version: Some(subchart.chart.version().to_owned()),
        url: None,
        commit: None,
        manifest: None,
        sha256: Digest::of(archive),
        content: content_digest(subchart.chart.files()),
        signature: None,
        accepted: Default::default(),
    }))
}

/// A chart from git or a folder may list dependencies that only its published archive holds.
/// Gives the chart with them, and their pins.
pub fn with_dependencies(
    fetcher: &Fetcher,
    fetched: &FetchedChart,
    locked: &[Pin],
    policy: Policy,
) -> Result<(FetchedChart, Vec<Pin>)> {
    let (chart, pins) = fetch_missing(fetcher, &fetched.chart, Some(&fetched.pin.source), locked, policy)?;
    let archive = if pins.is_empty() { fetched.archive.clone() } else { archive::write(&chart)?.into() };
    Ok((FetchedChart { chart, archive, pin: fetched.pin.clone() }, pins))
}

/// The same for a chart in memory. Without a `source`, it is the package's own.
pub fn fetch_missing(
    fetcher: &Fetcher,
    chart: &Chart,
    source: Option<&SourceSpec>,
    locked: &[Pin],
    policy: Policy,
) -> Result<(Chart, Vec<Pin>)> {
    let added = side_by_side(&chart.missing_dependencies()?, |dependency| {
        let spec = match source.and_then(|source| beside_upstream(source, dependency)) {
            Some(spec) => spec,
            None => SourceSpec::for_dependency(dependency)?.ok_or_else(|| has_no_repository(dependency))?,
        };
        fetcher.chart(&spec, pin_of(locked, &spec), policy)
    })?;
    let mut whole = chart.clone();
    for FetchedChart { chart, archive, .. } in &added {
        whole = whole.with_file(&format!("charts/{}", chart.archive_name()), archive)?;
    }
    Ok((whole, added.into_iter().map(|added| added.pin).collect()))
}

impl Draft<'_> {
    /// Vendors upstream. Gives its entry, and the pins of any dependencies that it came without.
    pub(super) fn wrap(&mut self, fetched: &FetchedChart) -> Result<(Upstream, Vec<Pin>)> {
        let locked = self.old_lock.map_or(&[][..], |lock| &lock.dependencies);
        let (upstream, pins) = with_dependencies(self.fetcher, fetched, locked, self.options.policy)?;
        let (name, version) = (upstream.chart.name(), upstream.chart.version());
        let repository = repository_for_helm(&upstream.pin.source);
        let entry = json!({"name": name, "version": version, "repository": repository});
        let path = in_chart(self.tree.dependency_file());
        if self.tree.get(&in_chart("Chart.yaml")).is_none() {
            self.scaffold_wrapper(&upstream, &entry)?;
        }
        let listed = self.tree.dependencies()?;
        let Some(Upstream::Wrapped(dependency)) = Upstream::find(Layout::Wrap, &listed, name) else {
            bail!(problem(
                format!("{} does not list {name} among its dependencies", self.tree.shown(&path)),
                format!("add this entry: {}", yaml::inline(&entry))
            ));
        };
        let moved = self.old_lock.is_none_or(|lock| lock.upstream_version() != Some(version));
        if !moved && !satisfies(version, &dependency.version) {
            let asked = &dependency.version;
            self.remarks
                .warnings
                .push(format!("{path} asked for {name} {asked}; to move to that, run `crdpack bump {asked}`"));
        }
        let source_changed = self
            .old_lock
            .and_then(|lock| lock.upstream.as_ref())
            .is_some_and(|pin| repository_for_helm(&pin.source) != repository)
            || holds_token(&dependency.repository);
        self.tree.edit(&path, |text| {
            let text = dependency_list::set(text, dependency.key(), "version", version)?;
            if source_changed {
                dependency_list::set(&text, dependency.key(), "repository", &repository)
            } else {
                Ok(text)
            }
        })?;
        self.vendor(&upstream)?;
        Ok((Upstream::Wrapped(dependency), pins))
    }

    fn locked_dependency(&self, spec: &SourceSpec) -> Option<&Pin> {
        pin_of(&self.old_lock?.dependencies, spec)
    }

    fn vendor(&mut self, fetched: &FetchedChart) -> Result<()> {
        let path = in_chart(&format!("charts/{}", fetched.chart.archive_name()));
        self.vendored.insert(path.clone(), fetched.pin.sha256);
        self.generate(&path, &fetched.archive)
    }

    /// Fetches and pins the chart's other dependencies. One that stands in `charts/` as a folder is the chart's own.
    pub(super) fn vendor_dependencies(&mut self, upstream: &Upstream) -> Result<Vec<Pin>> {
        let chart = self.tree.chart()?;
        let mut wanted: Vec<(SourceSpec, Option<Pin>)> = Vec::new();
        for dependency in
            chart.metadata.dependencies.iter().filter(|dependency| Some(dependency.key()) != upstream.key())
        {
            let present = chart.subchart(&dependency.name)?;
            let Some(spec) = SourceSpec::for_dependency(dependency)? else { continue };
            let is_absent_path = spec.own_path().is_some_and(|path| !self.context.path(path).exists());
            let is_folder = present.is_some_and(|subchart| !chart.files().contains_key(&subchart.path));
            if (present.is_some() && is_absent_path) || (is_folder && !self.had_archive_of(dependency)) {
                continue;
            }
            let beside = |upstream: &SourceSpec| {
                Some(
                    beside_upstream(upstream, dependency)?
                        .with_version(upstream.version.as_deref().unwrap_or_default()),
                )
            };
            let spec = self.kptfile.upstream.as_ref().filter(|_| is_absent_path).and_then(beside).unwrap_or(spec);
            let locked = match (self.locked_dependency(&spec), present) {
                // A folder of the maintainer's own changes whenever they like.
                _ if spec.own_path().is_some() => None,
                (Some(pin), _) => Some(pin.clone()),
                (None, Some(subchart)) if satisfies(subchart.chart.version(), &dependency.version) => {
                    vendored_pin(self.fetcher, &chart, subchart, &spec)?
                }
                _ => None,
            };
            if wanted.iter().all(|(other, _)| *other != spec) {
                wanted.push((spec, locked));
            }
        }
        let fetched =
            side_by_side(&wanted, |(spec, locked)| self.fetcher.chart(spec, locked.as_ref(), self.options.policy))?;
        fetched.iter().try_for_each(|fetched| self.vendor(fetched))?;
        let mut pinned: Vec<&str> = fetched.iter().map(|fetched| fetched.chart.name()).collect();
        if let Upstream::Wrapped(dependency) = upstream {
            pinned.push(&dependency.name);
        }
        self.remove_unpinned_copies(&chart, upstream, &pinned)?;
        Ok(fetched.into_iter().map(|fetched| fetched.pin).collect())
    }

    /// Whether the archive that the lock pins for it was still in `charts/`.
    fn had_archive_of(&self, dependency: &Dependency) -> bool {
        let version = self.old_lock.and_then(|lock| lock.dependency(dependency)?.version.as_deref());
        version
            .is_some_and(|it| self.tree.original(&in_chart(&format!("charts/{}-{it}.tgz", dependency.name))).is_some())
    }

    /// Helm renders any other copy of a `pinned` chart too, in its place or beside it.
    fn remove_unpinned_copies(&mut self, chart: &Chart, upstream: &Upstream, pinned: &[&str]) -> Result<()> {
        for subchart in chart.subcharts()? {
            if self.generated.has(&in_chart(&subchart.path)) {
                continue;
            }
            let (name, version) = (subchart.chart.name(), subchart.chart.version());
            let listed: Vec<&Dependency> = chart.metadata.dependencies.iter().filter(|it| it.name == name).collect();
            let is_own = listed.iter().any(|it| {
                it.repository.is_empty() && Some(it.key()) != upstream.key() && satisfies(version, &it.version)
            });
            let is_other_version = chart.files().contains_key(&subchart.path)
                && listed.first().is_some_and(|it| !it.repository.is_empty())
                && !listed.iter().any(|it| satisfies(version, &it.version));
            if is_other_version || (pinned.contains(&name) && !is_own) {
                self.remove_copy(subchart)?;
            }
        }
        Ok(())
    }

    pub(super) fn remove_copy(&mut self, subchart: &Subchart) -> Result<()> {
        let path = in_chart(&subchart.path);
        if !self.options.force {
            let shown = self.tree.shown(&path);
            let cause = match self.tree.get(&path) {
                Some(_) => format!("{shown} is not a version that the package asks for"),
                None => format!("{shown} is a second copy of {}, which the lock does not pin", subchart.chart.name()),
            };
            bail!(problem(
                format!("{cause}, and Helm would render it"),
                "remove it, or run `crdpack sync --force`; `crdpack bump` moves to a new upstream version"
            ));
        }
        let is_part = |file: &&String| **file == path || file.starts_with(&format!("{path}/"));
        let files: Vec<String> = self.tree.files().keys().filter(is_part).cloned().collect();
        files.iter().for_each(|file| self.tree.remove(file));
        Ok(())
    }

    pub(super) fn write_chart_lock(&mut self) -> Result<()> {
        let (chart, path) = (self.tree.chart()?, in_chart("Chart.lock"));
        let declared = &chart.metadata.dependencies;
        // An `apiVersion: v1` chart has requirements.lock, which nothing but `helm dependency build` reads.
        if chart.files().contains_key("requirements.yaml") || (declared.is_empty() && self.tree.get(&path).is_none()) {
            return Ok(());
        }
        let resolved = declared.iter().map(|dependency| {
            // Opening a large archive for a version that is already exact would be wasted.
            if chart.files().contains_key(&format!("charts/{}-{}.tgz", dependency.name, dependency.version)) {
                return Ok(dependency.version.as_str());
            }
            match chart.subchart(&dependency.name)?.ok_or_else(|| has_no_repository(dependency))? {
                _ if dependency.repository.is_empty() => Ok(dependency.version.as_str()),
                subchart => Ok(subchart.chart.version()),
            }
        });
        let present = self.tree.yaml(&path).unwrap_or_default();
        let declared = as_helm_resolves(declared, &Dependency::list(&present))?;
        let lock = helm_lock::build(&declared, &resolved.collect::<Result<Vec<_>>>()?);
        let in_order = |lock: &Value| {
            lock["dependencies"].items().iter().map(|entry| entry["version"].clone()).collect::<Vec<_>>()
        };
        if present["digest"] != lock["digest"] || in_order(&present) != in_order(&lock) {
            self.tree.write(&path, yaml::to_string(&lock));
        }
        Ok(())
    }
}

fn has_no_repository(dependency: &Dependency) -> anyhow::Error {
    let cause = format!("the dependency {} is not in charts/, and has no repository to fetch it from", dependency.name);
    problem(cause, "give its `repository` in Chart.yaml, or put the chart in charts/")
}

/// Where Helm could fetch upstream from; empty if it cannot.
pub fn repository_for_helm(source: &SourceSpec) -> String {
    without_token(match source.origin() {
        SourceKind::Repo { url, .. } if url.starts_with("http://") || url.starts_with("https://") => url,
        SourceKind::Oci(reference) => reference.rsplit_once('/').map_or("", |(repository, _)| repository),
        SourceKind::Repo { .. } | SourceKind::Git(_) | SourceKind::Url(_) | SourceKind::Path(_) => "",
    })
}

/// A `file://` dependency of upstream's is another folder of the same repository.
fn beside_upstream(upstream: &SourceSpec, dependency: &Dependency) -> Option<SourceSpec> {
    let relative = dependency.repository.strip_prefix("file://")?;
    let join = |base: &str| {
        let mut parts: Vec<&str> = base.trim_end_matches('/').split('/').collect();
        for part in relative.split('/').filter(|part| !matches!(*part, "" | ".")) {
            if part == ".." && parts.last().is_some_and(|last| !matches!(*last, ".." | "." | "")) {
                parts.pop();
            } else {
                parts.push(part)
            }
        }
        parts.join("/")
    };
    let version = Some(dependency.version.clone()).filter(|version| !version.is_empty());
    let spec = SourceSpec { version, verify: None, ..upstream.clone() };
    match upstream.origin() {
        SourceKind::Git(_) => {
            Some(SourceSpec { directory: Some(join(upstream.directory.as_deref().unwrap_or_default())), ..spec })
        }
        SourceKind::Path(path) => Some(SourceSpec { path: Some(join(path)), ..spec }),
        SourceKind::Repo { .. } | SourceKind::Oci(_) | SourceKind::Url(_) => None,
    }
}
