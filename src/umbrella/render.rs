//! One package, rendered as its controller will render it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::json;

use super::contents::Contents;
use super::plan::{Declaration, Entry};
use super::{fetch, post_render, surroundings};
use crate::argocd::{self, Source};
use crate::chart::{Chart, values};
use crate::checks::umbrella::InstalledCrd;
use crate::checks::{Installer, Release};
use crate::context::Context;
use crate::crd::Crd;
use crate::crd::keeper::Keepers;
use crate::deployment::{Obstacle, Values, stated};
use crate::error::{help_of, problem};
use crate::kube::{Lookup, Object, Place, is_builtin};
use crate::package::settings::Settings;
use crate::package::target::Target;
use crate::release::renders::Renders;
use crate::render::{Helm, RenderOptions, Secrets};
use crate::source::Fetcher;
use crate::text::pattern;

/// What it takes to fetch and render, shared by all the packages of a run.
pub struct Renderer<'a> {
    pub context: &'a Context,
    pub helm: Helm,
    pub fetcher: Fetcher,
}

pub struct Deployed {
    /// Its options lack the values.
    pub target: Target,
    pub values: Values,
    pub settings: Settings,
    /// The objects that reach the cluster.
    pub objects: Vec<Object>,
    secrets: Secrets,
    skips_crds_folder: bool,
    is_upgrade: bool,
}

impl<'a> Renderer<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
        Ok(Self { context, helm: Helm::locate(context)?, fetcher: Fetcher::new(context)? })
    }

    /// `earlier_crds` gives the CRDs of the packages that it waits for, and is asked only if a template looks for some.
    pub fn render(
        &self,
        contents: &Contents,
        entry: &Entry<'_>,
        earlier_crds: impl FnOnce() -> Vec<InstalledCrd>,
    ) -> Result<Deployed, Obstacle> {
        require_variables(contents, entry)?;
        let mut target = self.target(contents, entry)?;
        let (mut values, skips_crds_folder) = match entry.declaration {
            Declaration::Flux(release) => {
                target.chart =
                    fetch::as_flux_packages_it(contents, release, &target.chart).map_err(Obstacle::Unknown)?;
                (release.values(contents.cluster())?, false)
            }
            Declaration::ArgoCd(source) => self.as_argo_cd_does(contents, source, &mut target)?,
        };
        entry.further_values.iter().for_each(|further| values::merge(&mut values.merged, further));
        let groups = custom_groups_asked_for(&target.chart);
        if !groups.is_empty() {
            let crds = Crd::among(contents.cluster()).map(InstalledCrd::without_digest).chain(earlier_crds());
            let apis = crds.filter(|crd| groups.contains(&crd.group)).flat_map(|crd| crd.apis());
            target.options.api_versions.extend(apis.collect::<BTreeSet<_>>());
        }
        let variables = json!(contents.secrets);
        let secret_layers = values.layers.iter().filter(|layer| layer.is_secret).map(|layer| &layer.values);
        let secrets = Secrets::all_of(secret_layers.chain([&variables]));
        let settings = Settings::of(self.context, target.package.as_ref()).map_err(Obstacle::Unknown)?;
        let mut deployed =
            Deployed { target, values, settings, objects: Vec::new(), secrets, skips_crds_folder, is_upgrade: false };
        let chart = &deployed.target.chart;
        self.context.status("Rendering", format!("{} ({} {})", entry.name, chart.name(), chart.version()));
        deployed.objects = self.objects(entry, &deployed)?;
        Ok(deployed)
    }

    /// The package's objects at an install and at an upgrade. Only Helm tells the two apart.
    pub fn renders(&self, entry: &Entry<'_>, deployed: &mut Deployed) -> Renders {
        let chart = deployed.target.chart.clone();
        let runs_helm = Installer::of_package(&entry.deployment).runs_helm();
        let renders = Renders::of(&chart, deployed.objects.clone(), |is_upgrade| {
            deployed.is_upgrade = is_upgrade && runs_helm;
            Ok(self.objects(entry, deployed)?)
        });
        deployed.is_upgrade = false;
        renders
    }

    /// Gives the values, and whether `crds/` is left out.
    fn as_argo_cd_does(
        &self,
        contents: &Contents,
        source: Source<'_>,
        target: &mut Target,
    ) -> Result<(Values, bool), Obstacle> {
        let helm = source.helm_settings(&target.chart)?;
        let values = source.values(&helm, &|file| self.value_files(contents, (source, &target.chart), file))?;
        if helm["skipSchemaValidation"] == true {
            target.chart = fetch::without_schemas(&target.chart).map_err(Obstacle::Unknown)?;
        }
        let options = &mut target.options;
        for (key, option) in [("namespace", &mut options.namespace), ("kubeVersion", &mut options.kube_version)] {
            if let Some(given) = stated(&helm[key]) {
                given.clone_into(option);
            }
        }
        options.api_versions.extend(helm["apiVersions"].texts().map(str::to_owned));
        Ok((values, helm["skipCrds"] == true))
    }

    /// Runs Helm, and does to its output what the controller does.
    pub fn objects(&self, entry: &Entry<'_>, deployed: &Deployed) -> Result<Vec<Object>, Obstacle> {
        let chart = &deployed.target.chart;
        let staged = self.helm.stage(chart).map_err(Obstacle::Unknown)?.for_upgrade(deployed.is_upgrade);
        let mut objects = staged.render(&deployed.options()).map_err(|error| {
            let help = "correct the values that the umbrella gives this package, or the template that Helm names";
            Obstacle::Fatal(deployed.without_secrets(problem(format!("{error:#}"), help)))
        })?;
        match entry.declaration {
            Declaration::Flux(release) => {
                post_render::as_flux_does(release, &Keepers::of(chart, &deployed.values.merged), objects)
                    .map_err(|obstacle| obstacle.map(|error| deployed.without_secrets(error)))
            }
            Declaration::ArgoCd(_) => {
                objects.retain(|it| {
                    argocd::applies(it) && !(deployed.skips_crds_folder && it.origin.place == Place::CrdsFolder)
                });
                let namespace = entry.deployment.namespace;
                let is_apart = deployed.target.options.namespace != namespace;
                Ok(if is_apart { surroundings::in_namespace(&objects, namespace) } else { objects })
            }
        }
    }
}

