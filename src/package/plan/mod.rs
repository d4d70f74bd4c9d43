//! Works out the files that `kptfile` gives.
//!
//! `plan` does all the work on the tree in memory. `sync` commits the result, and `sync --check` reports it.

mod adopted;
pub mod alias;
mod crds;
pub mod crds_only;
mod dependencies;
pub mod findings;
pub mod fork;
mod generated;
mod inputs;
mod keeper_data;
mod placement;
mod proof;
mod remarks;
mod scaffold;
mod selection;
mod strip;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::{Value, json};

pub use adopted::original_crds;
pub use dependencies::{fetch_missing, repository_for_helm, vendored_pin, with_dependencies};
pub use findings::{conflict_markers, moved_dependency};
pub use generated::digest_of;
pub use inputs::{FetchedSources, objects_of};
pub use remarks::Remarks;
pub use selection::is_optional;

use self::generated::GeneratedFiles;
use self::placement::Placement;
use crate::crd::Role;
use crate::helm::chart::Chart;
use crate::helm::render::Helm;
use crate::k8s::Object;
use crate::package::tree::{FileChange, Tree, in_chart};
use crate::package::{KPTFILE, Kptfile, LOCK, LOCK_VERSION, Layout, Lock, Predecessor, Upstream};
use crate::report::{Finding, Report};
use crate::source::{Fetcher, Pin, Policy};
use crate::util::context::Context;
use crate::util::digest::Digest;
use crate::util::error::problem;
use crate::util::text::count;

#[derive(Debug, Clone, Default)]
pub struct SyncOptions {
    pub policy: Policy,
    /// Replace files that crdpack did not write, and make a change of location that loses protection.
    pub force: bool,
    /// The caller has merged a fork's files with the upstream that `kptfile` now names.
    pub fork_is_merged: bool,
    /// Upstream values for a chart that does not exist yet.
    pub initial_values: Value,
    /// The pin of an upstream that the caller has just fetched, which spares a second download.
    pub known_upstream: Option<Pin>,
    /// Nothing will be committed, so no original is fetched to vouch for a file that would be replaced.
    pub only_checking: bool,
    /// The lock must change only where the package has.
    pub keeps_lock: bool,
    /// The caller has edited upstream's files in a fork, which `editable: false` then accepts.
    pub has_edited: bool,
    /// The alias that a new wrapper must give upstream.
    pub alias: Option<String>,
    /// A render that the caller has just made, and its [`Staged::key`](crate::helm::render::Staged::key).
    pub known_render: Option<(Digest, Vec<Object>)>,
}

/// What `plan` made of the tree.
pub struct SyncPlan {
    pub kptfile: Kptfile,
    pub lock: Lock,
    /// For a chart of the maintainer's own, that chart.
    pub upstream: Chart,
    /// How each CRD is installed, by name.
    pub roles: BTreeMap<String, Role>,
    /// About what the chart gives a cluster, which is enough to estimate the release's size.
    pub objects: Vec<Object>,
    pub remarks: Remarks,
    /// Edits to upstream's files that `editable: false` forbids. With any, the plan must not be committed.
    pub forbidden_edits: Vec<Finding>,
}

/// The package while it is being planned.
struct Draft<'a> {
    context: &'a Context,
    options: &'a SyncOptions,
    fetcher: &'a Fetcher,
    helm: Helm,
    tree: &'a mut Tree,
    kptfile: &'a Kptfile,
    old_lock: Option<&'a Lock>,
    predecessor: Predecessor,
    generated: GeneratedFiles,
    /// The pinned digest of each archive that this run has put in `charts/`.
    vendored: BTreeMap<String, Digest>,
    remarks: Remarks,
}

impl Draft<'_> {
    fn generate(&mut self, path: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        self.generated.put(self.tree, path, contents.as_ref())
    }
}

/// What the package now pins, for `--format json`.
pub fn summary(lock: &Lock) -> Report {
    let describe =
        |Pin { name, version, sha256, .. }: &Pin| json!({"name": name, "version": version, "sha256": sha256});
    let mut report = Report::listing();
    report.data.insert("upstream".to_owned(), lock.upstream.as_ref().map(describe).into());
    report.data.insert("crds".to_owned(), lock.crds.keys().map(String::as_str).collect());
    report
}

/// How the package differs from what `sync` would make of it. The tree is left as planned, and not committed.
pub fn check(context: &Context, tree: &mut Tree) -> Result<Vec<Finding>> {
    let conflicts = conflict_markers(tree);
    if !conflicts.is_empty() {
        return Ok(conflicts);
    }
    if let Some(finding) = findings::old_keeper(tree)? {
        return Ok(vec![finding]);
    }
    let options = SyncOptions { force: true, only_checking: true, keeps_lock: true, ..SyncOptions::default() };
    let plan = plan(context, &Fetcher::new(context)?, tree, &options)?;
    Ok(if plan.forbidden_edits.is_empty() { findings::of_changes(tree, &plan) } else { plan.forbidden_edits })
}

pub fn commit(context: &Context, tree: &mut Tree, plan: &SyncPlan) -> Result<()> {
    let changes: Vec<(String, FileChange)> =
        tree.changes().into_iter().map(|(path, change)| (path.to_owned(), change)).collect();
    let subject = format!("{} {}", plan.upstream.name(), plan.upstream.version());
    if changes.is_empty() {
        context.status("Unchanged", subject);
        return Ok(());
    }
    tree.commit(context)?;
    plan.remarks.say(context);
    for (path, change) in &changes {
        let verb = match change {
            FileChange::Added => "Added",
            FileChange::Modified => "Updated",
            FileChange::Removed => "Removed",
        };
        // A long list hides the remarks above it.
        if changes.len() <= 12 || *change == FileChange::Removed {
            context.status(verb, tree.shown(path))
        } else {
            context.detail(verb, tree.shown(path))
        }
    }
    context.status(
        "Synced",
        format!("{subject}: {}, {} changed", count(plan.lock.crds.len(), "CRD"), count(changes.len(), "file")),
    );
    Ok(())
}

