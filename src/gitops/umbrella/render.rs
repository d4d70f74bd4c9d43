//! One package, rendered as its controller will render it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::json;

use super::contents::listed::Listed;
use super::contents::{Contents, is_application};
use super::plan::{Declaration, Entry};
use super::{fetch, post_render, surroundings};
use crate::checks::umbrella::InstalledCrd;
use crate::checks::umbrella::package_unverified::GIVE_THE_VALUES;
use crate::checks::umbrella::stand_ins::names_a_stand_in;
use crate::checks::{Installer, Release};
use crate::crd::Crd;
use crate::gitops::argocd::{self, Application, ApplicationSource};
use crate::gitops::declared::{Obstacle, Values, keys_with_stand_ins, stated};
use crate::helm::chart::{Chart, values};
use crate::helm::render::{Helm, RenderOptions, Secrets};
use crate::k8s::{Lookup, Object, Place, is_builtin};
use crate::package::keeper::Keepers;
use crate::package::settings::Settings;
use crate::package::target::Target;
use crate::release::renders::Renders;
use crate::source::Fetcher;
use crate::util::context::Context;
use crate::util::error::{help_of, problem};
use crate::util::text::pattern;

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
    /// The values that came out of Secrets.
    pub secrets: Secrets,
    is_upgrade: bool,
}

impl<'a> Renderer<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
        Ok(Self { context, helm: Helm::locate(context)?, fetcher: Fetcher::new(context)? })
    }

    /// `earlier_crds` gives the CRDs of the packages that it waits for, and is asked only if a template looks for some.
    pub fn render(
        &self,
        entry: &Entry<'_>,
        earlier_crds: impl FnOnce() -> Vec<InstalledCrd>,
    ) -> Result<Deployed, Obstacle> {
        let mut deployed = self.prepare(entry, earlier_crds)?;
        let chart = &deployed.target.chart;
        self.context.status("Rendering", format!("{} ({} {})", entry.name, chart.name(), chart.version()));
        deployed.objects = self.objects(entry, &deployed)?;
        Ok(deployed)
    }

    /// All but the objects.
    pub(super) fn prepare(
        &self,
        entry: &Entry<'_>,
        earlier_crds: impl FnOnce() -> Vec<InstalledCrd>,
    ) -> Result<Deployed, Obstacle> {
        let contents = entry.contents;
        let mut target = self.target(entry)?;
        target.options.api_versions.extend(entry.api_versions());
        let mut values = match entry.declaration {
            Declaration::Flux(release) => {
                target.chart =
                    fetch::as_flux_packages_it(contents, release, &target.chart).map_err(Obstacle::Unknown)?;
                release.values(contents.cluster())?
            }
            Declaration::ArgoCd(source) => self.as_argo_cd_does(contents, source, &mut target)?,
            Declaration::Listed(listing, place) => as_listed(&listing.releases[place], &mut target)?,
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
        Ok(Deployed { target, values, settings, objects: Vec::new(), secrets, is_upgrade: false })
    }

    /// The package's objects at an install and at an upgrade. Only Helm tells the two apart.
    pub fn renders(&self, entry: &Entry<'_>, deployed: &mut Deployed) -> Renders {
        let chart = deployed.target.chart.clone();
        let runs_helm = Installer::of_package(&entry.deployment).runs_helm();
        let renders = Renders::of(&chart, &deployed.values.merged.clone(), deployed.objects.clone(), |is_upgrade| {
            deployed.is_upgrade = is_upgrade && runs_helm;
            Ok(self.objects(entry, deployed)?)
        });
        deployed.is_upgrade = false;
        renders
    }

    fn as_argo_cd_does(
        &self,
        contents: &Contents,
        source: ApplicationSource<'_>,
        target: &mut Target,
    ) -> Result<Values, Obstacle> {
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
        Ok(values)
    }

    pub(super) fn helm_output(&self, entry: &Entry<'_>, deployed: &Deployed) -> Result<Vec<Object>, Obstacle> {
        let mut chart = deployed.target.chart.clone();
        if let Declaration::Flux(release) = entry.declaration
            && let Some(metadata) = release.build_metadata(entry.contents.cluster())
        {
            chart = fetch::with_build_metadata(&chart, &metadata).map_err(Obstacle::Unknown)?;
        }
        let staged = self.helm.stage(&chart).map_err(Obstacle::Unknown)?.for_upgrade(deployed.is_upgrade);
        let mut objects = staged.render(&deployed.options()).map_err(|error| {
            let said = format!("{error:#}");
            match entry.stand_in().filter(|_| may_be_a_stand_ins_fault(&said, &deployed.values.merged)) {
                Some(why) => Obstacle::Unknown(problem(format!("{why}, and without it {said}"), GIVE_THE_VALUES)),
                None => Obstacle::Fatal(problem(said, CORRECT_THE_VALUES)),
            }
            .map(|error| deployed.without_secrets(error))
        })?;
        if let Some(listed) = entry.declaration.listed() {
            objects.retain(|object| listed.applies(object));
        }
        Ok(objects)
    }

    /// Runs Helm, and does to its output what the controller does.
    pub fn objects(&self, entry: &Entry<'_>, deployed: &Deployed) -> Result<Vec<Object>, Obstacle> {
        let (contents, chart) = (entry.contents, &deployed.target.chart);
        let mut objects = self.helm_output(entry, deployed)?;
        let masked = |obstacle: Obstacle| obstacle.map(|error| deployed.without_secrets(error));
        let mut namespace = entry.deployment.namespace;
        match entry.declaration {
            Declaration::Flux(release) => {
                let keepers = Keepers::of(chart, &deployed.values.merged);
                return post_render::as_flux_does(release, &keepers, objects).map_err(masked);
            }
            Declaration::ArgoCd(source) => {
                let skips_crds = source.helm_settings(chart)?["skipCrds"] == true;
                objects.retain(|it| !(skips_crds && it.origin.place == Place::CrdsFolder));
                // Those that were followed are the umbrella's own.
                let is_followed =
                    |it: &Object| contents.own().iter().any(|own| own.kind() == it.kind() && own.name() == it.name());
                objects.retain(|it| !(is_application(it) && is_followed(it)));
            }
            Declaration::Listed(listing, place) => {
                objects = self.build(contents, listing, Some((place, &objects))).map_err(masked)?;
            }
        }
        if let Some(application) = Application::new(entry.deployment.object) {
            objects.retain(argocd::applies);
            namespace = application.destination_namespace();
        }
        let is_apart = deployed.target.options.namespace != namespace;
        Ok(if is_apart { surroundings::in_namespace(&objects, namespace) } else { objects })
    }
}

