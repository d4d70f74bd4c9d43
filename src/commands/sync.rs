//! `sync`: makes `chart/` and the lock match `kptfile`, or reports how they differ.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, bail};

use crate::gitops::umbrella::member::{self, Member};
use crate::helm::render::RenderOptions;
use crate::package::fleet::AllFlag;
use crate::package::plan::{self, SyncOptions, commit, conflict_markers, findings, summary};
use crate::package::target::{RenderFlags, Target};
use crate::package::tree::Tree;
use crate::package::{LOCK, Layout, adoption, convert, git_attributes};
use crate::report::Report;
use crate::source::{Fetcher, Policy};
use crate::util::context::{Context, Outcome};
use crate::util::error::problem;

#[derive(Debug, clap::Args)]
pub struct SyncFlags {
    /// Write nothing; exit 1 if anything is out of date
    #[arg(long, conflicts_with_all = ["accept_digest", "force"])]
    check: bool,
    /// Refuse to change the lock
    #[arg(long)]
    locked: bool,
    /// Take bytes that differ from the lock or from the repository's index, and record that in the lock
    #[arg(long)]
    accept_digest: bool,
    /// Turn a fork into a wrapper, or a wrapper into a fork, if the two render the same
    #[arg(long, value_name = "wrap|fork", value_parser = parse_layout, conflicts_with_all = ["check", "locked", "all"])]
    layout: Option<Layout>,
    /// Replace files that crdpack did not write, where they are in the way; with --layout, accept what differs
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    scope: AllFlag,
}

fn parse_layout(layout: &str) -> Result<Layout, &'static str> {
    match layout {
        "wrap" => Ok(Layout::Wrap),
        "fork" => Ok(Layout::Fork),
        _ => Err("a package converts only to `wrap` or `fork`"),
    }
}

pub fn run(context: &Context, flags: &SyncFlags) -> Result<Outcome> {
    let policy = Policy { refresh: true, accept_digest: flags.accept_digest };
    let options = SyncOptions { policy, force: flags.force, keeps_lock: flags.locked, ..SyncOptions::default() };
    if let Some(layout) = flags.layout {
        return convert(context, layout, &options);
    }
    flags.scope.run(context, |context| match flags.check {
        true => Ok(plan::check(context, &mut Tree::open(context)?)?.into()),
        false => sync(context, &options),
    })
}

fn sync(context: &Context, options: &SyncOptions) -> Result<Report> {
    let locked = options.keeps_lock;
    let mut tree = Tree::open(context)?;
    let conflicts = conflict_markers(&tree);
    if !conflicts.is_empty() {
        return Ok(conflicts.into());
    }
    if locked && let Some(finding) = findings::old_keeper(&tree)? {
        return Ok(vec![finding].into());
    }
    let adopted = if tree.lock()?.as_ref().is_some_and(adoption::is_pending) { Some(tree.chart()?) } else { None };
    let fetcher = Fetcher::new(context)?;
    let plan = plan::plan(context, &fetcher, &mut tree, options)?;
    if !plan.forbidden_edits.is_empty() {
        return Ok(plan.forbidden_edits.into());
    }
    if locked && tree.changes().iter().any(|(path, _)| *path == LOCK) {
        let why = findings::lock_difference(&tree, &plan.lock);
        bail!(problem(
            format!("--locked was given, and {why}"),
            "run `crdpack sync` without --locked, and commit the lock"
        ));
    }
    let (plan, mut report) = match adopted.filter(|_| !locked) {
        Some(before) => adoption::finish(context, &fetcher, &mut tree, &before, plan, options)?,
        None => (plan, Report::listing()),
    };
    if tree.original(LOCK).is_none() {
        let generated = git_attributes::patterns(&tree, &plan.lock);
        git_attributes::mark(context, &mut tree, &generated)?;
    }
    let unexamined = findings::breaking_changes(&tree, &plan);
    commit(context, &mut tree, &plan)?;
    unexamined.into_iter().for_each(|warning| context.warn(warning));
    report.append(summary(&plan.lock));
    Ok(report)
}

/// `sync --layout`.
fn convert(context: &Context, layout: Layout, options: &SyncOptions) -> Result<Outcome> {
    let target = Target::load(context, None, &RenderFlags::default())?;
    let mut umbrellas = BTreeMap::new();
    for (name, profile) in target.kptfile().iter().flat_map(|kptfile| &kptfile.profiles) {
        let Some(umbrella) = &profile.umbrella else { continue };
        let names = [umbrella.package.clone().unwrap_or_else(|| target.chart.name().to_owned())];
        let found = member::values_in(context, &umbrella.chart, umbrella.layers(&context.dir)?, &names, &target);
        let Member { name: release, namespace, values } = found.with_context(|| format!("in the profile `{name}`"))?;
        let mut options = target.profile_options(profile)?;
        options.values.insert(0, values);
        umbrellas.insert(name.clone(), RenderOptions { name: release, namespace, ..options });
    }
    convert::run(context, layout, options, &umbrellas)
}
