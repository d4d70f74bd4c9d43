//! `bump`: plans, compares and verifies the whole new package in memory. Only then is it written, or not at all.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use crate::bump::summary::{self, Ending, Summary};
use crate::bump::{BumpRequest, Conclusion, Previous, examine, fork, pin, plan_release, registry, update_readmes};
use crate::cluster::rehearsal;
use crate::package::fleet::{self, AllFlag, View};
use crate::package::tree::Tree;
use crate::package::{LOCK, images, plan};
use crate::report::{Report, Severity};
use crate::source::version::Version;
use crate::source::{Fetcher, Policy};
use crate::util::context::{Context, Outcome};
use crate::util::error::problem;

#[derive(Debug, clap::Args)]
pub struct BumpOptions {
    #[command(flatten)]
    request: BumpRequest,
    /// Ask the registries whether they have the images that are new
    #[arg(long)]
    check_images: bool,
    /// Report what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Also run the upgrade on a throwaway control plane; an error there counts as a breaking change
    #[arg(long)]
    rehearse: bool,
    /// Go ahead in spite of every breaking change; `allow` in kptfile accepts just one
    #[arg(long)]
    allow_breaking: bool,
    /// Take an archive whose digest differs from the lock's or the index's
    #[arg(long)]
    accept_digest: bool,
    /// As `init` takes it. Without this, clap would suggest --app-version.
    #[arg(long = "version", hide = true, conflicts_with_all = ["version", "revision", "follow"])]
    version_flag: Option<String>,
    /// Bump every package under this folder that has what the flags name
    #[arg(long)]
    all: bool,
}

pub fn run(context: &Context, options: &BumpOptions) -> Result<Outcome> {
    let mut request = options.request.clone();
    request.version = request.version.or(options.version_flag.clone());
    // Only a bump that starts nothing spreads to many packages unasked.
    let packages =
        if options.all || request.follow { AllFlag { all: options.all }.packages(context)? } else { Vec::new() };
    if packages.is_empty() {
        return bump(context, Tree::open(context)?, &request, options)?.print(context);
    }

    // The names that no package has had so far.
    let unmatched = Mutex::new(request.names());
    let outcome = fleet::run_all(context, &packages, View::Lines, |context| {
        let tree = Tree::open(context)?;
        let Some(request) = request.narrowed_to(&tree)? else {
            let line = format!("unchanged: it has no {}", request.names().join(" or "));
            return Ok((Report::default(), Outcome::Passed, line));
        };
        unmatched.lock().unwrap_or_else(PoisonError::into_inner).retain(|name| !request.names().contains(name));
        let Conclusion { report, outcome, verdict, .. } = bump(context, tree, &request, options)?;
        Ok((report, outcome, verdict))
    })?;
    match &unmatched.into_inner().unwrap_or_else(PoisonError::into_inner)[..] {
        [] => Ok(outcome),
        names => Err(problem(
            format!("no package has {}", names.join(" or ")),
            "check the name: `crdpack outdated --images` lists each package's dependencies and images",
        )),
    }
}

/// `request` is what the flags ask of this package.
fn bump(context: &Context, mut tree: Tree, request: &BumpRequest, options: &BumpOptions) -> Result<Conclusion> {
    let unresolved = plan::conflict_markers(&tree);
    if !unresolved.is_empty() {
        return Ok(Conclusion::refused(unresolved.into()));
    }
    if options.check_images {
        images::require_network(context, "--check-images")?;
    }
    // A folder that is no package has no lock either, and the missing kptfile says more.
    tree.kptfile()?;
    let fetcher = Fetcher::new(context)?;
    let lock = tree.lock()?.ok_or_else(|| {
        problem(format!("there is no {LOCK}, so no release to move from"), "run `crdpack sync` first")
    })?;
    let from = pin::locked_version(&lock).to_owned();
    let mut wanted = request.resolve(context, &fetcher, &mut tree, &lock)?;
    if wanted.is_nothing() && (!options.accept_digest || lock.upstream.is_none()) {
        return Ok(Conclusion::unchanged(&lock));
    }
    if wanted.is_nothing() {
        wanted.upstream = Some(from.clone());
    }
    let to = wanted.upstream.clone().unwrap_or_else(|| from.clone());

    let previous = Previous::load(&fetcher, &tree, lock, &wanted)?;
    let forbidden = plan::fork::forbidden_edits(&tree, &previous.lock, &previous.upstream)?;
    if !forbidden.is_empty() {
        return Ok(Conclusion::refused(forbidden.into()));
    }
    if wanted.upstream.is_some() {
        context.status("Bumping", format!("{} {from} -> {to}", previous.upstream.name()));
    }
    if Version::parse(&to).zip(Version::parse(&from)).is_some_and(|(to, from)| to < from) {
        context.warn(format!("{to} is older than {from}"));
    }
    let policy = Policy { refresh: options.accept_digest, accept_digest: options.accept_digest };
    let mut moved = plan_release(context, &fetcher, &mut tree, &previous, &wanted, policy)?;
    if wanted.upstream.is_none() && !wanted.is_revision && moved.followed.is_empty() {
        return Ok(Conclusion::unchanged(&previous.lock));
    }
    let conflicts = fork::conflicts(&tree, &moved.merged);
    let (mut changes, mut checks) = examine(context, &previous, &moved, conflicts.is_empty())?;
    if let Some(checks) = &mut checks {
        checks.findings.extend(registry::check(context, &fetcher, &previous, &moved, options.check_images)?);
    }
    update_readmes(context, &mut tree, &previous, &mut moved)?;
    if options.rehearse && conflicts.is_empty() {
        changes.append(rehearsal::rehearse_bump(context, &previous.chart, &moved.target(context)?)?);
    } else if options.rehearse {
        context.warn("not rehearsed, because of the conflicts: resolve them, then run `crdpack rehearse --from OLD`");
    }

    let ending = match changes.count(Severity::Error) {
        1.. if !options.allow_breaking => Ending::Stopped,
        _ if options.dry_run => Ending::DryRun,
        _ => Ending::Written,
    };
    let summary = Summary { from, to, previous: &previous, moved: &moved, changes, checks, conflicts, ending };
    summary.add_to_changelog(&mut tree, &wanted.messages);
    let files = summary::files(&tree);
    if ending == Ending::Written {
        tree.commit(context)?;
    }
    Ok(summary.conclude(context, files))
}
