//! `crd-race`: a custom resource that Helm needs before its CRD exists.

use crate::checks::Release;
use crate::crd::Crd;
use crate::kube::{Object, Place};
use crate::report::{CheckId, Finding};
use crate::text;

const ID: CheckId = CheckId::CrdRace;

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let is_there_first = |resource: &Object| {
        let mut in_folder = release.crds().filter(|crd| crd.origin.place == Place::CrdsFolder);
        let mut existing = Crd::among(release.existing).filter(|crd| crd.defines(resource));
        in_folder.any(|crd| crd.defines(resource))
            || existing.any(|crd| crd.served_versions().any(|version| version == resource.version()))
    };
    let others: Vec<&Object> = release.objects.iter().filter(|object| Crd::new(object).is_none()).collect();
    let race = |crd: Crd<'_>| {
        let resources = others.iter().copied().filter(|resource| crd.defines(resource));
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

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Step<'a> {
    PreInstall { weight: i64, name: &'a str },
    Manifest,
    PostInstall { weight: i64, name: &'a str },
    NotAtInstall,
}

fn step(object: &Object) -> Step<'_> {
    let weight = object.annotation("helm.sh/hook-weight").and_then(|weight| weight.parse().ok()).unwrap_or(0);
    let runs_at = |event| object.hooks().any(|hook| hook == event);
    if runs_at("pre-install") {
        Step::PreInstall { weight, name: object.name() }
    } else if runs_at("post-install") {
        Step::PostInstall { weight, name: object.name() }
    } else if object.is_hook() {
        Step::NotAtInstall
    } else {
        Step::Manifest
    }
}

fn comes_too_early(resource: &Object, crd: &Object) -> bool {
    match step(resource) {
        // Helm resolves every kind of the manifest before it runs any hook.
        Step::Manifest => true,
        Step::NotAtInstall => false,
        hook => hook <= step(crd),
    }
}
