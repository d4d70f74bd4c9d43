//! What adopting a package does to it, for the reviewer of that change.

use anyhow::Result;
use serde_json::json;

use super::plan::{self, SyncOptions, SyncPlan};
use super::render_diff::{self, RenderDiff};
use super::target::{RenderFlags, Target};
use super::tree::Tree;
use super::verify::profiles;
use super::{LOCK_VERSION, Lock, Predecessor, git_attributes, own_version, version_check};
use crate::helm::chart::{CHART_DIR, Chart};
use crate::helm::render::Helm;
use crate::package::readme;
use crate::report::{Format, Report};
use crate::source::{Fetcher, GitRevision, Policy};
use crate::util::context::Context;
use crate::util::text::some_of;

/// Whether `init` has adopted the package, and nothing has synced it since.
pub fn is_pending(lock: &Lock) -> bool {
    lock.version == LOCK_VERSION && lock.synced.is_none() && lock.replaces != Predecessor::Upstream
}

/// Completes the first sync's `plan`, which was made for the chart `before`. Gives the final plan and the summary.
pub fn finish(
    context: &Context,
    fetcher: &Fetcher,
    tree: &mut Tree,
    before: &Chart,
    mut plan: SyncPlan,
    options: &SyncOptions,
) -> Result<(SyncPlan, Report)> {
    let mut changes = Vec::new();
    let change = "Adopted crdpack, which pins the dependencies and generates the CRDs";
    if needs_new_version(context, &tree.chart()?)
        && let Some(version) = own_version::raise_for(tree, change)?
    {
        let options = SyncOptions { policy: Policy::default(), ..options.clone() };
        plan = SyncPlan { remarks: plan.remarks, ..plan::plan(context, fetcher, tree, &options)? };
        let after = tree.chart()?;
        changes.push(format!("the version goes from {} to {version}, as the chart has changed", before.version()));
        let stale = readme::refresh(context, tree, plan.lock.layout, [before, &after])?;
        changes.extend(stale.into_iter().map(|(path, why)| format!("{path} {why}")));
    }
    git_attributes::mark(context, tree, &git_attributes::patterns(tree, &plan.lock))?;
    let mut report = summary(context, tree, before, &plan)?;
    report.sections.extend(render_diff::list(context, "Version", changes));
    Ok((plan, report))
}

/// Whether `package --base HEAD` would ask for one.
fn needs_new_version(context: &Context, chart: &Chart) -> bool {
    let Ok(head) = GitRevision::read(&context.dir, "HEAD") else { return false };
    Chart::load(&head.dir().join(CHART_DIR))
        .is_ok_and(|base| base.version() == chart.version() && !version_check::changed_files(&base, chart).is_empty())
}

/// `tree` holds the package as `plan` has it.
pub fn summary(context: &Context, tree: &Tree, before: &Chart, plan: &SyncPlan) -> Result<Report> {
    let (after, mut report) = (tree.chart()?, Report::listing());
    let changed = version_check::changed_files(before, &after);
    let (diffs, mut notes) = match changed.is_empty() {
        true => (Vec::new(), vec!["no file of the chart changes, so it renders what it did".to_owned()]),
        false => compare(context, before, &after, plan)?,
    };
    let is_generated = |path: &String| plan.lock.files.contains_key(&super::tree::in_chart(path));
    let (edited, removed): (Vec<_>, Vec<_>) =
        changed.iter().filter(|it| !is_generated(it)).partition(|it| after.files().contains_key(*it));
    let generated = git_attributes::patterns(tree, &plan.lock);
    let shown = if context.format == Format::Text { 2 } else { 30 };
    for (what, files) in
        [("generated", generated.iter().collect()), ("edited in chart/", edited), ("removed from chart/", removed)]
    {
        if !files.is_empty() {
            notes.push(format!("{what}: {}", some_of(files.iter().map(|it| format!("`{it}`")), shown)));
        }
    }
    report.sections = render_diff::sections(context, &diffs);
    report.sections.extend(render_diff::list(context, "Files", notes));
    report.data.insert("adoption".into(), json!({"renders": diffs, "generated": generated}));
    Ok(report)
}

/// Also gives a line for each profile that it cannot compare.
fn compare(
    context: &Context,
    before: &Chart,
    after: &Chart,
    plan: &SyncPlan,
) -> Result<(Vec<RenderDiff>, Vec<String>)> {
    let target = Target::planned(context, after.clone(), &plan.kptfile, &RenderFlags::default())?;
    let (helm, mut diffs, mut skipped) = (Helm::locate(context)?, Vec::new(), Vec::new());
    for profile in profiles::plan(&target, &[], &[])? {
        let compared = match profile.umbrella {
            Some(_) => Err(anyhow::anyhow!("an umbrella gives its values; `crdpack verify` renders it")),
            None => render_diff::compare(&helm, &profile.name, (before, &profile.options), (after, &profile.options)),
        };
        match compared {
            Ok((diff, _)) => diffs.push(diff),
            Err(error) => skipped.push(format!("the profile `{}` is not compared: {error:#}", profile.name)),
        }
    }
    Ok((diffs, skipped))
}
