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
mod placement;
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

pub use findings::{HITS, SPARES, abridge, fields};
pub use summary::summarise;

use super::Crd;
use crate::kube::Object;
use crate::report::{Finding, Severity};
use affected::Resource;
use change::Change;

/// What else is known of the two releases, and of the clusters.
#[derive(Default)]
pub struct Evidence<'a> {
    /// By a CRD's name, the versions in which clusters may have stored its objects.
    pub storage_history: Option<&'a BTreeMap<String, BTreeSet<String>>>,
    /// Objects, among which those that a change hits are named.
    pub resources: Vec<&'a Object>,
    /// Whether they stand for all that a cluster holds.
    pub are_all_resources: bool,
    /// The CRDs that the new release leaves to a hook Job, and the old one did not.
    pub moved_to_job: BTreeSet<&'a str>,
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
            let resources: Vec<Resource> = given.map(|object| Resource::new(object, old, new)).collect();
            findings::group(new.unwrap_or(old), changes, &resources, evidence.are_all_resources)
        }
        (None, Some(new)) => findings::group(new, vec![placement::added(new)], &[], false),
        (None, None) => Vec::new(),
    };
    let mut findings: Vec<Finding> = names.into_par_iter().flat_map_iter(compare_one).collect();
    findings.sort();
    findings
}

fn changes<'a>(old: Crd<'a>, new: Option<Crd<'a>>, evidence: &Evidence<'_>) -> Vec<Change<'a>> {
    let to_job = evidence.moved_to_job.contains(old.name()).then(|| placement::moved_to_job(old, new.is_some()));
    let Some(new) = new else { return vec![to_job.unwrap_or_else(|| placement::removed(old))] };
    let history = evidence.storage_history.and_then(|history| history.get(old.name())).into_iter().flatten();
    let stored: BTreeSet<&str> = history.map(String::as_str).chain(old.storage_version()).collect();
    let mut changes = definition::compare(old, new, &stored);
    // A version's schema has no say over anything unless objects are served or stored in it.
    let served_by = |crd, version| versions::of(crd).iter().any(|it| it.name == version && it.served);
    changes.retain(|change| match (change.version, &change.path) {
        (Some(version), Some(_)) => stored.contains(version) || (served_by(old, version) && served_by(new, version)),
        _ => true,
    });
    changes.extend(to_job.or_else(|| placement::compare(old, new)));
    changes
}

fn by_name<'a>(crds: &[Crd<'a>]) -> BTreeMap<&'a str, Crd<'a>> {
    crds.iter().map(|crd| (crd.name(), *crd)).collect()
}
