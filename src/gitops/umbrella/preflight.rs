//! `preflight --umbrella`: what each package would do to a live cluster, and which releases would be uninstalled.

use std::path::Path;

use anyhow::{Context as _, Result, bail};

use super::contents::{Contents, Reading};
use super::plan::{self, Entry};
use super::render::{Deployed, Renderer};
use super::{UmbrellaOptions, holds_no_package, summary};
use crate::checks::Installer;
use crate::checks::umbrella::package_changes::{self, Installed};
use crate::checks::umbrella::{InstalledCrd, package_unverified};
use crate::cluster::{Cluster, ClusterFlags, Query, Resource, refusal};
use crate::crd::Crd;
use crate::gitops::argocd::Application;
use crate::gitops::declared::{DeclaredRelease, Key, Obstacle};
use crate::gitops::flux::{self, HelmRelease, Kustomization};
use crate::helm::render::read_stream;
use crate::k8s::{Lookup, Object};
use crate::package::target::{RenderFlags, Target};
use crate::release::manifests::read_objects;
use crate::release::model::Pruning;
use crate::release::paths;
use crate::release::preflight::{Subject, Survey, before_helm};
use crate::report::{Finding, Report, Section};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::threads::on_each_core;

struct PreflightRun<'a> {
    renderer: &'a Renderer<'a>,
    contents: &'a Contents,
    cluster: &'a Cluster,
    at: &'a ClusterFlags,
    /// The cluster's HelmReleases and Applications.
    live: Vec<Object>,
}

pub fn preflight(
    context: &Context,
    path: Option<&Path>,
    flags: &RenderFlags,
    at: &ClusterFlags,
    options: &UmbrellaOptions,
) -> Result<Report> {
    let (renderer, cluster) = (Renderer::new(context)?, Cluster::connect(context, at)?);
    let read = |existing: &[Object]| {
        let reading = Reading { path, original: None, flags, existing, is_helmfile: options.is_helmfile };
        Contents::read_one(&renderer, &reading)
    };
    let mut existing = read_objects(context, &options.existing)?;
    let mut contents = read(&existing)?;
    if contents.is_empty() {
        bail!(holds_no_package(&contents.name));
    }
    let held = values_in_cluster(&cluster, &contents)?;
    if !held.is_empty() && path != Some(Path::new("-")) {
        existing.extend(held);
        contents = read(&existing)?;
    }
    let entries = plan::entries(&contents, options);
    plan::check_flags(context, &entries.iter().collect::<Vec<_>>(), options)?;
    let run = PreflightRun {
        renderer: &renderer,
        contents: &contents,
        cluster: &cluster,
        at,
        live: live_packages(&cluster)?,
    };

    let mut selected: Vec<&Entry<'_>> = entries.iter().filter(|entry| entry.is_selected).collect();
    selected.sort_by_key(|entry| &entry.name);
    let mut report = Report::default();
    let mut rows = Vec::new();
    for (entry, checked) in selected.iter().zip(on_each_core(&selected, |entry| run.check(entry))) {
        let (findings, version) = checked.with_context(|| format!("cannot check the package {}", entry.name))?;
        report.findings.extend(findings.into_iter().map(|it| Finding { package: Some(entry.name.clone()), ..it }));
        rows.push(summary::row(entry, version.as_deref(), &report.findings, context.strict));
    }
    if options.only.is_empty() {
        report.findings.extend(run.removed()?.into_iter().chain(contents.not_followed.iter().cloned()));
    }
    let header = ["Package", "Release", "Namespace", "Version", "Errors", "Warnings", "Result"];
    report.sections.push(Section::packages(&header, &rows));
    report.data.insert("packages".to_owned(), rows.into());
    Ok(report)
}

/// The ConfigMaps and Secrets of values and of variables that only the cluster has in plain text.
fn values_in_cluster(cluster: &Cluster, contents: &Contents) -> Result<Vec<Object>> {
    let mut found: Vec<Object> = Vec::new();
    for object in contents.own().iter().filter(|it| HelmRelease::new(it).is_some() || Kustomization::new(it).is_some())
    {
        for reference in
            object.spec()["valuesFrom"].items().iter().chain(object.spec()["postBuild"]["substituteFrom"].items())
        {
            let (kind, key) = (reference["kind"].text(), Key { name: reference["name"].text(), ..Key::of(object) });
            let is_it = |it: &Object| it.is("", kind) && Key::of(it) == key && !flux::is_encrypted(it);
            if !matches!(kind, "ConfigMap" | "Secret") || contents.cluster().iter().chain(&found).any(is_it) {
                continue;
            }
            let resource = Resource::new("v1", kind, &format!("{}s", kind.to_lowercase()), true);
            match cluster.get(&resource, Some(key.namespace), key.name) {
                // The package is then not verified, and says which object it lacks.
                Err(error) if refusal(&error).is_some() => {}
                object => found.extend(object?),
            }
        }
    }
    Ok(found)
}

fn live_packages(cluster: &Cluster) -> Result<Vec<Object>> {
    let flux = |version: &str| cluster.discover(&format!("helm.toolkit.fluxcd.io/{version}"), "HelmRelease");
    let kinds = [flux("v2")?.or(flux("v2beta2")?), cluster.discover("argoproj.io/v1alpha1", "Application")?];
    let lists = kinds.iter().flatten().map(|kind| cluster.list(kind, Query::default()));
    Ok(lists.collect::<Result<Vec<_>>>()?.concat())
}