impl Deployed {
    /// As the checks and the comparison take it.
    pub fn release<'a>(&'a self, entry: &'a Entry<'a>, existing: &'a [Object]) -> Release<'a> {
        let (deployment, layers) = (&entry.deployment, &self.values.layers[..]);
        Release {
            chart: Some(&self.target.chart),
            values: &self.values.merged,
            installer: Installer::of_package(deployment).declared_by(deployment, layers),
            has_kptfile: self.target.package.is_some(),
            kube_version: &self.target.options.kube_version,
            api_versions: &self.target.options.api_versions,
            ..Release::new(&deployment.release_name, deployment.namespace, &self.objects, existing)
        }
    }

    pub fn options(&self) -> RenderOptions {
        self.target.options.with_only(self.values.merged.clone())
    }

    pub fn without_secrets(&self, error: anyhow::Error) -> anyhow::Error {
        let help = help_of(&error).unwrap_or("correct the cause");
        problem(self.secrets.mask(&format!("{error:#}"), &self.target.chart), help)
    }
}

/// A render with `${name}` in its values would not be the one that is deployed.
fn require_variables(contents: &Contents, entry: &Entry<'_>) -> Result<(), Obstacle> {
    let mut inputs = vec![entry.deployment.object];
    if let Declaration::Flux(release) = entry.declaration {
        inputs.extend(release.value_holders(contents.cluster()));
    }
    let Some(why) = inputs.iter().find_map(|object| contents.unfinished.get(&object.id())) else { return Ok(()) };
    Err(Obstacle::Unknown(problem(why, "pass the variables in plain text with --existing, or write the value out")))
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
