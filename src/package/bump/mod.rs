//! Moves the one pin, and all that follows from it.

pub mod fork;
pub mod pin;
mod previous;
pub mod summary;

use anyhow::Result;

use super::target::{RenderFlags, Target};
use super::verify::{self, VerifyOptions};
use crate::chart::CHART_DIR;
use crate::chart::{Chart, Files, files_under, values};
use crate::context::Context;
use crate::kube::{Lookup, Object};
use crate::merge::{Event, Follow, Followed};
use crate::package::Kptfile;
use crate::package::Upstream;
use crate::package::plan::{self, Plan, SyncOptions};
use crate::package::tree::{Tree, in_chart};
use crate::release::compare::{self, StorageHistory};
use crate::render::Helm;
use crate::report::DEFAULT_PROFILE;
use crate::report::{Finding, Report};
use crate::source::{Fetcher, Policy};
pub use previous::Previous;

/// The tree as it is planned, at the new release.
pub struct Moved {
    plan: Plan,
    /// The package's chart, with any conflicts settled for now.
    chart: Chart,
    followed: Followed,
    pub merged: Vec<Event>,
}

pub fn plan_release(
    context: &Context,
    fetcher: &Fetcher,
    tree: &mut Tree,
    previous: &Previous,
    version: &str,
    policy: Policy,
) -> Result<Moved> {
    let options = SyncOptions { policy, fork_is_merged: true, ..SyncOptions::default() };
    let adoption = previous.finish_adoption(context, fetcher, tree)?;

    let upstream = pin::move_to(context, fetcher, tree, &previous.lock, version, policy)?;
    let follow = Follow::new(&previous.upstream, &upstream, &previous.chart, previous.held_as.key())?;
    tree.unstrip()?;
    let mut files = files_under(tree.files(), CHART_DIR);
    let followed = follow.apply(&mut files)?;
    replace_chart(tree, &files);

    let plan = |tree: &mut Tree| plan::plan(context, fetcher, tree, &options);
    let (mut plan, chart, merged) = match previous.held_as {
        Upstream::Wrapped(..) | Upstream::CrdsOnly => (plan(tree)?, tree.chart()?, Vec::new()),
        Upstream::Fork => fork::merge(tree, &previous.upstream, &upstream, &follow, plan)?,
    };
    for (said, earlier) in [(&mut plan.remarks.notes, adoption.notes), (&mut plan.remarks.warnings, adoption.warnings)]
    {
        said.retain(|remark| !earlier.contains(remark));
        said.extend(earlier);
    }
    Ok(Moved { plan, chart, followed, merged })
}

/// Makes `files` all that is in `chart/`.
fn replace_chart(tree: &mut Tree, files: &Files) {
    for path in files_under(tree.files(), CHART_DIR).keys().filter(|path| !files.contains_key(*path)) {
        tree.remove(&in_chart(path));
    }
    files.iter().for_each(|(path, bytes)| tree.write(&in_chart(path), bytes));
}

/// What changes for a cluster, and what `verify` says. A chart with conflicts is not yet the one to verify.
pub fn examine(
    context: &Context,
    previous: &Previous,
    moved: &Moved,
    verifies: bool,
) -> Result<(Report, Option<Report>)> {
    let kptfile = &moved.plan.kptfile;
    let target = Target::planned(context, moved.chart.clone(), kptfile, &RenderFlags::default())?;
    let render_new = || -> Result<(Vec<Object>, Option<Report>)> {
        if !verifies {
            return Ok((target.render(context)?, None));
        }
        let verified =
            verify::verify(context, &target, &VerifyOptions { skip_drift: true, ..VerifyOptions::default() })?;
        let by_default = verified.renders.into_iter().find(|render| render.profile == DEFAULT_PROFILE);
        Ok((by_default.map_or_else(|| target.render(context), |render| Ok(render.objects))?, Some(verified.report)))
    };
    let render_old = || Helm::locate(context)?.render(&previous.chart, &target.options);
    let (before, after) = rayon::join(render_old, render_new);
    let (after, checks) = after?;

    let mut history = StorageHistory::new();
    previous.lock.add_storage_versions_to(&mut history);
    let before = anyhow::Context::context(before, "cannot render the package as it is now, to compare with it")?;
    let mut changes = compare::compare(&before, &after, &history);
    changes.findings.extend(removed_values(&target, kptfile, previous, &moved.plan.upstream)?);
    Ok((changes, checks))
}

/// Among the values of the profiles and of a wrapper. In a fork's own values, such a key is a conflict.
fn removed_values(target: &Target, kptfile: &Kptfile, previous: &Previous, upstream: &Chart) -> Result<Vec<Finding>> {
    let key = previous.held_as.key();
    let mut layers = Vec::from_iter(key.map(|_| target.chart.values()).transpose()?);
    for profile in kptfile.profiles.values() {
        layers.push(target.profile_options(profile)?.supplied_values()?);
    }
    compare::removed_values(values::merged(&layers).at(key.as_slice()), &previous.upstream, upstream, key)
}
