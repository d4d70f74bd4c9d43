//! Renders each profile of a chart, and runs the checks on what comes out.

mod allow;
mod profiles;
mod unshipped;

use std::path::PathBuf;

use anyhow::Result;

pub use allow::is_allowed;

use super::drift;
use super::target::Target;
use crate::checks::{self, Installer, Release};
use crate::context::Context;
use crate::error::help_of;
use crate::kube::Object;
use crate::release::manifests::read_objects;
use crate::release::{check_release, merge_profiles, paths};
use crate::render::{Helm, Rendered, Staged};
use crate::report::{Finding, Location, Report};
use crate::threads::{both, on_each_core};
use profiles::Plan;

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

pub fn verify(context: &Context, target: &Target, options: &VerifyOptions) -> Result<Verified> {
    allow::validate(target)?;
    let plans = profiles::plan(target, &options.profiles, &read_objects(context, &options.existing)?)?;
    let helm = Helm::locate(context)?;
    let staged = helm.stage(&target.chart)?;
    let (checked, drift) = both(
        || on_each_core(&plans, |plan| check_profile(context, target, &staged, plan)),
        || if options.skip_drift { Ok(Report::default()) } else { drift::check(context, target) },
    );
    let drift = drift?;
    // Markers explain more than what Helm makes of them.
    if drift.findings.iter().any(|finding| finding.check == "merge-conflict") {
        return Ok(Verified { report: drift, renders: Vec::new() });
    }
    let (reports, renders): (Vec<_>, Vec<_>) = checked.into_iter().collect::<Result<_>>()?;
    let mut report = merge_profiles(plans.iter().map(|plan| plan.name.as_str()).zip(reports).collect());
    report.findings.extend(drift.findings);
    report.sections.extend(drift.sections);
    allow::apply(context, target, options, &mut report)?;
    report.findings.sort();
    Ok(Verified { report, renders })
}

fn check_profile(context: &Context, target: &Target, staged: &Staged<'_>, plan: &Plan) -> Result<(Report, Render)> {
    let render = || staged.render_leniently(&plan.options).map_err(|error| plan.blame(error));
    let Rendered { objects, unreadable } = render()?;
    let rendered_again = checks::renders_certificates(&objects).then(render).transpose()?.map(|again| again.objects);
    let release = Release {
        name: &plan.options.name,
        namespace: &plan.options.namespace,
        objects: &objects,
        existing: &plan.existing,
        chart: Some(&target.chart),
        values: &plan.options.supplied_values()?,
        installer: Installer::Unknown,
        has_kptfile: target.package.is_some(),
    };
    let mut report = check_release(context, &release, rendered_again.as_deref());
    report.findings.extend(unreadable.iter().map(|(file, error)| unreadable_crd_file(file, error)));
    paths::resolve(&mut report, &target.chart, &target.path, &plan.existing);
    report.findings.extend(unshipped::check(target, staged, plan, &objects)?);
    Ok((report, Render { profile: plan.name.clone(), objects }))
}

fn unreadable_crd_file(file: &str, error: &anyhow::Error) -> Finding {
    let finding = Finding::error(
        "crd-invalid",
        format!("File/{file}"),
        "the install will fail on a file in crds/ that cannot be read",
    );
    finding
        .detail("cause", format!("{error:#}"))
        .help(help_of(error).unwrap_or("correct the file"))
        .at(Location::file(file))
}
