//! `upgrade-stale-crd`: the new release's own objects need more of a CRD than the cluster has when they are applied.

use std::collections::BTreeSet;

use super::upgrade::{Upgrade, is_in_manifest, runs_at};
use crate::checks::has_crd_upgrade_hook;
use crate::crd::keeper::Keepers;
use crate::crd::schema::{self, Cause, Violation};
use crate::crd::{Crd, Route};
use crate::deployment::CrdUpgrade;
use crate::kube::trail::steps;
use crate::kube::{Object, Place, is_builtin};
use crate::report::{CheckId, Finding, Severity};
use crate::text::some_of;

const ID: CheckId = CheckId::UpgradeStaleCrd;

pub fn check(upgrade: &Upgrade<'_>) -> Vec<Finding> {
    let crds: Vec<Crd<'_>> = upgrade.new.crds().collect();
    let is_applied = |object: &&Object| is_in_manifest(object) || runs_at(object, &["pre-upgrade", "post-upgrade"]);
    let resources = upgrade.new.objects.iter().filter(|object| !is_builtin(object.group())).filter(is_applied);
    let check_one = |resource: &Object| {
        // Of two copies, the template is the one that an upgrade applies.
        let copies = crds.iter().filter(|crd| crd.defines(resource));
        let crd = *copies.min_by_key(|crd| crd.origin.place == Place::CrdsFolder)?;
        finding(upgrade, crd, resource).filter(|_| crd.origin.place != Place::Plain)
    };
    resources.filter_map(check_one).collect()
}

fn finding(upgrade: &Upgrade<'_>, crd: Crd<'_>, resource: &Object) -> Option<Finding> {
    let (before, version) = (upgrade.crd_before(resource), resource.version());
    let wanted = crd.version_named(version).filter(|wanted| wanted["served"] == true)?;
    let served = before.and_then(|before| before.version_named(version)).filter(|it| it["served"] == true);
    let policy = upgrade.flux().filter(|_| crd.origin.place == Place::CrdsFolder).map(|flux| flux.crd_upgrade);
    match policy {
        Some(CrdUpgrade::Overwrites) => return None,
        Some(CrdUpgrade::CreatesMissing | CrdUpgrade::AsInstalled) if before.is_none() => return None,
        _ => {}
    }
    let id = upgrade.id(upgrade.new, resource);
    let mut finding = if let Some(served) = served {
        let unfit = unfit(served, wanted, resource);
        let first = unfit.first().filter(|_| !is_upgraded(upgrade, crd))?;
        let effect = match unfit.iter().any(Violation::is_refusal) {
            true => "the API server refuses the object",
            false => "Helm 4 fails, and Helm 3 lets the field be dropped",
        };
        let message = format!("the cluster keeps the old CRD, which does not take {}", fields(&unfit));
        Finding::error(ID, id, message).detail("so", effect).at(upgrade.new.locate(resource, &steps(&first.path)))
    } else {
        // Helm resolves every kind of the manifest before it runs a hook or applies anything.
        if !is_in_manifest(resource) && is_there_for_hook(upgrade, crd, resource) {
            return None;
        }
        let lacks = if before.is_some() { format!("version {version} of the CRD") } else { "the CRD".to_owned() };
        let message = format!("the upgrade stops with `no matches for kind \"{}\"`", resource.kind());
        Finding::error(ID, id, message)
            .detail("because", format!("the cluster lacks {lacks} when Helm looks for it"))
            .at(upgrade.new.locate(resource, &["apiVersion"]))
    };
    finding = finding.detail("needs", format!("{}, from {}", crd.id(), crd.origin.file));
    if policy == Some(CrdUpgrade::AsInstalled) {
        finding.severity = Severity::Warning;
        finding =
            finding.detail("unless", "the release was installed with server-side apply, the default from Flux 2.8");
    }
    Some(finding.help(match policy {
        Some(_) => {
            "set `spec.upgrade.crds: CreateReplace` in the HelmRelease, or run `crdpack apply` before the upgrade"
        }
        None => "run `crdpack apply` with the new chart before the upgrade",
    }))
}

/// Whether the new CRD is in place by the time that Helm applies the manifest's custom resources.
pub fn is_upgraded(upgrade: &Upgrade<'_>, crd: Crd<'_>) -> bool {
    match crd.route() {
        Route::Template | Route::Keeper => true,
        Route::Hook => runs_at(&crd, &["pre-upgrade"]),
        Route::CrdsFolder => {
            crd.origin.place == Place::Plain
                || upgrade.flux().is_some_and(|flux| flux.crd_upgrade == CrdUpgrade::Overwrites)
                || upgrade.new.chart.is_some_and(|chart| Keepers::of(chart, upgrade.new.values).manage(crd))
                || has_job_before(upgrade)
        }
    }
}

fn has_job_before(upgrade: &Upgrade<'_>) -> bool {
    let is_in_time = |object: &&Object| object.pod_template().is_none() || runs_at(object, &["pre-upgrade"]);
    has_crd_upgrade_hook(&upgrade.new.objects.iter().filter(is_in_time).cloned().collect::<Vec<_>>())
}

/// A hook's kind is resolved only when that hook runs.
fn is_there_for_hook(upgrade: &Upgrade<'_>, crd: Crd<'_>, hook: &Object) -> bool {
    match runs_at(hook, &["pre-upgrade"]) {
        true => runs_at(&crd, &["pre-upgrade"]) || has_job_before(upgrade),
        false => is_upgraded(upgrade, crd),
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
    let mut found = schema::validate_resource(old, &resource.value);
    found.retain(|violation| violation.cause != Cause::Unevaluated);
    if !found.is_empty() {
        let anyway = schema::validate_resource(new, &resource.value);
        found.retain(|old| !anyway.iter().any(|new| (&new.path, new.cause) == (&old.path, old.cause)));
    }
    found
}

fn without_indexes(path: &[String]) -> String {
    let step =
        |step: &String| if step.bytes().all(|it| it.is_ascii_digit()) { "[]".to_owned() } else { format!(".{step}") };
    match path.iter().map(step).collect::<String>().strip_prefix('.') {
        Some(path) => format!("`{path}`"),
        None => "the object".to_owned(),
    }
}
