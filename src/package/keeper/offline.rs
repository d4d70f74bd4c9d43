//! Reads a render that had no cluster, where the keeper renders a CRD only if `crds/` lacks it or differs.

use std::collections::BTreeSet;

use super::{Keepers, TEMPLATE};
use crate::crd::{self, Crd};
use crate::k8s::{Object, Place};
use crate::util::value::set_at;

/// Part of the keeper's message when values turn off a CRD that `crds/` has.
pub const STOPS_OVER_VALUES: &str = "set crdpack.templateCrds=true";
/// Marks such a CRD, in memory only.
const TURNED_OFF: &str = "crdpack.dev/turned-off";

/// Whether `crds/` has this CRD, though the release's values turn it off.
pub fn is_turned_off(crd: Crd<'_>) -> bool {
    crd.annotation(TURNED_OFF).is_some()
}

/// Whether the release's CRD differs from its file in `crds/`, so that the keeper replaces that at once.
pub fn is_rendered_offline(crd: Crd<'_>) -> bool {
    crd.origin.place == Place::CrdsFolder && crd.annotation(crd::CHART_STAMP).is_some()
}

/// Gives each CRD once: the keeper's, in the place of its file in `crds/`.
/// `rendering_all` are the keepers that were asked for every CRD, so that one which they left out is turned off.
pub fn merge_copies(objects: &mut Vec<Object>, rendering_all: Option<&Keepers<'_>>) {
    let is_in_folder = |object: &&Object| object.origin.place == Place::CrdsFolder;
    let in_folder: BTreeSet<String> =
        Crd::among(objects.iter().filter(is_in_folder)).map(|crd| crd.name().to_owned()).collect();
    let is_second = |object: &mut Object| {
        object.origin.file.ends_with(TEMPLATE) && Crd::new(object).is_some_and(|crd| in_folder.contains(crd.name()))
    };
    let rendered: Vec<Object> = objects.extract_if(.., is_second).collect();

    for object in objects.iter_mut() {
        let Some(copy) = Crd::new(object).filter(|crd| is_in_folder(&crd.object())) else { continue };
        let Some(digest) = copy.annotation(crd::DIGEST) else { continue };
        let is_keepers = |keepers: &Keepers<'_>| {
            keepers.find(copy).is_some_and(|keeper| keeper.data.copies.contains_key(copy.name()))
        };
        match Crd::among(&rendered).find(|crd| crd.name() == copy.name()) {
            Some(crd) if crd.annotation(crd::DIGEST) != Some(digest) => *object = in_place_of(copy, crd),
            None if rendering_all.is_some_and(is_keepers) => {
                set_at(std::sync::Arc::make_mut(&mut object.value), &["metadata", "annotations", TURNED_OFF], "".into())
            }
            _ => {}
        }
    }
}

/// Helm creates the copy first, so the CRD starts with the copy's owner.
fn in_place_of(copy: Crd<'_>, rendered: Crd<'_>) -> Object {
    let mut value = (*rendered.value).clone();
    for (map, key) in
        [("annotations", crd::RELEASE_NAME), ("annotations", crd::RELEASE_NAMESPACE), ("labels", crd::MANAGED_BY)]
    {
        set_at(&mut value, &["metadata", map, key], copy.at(&["metadata", map, key]).clone());
    }
    Object::new(value, copy.origin.clone())
}
