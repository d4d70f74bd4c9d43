//! `upgrade-weakens`: the upgrade removes a protection, or adds a privilege.

mod exposure;
mod network;
mod pods;
mod policies;
mod rights;

use std::collections::BTreeSet;

use super::upgrade::Upgrade;
use crate::k8s::{Index, Object};
use crate::release::model::{Fate, Step, Why};
use crate::report::{CheckId, Finding};
use crate::util::text::some_of;

/// The label of the detail that says how one object weakens.
pub const HOW: &str = "how";

/// One object that the upgrade adds, changes or deletes.
pub struct ChangedObject<'a> {
    old: Option<&'a Object>,
    new: Option<&'a Object>,
    /// The old release's objects of its kind and namespace.
    old_neighbours: &'a [&'a Object],
    new_neighbours: &'a [&'a Object],
    /// The old object. For a new one, each of its kind that the upgrade deletes, which may only have been renamed.
    predecessors: &'a [&'a Object],
}

impl ChangedObject<'_> {
    /// The facts that the new object has, and no predecessor had.
    fn gains(&self, facts: fn(&Object) -> BTreeSet<String>) -> Vec<String> {
        let mut gained = self.new.map(facts).unwrap_or_default();
        for old in self.predecessors {
            if gained.is_empty() {
                break;
            }
            gained = &gained - &facts(old);
        }
        gained.into_iter().collect()
    }
}

/// Says how the subject weakens something, if it does.
type WeakeningRule = fn(&ChangedObject<'_>) -> Vec<String>;

const RULES: [(&str, WeakeningRule); 7] = [
    ("these pods gain privileges", pods::check),
    ("the upgrade exposes more outside the cluster", exposure::check),
    ("the upgrade grants sensitive rights", rights::check),
    ("the upgrade lets more traffic through", network::check),
    ("the upgrade loosens a policy", policies::access),
    ("the upgrade loosens mutual TLS", policies::mutual_tls),
    ("the upgrade loosens admission control", policies::admission),
];

pub fn check(upgrade: &Upgrade<'_>) -> Vec<Finding> {
    let steps = &upgrade.steps;
    let is_deleted = |step: &&Step<'_>| step.new.is_none() && matches!(step.fate, Fate::Delete);
    let before: Index<_, _> = steps.iter().filter_map(|step| Some((place(step), step.old_object()?))).collect();
    let after: Index<_, _> = steps.iter().filter_map(|step| Some((place(step), step.new_object()?))).collect();
    let removed = steps.iter().filter(|step| step.new.is_none());
    let removed: Index<_, _> = removed.filter_map(|step| Some((step.id.kind.as_str(), step.old_object()?))).collect();
    let is_written = |step: &&Step<'_>| {
        let is_same = step.old_object().zip(step.new_object()).is_some_and(|(old, new)| old.value == new.value);
        step.new.is_some() && !is_same && !matches!(step.fate, Fate::Leave(Why::NotApplied))
    };
    let mut findings = Vec::new();
    for step in steps.iter().filter(|step| is_deleted(step) || is_written(step)) {
        let old = step.old_object();
        let subject = ChangedObject {
            old,
            new: step.new_object(),
            old_neighbours: before.get(&place(step)),
            new_neighbours: after.get(&place(step)),
            predecessors: if old.is_some() { old.as_slice() } else { removed.get(step.id.kind.as_str()) },
        };
        for (message, rule) in RULES {
            let ways = rule(&subject);
            if !ways.is_empty() {
                findings.push(finding(upgrade, step, message, &ways));
            }
        }
    }
    findings
}

fn place<'a>(step: &'a Step<'_>) -> (Option<&'a str>, &'a str) {
    (step.id.namespace.as_deref(), &step.id.kind)
}

fn finding(upgrade: &Upgrade<'_>, step: &Step<'_>, message: &str, ways: &[String]) -> Finding {
    let finding = Finding::warning(CheckId::UpgradeWeakens, step.id.clone(), message)
        .detail(HOW, format!("{}: {}", step.id, some_of(ways, 6)))
        .help("check that it is meant; if not, set the value that restores it");
    match (step.new_object(), step.old_object()) {
        (Some(new), _) => finding.at(upgrade.new.locate(new, &["metadata", "name"])),
        (None, Some(old)) => finding.at(upgrade.old.locate(old, &["metadata", "name"])),
        (None, None) => finding,
    }
}
