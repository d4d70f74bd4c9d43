//! `cr-unchecked`: custom resources whose CRD is not at hand, which must not look as if they had passed.

use std::collections::BTreeSet;

use crate::checks::{Installer, Release};
use crate::crd::Crd;
use crate::kube::{Object, is_builtin};
use crate::report::{CheckId, Finding};
use crate::text;

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    // Under an umbrella, `package-order` reports a kind that nothing defines.
    if !matches!(release.installer, Installer::Unknown) {
        return Vec::new();
    }
    let crds = Crd::among(release.objects).chain(Crd::among(release.existing));
    let defined: BTreeSet<_> = crds.map(|crd| (crd.resource_group(), crd.resource_kind())).collect();
    let is_unchecked =
        |object: &&Object| !is_builtin(object.group()) && !defined.contains(&(object.group(), object.kind()));
    let unchecked: Vec<&Object> = release.objects.iter().filter(is_unchecked).collect();
    let Some(first) = unchecked.first() else { return Vec::new() };
    let kinds: BTreeSet<&str> = unchecked.iter().map(|object| object.kind()).collect();
    let resources = text::count(unchecked.len(), "custom resource");
    let message = format!("{resources} went unchecked, for lack of the CRD of {}", text::some_of(kinds, 6));
    let finding = Finding::note(CheckId::CrUnchecked, first.id(), message);
    vec![finding.help("save the cluster's CRDs with `kubectl get crd -o yaml`, and give the file to --existing")]
}
