//! `verify`: checks a chart in each of its profiles, an umbrella's packages, or rendered YAML.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::checks::umbrella::package_unverified;
use crate::checks::{Installer, Release};
use crate::gitops::umbrella::{self, UmbrellaOptions, UmbrellaResult};
use crate::k8s::{Lookup, Object, images};
use crate::package::finding_flags::FindingFlags;
use crate::package::fleet::AllFlag;
use crate::package::images::check_all;
use crate::package::remote::SourceFlags;
use crate::package::settings::Settings;
use crate::package::target::{RenderFlags, Target};
use crate::package::verify::{Verified, VerifyOptions};
use crate::release::{check_release, manifests, merge_profiles};
use crate::report::{DEFAULT_PROFILE, Report};
use crate::util::context::{Context, Outcome};
use crate::util::error::problem;
use crate::util::text;

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("whole_umbrella").arg("umbrella").conflicts_with_all(["all", "manifests", "profiles", "repo", "versions"])))]
pub struct VerifyFlags {
    /// A chart's folder, archive, URL or name [default: the package's chart]
    #[arg(conflicts_with = "all")]
    chart: Option<PathBuf>,
    /// Check rendered YAML instead of a chart; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["all", "chart", "profiles", "set", "set_string", "set_json", "set_file", "values_files"])]
    manifests: Vec<PathBuf>,
    /// Objects that the cluster already has
    #[arg(long, value_name = "FILE")]
    existing: Vec<PathBuf>,
    /// Render only this profile of kptfile [default: the chart's defaults, and every profile]
    #[arg(long = "profile", value_name = "PROFILE")]
    profiles: Vec<String>,
    /// Ask the registries for every image that is rendered or declared
    #[arg(long)]
    check_images: bool,
    #[command(flatten)]
    scope: AllFlag,
    #[command(flatten)]
    findings: FindingFlags,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    render: RenderFlags,
    #[command(flatten)]
    umbrella: UmbrellaOptions,
}

pub fn run(context: &Context, flags: &VerifyFlags) -> Result<Outcome> {
    let context = &flags.findings.add_to(context)?;
    let named = flags.source.resolve(context, flags.chart.as_deref().as_slice())?;
    if flags.umbrella.umbrella {
        return of_umbrella(context, flags)?.print(context);
    }
    if !flags.manifests.is_empty() {
        return of_manifests(context, flags)?.print(context);
    }
    if let Some(named) = named.first() {
        return of_chart(context, &named.load(context, &flags.render)?, flags)?.print(context);
    }
    flags.scope.run(context, |context| of_chart(context, &Target::load(context, None, &flags.render)?, flags))
}

/// Verifies YAML that is already rendered.
fn of_manifests(context: &Context, flags: &VerifyFlags) -> Result<Report> {
    let objects = manifests::read_rendered(context, &flags.manifests)?;
    let name = flags.render.name.as_deref().unwrap_or_else(|| manifests::release_name(&objects));
    let namespace = flags.render.namespace.as_deref().unwrap_or_else(|| manifests::release_namespace(&objects));
    let settings = Settings::of(context, None)?;
    let mut existing = manifests::read_objects(context, &flags.existing)?;
    settings.add_secrets(&mut existing, &objects, namespace);
    let release = Release {
        installer: Installer::named(settings.deployed_by),
        kube_version: flags.render.kube_version.as_deref().unwrap_or(crate::helm::render::DEFAULT_KUBE_VERSION),
        api_versions: &flags.render.api_versions,
        ..Release::new(name, namespace, &objects, &existing)
    };
    note_nested(context, "the manifests hold", &umbrella::nested(&objects));
    context.detail("Checking", format!("the release {}/{}", release.namespace, release.name));
    let mut report = merge_profiles(vec![(DEFAULT_PROFILE, check_release(context, &release))]);
    settings.allowed.apply(context, &mut report, |_| false);
    if flags.check_images {
        report.append(check_all(context, None, &images::references(&objects))?);
    }
    Ok(report.less_hidden(context))
}

fn of_chart(context: &Context, target: &Target, flags: &VerifyFlags) -> Result<Report> {
    let options =
        VerifyOptions { profiles: flags.profiles.clone(), existing: flags.existing.clone(), skip_drift: false };
    let Verified { mut report, renders } = umbrella::member::verify(context, target, &options)?;
    let fullest = renders.iter().map(|render| umbrella::nested(&render.objects)).max_by_key(Vec::len);
    note_nested(context, "the chart renders", &fullest.unwrap_or_default());
    if flags.check_images {
        let mut images = target.chart.declared_images()?;
        images.extend(renders.iter().flat_map(|render| images::references(&render.objects)));
        report.append(check_all(context, target.package.as_ref(), &images)?);
    }
    Ok(report.less_hidden(context))
}

fn note_nested(context: &Context, start: &str, objects: &[&Object]) {
    if !objects.is_empty() {
        let kinds = package_unverified::kinds(objects);
        context
            .note(format!("{start} {kinds}, whose charts were not looked at; --umbrella verifies what each deploys"));
    }
}

fn of_umbrella(context: &Context, flags: &VerifyFlags) -> Result<Report> {
    let options = UmbrellaOptions { existing: flags.existing.clone(), ..flags.umbrella.clone() };
    match umbrella::verify(context, flags.chart.as_deref(), &flags.render, &options)? {
        UmbrellaResult::Report(mut report) => {
            if flags.check_images {
                let images = report.data.get("images").into_iter().flat_map(Lookup::texts).map(str::to_owned);
                report.findings.extend(check_all(context, None, &images.collect())?.findings);
            }
            Ok(report.less_hidden(context))
        }
        UmbrellaResult::PlainChart(target) => without_releases(context, &target, flags),
    }
}

/// An umbrella whose packages are subcharts is one release, which plain `verify` checks.
fn without_releases(context: &Context, umbrella: &Target, flags: &VerifyFlags) -> Result<Report> {
    let (name, subcharts) = (umbrella.chart.name(), umbrella.chart.subcharts()?.len());
    if subcharts == 0 || !flags.umbrella.only.is_empty() || !flags.umbrella.packages.is_empty() {
        bail!(problem(
            format!("{name} renders no Flux HelmRelease and no Argo CD Application"),
            "enable a package with --set or -f; for any other chart, leave out --umbrella"
        ));
    }
    let subcharts = text::count(subcharts, "subchart");
    context.note(format!("{name} renders no Flux HelmRelease, so it is verified as one release, with its {subcharts}"));
    of_chart(context, umbrella, flags)
}
