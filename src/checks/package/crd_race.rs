//! `crd-race`: a custom resource that Helm needs before its CRD exists.

use crate::checks::Release;
use crate::checks::install_order::Step;
use crate::crd::Crd;
use crate::kube::{Index, Object, Place};
use crate::report::{CheckId, Finding};
use crate::text;

const ID: CheckId = CheckId::CrdRace;

pub fn check<'a>(release: &Release<'a>) -> Vec<Finding> {
    let kind = |crd: Crd<'a>| ((crd.resource_group(), crd.resource_kind()), crd);
    let in_folder: Index<_, _> = release.crds().filter(|crd| crd.origin.place == Place::CrdsFolder).map(kind).collect();
    let existing: Index<_, _> = Crd::among(release.existing).map(kind).collect();
    let is_there_first = |resource: &Object| {
        let kind = (resource.group(), resource.kind());
        let mut served = existing.get(&kind).iter().flat_map(|crd| crd.served_versions());
        !in_folder.get(&kind).is_empty() || served.any(|version| version == resource.version())
    };
    let by_kind: Index<_, _> = release.objects.iter().map(|object| ((object.group(), object.kind()), object)).collect();
    let race = |crd: Crd<'a>| {
        let resources = by_kind.get(&kind(crd).0).iter().copied().filter(|it| Crd::new(it).is_none());
        let early: Vec<&Object> =
            resources.filter(|resource| comes_too_early(resource, &crd) && !is_there_first(resource)).collect();
        early.first().map(|first| finding(release, crd, first, &early))
    };
    release.crds().filter_map(race).collect()
}

fn finding(release: &Release<'_>, crd: Crd<'_>, first: &Object, early: &[&Object]) -> Finding {
    let kind = crd.resource_kind();
    let finding = match crd.origin.place {
        Place::Plain => Finding::note(ID, first.id(), format!("the {kind} CRD has to be installed before this object"))
            .help("verify the chart itself, which shows whether the CRD is in crds/; with kubectl, apply it first"),
        _ => Finding::error(ID, first.id(), format!("the first install fails with `no matches for kind \"{kind}\"`"))
            .help("install the CRD from crds/: `crdpack init` moves it there and keeps it upgraded"),
    };
    let when = if crd.is_hook() { "a hook that runs too late" } else { "installed with it" };
    let mut finding = finding
        .detail("needs", format!("{}, {when}", crd.id()))
        .at(release.locate(first, &["kind"]))
        .at(release.locate(&crd, &["metadata", "name"]));
    if early.len() > 1 {
        finding = finding.detail("also", text::some_of(early.iter().skip(1).map(|resource| resource.id()), 3));
    }
    finding
}

fn comes_too_early(resource: &Object, crd: &Object) -> bool {
    match Step::of(resource) {
        // Helm resolves every kind of the manifest before it runs any hook.
        Step::Manifest => true,
        Step::NotAtInstall => false,
        hook => hook <= Step::of(crd),
    }
}
