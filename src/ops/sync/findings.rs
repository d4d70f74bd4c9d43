//! What `sync --check` reports.

use super::{Plan, Route};
use crate::chart::{Bytes, Files, is_manifest};
use crate::crd::{self, Crd, keeper};
use crate::manifest::{LOCK, Lock};
use crate::report::{Finding, Location};
use crate::text::some_of;
use crate::tree::{Change, Tree, in_chart};

const RUN_SYNC: &str = "run `crdpack sync`";

/// One for each file that a merge left undecided.
pub fn conflict_markers(tree: &Tree) -> Vec<Finding> {
    let conflict = |(path, bytes): (&String, &Bytes)| {
        let starts_line = |at: &usize| *at == 0 || bytes[at - 1] == b'\n';
        let start = memchr::memmem::find_iter(bytes, b"<<<<<<< ").find(starts_line)?;
        memchr::memmem::find(&bytes[start..], b"\n>>>>>>> ")?;
        let line = Some(memchr::memchr_iter(b'\n', &bytes[..start]).count() + 1);
        let finding = Finding::error(
            "merge-conflict",
            format!("File/{path}"),
            format!("{path} has an unresolved merge conflict"),
        );
        Some(
            finding
                .at(Location { line, ..Location::file(tree.shown(path)) })
                .help("keep the right side, remove the markers, and run `crdpack sync`"),
        )
    };
    tree.files().iter().filter_map(conflict).collect()
}

pub fn of_changes(tree: &Tree, plan: &Plan) -> Vec<Finding> {
    let finding = |(path, change): (&str, Change)| {
        let state = match change {
            Change::Added => "is missing",
            Change::Modified => "differs from what kptfile gives",
            Change::Removed => "is no longer part of the package",
        };
        let locked = plan
            .lock
            .crds
            .iter()
            .find(|(name, crd)| in_chart(&crd.installed_from) == path && plan.routes[*name] == Route::Moved);
        let finding = match locked {
            Some((name, _)) => differences(tree, path)
                .into_iter()
                .fold(Finding::error("crd-drift", crd::id(name), format!("{path} {state}")), |finding, line| {
                    finding.detail("differs", line)
                }),
            None if path == LOCK => {
                Finding::error("pin-mismatch", format!("File/{path}"), lock_difference(tree, &plan.lock))
            }
            None => {
                let about_crds = (path.contains("/crds/") && is_manifest(path)) || path == in_chart(keeper::TEMPLATE);
                Finding::error(
                    if about_crds { "crd-drift" } else { "pin-mismatch" },
                    format!("File/{path}"),
                    format!("{path} {state}"),
                )
            }
        };
        finding.at(Location::file(tree.shown(path))).help(RUN_SYNC)
    };
    tree.changes().into_iter().map(finding).collect()
}

fn differences(tree: &Tree, path: &str) -> Vec<String> {
    let summary = || {
        let parse = |bytes: &Bytes| super::inputs::objects_of(&Files::from([(path.to_owned(), bytes.clone())])).ok();
        let (have, want) = (parse(tree.original(path)?)?, parse(tree.get(path)?)?);
        crd::diff::summarise(Crd::among(&have).next()?, Crd::among(&want).next()?)
    };
    summary().map(|summary| summary.lines).unwrap_or_default()
}

/// Why the lock on disk is not `new`.
pub fn lock_difference(tree: &Tree, new: &Lock) -> String {
    let Some(old) = tree.original(LOCK).and_then(|bytes| Lock::parse(&crate::text::decode(bytes).ok()?).ok()) else {
        return format!("{LOCK} is missing");
    };
    let crds = new.crds.keys().chain(old.crds.keys()).filter(|name| old.crds.get(*name) != new.crds.get(*name));
    let crds: std::collections::BTreeSet<_> = crds.collect();
    let what = if old.upstream != new.upstream {
        format!("it pins {}, and kptfile asks for {}", old.upstream.source, new.upstream.source)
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
