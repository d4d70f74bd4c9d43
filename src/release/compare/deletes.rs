//! `upgrade-deletes`: something that holds data leaves the manifest, and nothing keeps it.

use super::upgrade::{Live, RUN, Upgrade, is_kept, runs_at};
use crate::crd::{Crd, RESOURCE_POLICY};
use crate::kube::{Lookup, Object, ObjectRef, is_builtin};
use crate::report::{CheckId, Finding, Severity};
use crate::text::some_of;

/// The label of the detail that says what may replace one object.
pub const SUCCESSOR: &str = "new";

pub fn check(upgrade: &Upgrade<'_>) -> Vec<Finding> {
    let leaving = upgrade.before.iter().filter(|(id, _)| !upgrade.after.contains_key(id));
    leaving.filter_map(|(id, old)| finding(upgrade, id, old)).collect()
}

fn finding(upgrade: &Upgrade<'_>, id: &ObjectRef, old: &Object) -> Option<Finding> {
    let (mut severity, what) = at_stake(old)?;
    let live = upgrade.live(old, id);
    let has_keep = match &live {
        Live::Absent => return None,
        Live::Present(live) => is_kept(live),
        Live::Unknown => is_kept(old),
    };
    let outside = upgrade.outside_manifest(upgrade.new, id);
    let is_replaced = outside.is_some_and(is_deleted_as_hook);
    if has_keep && !is_replaced {
        return None;
    }
    let because = match outside {
        Some(_) if is_replaced => "it becomes an upgrade hook, and Helm deletes a hook's old object even with `keep`",
        Some(hook) if hook.is_hook() => "it becomes a hook, which is not part of the release's manifest",
        Some(_) => "it moves to crds/, which is not part of the release's manifest",
        None => "the new release does not render it with these values",
    };
    let mut finding = Finding::error(CheckId::UpgradeDeletes, id.clone(), format!("the upgrade deletes {what}"))
        .detail("because", because);

    let entering = upgrade.after.iter().filter(|(new, _)| !upgrade.before.contains_key(new) && outside.is_none());
    let successors: Vec<(&ObjectRef, &&Object)> = entering.filter(|(_, new)| new.is(old.group(), old.kind())).collect();
    if let Some((copy, _)) = successors.iter().find(|(_, new)| has_same_data(old, new)) {
        severity = Severity::Warning;
        finding =
            finding.detail(SUCCESSOR, format!("{} has the same data; anything added since is lost", copy.in_full()));
    } else if !successors.is_empty() {
        finding = finding.detail(SUCCESSOR, some_of(successors.iter().map(|(id, _)| id.in_full()), 3));
    }
    // The last manifest came from a render that could ask the cluster, and ours did not.
    if upgrade.is_live() && upgrade.new.template_of(old).is_some_and(|text| text.contains("lookup \"")) {
        severity = Severity::Warning;
        finding = finding.detail("unless", "its template renders it again, once `lookup` can ask the cluster");
    }
    finding.severity = severity;
    if !upgrade.is_live() {
        finding = finding.at(upgrade.old.locate(old, &["metadata", "name"]));
    }
    Some(if is_replaced {
        finding.help("set a value that keeps it an ordinary object, or back it up and restore it after the upgrade")
    } else {
        let keep = upgrade.kubectl("annotate", id, &format!("{RESOURCE_POLICY}=keep --overwrite"));
        finding.detail(RUN, keep).help("set the value that keeps rendering it, or mark it `keep` before the upgrade")
    })
}

/// Whether deleting it loses something that no chart can bring back.
pub fn holds_data(object: &Object) -> bool {
    at_stake(object).is_some()
}

/// What is lost with an object; none for one that holds no data.
fn at_stake(object: &Object) -> Option<(Severity, &'static str)> {
    let has_claims = !object.spec()["volumeClaimTemplates"].items().is_empty();
    let deletes_claims = object.at(&["spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"]) == "Delete";
    let what = match object.kind() {
        _ if Crd::new(object).is_some() => "a CRD, with all its objects",
        _ if !is_builtin(object.group()) => "a custom resource, and its controller may delete what it manages",
        "PersistentVolumeClaim" => "a claim, and with it the volume's data unless the volume is set to Retain",
        "PersistentVolume" => "a volume, which no claim can then use",
        "Namespace" => "a namespace, with everything in it",
        "Secret" => "a Secret, with its data",
        "StatefulSet" if !has_claims => {
            return Some((Severity::Warning, "a StatefulSet that has no claims of its own"));
        }
        "StatefulSet" if deletes_claims => "a StatefulSet, and its retention policy deletes its claims",
        "StatefulSet" => "a StatefulSet. Its claims stay, but one of another name does not use them",
        _ => return None,
    };
    Some((Severity::Error, what))
}

/// Helm spares only a CRD.
fn is_deleted_as_hook(hook: &Object) -> bool {
    let deletes = ["before-hook-creation", "hook-succeeded"].iter().any(|policy| hook.has_delete_policy(policy));
    deletes && runs_at(hook, &["pre-upgrade", "post-upgrade"]) && Crd::new(hook).is_none()
}

fn has_same_data(old: &Object, new: &Object) -> bool {
    let maps = ["data", "stringData"];
    old.is("", "Secret")
        && maps.iter().any(|map| old.value[map].entries().next().is_some())
        && maps.iter().all(|map| old.value[map] == new.value[map])
}
