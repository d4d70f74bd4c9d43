//! `sync`: makes `chart/` and the lock match `kptfile`, or reports how they differ.

use anyhow::{Result, bail};

use crate::context::Context;
use crate::error::problem;
use crate::package::LOCK;
use crate::package::plan::{self, SyncOptions, commit, conflict_markers, findings, summary};
use crate::package::tree::Tree;
use crate::report::Report;
use crate::source::Fetcher;

pub fn run(context: &Context, options: &SyncOptions, locked: bool) -> Result<Report> {
    let mut tree = Tree::open(context)?;
    let conflicts = conflict_markers(&tree);
    if !conflicts.is_empty() {
        return Ok(conflicts.into());
    }
    if locked && let Some(finding) = findings::old_keeper(&tree)? {
        return Ok(vec![finding].into());
    }
    let options = SyncOptions { keeps_lock: locked, ..options.clone() };
    let plan = plan::plan(context, &Fetcher::new(context)?, &mut tree, &options)?;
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
    let unexamined = findings::breaking_changes(&tree, &plan);
    commit(context, &mut tree, &plan)?;
    unexamined.into_iter().for_each(|warning| context.warn(warning));
    Ok(summary(&plan.lock))
}

pub fn check(context: &Context) -> Result<Report> {
    let mut tree = Tree::open(context)?;
    Ok(plan::check(context, &mut tree)?.into())
}
