//! What `sync` reports of the difference between the package and its plan.

use anyhow::Result;

use super::SyncPlan;
use crate::crd::{self, Crd, Role};
use crate::helm::chart::{Bytes, Dependency, Files, dependency_list, is_manifest};
use crate::k8s::{Object, ObjectRef};
use crate::package::keeper;
use crate::package::tree::{FileChange, Tree, in_chart};
use crate::package::{LOCK, LOCK_VERSION, Lock, Upstream};
use crate::release::compare;
use crate::report::{CheckId, Finding, Location, Severity};
use crate::source::version::satisfies;
use crate::util::text::{self, count, some_of};

/// One for each file that a merge left undecided.
pub fn conflict_markers(tree: &Tree) -> Vec<Finding> {
    let conflict = |(path, bytes): (&String, &Bytes)| {
        let starts_line = |at: &usize| *at == 0 || bytes[at - 1] == b'\n';
        let start = memchr::memmem::find_iter(bytes, b"<<<<<<< ").find(starts_line)?;
        memchr::memmem::find(&bytes[start..], b"\n>>>>>>> ")?;
        let line = Some(memchr::memchr_iter(b'\n', &bytes[..start]).count() + 1);
        let finding = Finding::error(
            CheckId::MergeConflict,
            ObjectRef::other("File", path),
            format!("{path} has an unresolved merge conflict"),
        );
        Some(
            finding
                .at(Location { line, ..Location::file(tree.shown(path)) })
                .help("choose between the two sides, remove the markers, and run `crdpack sync`"),
        )
    };
    tree.files().iter().filter_map(conflict).collect()
}

/// The keepers that came with a lock of version 1 can lose data, so no package is built with one.
pub fn old_keeper(tree: &Tree) -> Result<Option<Finding>> {
    if !tree.lock()?.is_some_and(|lock| lock.version < LOCK_VERSION && lock.has_keeper()) {
        return Ok(None);
    }
    let path = in_chart(keeper::TEMPLATE);
    let message = format!("{path} is an older keeper, with which some upgrades lose data");
    let finding = Finding::error(CheckId::CrdDrift, ObjectRef::other("File", &path), message);
    let help = "run `crdpack sync` and commit the result. It keeps the layout, the pins and your edits";
    Ok(Some(finding.at(Location::file(tree.shown(&path))).help(help)))
}

pub fn of_changes(tree: &Tree, plan: &SyncPlan) -> Vec<Finding> {
    let help = match begun_move(tree, plan) {
        Some(begun) => format!("{begun}: run `crdpack bump`, which also checks what that breaks"),
        None => "run `crdpack sync`".to_owned(),
    };
    let finding = |(path, change): (&str, FileChange)| {
        let state = match change {
            FileChange::Added => "is missing",
            FileChange::Modified if path == in_chart(keeper::DATA) => "no longer fits the chart's CRDs and values",
            FileChange::Modified => "differs from what kptfile gives",
            FileChange::Removed => "is no longer part of the package",
        };
        let locked = plan
            .lock
            .crds
            .iter()
            .find(|(name, crd)| in_chart(&crd.installed_from) == path && plan.roles[*name] == Role::Keeper);
        let finding = match locked {
            Some((name, _)) => differences(tree, path)
                .into_iter()
                .fold(Finding::error(CheckId::CrdDrift, crd::id(name), format!("{path} {state}")), |finding, line| {
                    finding.detail("differs", line)
                }),
            None if path == LOCK => {
                Finding::error(CheckId::PinMismatch, ObjectRef::other("File", path), lock_difference(tree, &plan.lock))
            }
            None => {
                let about_crds = (path.contains("/crds/") && is_manifest(path))
                    || path.strip_prefix(&in_chart("")).is_some_and(keeper::is_our_template);
                Finding::error(
                    if about_crds { CheckId::CrdDrift } else { CheckId::PinMismatch },
                    ObjectRef::other("File", path),
                    format!("{path} {state}"),
                )
            }
        };
        finding.at(Location::file(tree.shown(path))).help(&help)
    };
    tree.changes().into_iter().map(finding).collect()
}

/// What a wrapper's Chart.yaml asks for, if a tool such as Renovate has moved it off the lock.
pub fn moved_dependency(listed: &[Dependency], lock: &Lock) -> Option<String> {
    let Upstream::Wrapped(Dependency { version: asked, .. }) = lock.find_upstream(listed)? else { return None };
    (!asked.is_empty() && !satisfies(lock.upstream_version()?, &asked)).then_some(asked)
}