/// One for each chart that a live object deploys.
fn deployments(object: &Object) -> Vec<DeclaredRelease<'_>> {
    let sources = Application::new(object).map(Application::sources).unwrap_or_default();
    let charts = sources
        .into_iter()
        .filter(|source| !matches!(source.tool(), Ok(Some(crate::gitops::argocd::SourceType::Nothing))));
    charts.map(|source| source.deployment()).chain(HelmRelease::new(object).map(HelmRelease::deployment)).collect()
}

impl PreflightRun<'_> {
    /// The findings, and the chart's version if it could be rendered.
    fn check(&self, entry: &Entry<'_>) -> Result<(Vec<Finding>, Option<String>)> {
        let rendered = match entry.deployment.remote_cluster {
            Some(_) => Err(Obstacle::Unknown(problem(
                "it is for another cluster",
                "run `crdpack preflight` on its chart there",
            ))),
            None => self.renderer.render(entry, || self.live_crds()),
        };
        let mut found = Vec::new();
        let live = self.live.iter().filter(|it| it.id() == entry.deployment.object.id()).flat_map(deployments);
        if let Some(old) = live.min_by_key(|old| old.release_name != entry.deployment.release_name) {
            let chart_name = rendered.as_ref().ok().map(|it| it.target.chart.name());
            let objects = self.last_objects(&old)?;
            found.extend(package_changes::renamed(&entry.package(None), &installed(&old, &objects), chart_name));
        }
        match rendered {
            Ok(deployed) => {
                let version = deployed.target.chart.version().to_owned();
                found.extend(self.survey(entry, deployed)?);
                Ok((found, Some(version)))
            }
            Err(obstacle) => {
                found.push(package_unverified::stopped(&entry.package(None), &obstacle));
                Ok((found, None))
            }
        }
    }

    /// Templates ask for few groups, so this is seldom called. CRDs that cannot be listed stop the survey anyway.
    fn live_crds(&self) -> Vec<InstalledCrd> {
        let mut crds = Vec::new();
        let keep = |object: Object| crds.extend(Crd::new(&object).map(InstalledCrd::without_digest));
        self.cluster.for_each(&Resource::crds(), Query::default(), keep).map(|()| crds).unwrap_or_default()
    }

    fn survey(&self, entry: &Entry<'_>, deployed: Deployed) -> Result<Vec<Finding>> {
        let (context, deployment, options) = (self.renderer.context, &entry.deployment, deployed.options());
        let (chart, path) = (deployed.target.chart.clone(), deployed.target.path.clone());
        // Advice cannot name a chart that was fetched, or values that are in no file.
        let target =
            Target { path: if path.exists() { path.clone() } else { "CHART".into() }, options, ..deployed.target };
        let flags = RenderFlags { values_files: vec!["VALUES".into()], ..RenderFlags::default() };
        let subject =
            Subject::new(context, Cluster::connect(context, self.at)?, (target, deployed.objects), &flags, self.at)?;
        let subject = Subject { installer: Installer::of_package(deployment), ..subject };
        let mut report = Report::from(before_helm(context, &Survey::take(context, &subject)?)?);
        paths::resolve(&mut report, &chart, &path, &[]);
        Ok(report.findings)
    }

    /// The objects of the release's last manifest, as far as it can be read.
    fn last_objects(&self, deployment: &DeclaredRelease<'_>) -> Result<Vec<Object>> {
        let history = self.cluster.history(&deployment.release_name, deployment.storage_namespace)?;
        let rendered = history.revision().and_then(|last| read_stream(&last.manifest, None).ok());
        Ok(rendered.unwrap_or_default().objects)
    }

    /// The live packages that this umbrella installed, and no longer has.
    fn removed(&self) -> Result<Vec<Finding>> {
        let (contents, mut found) = (self.contents, Vec::new());
        for object in self.live.iter().filter(|live| contents.own().iter().all(|own| own.id() != live.id())) {
            let applier = contents.own().iter().find(|own| applied(own, object));
            let is_followed =
                applier.is_some_and(|it| contents.not_followed.iter().all(|finding| finding.object != it.id()));
            let release = object.annotation(crate::crd::RELEASE_NAME).filter(|_| contents.chart.is_some());
            if let Some(deployment) =
                deployments(object).first().filter(|_| is_followed || release == Some(&contents.options.name))
            {
                let objects = self.last_objects(deployment)?;
                let before = installed(deployment, &objects);
                let mut remover = before.uninstaller();
                if let Some(why) = applier.map_or(Installer::named(None), Installer::of_applier).spares(object) {
                    remover.pruning = Pruning::Never(why);
                }
                found.push(package_changes::removed(object.name(), &before, remover));
            }
        }
        Ok(found)
    }
}

fn installed<'a>(deployment: &'a DeclaredRelease<'a>, objects: &'a [Object]) -> Installed<'a> {
    let chart_name = deployment.object.at(&["status", "history", "0", "chartName"]).as_str();
    Installed { deployment, chart_name, objects }
}

/// Whether the live object bears the mark of this Kustomization or Application.
fn applied(applier: &Object, live: &Object) -> bool {
    let label = |key: &str| live.labels()[format!("kustomize.toolkit.fluxcd.io/{key}")].text();
    let tracked = live.annotation("argocd.argoproj.io/tracking-id").and_then(|id| id.split(':').next());
    (Kustomization::new(applier).is_some()
        && Key::of(applier) == Key { namespace: label("namespace"), name: label("name") })
        || (Application::new(applier).is_some()
            && tracked.or(live.labels()["app.kubernetes.io/instance"].as_str()) == Some(applier.name()))
}
