//! `upgrade-ownership`: an object enters the manifest, and the cluster has it already under no owner or another.

use super::upgrade::{RUN, Upgrade};
use crate::crd::{self, MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE};
use crate::release::model::{Fate, Leftover, Program, Role, Step, Stop, Why};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::word;

const ID: CheckId = CheckId::UpgradeOwnership;
const TAKE_THE_CRD: &str =
    "pass --take-ownership to Helm once, with --force-conflicts on Helm 4; Flux does both by default";

pub fn check(upgrade: &Upgrade<'_>) -> Vec<Finding> {
    upgrade.steps.iter().filter_map(|step| finding(upgrade, step)).collect()
}

fn finding(upgrade: &Upgrade<'_>, step: &Step<'_>) -> Option<Finding> {
    let (role, new) = step.new?;
    let finding = match &step.fate {
        // `crd-moved` reports these.
        Fate::Refuse(Stop::Unowned(_)) if step.id.kind == crd::KIND && role == Role::Manifest && step.old.is_some() => {
            return None;
        }
        Fate::Refuse(Stop::Unowned(leftover)) => stopped(upgrade, step, leftover),
        Fate::Leave(Why::Unchanged)
            if role == Role::Keeper
                && step.old_role() == Some(Role::CrdsFolder)
                && !upgrade.new.installer.takes_ownership =>
        {
            let message =
                "no release owns this CRD, so the first `helm upgrade` that changes it needs --take-ownership";
            Finding::note(ID, step.id.clone(), message).help(TAKE_THE_CRD)
        }
        _ => return None,
    };
    Some(finding.at(upgrade.new.locate(new, &["metadata", "name"])))
}

fn stopped(upgrade: &Upgrade<'_>, step: &Step<'_>, leftover: &Leftover) -> Finding {
    // Only plain Helm asks for the flag to adopt a package's CRD, and nobody has said that it is the installer.
    let may_be_adopted = step.new_role() == Some(Role::Keeper) && upgrade.new.installer.program == Program::Unknown;
    let is_certain = leftover.is_certain && step.unless.is_none() && !may_be_adopted;
    let severity = if is_certain { Severity::Error } else { Severity::Warning };
    let message = "the upgrade stops with `invalid ownership metadata`: the cluster already has this object";
    let mut finding = Finding::new(severity, ID, step.id.clone(), message).detail("because", &leftover.because);
    if let Some(unless) = step.unless {
        finding = finding.detail("unless", unless);
    }
    if leftover.has_other_owner {
        return finding.help("turn the object off in one of the two releases: an uninstall of either would delete it");
    }
    if step.new_role() == Some(Role::Keeper) {
        return finding.help(TAKE_THE_CRD);
    }
    let name = word(upgrade.new.name);
    let namespace = word(upgrade.new.namespace);
    let owner = format!("{RELEASE_NAME}={name} {RELEASE_NAMESPACE}={namespace} --overwrite");
    finding
        .detail(RUN, upgrade.kubectl("label", &step.id, &format!("{MANAGED_BY}=Helm --overwrite")))
        .detail(RUN, upgrade.kubectl("annotate", &step.id, &owner))
        .help(
            "give it to the release first, or upgrade once with --take-ownership, as Flux does by default. An \
             uninstall then deletes it",
        )
}
