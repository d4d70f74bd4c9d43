//! `sync`: makes `chart/` and the lock match `kptfile`, or reports how they differ.

use anyhow::{Result, bail};

use crate::context::Context;
use crate::error::problem;
use crate::package::LOCK;
use crate::package::plan::{self, SyncOptions, commit, conflict_markers, findings, summary, warn_of_old_keeper};
use crate::package::tree::Tree;
use crate::report::Report;
use crate::source::Fetcher;

pub fn run(context: &Context, options: &SyncOptions, locked: bool) -> Result<Report> {
    let mut tree = Tree::open(context)?;
    let conflicts = conflict_markers(&tree);
    if !conflicts.is_empty() {
        return Ok(conflicts.into());
    }
    let options = SyncOptions { keep_format: locked, ..options.clone() };
    let plan = plan::plan(context, &Fetcher::new(context)?, &mut tree, &options)?;
    if locked && tree.changes().iter().any(|(path, _)| *path == LOCK) {
        let why = findings::lock_difference(&tree, &plan.lock);
        bail!(problem(
            format!("--locked was given, and {why}"),
            "run `crdpack sync` without --locked, and commit the lock"
        ));
    }
    let unexamined = findings::breaking_changes(&tree, &plan);
    commit(context, &mut tree, &plan)?;
    unexamined.into_iter().for_each(|warning| context.warn(warning));
    warn_of_old_keeper(context, &plan.lock);
    Ok(summary(&plan.lock))
}

pub fn check(context: &Context) -> Result<Report> {
    let mut tree = Tree::open(context)?;
    let findings = plan::check(context, &mut tree)?;
    tree.lock().iter().flatten().for_each(|lock| warn_of_old_keeper(context, lock));
    Ok(findings.into())
}
