//! Renders each profile of a chart, and runs the checks on what comes out.

pub mod profiles;

use std::path::PathBuf;

use anyhow::Result;

use super::drift;
use super::settings::Settings;
use super::target::Target;
use crate::checks::{self, Release};
use crate::context::Context;
use crate::error::help_of;
use crate::kube::{Object, ObjectRef};
use crate::release::manifests::read_objects;
use crate::release::{check_release, merge_profiles, paths, value_proof};
use crate::render::{Helm, Rendered, Staged};
use crate::report::{Area, CheckId, Finding, Location, Report};
use crate::threads::{both, cores, on_each_core};
use profiles::Plan;

#[derive(Debug, Clone, Default)]
pub struct VerifyOptions {
    /// The profiles to render; none means the defaults and every profile.
    pub profiles: Vec<String>,
    /// Files of objects that the cluster already has.
    pub existing: Vec<PathBuf>,
    /// For a caller that has just compared the chart with its upstream.
    pub skip_drift: bool,
    /// Without it, the profiles that are umbrellas are left out.
    pub in_umbrella: Option<InUmbrella>,
}

/// Renders and checks a chart as an umbrella deploys it, which is the work of a higher layer.
pub type InUmbrella = fn(
    &Context,
    &Target,
    &super::UmbrellaProfile,
    &crate::render::RenderOptions,
    &[Object],
) -> Result<(Report, Vec<Object>)>;

/// A report, and the renders that it is about.
pub struct Verified {
    pub report: Report,
    pub renders: Vec<Render>,
}

pub struct Render {
    pub profile: String,
    pub objects: Vec<Object>,
}

pub fn verify(context: &Context, target: &Target, options: &VerifyOptions) -> Result<Verified> {
    let settings = Settings::of(context, target.package.as_ref())?;
    let mut plans = profiles::plan(target, &options.profiles, &read_objects(context, &options.existing)?)?;
    let left_out = plans.extract_if(.., |plan| plan.umbrella.is_some() && options.in_umbrella.is_none()).count();
    let helm = Helm::locate(context)?;
    let staged = helm.stage(&target.chart)?;
    let (checked, drift) = both(
        || {
            on_each_core(&plans, |plan| match plan.umbrella.as_ref().zip(options.in_umbrella) {
                Some((umbrella, check)) => check(context, target, umbrella, &plan.options, &plan.existing)
                    .map(|(report, objects)| (report, Render { profile: plan.name.clone(), objects }))
                    .map_err(|error| plan.blame(error)),
                None => check_profile(context, target, &settings, &staged, plan, plans.len() < cores()),
            })
        },
        || if options.skip_drift { Ok(Report::default()) } else { drift::check(context, target) },
    );
    let drift = drift?;
    // Report conflict markers first: Helm's parse error would hide the cause.
    if drift.findings.iter().any(|finding| finding.check == CheckId::MergeConflict) {
        return Ok(Verified { report: drift, renders: Vec::new() });
    }
    let (reports, renders): (Vec<_>, Vec<_>) = checked.into_iter().collect::<Result<_>>()?;
    let mut report = merge_profiles(plans.iter().map(|plan| plan.name.as_str()).zip(reports).collect());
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
    plan: &Plan,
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
        deployed_by: settings.deployed_by,
        chart: Some(&target.chart),
        values,
        value_proof: &|paths| value_proof::read_among(context, &target.chart, &plan.options, paths),
        has_kptfile: target.package.is_some(),
        kube_version: &plan.options.kube_version,
        api_versions: &plan.options.api_versions,
        ..Release::new(&plan.options.name, &plan.options.namespace, &objects, &existing)
    };
    let (mut report, again) = both(
        || check_release(context, &release),
        || checks::needs_second_render(&target.chart, &objects).then(|| early.unwrap_or_else(render_again)).transpose(),
    );
    checks::compare_renders(&release, again?.as_deref(), &mut report);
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
