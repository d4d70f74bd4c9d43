//! The first pass: each package rendered as Flux will render it, and put aside.

use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};

use anyhow::Result;
use regex::Regex;

use super::Run;
use super::post_render;
use super::rendered::RenderedPackage;
use crate::chart::Chart;
use crate::checks::umbrella::package_unverified;
use crate::checks::{may_change_by_itself, needs_second_render};
use crate::crd::Crd;
use crate::crd::keeper::Keepers;
use crate::deployment::{Dependencies, Obstacle, Values};
use crate::error::{help_of, problem};
use crate::flux::HelmRelease;
use crate::kube::{Object, is_builtin};
use crate::package::drift;
use crate::package::settings::Settings;
use crate::package::target::Target;
use crate::release::paths;
use crate::render::{RenderOptions, Secrets, Staged};
use crate::report::Finding;
use crate::text::pattern;
use crate::threads::{cores, on_threads};

/// None for a package that the run is not about.
pub type Render = Option<Result<RenderedPackage, Obstacle>>;

/// The renders, each made by the first thread that wants it.
struct Pass<'a> {
    run: &'a Run<'a>,
    graph: Dependencies,
    renders: Vec<OnceLock<Render>>,
}

impl Run<'_> {
    pub(super) fn render_all(&self) -> Vec<Render> {
        let graph = Dependencies::new(self.entries.iter().map(|entry| &entry.deployment));
        let pass = Pass { run: self, graph, renders: self.entries.iter().map(|_| OnceLock::new()).collect() };
        // One more than the cores, since each also waits for the network or for a dependency.
        on_threads(cores() + 1, &pass.graph.install_order(), |index| pass.render(*index).is_some());
        pass.renders.into_iter().map(|render| render.into_inner().flatten()).collect()
    }
}

impl Pass<'_> {
    fn render(&self, index: usize) -> &Render {
        self.renders[index].get_or_init(|| self.run.entries[index].is_selected.then(|| self.render_and_store(index)))
    }

    fn render_and_store(&self, index: usize) -> Result<RenderedPackage, Obstacle> {
        let (run, entry) = (self.run, &self.run.entries[index]);
        let mut target = run.target(entry)?;
        let settings = Settings::of(run.context, target.package.as_ref()).map_err(Obstacle::Unknown)?;
        target.chart = run.as_packaged(entry, &target.chart).map_err(Obstacle::Unknown)?;
        target.options.api_versions.extend(self.apis_asked_for(index, &target.chart));
        let Values { merged, layers } = entry.release.values(run.cluster)?;
        let options = target.options.with_values(merged);
        run.context.status("Verifying", format!("{} ({} {})", entry.name, target.chart.name(), target.chart.version()));

        let chart = target.chart.clone();
        let staged = run.helm.stage(&chart).map_err(Obstacle::Unknown)?;
        let without_secrets = |error: anyhow::Error| {
            let secrets = Secrets::all_of(layers.iter().filter(|layer| layer.is_secret).map(|layer| &layer.values));
            problem(secrets.mask(&format!("{error:#}"), &chart), help_of(&error).unwrap_or("correct the cause"))
        };
        let deployed =
            || deploy(entry.release, &chart, &staged, &options).map_err(|obstacle| obstacle.map(without_secrets));
        let objects = deployed()?;
        let mut again = needs_second_render(&chart, &objects).then(deployed).transpose()?;
        again.iter_mut().for_each(|again| again.retain(may_change_by_itself));
        let findings = self.drift(&mut target, options).unwrap_or_else(|error| {
            vec![package_unverified::not_compared(&entry.package(None), &without_secrets(error))]
        });
        let rendered =
            RenderedPackage::new(&run.store, target, &objects, again.as_deref()).map_err(Obstacle::Unknown)?;
        Ok(RenderedPackage { findings, settings, ..rendered })
    }

    fn drift(&self, target: &mut Target, with_values: RenderOptions) -> Result<Vec<Finding>> {
        // The umbrella's values may turn upstream's CRDs off, so they are given only to a chart that needs them.
        let mut report = drift::compare(self.run.context, target).flatten().or_else(|error| {
            target.options = with_values;
            if target.package.is_some() { Err(error) } else { drift::compare(self.run.context, target).flatten() }
        })?;
        if !target.path.is_dir() {
            paths::resolve(&mut report, &target.chart, &target.path, &[]);
        }
        Ok(report.findings)
    }

    /// Of the APIs that the chart looks for, those whose CRDs are there by the time that Flux renders it.
    fn apis_asked_for(&self, index: usize, chart: &Chart) -> BTreeSet<String> {
        let (groups, mut apis) = (custom_groups_asked_for(chart), BTreeSet::new());
        if groups.is_empty() {
            return apis;
        }
        let mut add = |group: &str, version: &str, kind: &str| {
            if groups.contains(group) {
                apis.extend([format!("{group}/{version}"), format!("{group}/{version}/{kind}")]);
            }
        };
        for crd in Crd::among(self.run.cluster) {
            crd.served_versions().for_each(|version| add(crd.resource_group(), version, crd.resource_kind()));
        }
        // Waiting for a package that waits for this one would never end.
        let earlier = self.graph.all_of(index).into_iter().filter(|other| !self.graph.all_of(*other).contains(&index));
        for crd in earlier.flat_map(|other| self.render(other)).flatten().flat_map(|rendered| &rendered.inventory.crds)
        {
            crd.served.iter().for_each(|version| add(&crd.group, version, &crd.kind));
        }
        apis
    }
}

/// The API groups that the templates test `.Capabilities` for, less Kubernetes' own.
fn custom_groups_asked_for(chart: &Chart) -> BTreeSet<String> {
    static TEST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:APIVersions\.Has|apiVersions\.has)[^}]*?"([a-z0-9-]+(?:\.[a-z0-9-]+)+)/v"#));
    let family = chart.family().unwrap_or_default();
    let templates = family.iter().flat_map(|member| member.chart.templates());
    let groups = templates.flat_map(|(_, text)| TEST.captures_iter(text)).filter_map(|found| found.get(1));
    groups.map(|group| group.as_str()).filter(|group| !is_builtin(group)).map(str::to_owned).collect()
}

/// The objects that reach the cluster.
fn deploy(
    release: HelmRelease<'_>,
    chart: &Chart,
    staged: &Staged<'_>,
    options: &RenderOptions,
) -> Result<Vec<Object>, Obstacle> {
    let objects = staged.render(options).map_err(|error| {
        let help = "correct the values that the umbrella gives this package, or the template that Helm names";
        Obstacle::Fatal(problem(format!("{error:#}"), help))
    })?;
    let keepers = Keepers::of(chart, &options.supplied_values().map_err(Obstacle::Unknown)?);
    post_render::as_flux_does(release, &keepers, objects)
}
