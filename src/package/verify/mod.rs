//! Renders each profile of a chart, and runs the checks on what comes out.

pub mod profiles;

use std::path::PathBuf;

use anyhow::Result;

use super::drift;
use super::settings::Settings;
use super::target::Target;
use crate::checks::{Installer, Release};
use crate::helm::chart::templates::makes_random_text;
use crate::helm::render::{Helm, RenderOptions, Rendered, Staged};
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
        || (has_spare_core && makes_random_text(&target.chart, values)).then(render_again),
    );
    let Rendered { objects, unreadable } = first.map_err(|error| plan.blame(error))?;
    let again = || early.unwrap_or_else(render_again);
    let mut report = check_objects(context, target, settings, &plan.options, &objects, &plan.existing, again)?;
    let mut files =
        Report::from(Vec::from_iter(unreadable.iter().map(|(file, error)| unreadable_crd_file(file, error))));
    paths::resolve(&mut files, &target.chart, &target.path, &[]);
    report.append(files);
    Ok((report, Render { profile: plan.name.clone(), objects }))
}

/// Checks what the chart has rendered with `options`.
pub fn check_objects(
    context: &Context,
    target: &Target,
    settings: &Settings,
    options: &RenderOptions,
    objects: &[Object],
    existing: &[Object],
    render_again: impl FnOnce() -> Result<Vec<Object>> + Send,
) -> Result<Report> {
    let mut existing = existing.to_vec();
    settings.add_secrets(&mut existing, objects, &options.namespace);
    let release = Release {
        installer: Installer::named(settings.deployed_by),
        chart: Some(&target.chart),
        values: &options.supplied_values()?,
        has_kptfile: target.package.is_some(),
        ..Release::rendered(options, objects, &existing)
    };
    let mut report = check_render(context, &release, options, render_again)?;
    paths::resolve(&mut report, &target.chart, &target.path, &existing);
    Ok(report)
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
