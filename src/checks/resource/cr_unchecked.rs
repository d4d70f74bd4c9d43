//! `cr-unchecked`: custom resources whose CRD is not at hand, which must not look as if they had passed.

use std::collections::BTreeSet;

use crate::checks::Release;
use crate::crd::Crd;
use crate::k8s::{Object, is_builtin};
use crate::report::{CheckId, Finding};
use crate::util::text;

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    // Under an umbrella, `package-order` reports a kind that nothing defines.
    if release.installer.declared.is_some() {
        return Vec::new();
    }
    let unchecked = without_crd(release.objects, release.existing);
    let Some(first) = unchecked.first() else { return Vec::new() };
    let kinds: BTreeSet<&str> = unchecked.iter().map(|object| object.kind()).collect();
    let resources = text::count(unchecked.len(), "custom resource");
    let message = format!("{resources} went unchecked, for lack of the CRD of {}", text::some_of(kinds, 6));
    let finding = Finding::note(CheckId::CrUnchecked, first.id(), message);
    vec![finding.help(match Crd::among(release.existing).next() {
        None => "run `kubectl get crd -o yaml > crds.yaml`, and then `crdpack verify --existing crds.yaml`",
        Some(_) => {
            "the existing objects have no such CRD either: if the cluster lacks it, install it before this release"
        }
    })]
}

/// The custom resources among `objects` whose CRD is in neither list.
pub fn without_crd<'a>(objects: &'a [Object], existing: &[Object]) -> Vec<&'a Object> {
    let crds = Crd::among(objects).chain(Crd::among(existing));
    let defined: BTreeSet<_> = crds.map(|crd| (crd.resource_group(), crd.resource_kind())).collect();
    let is_undefined = |it: &&Object| !is_builtin(it.group()) && !defined.contains(&(it.group(), it.kind()));
    objects.iter().filter(is_undefined).collect()
}
