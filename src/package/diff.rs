//! Compares two inputs: renders each profile of both, and applies what their packages say.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::changes::{self, ProfilePair};
use super::compared::ComparedInput;
use super::settings::Settings;
use super::target::{RenderFlags, Target};
use super::verify::profiles::{self, ProfilePlan};
use super::{Kptfile, Lock, PackageFile};
use crate::checks::Installer;
use crate::checks::umbrella::package_unverified::not_compared_without_umbrella;
use crate::helm::render::RenderOptions;
use crate::k8s::Lookup;
use crate::release::compare::{StorageHistory, removed_values as removed, repeats_removed_value};
use crate::release::manifests::read_objects;
use crate::report::{DEFAULT_PROFILE, Finding, Report};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::threads::{both, on_each_core};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct DiffOptions {
    /// Files of objects that the cluster already has.
    pub existing: Vec<PathBuf>,
    /// The new package's profiles to compare; none means the defaults and every profile.
    pub profiles: Vec<String>,
}

pub fn compare(
    context: &Context,
    mut old: ComparedInput,
    mut new: ComparedInput,
    options: &DiffOptions,
) -> Result<Report> {
    new.render_as(&old);
    old.render_as(&new);
    let settings = Settings::of(context, new.only_chart().and_then(|target| target.package.as_ref()))?;
    let installer = Installer::named(settings.deployed_by);
    let plans = plan(context, &new, options)?;
    let rendered = on_each_core(&Vec::from_iter(plans.iter().enumerate()), |(index, plan)| {
        render(context, &old, &new, plan, installer, *index == 0).map_err(|error| plan.blame(error))
    });
    let mut pairs = rendered.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;

    // Two bare releases of a package's upstream are compared as they bear on that package.
    let here = Kptfile::find(&context.dir)?.and_then(|_| Target::load(context, None, &RenderFlags::default()).ok());
    let mut history = StorageHistory::new();
    for package in old.charts.iter().chain(&new.charts).chain(&here).filter_map(|target| target.package.as_ref()) {
        Lock::find(&package.dir)?.iter().for_each(|lock| lock.add_storage_versions_to(&mut history));
    }
    for pair in &mut pairs {
        settings.add_secrets(&mut pair.existing, &pair.new.renders.installed, &pair.new.options.namespace);
    }
    let mut report = changes::in_profiles(context, &pairs, history, true)?;
    let unread = |pair: &ProfilePair<'_>| {
        not_compared_without_umbrella(&pair.old.renders.installed, &pair.new.renders.installed)
    };
    report.findings.extend(pairs.iter().find_map(unread));
    if let Some((old, new)) = old.only_chart().zip(new.only_chart()) {
        let removed = removed_values(context, old, new, here.as_ref())?;
        report.findings.retain(|finding| !repeats_removed_value(finding, &removed));
        report.findings.extend(removed);
        let chart = json!({"name": new.chart.name(), "old": old.chart.version(), "new": new.chart.version()});
        report.data.insert("chart".to_owned(), chart);
    }
    // An entry may be there for a comparison with another release, so none is reported as unused.
    settings.allowed.apply(context, &mut report, |_| false);
    Ok(report)
}

fn plan(context: &Context, new: &ComparedInput, options: &DiffOptions) -> Result<Vec<ProfilePlan>> {
    let existing = read_objects(context, &options.existing)?;
    match new.only_chart() {
        Some(target) => profiles::plan(target, &options.profiles, &existing),
        None if options.profiles.is_empty() => Ok(vec![ProfilePlan {
            name: DEFAULT_PROFILE.to_owned(),
            options: new.options().clone(),
            umbrella: None,
            existing,
        }]),
        None => Err(problem("the new side is not one package, so it has no profiles", "leave out --profile")),
    }
}

/// None for a later profile whose values suit only the new chart.
fn render<'a>(
    context: &Context,
    old: &'a ComparedInput,
    new: &'a ComparedInput,
    plan: &ProfilePlan,
    installer: Installer<'static>,
    is_first: bool,
) -> Result<Option<ProfilePair<'a>>> {
    let old_options = old_options(old, new, plan)?;
    let side = |input: &'a ComparedInput, options| input.render(context, options, installer.runs_helm(), is_first);
    let (before, after) = both(|| side(old, &old_options), || side(new, &plan.options));
    let old = match before {
        Err(error) if !is_first && after.is_ok() => {
            context.warn(format!(
                "the profile `{}` is not compared, as the old chart fails with it: {error:#}",
                plan.name
            ));
            return Ok(None);
        }
        before => before?,
    };
    Ok(Some(ProfilePair { profile: plan.name.clone(), existing: plan.existing.clone(), installer, old, new: after? }))
}

/// The old package's own profile of that name, or else the new one's values.
fn old_options(old: &ComparedInput, new: &ComparedInput, plan: &ProfilePlan) -> Result<RenderOptions> {
    let Some((old, new)) = old.only_chart().zip(new.only_chart()) else { return Ok(old.options().clone()) };
    if let Some(profile) = old.kptfile().and_then(|kptfile| kptfile.profiles.get(&plan.name)) {
        return old.profile_options(profile);
    }
    let of_profile = &plan.options.values[..plan.options.values.len() - new.options.values.len()];
    // Upstream's bare chart takes what a wrapper has under upstream's key.
    let key = new.package.as_ref().and_then(|package| package.upstream.as_ref()?.key());
    let subcharts = old.chart.subcharts()?;
    let key = key.filter(|key| subcharts.iter().all(|subchart| subchart.key() != *key));
    let layers = of_profile.iter().filter_map(|layer| layer.lookup(key.as_slice()));
    Ok(RenderOptions { values: layers.chain(&old.options.values).cloned().collect(), ..old.options.clone() })
}

/// For the values on the command line, those of a wrapper, and those of the package that wraps these two charts.
fn removed_values(context: &Context, old: &Target, new: &Target, package: Option<&Target>) -> Result<Vec<Finding>> {
    let mut findings = removed(context, &new.options.supplied_values()?, &old.chart, &new.chart, None)?;
    for is in new.chart.subcharts()? {
        if let Some(was) = old.chart.subcharts()?.iter().find(|was| was.key() == is.key()) {
            findings.extend(removed(context, &new.chart.values()?[is.key()], &was.chart, &is.chart, Some(is.key()))?);
        }
    }
    if let Some(Target { chart, .. }) = package.filter(|_| new.package.is_none()) {
        for wrapped in chart.subcharts()?.iter().filter(|subchart| subchart.chart.name() == new.chart.name()) {
            findings.extend(removed(
                context,
                &chart.values()?[wrapped.key()],
                &old.chart,
                &new.chart,
                Some(wrapped.key()),
            )?);
        }
    }
    findings.sort();
    findings.dedup();
    Ok(findings)
}
