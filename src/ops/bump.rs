//! `bump`: plans, compares and verifies the whole new package in memory. Only then is it written, or not at all.

use anyhow::Result;

use crate::context::{Context, Outcome};
use crate::error::problem;
use crate::package::bump::summary::{self, Ending, Summary};
use crate::package::bump::{Previous, examine, fork, pin, plan_release};
use crate::package::tree::Tree;
use crate::package::{LOCK, plan};
use crate::report::{Report, Severity};
use crate::source::{Fetcher, Policy};

#[derive(Debug, Clone, Default)]
pub struct BumpOptions {
    /// A version or a range.
    pub version: Option<String>,
    pub dry_run: bool,
    pub allow_breaking: bool,
    pub accept_digest: bool,
}

pub fn run(context: &Context, options: &BumpOptions) -> Result<Outcome> {
    let mut tree = Tree::open(context)?;
    let unresolved = plan::conflict_markers(&tree);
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
