//! What a bump changes for a cluster, and what `verify` finds in the new package that it did not in the old one.

use anyhow::{Context as _, Result};

use super::{Moved, Previous};
use crate::checks::Installer;
use crate::helm::chart::{Chart, values};
use crate::helm::render::Helm;
use crate::k8s::Lookup;
use crate::package::Kptfile;
use crate::package::changes::{self, ProfilePair, Side};
use crate::package::settings::Settings;
use crate::package::target::{RenderFlags, Target};
use crate::package::verify::profiles::{self, ProfilePlan};
use crate::package::verify::{Verified, VerifyOptions, verify};
use crate::release::compare::{self, StorageHistory};
use crate::release::renders::Renders;
use crate::report::{Area, CheckId, DEFAULT_PROFILE, Finding, Report};
use crate::util::context::{Context, Verbosity};
use crate::util::threads::{both, on_each_core};

/// The changes, and what `verify` says unless the chart has conflicts. What it said before is only counted, as hidden.
pub fn examine(
    context: &Context,
    previous: &Previous,
    moved: &Moved,
    verifies: bool,
) -> Result<(Report, Option<Report>)> {
    let kptfile = &moved.plan.kptfile;
    let planned = |chart: &Chart| Target::planned(context, chart.clone(), kptfile, &RenderFlags::default());
    let (old, new) = (planned(&previous.chart)?, planned(&moved.chart)?);
    let only_default = [DEFAULT_PROFILE.to_owned()];
    let mut plans = profiles::plan(&new, if verifies { &[][..] } else { &only_default[..] }, &[])?;
    let all_profiles = plans.len();
    // Without its umbrella's values, such a profile would seem to render nothing today.
    plans.retain(|plan| plan.umbrella.is_none());
    let options = VerifyOptions { skip_drift: true, ..VerifyOptions::default() };
    let (before, after) = both(
        || on_each_core(&plans, |plan| verify_before(context, &old, plan, &options)),
        || verifies.then(|| verify(context, &new, &options)).transpose(),
    );
    let (mut checks, renders) = after?.map_or((None, Vec::new()), |it| (Some(it.report), it.renders));

    let helm = Helm::locate(context)?;
    let settings = Settings::of(context, new.package.as_ref())?;
    let installer = Installer::named(settings.deployed_by);
    let mut pairs = Vec::new();
    let mut earlier = Vec::new();
    for (plan, before) in plans.iter().zip(before) {
        let before = match before {
            Err(error) if plan.name != DEFAULT_PROFILE => {
                context.warn(format!("the profile `{}` is not compared, as the old chart fails: {error:#}", plan.name));
                continue;
            }
            before => before.context("cannot render the package as it is now, to compare with it")?,
        };
        let render = |chart: &Chart, is_upgrade: bool| {
            helm.stage(chart)?.for_upgrade(is_upgrade && installer.runs_helm()).render(&plan.options)
        };
        let after = match renders.iter().find(|render| render.profile == plan.name) {
            Some(render) => render.objects.clone(),
            None => render(&new.chart, false)?,
        };
        earlier.extend(before.report.findings);
        let before = before.renders.into_iter().flat_map(|render| render.objects).collect();
        let values = plan.options.supplied_values()?;
        let [old, new] = [(&old.chart, before), (&new.chart, after)].map(|(chart, installed)| {
            let renders = Renders::of(chart, &values, installed, |is_upgrade| render(chart, is_upgrade));
            Side::new(Some(chart), &plan.options, renders)
        });
        pairs.push(ProfilePair { profile: plan.name.clone(), existing: plan.existing.clone(), installer, old, new });
    }

    let mut history = StorageHistory::new();
    previous.lock.add_storage_versions_to(&mut history);
    let mut changes = changes::in_profiles(context, &pairs, history, false)?;
    changes.findings.extend(removed_values(context, &new, kptfile, previous, &moved.plan.upstream)?);
    let has_every_profile = verifies && pairs.len() == all_profiles;
    let not_compared =
        [CheckId::MergeConflict, CheckId::ImageMissing, CheckId::VersionUnraised, CheckId::ChangelogMissing];
    let ran = |check: CheckId| has_every_profile && check.area() == Area::Changes && !not_compared.contains(&check);
    settings.allowed.apply(context, &mut changes, ran);

    // An unserved API is a change only if it is new.
    let was_unserved = |it: &Finding| earlier.iter().any(|old| old.check == it.check && old.object == it.object);
    changes.findings.retain(|it| it.check != CheckId::ApiRemoved || !was_unserved(it));
    if let Some(checks) = &mut checks {
        let all = checks.findings.len();
        compare::remove_earlier(&mut checks.findings, &earlier);
        checks.hidden += all - checks.findings.len();
        compare::remove_repeats(&mut checks.findings, &changes.findings);
    }
    Ok((changes, checks))
}

/// One profile at a time, as a profile may already have values that only the new release takes.
fn verify_before(context: &Context, old: &Target, plan: &ProfilePlan, options: &VerifyOptions) -> Result<Verified> {
    let quiet = Context { verbosity: Verbosity::Quiet, ..context.clone() };
    verify(&quiet, old, &VerifyOptions { profiles: vec![plan.name.clone()], ..options.clone() })
}

/// Among the values of the profiles and of a wrapper. In a fork's own values, such a key is a conflict.
fn removed_values(
    context: &Context,
    target: &Target,
    kptfile: &Kptfile,
    previous: &Previous,
    upstream: &Chart,
) -> Result<Vec<Finding>> {
    let key = previous.held_as.key();
    let mut layers = Vec::from_iter(key.map(|_| target.chart.values()).transpose()?);
    for profile in kptfile.profiles.values() {
        layers.push(target.profile_options(profile)?.supplied_values()?);
    }
    compare::removed_values(context, values::merged(&layers).at(key.as_slice()), &previous.upstream, upstream, key)
}