const CORRECT_THE_VALUES: &str =
    "correct the values that the umbrella gives this package, or the template that Helm names";

fn as_listed(listed: &Listed, target: &mut Target) -> Result<Values, Obstacle> {
    let mut values = listed.values.clone()?;
    if let Some(version) = stated(&listed.settings["kubeVersion"]) {
        version.clone_into(&mut target.options.kube_version);
    }
    if listed.merges_under_defaults()
        && let Some((inline, later)) = values.layers.split_first()
    {
        let defaults = target.chart.values().map_err(Obstacle::Fatal)?;
        values.merged =
            values::merged([&inline.values, &defaults].into_iter().chain(later.iter().map(|it| &it.values)));
    }
    Ok(values)
}

/// No value keeps a template from parsing, and a schema names the values that it refuses.
fn may_be_a_stand_ins_fault(error: &str, values: &serde_json::Value) -> bool {
    if error.contains("specifications of the schema") && !keys_with_stand_ins(values).is_empty() {
        return names_a_stand_in(error, values);
    }
    !error.contains("parse error at (")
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

/// The API groups that the templates test `.Capabilities` for, less Kubernetes' own.
fn custom_groups_asked_for(chart: &Chart) -> BTreeSet<String> {
    static TEST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:APIVersions\.Has|apiVersions\.has)[^}]*?"([a-z0-9-]+(?:\.[a-z0-9-]+)+)/v"#));
    let groups = chart.all_templates().flat_map(|(_, text)| TEST.captures_iter(text)).filter_map(|found| found.get(1));
    groups.map(|group| group.as_str()).filter(|group| !is_builtin(group)).map(str::to_owned).collect()
}
