//! What changed between two sets of CRDs: breaking (an error), needs review (a warning) or safe (a note).
//!
//! Safe promises that every object that could be stored before is valid after. Each comparison consumes the keywords
//! that it understands and what is left is reported for review, so only prose passes unseen.

mod change;
mod constraints;
mod definition;
mod findings;
mod keywords;
mod placement;
mod schema;
#[cfg(test)]
mod soundness;
mod summary;
#[cfg(test)]
mod tests;
mod versions;

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

pub use findings::abridge;
pub use summary::summarise;

use super::Crd;
use crate::report::Finding;

/// `storage_history` has, by a CRD's name, the versions in which clusters may have stored its objects.
pub fn compare(old: &[Crd], new: &[Crd], storage_history: &BTreeMap<String, BTreeSet<String>>) -> Vec<Finding> {
    let (old, new) = (by_name(old), by_name(new));
    let names: BTreeSet<&str> = old.keys().chain(new.keys()).copied().collect();
    let compare_one = |name: &str| match (old.get(name), new.get(name)) {
        (Some(&old), Some(&new)) => {
            let history = storage_history.get(name).into_iter().flatten().map(String::as_str);
            let stored: BTreeSet<&str> = history.chain(old.storage_version()).collect();
            let mut changes = definition::compare(old, new, &stored);
            // A version's schema has no say over anything unless objects are served or stored in it.
            let served_by = |crd, version| versions::of(crd).iter().any(|it| it.name == version && it.served);
            changes.retain(|change| match (change.version, &change.path) {
                (Some(version), Some(_)) => {
                    stored.contains(version) || (served_by(old, version) && served_by(new, version))
                }
                _ => true,
            });
            changes.extend(placement::compare(old, new));
            findings::group(new, changes)
        }
        (Some(&old), None) => findings::group(old, vec![placement::removed(old)]),
        (None, Some(&new)) => findings::group(new, vec![placement::added(new)]),
        (None, None) => Vec::new(),
    };
    let mut findings: Vec<Finding> = names.into_par_iter().flat_map_iter(compare_one).collect();
    findings.sort();
    findings
}

fn by_name<'a>(crds: &[Crd<'a>]) -> BTreeMap<&'a str, Crd<'a>> {
    crds.iter().map(|crd| (crd.name(), *crd)).collect()
}
