//! `upgrade-deletes`: the upgrade deletes something that holds data.

use super::upgrade::{RUN, Upgrade};
use crate::crd::Crd;
use crate::k8s::{Index, Lookup, Object};
use crate::release::model::{Fate, Role, Step, Stop, loss_of};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::some_of;

/// The label of the detail that says what may replace one object.
pub const SUCCESSOR: &str = "new";

pub fn check(upgrade: &Upgrade<'_>) -> Vec<Finding> {
    let added = upgrade.steps.iter().filter(|step| step.old.is_none() && step.new_role() == Some(Role::Manifest));
    let added: Index<_, _> = added.map(|step| ((&step.id.group, &step.id.kind), step)).collect();
    let mut findings = Vec::new();
    for step in &upgrade.steps {
        let is_doomed = step.destroys() || matches!(step.fate, Fate::Refuse(Stop::Keeper));
        if let Some((Role::Manifest, old)) = step.old
            && is_doomed
        {
            let successors = if step.new.is_none() { added.get(&(&step.id.group, &step.id.kind)) } else { &[] };
            findings.extend(finding(upgrade, step, old, successors));
        }
    }
    findings
}

fn finding(upgrade: &Upgrade<'_>, step: &Step<'_>, old: &Object, successors: &[&Step<'_>]) -> Option<Finding> {
    let installer = upgrade.new.installer;
    let loss = loss_of(old)?;
    let message = match step.fate {
        Fate::Refuse(_) => format!("the package's keeper stops the upgrade, which would delete {}", loss.what),
        _ => format!("the upgrade deletes {}", loss.what),
    };
    let is_replaced_as_hook = match step.new {
        Some((Role::Hook, hook)) if installer.runs_hook_at_upgrade(hook) => {
            installer.deletes_hook_first(hook) || installer.deletes_hook_afterwards(hook)
        }
        _ => false,
    };
    let because = match step.new_role() {
        None => "the new release does not render it with these values",
        Some(Role::Manifest) => "it is forced: the installer deletes it in order to change it, and creates it again",
        Some(Role::Hook) if is_replaced_as_hook => {
            "it becomes an upgrade hook, and a hook's old object is deleted even with `keep`"
        }
        Some(Role::Hook) => "it becomes a hook, which is not part of the release's manifest",
        Some(Role::CrdsFolder | Role::Keeper) => "it moves to crds/, which is not part of the release's manifest",
    };
    // A forced Secret comes back with the data that it is given.
    if step.new_role() == Some(Role::Manifest) && old.is("", "Secret") {
        return None;
    }
    let mut finding = Finding::error(CheckId::UpgradeDeletes, step.id.clone(), message).detail("because", because);

    let copy = successors.iter().find(|step| step.new_object().is_some_and(|new| has_same_data(old, new)));
    if let Some(copy) = copy {
        let text = format!("{} has the same data; anything added since is lost", copy.id.in_full());
        finding = finding.detail(SUCCESSOR, text);
    } else if !successors.is_empty() {
        finding = finding.detail(SUCCESSOR, some_of(successors.iter().map(|step| step.id.in_full()), 3));
    }
    if let Some(unless) = step.unless {
        finding = finding.detail("unless", unless);
    }
    if !loss.is_certain || copy.is_some() || step.unless.is_some() {
        finding.severity = Severity::Warning;
    }
    if !upgrade.before.is_live() {
        finding = finding.at(upgrade.old.locate(old, &["metadata", "name"]));
    }

    if step.new_role() == Some(Role::Manifest) {
        return Some(
            finding.help("undo the change or stop forcing it; otherwise back the data up, and restore it after"),
        );
    }
    if is_replaced_as_hook {
        return Some(
            finding
                .help("set a value that keeps it an ordinary object, or back it up and restore it after the upgrade"),
        );
    }
    Some(match installer.protection() {
        Some(annotation) if installer.runs_helm() => {
            let keep = upgrade.kubectl("annotate", &step.id, &format!("{annotation} --overwrite"));
            finding
                .detail(RUN, keep)
                .help("set the value that keeps rendering it, or mark it `keep` before the upgrade")
        }
        Some(annotation) => {
            let annotation = annotation.replacen('=', ": ", 1);
            let what = if Crd::new(old).is_some() { "its objects" } else { "its data" };
            finding
                .help(format!("keep the object, or annotate it `{annotation}` in an earlier commit, or back {what} up"))
        }
        None => finding.help("this happens if the controller prunes: keep the object, or back its data up first"),
    })
}

fn has_same_data(old: &Object, new: &Object) -> bool {
    let maps = ["data", "stringData"];
    old.is("", "Secret")
        && maps.iter().any(|map| old.value[map].entries().next().is_some())
        && maps.iter().all(|map| old.value[map] == new.value[map])
}
