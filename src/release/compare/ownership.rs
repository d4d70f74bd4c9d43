//! `upgrade-ownership`: an object enters the manifest, and the cluster has it already under no owner or another.

use super::upgrade::{Live, RUN, Upgrade, runs_at};
use crate::crd::{Crd, MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE};
use crate::kube::{Object, ObjectRef};
use crate::report::{CheckId, Finding, Severity};
use crate::text::word;

pub fn check(upgrade: &Upgrade<'_>) -> Vec<Finding> {
    if upgrade.flux().is_some_and(|flux| flux.takes_ownership_at_upgrade) {
        return Vec::new();
    }
    let entering = upgrade.after.iter().filter(|(id, _)| !upgrade.before.contains_key(id));
    entering.filter_map(|(id, new)| finding(upgrade, id, new)).collect()
}

/// Why the cluster has an object, and whether that is certain.
struct Leftover {
    because: String,
    severity: Severity,
    has_other_owner: bool,
}

fn finding(upgrade: &Upgrade<'_>, id: &ObjectRef, new: &Object) -> Option<Finding> {
    let given = || upgrade.new.existing.iter().find(|it| it.name() == id.name && upgrade.id(upgrade.new, it) == *id);
    let leftover = match upgrade.live(new, id) {
        Live::Absent => return None,
        Live::Present(live) => seen(upgrade, &live, "the cluster")?,
        Live::Unknown => match given() {
            Some(given) => seen(upgrade, given, &given.origin.file)?,
            None => predicted(upgrade, id)?,
        },
    };
    let message = "the upgrade stops with `invalid ownership metadata`: the cluster already has this object";
    let finding = Finding::new(leftover.severity, CheckId::UpgradeOwnership, id.clone(), message)
        .detail("because", leftover.because)
        .at(upgrade.new.locate(new, &["metadata", "name"]));
    if leftover.has_other_owner {
        return Some(
            finding.help("turn the object off in one of the two releases: an uninstall of either would delete it"),
        );
    }
    let (name, namespace) = (word(upgrade.new.name), word(upgrade.new.namespace));
    let owner = format!("{RELEASE_NAME}={name} {RELEASE_NAMESPACE}={namespace} --overwrite");
    let finding = finding
        .detail(RUN, upgrade.kubectl("label", id, &format!("{MANAGED_BY}=Helm --overwrite")))
        .detail(RUN, upgrade.kubectl("annotate", id, &owner));
    Some(finding.help(
        "give it to the release first, or upgrade once with --take-ownership, as Flux does by default. An uninstall \
         then deletes it",
    ))
}

fn seen(upgrade: &Upgrade<'_>, object: &Object, place: &str) -> Option<Leftover> {
    let named = object.annotation(RELEASE_NAME).zip(object.annotation(RELEASE_NAMESPACE));
    let other = named.filter(|owner| *owner != (upgrade.new.name, upgrade.new.namespace));
    let because = match other {
        Some((name, namespace)) => format!("in {place}, it belongs to the release {name} in {namespace}"),
        None => format!("in {place}, no Helm release owns it"),
    };
    (!upgrade.owns(object)).then_some(Leftover { because, severity: Severity::Error, has_other_owner: other.is_some() })
}

/// What the old release created, or needed, outside its manifest.
fn predicted(upgrade: &Upgrade<'_>, id: &ObjectRef) -> Option<Leftover> {
    let is_own_namespace = id.group.is_empty() && id.kind == "Namespace" && id.name == upgrade.old.namespace;
    let (severity, because) = match upgrade.outside_manifest(upgrade.old, id) {
        // `crd-moved` says it of a CRD.
        Some(old) if upgrade.owns(old) || Crd::new(old).is_some() => return None,
        Some(old) if !old.is_hook() => (Severity::Error, "the old release created it from crds/, with no owner"),
        Some(old) if old.has_delete_policy("hook-succeeded") => return None,
        Some(old) if !old.spec()["ttlSecondsAfterFinished"].is_null() => {
            (Severity::Warning, "it was a hook, which stays with no owner until its time to live has passed")
        }
        Some(old) if runs_at(old, &["pre-install", "post-install"]) => {
            (Severity::Error, "it was a hook, which stays behind with no owner")
        }
        Some(old) if runs_at(old, &["pre-delete", "post-delete"]) && old.hooks().count() == 1 => return None,
        Some(_) => (Severity::Warning, "it was a hook, which stays behind with no owner if it ever ran"),
        None if is_own_namespace => {
            (Severity::Error, "it is the release's namespace, which was made before the install")
        }
        None => return None,
    };
    Some(Leftover { because: because.to_owned(), severity, has_other_owner: false })
}
