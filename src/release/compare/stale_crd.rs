//! `upgrade-stale-crd`: the upgrade does not deliver a CRD, or not before the release's own objects need it.

use std::collections::BTreeSet;

use super::upgrade::Upgrade;
use crate::crd::schema::{self, Violation};
use crate::crd::{Crd, diff};
use crate::gitops::declared::CrdUpgrade;
use crate::k8s::trail::{steps, without_indexes};
use crate::k8s::{Object, Place, is_builtin};
use crate::release::model::{Fate, Role, Step, Why};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::some_of;

const ID: CheckId = CheckId::UpgradeStaleCrd;

pub fn check(upgrade: &Upgrade<'_>) -> Vec<Finding> {
    // Any other installer applies CRDs first, wherever the chart has them.
    if !upgrade.new.installer.runs_helm() {
        return Vec::new();
    }
    let crds: Vec<(&Step<'_>, Crd<'_>)> =
        upgrade.steps.iter().filter_map(|step| Some((step, Crd::new(step.new_object()?)?))).collect();
    let mut findings = Vec::new();
    let mut needed = BTreeSet::new();
    for step in &upgrade.steps {
        let Some((role, resource)) = step.new.filter(|(_, object)| !is_builtin(object.group())) else { continue };
        let is_applied = role == Role::Manifest || upgrade.new.installer.runs_hook_at_upgrade(resource);
        if let Some((of_crd, crd)) = crds.iter().find(|(_, crd)| crd.defines(resource))
            && is_applied
            && crd.origin.place != Place::Plain
            && let Some(finding) = too_late(upgrade, step, of_crd, *crd)
        {
            findings.push(finding);
            needed.insert(crd.name());
        }
    }
    if !upgrade.new.has_crd_upgrade_hook() {
        let others = crds.iter().filter(|(_, crd)| !needed.contains(crd.name()));
        findings.extend(others.filter_map(|(step, crd)| undelivered(upgrade, step, *crd)));
    }
    findings
}

/// A CRD that is new or changed, and that the cluster does not get.
fn undelivered(upgrade: &Upgrade<'_>, step: &Step<'_>, new: Crd<'_>) -> Option<Finding> {
    let Fate::Leave(Why::NotApplied) = step.fate else { return None };
    let message = match step.old_object().and_then(Crd::new) {
        Some(old) if diff::summarise(old, new).is_none_or(|summary| summary.only_prose) => return None,
        Some(_) => "this CRD changes, but the upgrade leaves the cluster's as it is",
        None => "this CRD is new, but the upgrade does not create it",
    };
    let because = match step.new_role() {
        Some(Role::Hook) => "it is a hook that no upgrade runs",
        _ => "it is in crds/, and nothing upgrades it from there",
    };
    let mut finding = Finding::warning(ID, step.id.clone(), message).detail("because", because);
    if let Some(unless) = step.unless {
        finding = finding.detail("unless", unless);
    }
    Some(finding.help(remedy(upgrade, step)).at(upgrade.new.locate(&new, &["metadata", "name"])))
}

fn remedy(upgrade: &Upgrade<'_>, of_crd: &Step<'_>) -> &'static str {
    if upgrade.new.installer.is_flux() && of_crd.new_role() != Some(Role::Hook) {
        "set `spec.upgrade.crds: CreateReplace` in the HelmRelease, or run `crdpack apply` before the upgrade"
    } else {
        "run `crdpack apply` with the new chart before the upgrade"
    }
}

/// A custom resource that is applied before the CRD that it needs.
fn too_late(upgrade: &Upgrade<'_>, step: &Step<'_>, of_crd: &Step<'_>, crd: Crd<'_>) -> Option<Finding> {
    let (role, resource) = step.new?;
    let before = upgrade.before.crd_of(resource, upgrade.new.existing);
    let version = resource.version();
    let wanted = crd.version_named(version).filter(|wanted| wanted["served"] == true)?;
    let served = before.and_then(|before| before.version_named(version)).filter(|it| it["served"] == true);
    let installer = upgrade.new.installer;
    if installer.writes_first(crd, before.is_none()) {
        return None;
    }
    let id = step.id.clone();
    let mut finding = if let Some(served) = served {
        let unfit = unfit(served, wanted, resource);
        let first = unfit.first()?;
        if upgrade.new.upgrades(crd) {
            return None;
        }
        let effect = match unfit.iter().any(Violation::is_refusal) {
            true => "the API server refuses the object",
            false => "Helm 4 fails, and Helm 3 lets the field be dropped",
        };
        let message = format!("the cluster keeps the old CRD, which does not take {}", fields(&unfit));
        Finding::error(ID, id, message).detail("so", effect).at(upgrade.new.locate(resource, &steps(&first.path)))
    } else {
        // Helm resolves every kind of the manifest before it runs a hook or applies anything.
        if role == Role::Hook && is_there_for_hook(upgrade, crd, resource) {
            return None;
        }
        let lacks = if before.is_some() { format!("version {version} of the CRD") } else { "the CRD".to_owned() };
        let message = format!("the upgrade stops with `no matches for kind \"{}\"`", resource.kind());
        Finding::error(ID, id, message)
            .detail("because", format!("the cluster lacks {lacks} when Helm looks for it"))
            .at(upgrade.new.locate(resource, &["apiVersion"]))
    };
    finding = finding.detail("needs", format!("{}, from {}", crd.id(), crd.origin.file));
    if crd.origin.place == Place::CrdsFolder && installer.crds_folder == CrdUpgrade::AsInstalled {
        finding.severity = Severity::Warning;
        finding =
            finding.detail("unless", "the release was installed with server-side apply, the default from Flux 2.8");
    }
    Some(finding.help(remedy(upgrade, of_crd)))
}

/// A hook's kind is resolved only when that hook runs.
fn is_there_for_hook(upgrade: &Upgrade<'_>, crd: Crd<'_>, hook: &Object) -> bool {
    let runs_first = |object: &Object| object.hooks().any(|event| event == "pre-upgrade");
    if runs_first(hook) {
        runs_first(&crd) || upgrade.new.has_crd_job(&["pre-upgrade"])
    } else {
        upgrade.new.upgrades(crd)
    }
}

/// The fields of a resource that only the new CRD takes, as text. None if there are none.
pub fn needs_new_schema(old: Crd<'_>, new: Crd<'_>, resource: &Object) -> Option<String> {
    let unfit = unfit(old.version_named(resource.version())?, new.version_named(resource.version())?, resource);
    (!unfit.is_empty()).then(|| fields(&unfit))
}

fn fields(violations: &[Violation]) -> String {
    some_of(violations.iter().map(|violation| without_indexes(&violation.path)).collect::<BTreeSet<_>>(), 3)
}

/// What the old version's schema has against a resource, and the new one's does not.
fn unfit(old: &serde_json::Value, new: &serde_json::Value, resource: &Object) -> Vec<Violation> {
    if old["schema"].is_null() || old["schema"] == new["schema"] {
        return Vec::new();
    }
    schema::beyond(schema::validate_resource(old, &resource.value), || schema::validate_resource(new, &resource.value))
}
