//! `verify`: checks a chart in each of its profiles, an umbrella's packages, or rendered YAML.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::checks::umbrella::package_unverified;
use crate::checks::{Installer, Release};
use crate::gitops::umbrella::{self, UmbrellaOptions, UmbrellaResult};
use crate::k8s::{Lookup, Object, images};
use crate::package::images::check_all;
use crate::package::settings::Settings;
use crate::package::target::{RenderFlags, Target};
use crate::package::verify::{Verified, VerifyOptions};
use crate::release::{check_release, manifests, merge_profiles};
use crate::report::{DEFAULT_PROFILE, Report};
use crate::util::context::{Context, Outcome};
use crate::util::error::problem;
use crate::util::text;

/// Verifies YAML that is already rendered.
pub fn run_on_manifests(
    context: &Context,
    files: &[PathBuf],
    flags: &RenderFlags,
    options: &VerifyOptions,
    check_images: bool,
) -> Result<Outcome> {
    let objects = manifests::read_rendered(context, files)?;
    let name = flags.name.as_deref().unwrap_or_else(|| manifests::release_name(&objects));
    let namespace = flags.namespace.as_deref().unwrap_or_else(|| manifests::release_namespace(&objects));
    let settings = Settings::of(context, None)?;
    let mut existing = manifests::read_objects(context, &options.existing)?;
    settings.add_secrets(&mut existing, &objects, namespace);
    let release = Release {
        installer: Installer::named(settings.deployed_by),
        kube_version: flags.kube_version.as_deref().unwrap_or(crate::helm::render::DEFAULT_KUBE_VERSION),
        api_versions: &flags.api_versions,
        ..Release::new(name, namespace, &objects, &existing)
    };
    note_nested(context, "the manifests hold", &umbrella::nested(&objects));
    context.detail("Checking", format!("the release {}/{}", release.namespace, release.name));
    let mut report = merge_profiles(vec![(DEFAULT_PROFILE, check_release(context, &release))]);
    settings.allowed.apply(context, &mut report, |_| false);
    if check_images {
        report.append(check_all(context, None, &images::references(&objects))?);
    }
    report.less_hidden(context).print(context)
}

pub fn report(context: &Context, target: &Target, options: &VerifyOptions, check_images: bool) -> Result<Report> {
    let Verified { mut report, renders } = umbrella::member::verify(context, target, options)?;
    let fullest = renders.iter().map(|render| umbrella::nested(&render.objects)).max_by_key(Vec::len);
    note_nested(context, "the chart renders", &fullest.unwrap_or_default());
    if check_images {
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

pub fn run_on_umbrella(
    context: &Context,
    chart: Option<&Path>,
    flags: &RenderFlags,
    options: &UmbrellaOptions,
    check_images: bool,
) -> Result<Outcome> {
    match umbrella::verify(context, chart, flags, options)? {
        UmbrellaResult::Report(mut report) => {
            if check_images {
                let images = report.data.get("images").into_iter().flat_map(Lookup::texts).map(str::to_owned);
                report.findings.extend(check_all(context, None, &images.collect())?.findings);
            }
            report.less_hidden(context).print(context)
        }
        UmbrellaResult::PlainChart(target) => without_releases(context, &target, options, check_images),
    }
}

/// An umbrella whose packages are subcharts is one release, which plain `verify` checks.
fn without_releases(
    context: &Context,
    umbrella: &Target,
    options: &UmbrellaOptions,
    check_images: bool,
) -> Result<Outcome> {
    let (name, subcharts) = (umbrella.chart.name(), umbrella.chart.subcharts()?.len());
    if subcharts == 0 || !options.only.is_empty() || !options.packages.is_empty() {
        bail!(problem(
            format!("{name} renders no Flux HelmRelease and no Argo CD Application"),
            "enable a package with --set or -f; for any other chart, leave out --umbrella"
        ));
    }
    let subcharts = text::count(subcharts, "subchart");
    context.note(format!("{name} renders no Flux HelmRelease, so it is verified as one release, with its {subcharts}"));
    let options = VerifyOptions { existing: options.existing.clone(), ..VerifyOptions::default() };
    report(context, umbrella, &options, check_images)?.print(context)
}
