//! Renders each profile of a chart, and runs the checks on what comes out.

pub mod profiles;

use std::path::PathBuf;

use anyhow::Result;

use super::drift;
use super::settings::Settings;
use super::target::Target;
use crate::checks::{self, Installer, Release};
use crate::helm::render::{Helm, Rendered, Staged};
use crate::k8s::{Object, ObjectRef};
use crate::release::manifests::read_objects;
use crate::release::{check_render, merge_profiles, paths};
use crate::report::{Area, CheckId, DEFAULT_PROFILE, Finding, Location, Report};
use crate::util::context::Context;
use crate::util::error::help_of;
use crate::util::threads::{both, cores, on_each_core};
use profiles::ProfilePlan;

#[derive(Debug, Clone, Default)]
pub struct VerifyOptions {
    /// The profiles to render; none means the defaults and every profile.
    pub profiles: Vec<String>,
    /// Files of objects that the cluster already has.
    pub existing: Vec<PathBuf>,
    /// For a caller that has just compared the chart with its upstream.
    pub skip_drift: bool,
}

/// A report, and the renders that it is about.
pub struct Verified {
    pub report: Report,
    pub renders: Vec<Render>,
}

pub struct Render {
    pub profile: String,
    pub objects: Vec<Object>,
}

/// Leaves out the profiles that are umbrellas, which `umbrella::member::verify` adds.
pub fn verify(context: &Context, target: &Target, options: &VerifyOptions) -> Result<Verified> {
    verify_plans(context, target, options, plans(context, target, options)?, Vec::new())
}

pub fn plans(context: &Context, target: &Target, options: &VerifyOptions) -> Result<Vec<ProfilePlan>> {
    profiles::plan(target, &options.profiles, &read_objects(context, &options.existing)?)
}

/// `in_umbrellas` has the results of the plans that are umbrellas, or none of them.
pub fn verify_plans(
    context: &Context,
    target: &Target,
    options: &VerifyOptions,
    mut plans: Vec<ProfilePlan>,
    in_umbrellas: Vec<Result<(Report, Render)>>,
) -> Result<Verified> {
    let settings = Settings::of(context, target.package.as_ref())?;
    let left_out = plans.extract_if(.., |plan| plan.umbrella.is_some()).count() - in_umbrellas.len();
    let helm = Helm::locate(context)?;
    let staged = helm.stage(&target.chart)?;
    let (checked, drift) = both(
        || on_each_core(&plans, |plan| check_profile(context, target, &settings, &staged, plan, plans.len() < cores())),
        || if options.skip_drift { Ok(Report::default()) } else { drift::check(context, target) },
    );
    let drift = drift?;
    // Report conflict markers first: Helm's parse error would hide the cause.
    if drift.findings.iter().any(|finding| finding.check == CheckId::MergeConflict) {
        return Ok(Verified { report: drift, renders: Vec::new() });
    }
    let mut checked = checked.into_iter().chain(in_umbrellas).collect::<Result<Vec<_>>>()?;
    checked.sort_by_key(|(_, render)| (render.profile != DEFAULT_PROFILE, render.profile.clone()));
    let (reports, renders): (Vec<Report>, Vec<Render>) = checked.into_iter().unzip();
    let mut report = merge_profiles(renders.iter().map(|render| render.profile.as_str()).zip(reports).collect());
    report.findings.extend(drift.findings);
    report.sections.extend(drift.sections);
    let ran = |check: CheckId| check.is_raised_by_verify() && !(options.skip_drift && check.area() == Area::Pins);
    // Another profile may need an entry.
    settings.allowed.apply(context, &mut report, |check| options.profiles.is_empty() && left_out == 0 && ran(check));
    report.findings.sort();
    Ok(Verified { report, renders })
}

fn check_profile(
    context: &Context,
    target: &Target,
    settings: &Settings,
    staged: &Staged<'_>,
    plan: &ProfilePlan,
    has_spare_core: bool,
) -> Result<(Report, Render)> {
    let values = &plan.options.supplied_values()?;
    let render_again = || staged.render_templates(&plan.options).map_err(|error| plan.blame(error));
    let (first, early) = both(
        || staged.render_leniently(&plan.options),
        || (has_spare_core && checks::expects_second_render(&target.chart, values)).then(render_again),
    );
    let Rendered { objects, unreadable } = first.map_err(|error| plan.blame(error))?;
    let mut existing = plan.existing.clone();
    settings.add_secrets(&mut existing, &objects, &plan.options.namespace);
    let release = Release {
        installer: Installer::named(settings.deployed_by),
        chart: Some(&target.chart),
        values,
        has_kptfile: target.package.is_some(),
        kube_version: &plan.options.kube_version,
        api_versions: &plan.options.api_versions,
        ..Release::new(&plan.options.name, &plan.options.namespace, &objects, &existing)
    };
    let mut report = check_render(context, &release, &plan.options, || early.unwrap_or_else(render_again))?;
    report.findings.extend(unreadable.iter().map(|(file, error)| unreadable_crd_file(file, error)));
    paths::resolve(&mut report, &target.chart, &target.path, &existing);
    Ok((report, Render { profile: plan.name.clone(), objects }))
}

fn unreadable_crd_file(file: &str, error: &anyhow::Error) -> Finding {
    let finding = Finding::error(
        CheckId::CrdInvalid,
        ObjectRef::other("File", file),
        "the install will fail on a file in crds/ that cannot be read",
    );
    finding
        .detail("cause", format!("{error:#}"))
        .help(help_of(error).unwrap_or("correct the file"))
        .at(Location::file(file))
}