/// Which file someone has moved to another release than the locked one.
fn begun_move(tree: &Tree, plan: &SyncPlan) -> Option<String> {
    let lock = lock_on_disk(tree)?;
    let (name, locked) = (plan.upstream.name(), lock.upstream_version());
    if let Some(locked) = locked.filter(|locked| *locked != plan.upstream.version()) {
        return Some(format!("kptfile has moved {name} from {locked} to {}", plan.upstream.version()));
    }
    let file = tree.dependency_file();
    let listed = dependency_list::parse(&text::decode(tree.original(&in_chart(file))?).ok()?).ok()?;
    let upstream = moved_dependency(&listed, &lock).zip(locked).map(|(asked, locked)| (name, locked, asked));
    let other = || {
        let (dependency, pin) = *lock.moved_dependencies(&listed).first()?;
        Some((dependency.key(), pin.version.as_deref()?, dependency.version.clone()))
    };
    let (name, locked, asked) = upstream.or_else(other)?;
    Some(format!("{file} has moved {name} from {locked} to {asked}"))
}

/// A warning for a plan that moves to another release, and so makes breaking changes at which `bump` would stop.
pub fn breaking_changes(tree: &Tree, plan: &SyncPlan) -> Option<String> {
    let old = lock_on_disk(tree).filter(|old| old.upstream_version() != plan.lock.upstream_version())?;
    let crds_of = |lock: &Lock, read: for<'a> fn(&'a Tree, &str) -> Option<&'a Bytes>| -> Vec<Object> {
        let paths = lock.crds.values().map(|crd| in_chart(&crd.installed_from));
        let generated = paths.filter(|path| lock.files.contains_key(path));
        generated.filter_map(|path| objects_in(&path, read(tree, &path)?)).flatten().collect()
    };
    let (before, after) = (crds_of(&old, Tree::original), crds_of(&plan.lock, Tree::get));
    let mut history = compare::StorageHistory::new();
    old.add_storage_versions_to(&mut history);
    let crds = |objects| Crd::among(objects).collect::<Vec<_>>();
    let changes = crate::crd::diff::compare(&crds(&before), &crds(&after), &history);
    let breaking: Vec<_> = changes.iter().filter(|change| change.severity == Severity::Error).collect();
    let first = breaking.first()?;
    Some(format!(
        "this release makes {}, such as {}: {}. To see them all, restore the package and run `crdpack bump {}`",
        count(breaking.len(), "breaking change"),
        first.object,
        first.message,
        plan.upstream.version()
    ))
}

fn lock_on_disk(tree: &Tree) -> Option<Lock> {
    Lock::parse(&text::decode(tree.original(LOCK)?).ok()?).ok()
}

fn objects_in(path: &str, bytes: &Bytes) -> Option<Vec<Object>> {
    super::inputs::objects_of(&Files::from([(path.to_owned(), bytes.clone())])).ok()
}

fn differences(tree: &Tree, path: &str) -> Vec<String> {
    let summary = || {
        let (have, want) = (objects_in(path, tree.original(path)?)?, objects_in(path, tree.get(path)?)?);
        crd::diff::summarise(Crd::among(&have).next()?, Crd::among(&want).next()?)
    };
    summary().map(|summary| summary.lines).unwrap_or_default()
}

/// Why the lock on disk is not `new`.
pub fn lock_difference(tree: &Tree, new: &Lock) -> String {
    let Some(old) = lock_on_disk(tree) else { return format!("{LOCK} is missing") };
    let crds = new.crds.keys().chain(old.crds.keys()).filter(|name| old.crds.get(*name) != new.crds.get(*name));
    let crds: std::collections::BTreeSet<_> = crds.collect();
    let what =
        if let Some((old, new)) = old.upstream.as_ref().zip(new.upstream.as_ref()).filter(|(old, new)| old != new) {
            format!("it pins {}, and kptfile asks for {}", old.source, new.source)
        } else if old.sources != new.sources {
            "the CRD sources have changed".to_owned()
        } else if old.dependencies != new.dependencies {
            "the chart's dependencies have changed".to_owned()
        } else if !crds.is_empty() {
            format!("these CRDs have changed: {}", some_of(crds, 3))
        } else {
            "the generated files have changed".to_owned()
        };
    format!("{LOCK} is out of date: {what}")
}
