//! `crdpack bump`: moves the one pin, and all that follows from it.
//!
//! The whole new package is planned, compared and verified in memory. Only then is it written, or not at all.

mod fork;
mod pin;
mod previous;
mod summary;

use anyhow::Result;

use super::diff::{self, StorageHistory};
use super::sync::{self, Plan, SyncOptions};
use super::target::{Package, RenderFlags, Target};
use super::verify::{self, VerifyOptions};
use crate::chart::{Chart, Files, files_under, values};
use crate::context::{Context, Outcome};
use crate::error::problem;
use crate::kube::{Lookup, Object};
use crate::manifest::{CHART_DIR, DEFAULT_PROFILE, Kptfile, LOCK};
use crate::merge::{Event, Follow, Followed};
use crate::render::Helm;
use crate::report::{Finding, Report, Severity};
use crate::source::{Fetcher, Policy};
use crate::tree::{Tree, in_chart};
use previous::Previous;
use summary::{Ending, Summary};

#[derive(Debug, Clone, Default)]
pub struct BumpOptions {
    /// A version or a range.
    pub version: Option<String>,
    pub dry_run: bool,
    pub allow_breaking: bool,
    pub accept_digest: bool,
}

/// The tree as it is planned, at the new release.
struct Moved {
    plan: Plan,
    /// The package's chart, with any conflicts settled for now.
    chart: Chart,
    followed: Followed,
    merged: Vec<Event>,
}

pub fn run(context: &Context, options: &BumpOptions) -> Result<Outcome> {
    let mut tree = Tree::open(context)?;
    let unresolved = sync::conflict_markers(&tree);
    if !unresolved.is_empty() {
        return Report::from(unresolved).print(context);
    }
    let (kptfile, fetcher) = (tree.kptfile()?, Fetcher::new(context)?);
    let lock = tree.lock()?.ok_or_else(|| {
        problem(format!("there is no {LOCK}, so no release to move from"), "run `crdpack sync` first")
    })?;
    let from = pin::locked_version(&lock).to_owned();
    let to = pin::choose(context, &fetcher, &tree, &kptfile, &lock, options.version.as_deref())?;
    if to == from && !options.accept_digest {
        return summary::unchanged(context, &lock);
    }

    let previous = Previous::load(&fetcher, &tree, lock)?;
    context.status("Bumping", format!("{} {from} -> {to}", previous.upstream.name()));
    let policy = Policy { refresh: options.accept_digest, accept_digest: options.accept_digest };
    let moved = plan_release(context, &fetcher, &mut tree, &previous, &to, policy)?;
    let conflicts = fork::conflicts(&tree, &moved.merged);
    let (changes, checks) = examine(context, &previous, &moved, conflicts.is_empty())?;

    let ending = match changes.count(Severity::Error) {
        1.. if !options.allow_breaking => Ending::Stopped,
        _ if options.dry_run => Ending::DryRun,
        _ => Ending::Written,
    };
    let summary = Summary { from, to, previous: &previous, moved: &moved, changes, checks, conflicts, ending };
    summary.add_to_changelog(&mut tree);
    let files = summary::files(&tree);
    if ending == Ending::Written {
        tree.commit(context)?;
    }
    summary.print(context, files)
}

fn plan_release(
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
    let follow = Follow::new(&previous.upstream, &upstream, &previous.chart, previous.key.as_deref())?;
    let mut files = files_under(tree.files(), CHART_DIR);
    let followed = follow.apply(&mut files)?;
    replace_chart(tree, &files);

    let plan = |tree: &mut Tree| sync::plan(context, fetcher, tree, &options);
    let (mut plan, chart, merged) = match previous.key {
        Some(_) => (plan(tree)?, tree.chart()?, Vec::new()),
        None => fork::merge(tree, &previous.upstream, &upstream, &follow, plan)?,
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
fn examine(context: &Context, previous: &Previous, moved: &Moved, verifies: bool) -> Result<(Report, Option<Report>)> {
    let kptfile = &moved.plan.kptfile;
    let target = Target {
        options: RenderFlags::default().options(context, moved.chart.name(), Some(kptfile))?,
        chart: moved.chart.clone(),
        path: context.path(CHART_DIR),
        package: Some(Package { dir: context.dir.clone(), kptfile: kptfile.clone() }),
    };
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
    diff::remember(&mut history, &previous.lock);
    let before = anyhow::Context::context(before, "cannot render the package as it is now, to compare with it")?;
    let mut changes = diff::compare(&before, &after, &history);
    changes.findings.extend(removed_values(&target, kptfile, previous, &moved.plan.upstream)?);
    Ok((changes, checks))
}

/// Among the values of the profiles and of a wrapper. In a fork's own values, such a key is a conflict.
fn removed_values(target: &Target, kptfile: &Kptfile, previous: &Previous, upstream: &Chart) -> Result<Vec<Finding>> {
    let key = previous.key.as_deref();
    let mut layers = Vec::from_iter(key.map(|_| target.chart.values()).transpose()?);
    for profile in kptfile.profiles.values() {
        layers.push(target.profile_options(profile)?.supplied_values()?);
    }
    diff::removed_values(values::merged(&layers).at(key.as_slice()), &previous.upstream, upstream, key)
}