pub fn plan(context: &Context, fetcher: &Fetcher, tree: &mut Tree, options: &SyncOptions) -> Result<SyncPlan> {
    let (kptfile, old_lock) = (tree.kptfile()?, tree.lock()?);
    if old_lock.as_ref().is_some_and(|lock| lock.layout != kptfile.layout) {
        bail!(problem(
            format!("{KPTFILE} has another `layout` than the one that chart/ was made with"),
            "change it back; `crdpack sync --layout wrap` or `--layout fork` then converts the package"
        ));
    }
    let helm = Helm::locate(context)?;
    let mut inputs = FetchedSources::fetch(fetcher, tree, &kptfile, old_lock.as_ref(), options)?;
    let upstream = inputs.upstream.as_ref().map_or_else(|| tree.chart(), |fetched| Ok(fetched.chart.clone()))?;
    let has_no_chart = !tree.files().keys().any(|path| path.starts_with(&in_chart("")));
    let mut forbidden_edits = match (&old_lock, &inputs.upstream) {
        (Some(lock), Some(fetched)) if !options.has_edited => fork::forbidden_edits(tree, lock, &fetched.chart)?,
        _ => Vec::new(),
    };
    let generated = GeneratedFiles::take_back(tree, old_lock.as_ref(), options.force);
    tree.unstrip()?;
    let predecessor = predecessor(tree, &kptfile, old_lock.as_ref());
    let mut draft = Draft {
        predecessor,
        generated,
        vendored: BTreeMap::new(),
        context,
        options,
        fetcher,
        helm,
        tree,
        kptfile: &kptfile,
        old_lock: old_lock.as_ref(),
        remarks: Remarks::default(),
    };

    let (held_as, mut dependencies) = match (kptfile.layout, &mut inputs.upstream) {
        (Layout::Own, _) | (_, None) => (Upstream::Own, Vec::new()),
        (Layout::Wrap, Some(fetched)) => draft.wrap(fetched)?,
        (Layout::Fork, Some(fetched)) => draft.fork(fetched).map(|()| (Upstream::Fork, Vec::new()))?,
        (Layout::Crds, Some(fetched)) => {
            draft.scaffold_crds_only(fetched);
            let locked = old_lock.as_ref().map_or(&[][..], |lock| &lock.dependencies);
            let (whole, pins) = with_dependencies(fetcher, fetched, locked, options.policy)?;
            *fetched = whole;
            (Upstream::CrdsOnly, pins)
        }
    };
    if inputs.upstream.is_some() {
        draft.follow_version(&upstream)?;
    }
    dependencies.extend(draft.vendor_dependencies(&held_as)?);
    let (Placement { crds, objects, .. }, stripped, proof) = draft.place_crds(&inputs, &upstream, &held_as)?;
    draft.write_chart_lock()?;

    let Draft { helm, tree, generated, mut remarks, .. } = draft;
    let mut lock = Lock {
        version: LOCK_VERSION,
        layout: kptfile.layout,
        replaces: predecessor,
        synced: old_lock.as_ref().and_then(|lock| lock.synced),
        upstream: inputs.upstream_pin().cloned(),
        dependencies,
        sources: inputs.sources.iter().map(|source| source.pin().clone()).collect(),
        crds: crds::locked(&crds, old_lock.as_ref()),
        stripped,
        files: generated.finish(tree, &mut remarks)?,
        edited: BTreeMap::new(),
        adopted: BTreeMap::new(),
    };
    if kptfile.layout == Layout::Fork && !kptfile.editable {
        lock.edited = fork::edited_files(tree, &lock, &upstream)?;
    }
    // A chart/ that is gone is made again, unless that loses an edit, such as a value given to `init`.
    if has_no_chart && old_lock.as_ref().is_some_and(|old| old.edited == lock.edited) {
        forbidden_edits.clear();
    }
    let synced = Some(super::sync_digest::digest(context, tree, &kptfile, &lock)?);
    // An earlier sync has proved these very files, if the lock has their digest.
    if let Some(proof) = proof
        && synced != lock.synced
    {
        proof.check(&helm, &tree.chart()?)?;
    }
    match &old_lock {
        // Neither an older version of the lock nor an outdated digest is drift.
        Some(old) if options.keeps_lock => (lock.version, lock.replaces) = (old.version, old.replaces),
        _ => lock.synced = synced,
    }
    // A lock that an editor only saved another way is not drift.
    if old_lock.as_ref() != Some(&lock) {
        tree.write(LOCK, lock.to_text()?);
    }
    let roles = crds.into_iter().map(|crd| (crd.name, crd.role)).collect();
    Ok(SyncPlan { upstream, kptfile, lock, roles, objects, remarks, forbidden_edits })
}

/// Where the lock does not say, a wrapper with templates of its own was there before crdpack.
fn predecessor(tree: &Tree, kptfile: &Kptfile, lock: Option<&Lock>) -> Predecessor {
    let has_templates = tree.files().keys().any(|path| path.starts_with(&in_chart("templates/")));
    match lock {
        Some(lock) if lock.version == LOCK_VERSION => lock.replaces,
        Some(lock) if !lock.adopted.is_empty() => Predecessor::Copies,
        _ if kptfile.layout == Layout::Wrap && has_templates => Predecessor::Adopted,
        _ => Predecessor::Upstream,
    }
}
