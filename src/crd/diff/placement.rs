//! What Helm does to a CRD that comes, goes, or is installed from another place.

use super::change::{Change, Hits};
use crate::crd::{Crd, DIGEST, RESOURCE_POLICY, Route};
use crate::kube::Place;
use crate::report::CheckId;

const ANNOTATE: &str = "annotate the live CRD `helm.sh/resource-policy: keep` before upgrading";

/// Whether Helm deletes it once a release no longer renders it.
fn goes_with_release(crd: Crd) -> bool {
    crd.route() == Route::Template && !crd.is_kept()
}

pub fn added(crd: Crd) -> Change<'static> {
    Change::safe(CheckId::CrdAdded, format!("the CRD is new, for the kind {}", crd.resource_kind())).downgrade(
        match goes_with_release(crd) {
            true => "Helm deletes it, with all its objects",
            false => "it stays, with no controller for its objects",
        },
    )
}

pub fn removed(crd: Crd) -> Change<'static> {
    let help = "move its objects to whatever replaces them; to keep them, annotate the live CRD \
                `helm.sh/resource-policy: keep` before upgrading";
    let change = Change::breaking(
        CheckId::CrdRemoved,
        format!("the CRD is removed, and the kind {} with it", crd.resource_kind()),
        help,
    )
    .hits(Hits::Every);
    match crd.origin.place {
        _ if goes_with_release(crd) => change
            .effect("`helm upgrade` deletes it, with all its objects")
            .downgrade("brings the CRD back, but not its objects"),
        Place::Plain => change
            .effect("a tool that prunes deletes it, with all its objects")
            .downgrade("brings the CRD back, but not objects that were deleted with it"),
        _ => change
            .effect("existing clusters keep it, but no controller handles its objects; new clusters do not get it")
            .downgrade("finds the CRD and its objects where they were"),
    }
}

/// The chart no longer renders it, and a hook's pod installs it. `is_seen` says whether its new text is known.
pub fn moved_to_job(old: Crd, is_seen: bool) -> Change<'static> {
    const WHAT: &str = "the CRD is now installed by a hook Job";
    if goes_with_release(old) {
        return Change::breaking(CheckId::CrdMoved, WHAT, ANNOTATE)
            .hits(Hits::Every)
            .effect("it leaves the release's manifest, so `helm upgrade` deletes it with all its objects")
            .downgrade("brings the CRD back, but not its objects");
    }
    let (effect, help) = match is_seen {
        true => {
            ("only the Job changes it from now on", "check that the Job runs at each upgrade, and that it succeeds")
        }
        false => (
            "the chart does not show what the Job applies, so its schema was not compared",
            "compare the CRD files of upstream's two releases with `crdpack diff`",
        ),
    };
    Change::review(CheckId::CrdMoved, WHAT, help).effect(effect).downgrade("leaves the CRD as the Job made it")
}

pub fn compare(old: Crd, new: Crd) -> Option<Change<'static>> {
    const CHECK: CheckId = CheckId::CrdMoved;
    const TO_FOLDER: &str = "the CRD moves from templates/ to crds/";
    const TO_TEMPLATES: &str = "the CRD moves from crds/ to templates/";
    const TO_HOOK: &str = "the CRD becomes a hook";
    const TAKE_OWNERSHIP: &str =
        "upgrade with --take-ownership, or give the live CRD the release's ownership metadata first";
    const NOT_OWNED: &str = "`helm upgrade` fails, as the live CRD does not belong to the release";
    const APPLY: &str = "run `crdpack apply` with each upgrade from now on";
    const NOT_UPGRADED: &str = "it stays in the cluster, but Helm no longer upgrades it";
    const NEEDS_OWNER: &str = "Helm takes it over only if the live CRD carries the release's ownership metadata";
    let has_keeper = |crd: Crd| crd.annotation(DIGEST).is_some() && crd.owner().is_some();
    Some(match (old.origin.place, new.origin.place) {
        (Place::Template, Place::CrdsFolder) if has_keeper(new) => Change::safe(CHECK, TO_FOLDER)
            .effect("the package's keeper template goes on upgrading it")
            .downgrade("gives it the old annotations again; without `keep`, an uninstall then deletes it"),
        (Place::Template, Place::CrdsFolder) if goes_with_release(old) => Change::breaking(CHECK, TO_FOLDER, ANNOTATE)
            .hits(Hits::Every)
            .effect("`helm upgrade` reports success, and deletes it with all its objects")
            .downgrade("brings the CRD back, but not its objects"),
        (Place::Template, Place::CrdsFolder) => {
            Change::review(CHECK, TO_FOLDER, APPLY).effect(NOT_UPGRADED).downgrade(NEEDS_OWNER)
        }
        (Place::CrdsFolder, Place::Template) if old.owner().is_some() || new.is_hook() => {
            Change::review(CHECK, TO_TEMPLATES, "check that an uninstall or a failed upgrade cannot delete it")
                .downgrade("Helm deletes it with all its objects, unless it is annotated `keep`")
        }
        (Place::CrdsFolder, Place::Template) => Change::breaking(CHECK, TO_TEMPLATES, TAKE_OWNERSHIP)
            .effect(NOT_OWNED)
            .downgrade("Helm deletes it with all its objects, unless it is annotated `keep`"),
        (Place::CrdsFolder, Place::CrdsFolder) if has_keeper(old) && !has_keeper(new) => {
            let what = "the CRD moves from the package's crds/ to one that the keeper does not cover";
            Change::review(CHECK, what, APPLY).effect(NOT_UPGRADED)
        }
        (Place::Template, Place::Template) if new.is_hook() && goes_with_release(old) => {
            Change::breaking(CHECK, TO_HOOK, ANNOTATE)
                .hits(Hits::Every)
                .effect("it leaves the release's manifest, so `helm upgrade` deletes it with all its objects")
                .downgrade("brings the CRD back, but not its objects")
        }
        (Place::Template, Place::Template) if new.is_hook() && !old.is_hook() => {
            Change::review(CHECK, TO_HOOK, "check that the hook runs at each upgrade, and that it succeeds")
                .effect("it stays in the cluster, and only the hook changes it from now on")
                .downgrade(NEEDS_OWNER)
        }
        (Place::Template, Place::Template) if old.is_hook() && !new.is_hook() && old.owner().is_none() => {
            Change::breaking(CHECK, "the CRD is no longer a hook", TAKE_OWNERSHIP)
                .effect(NOT_OWNED)
                .downgrade("Helm deletes it with all its objects, unless it is annotated `keep`")
        }
        (Place::Template, Place::Template) if old.is_kept() && goes_with_release(new) => {
            let what = format!("the CRD loses `{RESOURCE_POLICY}: keep`");
            Change::review(CheckId::CrdUnprotected, what, "set the value that keeps CRDs, if the chart has one")
                .effect("`helm uninstall` now deletes it, with all its objects")
        }
        _ => return None,
    })
}
