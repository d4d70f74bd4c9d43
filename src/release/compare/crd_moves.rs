//! What the installer does to a CRD that comes, goes, or is installed from another place.

use crate::checks::Installer;
use crate::crd::diff::{self, Hits, SchemaChange};
use crate::crd::{Crd, RESOURCE_POLICY};
use crate::k8s::Place;
use crate::release::model::{Fate, Role, Step, Stop};
use crate::report::CheckId;

const ID: CheckId = CheckId::CrdMoved;
const ANNOTATE: &str = "annotate the live CRD `helm.sh/resource-policy: keep` before upgrading";
const APPLY: &str = "run `crdpack apply` with each upgrade from now on";
const NOT_UPGRADED: &str = "it stays in the cluster, but Helm no longer upgrades it";
const NEEDS_OWNER: &str = "Helm takes it over only if the live CRD carries the release's ownership metadata";
const OBJECTS_ARE_GONE: &str = "brings the CRD back, but not its objects";
const DELETED_ON_THE_WAY_BACK: &str = "Helm deletes it with all its objects, unless it is annotated `keep`";

pub fn change(step: &Step<'_>, installer: Installer<'_>) -> Option<SchemaChange<'static>> {
    let old = step.old_object().and_then(Crd::new);
    let new = step.new_object().and_then(Crd::new);
    match (old, new) {
        (None, Some(new)) => {
            let is_pruned = step.new_role() == Some(Role::Manifest) && installer.spares(&new).is_none();
            Some(diff::added(new).downgrade(match is_pruned {
                true => "deletes it, with all its objects",
                false => "it stays, with no controller for its objects",
            }))
        }
        (Some(old), None) => Some(removed(step, old, installer)),
        // A plain file does not say how it is installed.
        (Some(old), Some(new)) if old.origin.place == Place::Plain || new.origin.place == Place::Plain => None,
        (Some(old), Some(new)) => moved(step, old, new, installer),
        (None, None) => None,
    }
}

/// The effect on a CRD that the plan deletes, or that only the keeper saves.
fn deletion(step: &Step<'_>, installer: Installer<'_>) -> Option<String> {
    match step.fate {
        Fate::Delete | Fate::Recreate => Some(format!("{} deletes it with all its objects", installer.program)),
        Fate::Refuse(Stop::Keeper) => Some("the package's keeper stops the upgrade, which would delete it".to_owned()),
        _ => None,
    }
}

fn removed(step: &Step<'_>, old: Crd<'_>, installer: Installer<'_>) -> SchemaChange<'static> {
    let mut change = diff::removed(old);
    let Some(mut effect) = deletion(step, installer) else {
        return change
            .hits(Hits::OfKind)
            .effect("existing clusters keep it, but no controller handles its objects; new clusters do not get it")
            .downgrade("finds the CRD and its objects where they were");
    };
    if old.origin.place == Place::Plain && installer.runs_helm() {
        effect = "a tool that prunes deletes it with all its objects".to_owned();
    } else if installer.runs_helm() {
        change.help = "move its objects to whatever replaces them; to keep them, annotate the live CRD \
                       `helm.sh/resource-policy: keep` before upgrading";
    }
    change.effect(effect).downgrade(OBJECTS_ARE_GONE)
}

/// The chart no longer renders it, and a hook's pod installs it. `is_seen` says whether its new text is known.
pub fn moved_to_job(step: &Step<'_>, installer: Installer<'_>, is_seen: bool) -> SchemaChange<'static> {
    const WHAT: &str = "the CRD is now installed by a hook Job";
    if let Some(change) = leaves_manifest(step, installer, WHAT) {
        return change;
    }
    let change = if is_seen {
        SchemaChange::review(ID, WHAT, "check that the Job runs at each upgrade, and that it succeeds")
            .effect("only the Job changes it from now on")
    } else {
        SchemaChange::review(ID, WHAT, "compare the CRD files of upstream's two releases with `crdpack diff`")
            .effect("the chart does not show what the Job applies, so its schema was not compared")
    };
    change.downgrade("leaves the CRD as the Job made it")
}

fn leaves_manifest(step: &Step<'_>, installer: Installer<'_>, what: &str) -> Option<SchemaChange<'static>> {
    let effect = format!("it leaves the release's manifest, so {}", deletion(step, installer)?);
    let help =
        if installer.runs_helm() { ANNOTATE } else { "keep it an ordinary object, or back its objects up first" };
    Some(SchemaChange::breaking(ID, what, help).hits(Hits::Every).effect(effect).downgrade(OBJECTS_ARE_GONE))
}

fn moved(step: &Step<'_>, old: Crd<'_>, new: Crd<'_>, installer: Installer<'_>) -> Option<SchemaChange<'static>> {
    let roles = (step.old_role()?, step.new_role()?);
    let what = match roles {
        (Role::Manifest, Role::Manifest) if installer.spares(&old).is_some() && installer.spares(&new).is_none() => {
            let mark =
                if installer.runs_helm() { format!("`{RESOURCE_POLICY}: keep`") } else { "its protection".into() };
            let help = "set the value that keeps CRDs, if the chart has one";
            let change = SchemaChange::review(CheckId::CrdUnprotected, format!("the CRD loses {mark}"), help);
            return Some(change.effect("removing the release now deletes it, with all its objects"));
        }
        (Role::Manifest | Role::Hook, Role::Keeper | Role::CrdsFolder) => "the CRD moves from templates/ to crds/",
        (Role::Keeper | Role::CrdsFolder, Role::Manifest | Role::Hook) => "the CRD moves from crds/ to templates/",
        (Role::Keeper, Role::CrdsFolder) => {
            "the CRD moves from the package's crds/ to one that the keeper does not cover"
        }
        (Role::Manifest, Role::Hook) => "the CRD becomes a hook",
        (Role::Hook, Role::Manifest) => "the CRD is no longer a hook",
        _ => return None,
    };
    if let Some(change) = leaves_manifest(step, installer, what) {
        return Some(change);
    }
    Some(match (roles.1, &step.fate) {
        (Role::Keeper, _) => SchemaChange::safe(ID, what)
            .effect("the package's keeper template goes on upgrading it")
            .downgrade("gives it the old annotations again; without `keep`, an uninstall then deletes it"),
        (_, Fate::Refuse(_)) => {
            let help = "upgrade with --take-ownership, or give the live CRD the release's ownership metadata first";
            SchemaChange::breaking(ID, what, help)
                .effect("`helm upgrade` fails, as the live CRD does not belong to the release")
                .downgrade(DELETED_ON_THE_WAY_BACK)
        }
        (Role::CrdsFolder, _) => SchemaChange::review(ID, what, APPLY).effect(NOT_UPGRADED).downgrade(NEEDS_OWNER),
        (Role::Hook, _) => {
            SchemaChange::review(ID, what, "check that the hook runs at each upgrade, and that it succeeds")
                .effect("it stays in the cluster, and only the hook changes it from now on")
                .downgrade(NEEDS_OWNER)
        }
        (Role::Manifest, _) => {
            SchemaChange::review(ID, what, "check that an uninstall or a failed upgrade cannot delete it")
                .downgrade(DELETED_ON_THE_WAY_BACK)
        }
    })
}
