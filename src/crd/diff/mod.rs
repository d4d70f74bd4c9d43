//! What changed between two sets of CRDs: breaking (an error), needs review (a warning) or safe (a note).
//!
//! Safe promises that every object that could be stored before is valid after. Each comparison consumes the keywords
//! that it understands and what is left is reported for review, so only prose passes unseen.

mod affected;
mod change;
mod constraints;
mod definition;
mod findings;
mod keywords;
mod rules;
mod schema;
#[cfg(test)]
mod soundness;
mod summary;
#[cfg(test)]
mod tests;
mod versions;

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

pub use change::{Hits, SchemaChange};
pub use findings::{HITS, SPARES, UNUSED, abridge, fields};
pub use summary::summarise;

use super::Crd;
use crate::k8s::Object;
use crate::report::{CheckId, Finding, Severity};
use affected::TriedResource;

/// What else is known of the two releases, and of the clusters.
#[derive(Default)]
pub struct Evidence<'a> {
    /// By a CRD's name, the versions in which clusters may have stored its objects.
    pub storage_history: Option<&'a BTreeMap<String, BTreeSet<String>>>,
    /// Objects, among which those that a change hits are named.
    pub resources: Vec<&'a Object>,
    /// Whether they stand for all that a cluster holds.
    pub are_all_resources: bool,
    /// Whether they are all that its users have written, so that a change which hits none is only to review.
    pub knows_all_users: bool,
    /// By a CRD's name, what its installer does as it comes, goes or moves.
    pub moves: BTreeMap<&'a str, SchemaChange<'static>>,
}

pub fn compare(old: &[Crd], new: &[Crd], storage_history: &BTreeMap<String, BTreeSet<String>>) -> Vec<Finding> {
    compare_with(old, new, &Evidence { storage_history: Some(storage_history), ..Evidence::default() })
}

pub fn compare_with<'a>(old: &[Crd<'a>], new: &[Crd<'a>], evidence: &Evidence<'a>) -> Vec<Finding> {
    let (old, new) = (by_name(old), by_name(new));
    let names: BTreeSet<&str> = old.keys().chain(new.keys()).copied().collect();
    let compare_one = |name: &str| match (old.get(name), new.get(name).copied()) {
        (Some(&old), new) => {
            let changes = changes(old, new, evidence);
            let is_harmless = changes.iter().all(|change| change.severity == Severity::Note);
            let given = evidence.resources.iter().filter(|object| !is_harmless && old.defines(object));
            let resources: Vec<TriedResource> = given.map(|object| TriedResource::new(object, old, new)).collect();
            findings::group(new.unwrap_or(old), changes, &resources, evidence)
        }
        (None, Some(new)) => {
            let change = evidence.moves.get(name).cloned().unwrap_or_else(|| added(new));
            findings::group(new, vec![change], &[], evidence)
        }
        (None, None) => Vec::new(),
    };
    let mut findings: Vec<Finding> = names.into_par_iter().flat_map_iter(compare_one).collect();
    findings.sort();
    findings
}

fn changes<'a>(old: Crd<'a>, new: Option<Crd<'a>>, evidence: &Evidence<'_>) -> Vec<SchemaChange<'a>> {
    let moved = evidence.moves.get(old.name()).cloned();
    let Some(new) = new else { return vec![moved.unwrap_or_else(|| removed(old))] };
    let history = evidence.storage_history.and_then(|history| history.get(old.name())).into_iter().flatten();
    let stored: BTreeSet<&str> = history.map(String::as_str).chain(old.storage_version()).collect();
    let mut changes = definition::compare(old, new, &stored);
    // A version's schema has no say over anything unless objects are served or stored in it.
    let served_by = |crd, version| versions::of(crd).iter().any(|it| it.name == version && it.served);
    changes.retain(|change| match (change.version, &change.path) {
        (Some(version), Some(_)) => stored.contains(version) || (served_by(old, version) && served_by(new, version)),
        _ => true,
    });
    if evidence.knows_all_users {
        // What breaks a kind's clients can matter only where the kind is in use.
        for change in changes.iter_mut().filter(|it| it.severity == Severity::Error && it.hits == Hits::Unknown) {
            change.hits = Hits::OfKind;
        }
    }
    changes.extend(moved);
    changes
}

pub fn added(crd: Crd) -> SchemaChange<'static> {
    SchemaChange::safe(CheckId::CrdAdded, format!("the CRD is new, for the kind {}", crd.resource_kind()))
}

pub fn removed(crd: Crd) -> SchemaChange<'static> {
    let what = format!("the CRD is removed, and the kind {} with it", crd.resource_kind());
    SchemaChange::breaking(CheckId::CrdRemoved, what, "move its objects to whatever replaces them").hits(Hits::Every)
}

fn by_name<'a>(crds: &[Crd<'a>]) -> BTreeMap<&'a str, Crd<'a>> {
    crds.iter().map(|crd| (crd.name(), *crd)).collect()
}
