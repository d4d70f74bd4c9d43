//! Installs or upgrades a release with real Helm on a throwaway control plane, and reads everything back.

mod control_plane;
mod controllers;
mod existing;
mod fields;
mod losses;
mod platform;
mod post_renderer;
mod programs;
mod record;
mod refusals;
mod scene;
mod server;
mod stand_ins;
mod steps;
mod trials;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

pub use control_plane::{ControlPlane, ControlPlaneSettings};
pub use platform::{PackageRelease, Platform, PlatformPackage, rehearse_platform};
pub use programs::Programs;
pub use record::result_of;

use crate::helm::chart::Chart;
use crate::helm::render::{Helm, RenderOptions};
use crate::package::settings;
use crate::package::target::Target;
use crate::package::verify::profiles::{self, ProfilePlan};
use crate::release::manifests::read_objects;
use crate::release::merge_profiles;
use crate::report::{CheckId, Report, Severity};
use crate::util::context::Context;
use crate::util::threads::both;
use record::Record;
use scene::{RehearsedSide, Scene};
use steps::Steps;

#[derive(Default)]
pub struct RehearsalOptions<'a> {
    pub old: Option<OldRelease<'a>>,
    /// None means the defaults and every profile.
    pub profiles: &'a [String],
    /// Files of objects that the cluster already has.
    pub existing: &'a [PathBuf],
    pub take_ownership: bool,
    pub reuse_values: bool,
}

/// The release to upgrade from.
pub struct OldRelease<'a> {
    pub chart: &'a Chart,
    pub path: &'a Path,
    /// None means those of the new release.
    pub values: Option<Vec<Value>>,
    /// Whether its own failure is an error. For a bump it is not: the bump may be what mends it.
    pub must_install: bool,
}

/// The upgrade from a package's chart as it was, to the one that is planned in the same folder.
pub fn rehearse_bump(context: &Context, previous: &Chart, planned: &Target) -> Result<Report> {
    let old = OldRelease { chart: previous, path: &planned.path, values: None, must_install: false };
    rehearse(context, planned, &RehearsalOptions { old: Some(old), ..RehearsalOptions::default() })
}

/// Rehearses each profile on a control plane of its own.
pub fn rehearse(context: &Context, target: &Target, options: &RehearsalOptions<'_>) -> Result<Report> {
    let allowed = settings::Settings::of(context, target.package.as_ref())?.allowed;
    let plans = profiles::plan(target, options.profiles, &read_objects(context, options.existing)?)?;
    let programs = Programs::locate(Helm::locate(context)?, &target.options.kube_version)?;
    let versions = &programs.versions;
    let helm_flags = [
        ("--take-ownership", options.take_ownership),
        ("--force-conflicts", options.take_ownership && !programs.is_helm_3()),
        ("--reuse-values", options.reuse_values),
    ];

    let (mut all, mut reports) = (Record::default(), Vec::new());
    for plan in &plans {
        let profile = if plans.len() > 1 { format!(", for the profile {}", plan.name) } else { String::new() };
        context.status("Starting", format!("{versions}{profile}"));
        let (plane, scene) = both(|| server::start(&programs), || render(&programs, target, options, plan));
        let (plane, mut scene) = (plane?, scene?);
        scene.new.flags = helm_flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| (*flag).to_owned()).collect();
        let mut steps = Steps::new(context, &plane, &scene);
        steps.install().and_then(|()| steps.upgrade()).map_err(|error| plan.blame(error))?;
        let mut record = steps.record;
        if record.old_release_failed && options.old.as_ref().is_some_and(|old| !old.must_install) {
            for finding in &mut record.findings {
                (finding.severity, finding.check) = (Severity::Warning, CheckId::RehearsalInconclusive);
            }
        }
        reports.push((plan.name.as_str(), Report::from(std::mem::take(&mut record.findings))));
        all.append(record);
    }
    all.findings = merge_profiles(reports).findings;

    let new = format!("{} {}", target.chart.name(), target.chart.version());
    let what = match &options.old {
        Some(old) => format!("upgrade from {} {} to {new}", old.chart.name(), old.chart.version()),
        None => format!("install of {new}"),
    };
    let mut report = all.into_report(&what, &programs);
    // An entry that allows nothing here may be for another upgrade.
    allowed.apply(context, &mut report, |_| false);
    Ok(report)
}

fn render<'a>(
    Programs { helm, versions, .. }: &'a Programs,
    target: &'a Target,
    options: &RehearsalOptions<'a>,
    plan: &'a ProfilePlan,
) -> Result<Scene<'a>> {
    let render_old = |old: &OldRelease<'a>| {
        RehearsedSide::render(
            helm,
            old.chart,
            old.path,
            old_options(old, &target.chart, &plan.options)?,
            &plan.existing,
        )
    };
    let old = options.old.as_ref().map(render_old).transpose()?;
    let mut new_options = plan.options.clone();
    if let Some(old) = old.as_ref().filter(|_| options.reuse_values) {
        new_options.values.insert(0, old.options.supplied_values()?);
    }
    let new = RehearsedSide::render(helm, &target.chart, &target.path, new_options, &plan.existing)?;
    Ok(Scene::new(old, new, &plan.existing, versions))
}

/// The same release. If the new chart wraps the old one, the old one gets the values that are meant for it.
fn old_options(old: &OldRelease<'_>, new: &Chart, options: &RenderOptions) -> Result<RenderOptions> {
    if let Some(values) = &old.values {
        return Ok(RenderOptions { values: values.clone(), set: Vec::new(), ..options.clone() });
    }
    let key_of_old_in = |chart: &Chart| -> Result<Option<String>> {
        Ok(chart.subcharts()?.iter().find(|it| it.chart.name() == old.chart.name()).map(|it| it.key().to_owned()))
    };
    let (Some(key), None) = (key_of_old_in(new)?, key_of_old_in(old.chart)?) else { return Ok(options.clone()) };
    let supplied = options.supplied_values()?;
    let mut values = Value::Object(supplied[&key].as_object().cloned().unwrap_or_default());
    if let Some(global) = supplied.get("global") {
        values["global"] = global.clone();
    }
    Ok(options.with_only(values))
}
