//! `crd-race`: a custom resource that the installer needs before its CRD exists.

use crate::checks::install_order::InstallPhase;
use crate::checks::{Installer, Release};
use crate::crd::Crd;
use crate::gitops::argocd::{sync_phase, sync_wave};
use crate::k8s::{Index, Object, Place};
use crate::release::model::{Program, Role};
use crate::report::{CheckId, Finding};

const ID: CheckId = CheckId::CrdRace;

pub fn check<'a>(release: &Release<'a>) -> Vec<Finding> {
    let kind = |crd: Crd<'a>| ((crd.resource_group(), crd.resource_kind()), crd);
    let is_in_folder = |crd: &Crd<'_>| release.installer.role_of(crd) == Role::CrdsFolder;
    let in_folder: Index<_, _> = release.crds().filter(is_in_folder).map(kind).collect();
    let existing: Index<_, _> = Crd::among(release.existing).map(kind).collect();
    let is_there_first = |resource: &Object| {
        let kind = (resource.group(), resource.kind());
        let mut served = existing.get(&kind).iter().flat_map(|crd| crd.served_versions());
        !in_folder.get(&kind).is_empty() || served.any(|version| version == resource.version())
    };
    let by_kind: Index<_, _> = release.objects.iter().map(|object| ((object.group(), object.kind()), object)).collect();
    let race = |crd: Crd<'a>| {
        let resources = by_kind.get(&kind(crd).0).iter().copied().filter(|it| Crd::new(it).is_none());
        let early: Vec<&Object> = resources
            .filter(|resource| comes_too_early(release.installer, resource, &crd) && !is_there_first(resource))
            .collect();
        early.first().map(|first| finding(release, crd, first, &early))
    };
    release.crds().filter_map(race).collect()
}

fn finding(release: &Release<'_>, crd: Crd<'_>, first: &Object, early: &[&Object]) -> Finding {
    let kind = crd.resource_kind();
    let finding = match crd.origin.place {
        _ if release.installer.program == Program::ArgoCd => Finding::error(
            ID,
            first.id(),
            format!("the first sync fails: this object is applied before the {kind} CRD"),
        )
        .help("give the object a later sync wave or hook than its CRD, or install the CRD from another Application"),
        Place::Plain => Finding::note(ID, first.id(), format!("the {kind} CRD has to be installed before this object"))
            .help("verify the chart itself, which shows whether the CRD is in crds/; with kubectl, apply it first"),
        _ => Finding::error(ID, first.id(), format!("the first install fails with `no matches for kind \"{kind}\"`"))
            .help("install the CRD from crds/: `crdpack init` moves it there and keeps it upgraded"),
    };
    let when = match release.installer.program {
        Program::ArgoCd => "which comes later in the sync",
        _ if crd.is_hook() => "a hook that runs too late",
        _ => "installed with it",
    };
    finding
        .detail("needs", format!("{}, {when}", crd.id()))
        .at(release.locate(first, &["kind"]))
        .at(release.locate(&crd, &["metadata", "name"]))
        .also(early.iter().skip(1).map(|resource| resource.id()), 3)
}

fn comes_too_early(installer: Installer<'_>, resource: &Object, crd: &Object) -> bool {
    if installer.program == Program::ArgoCd {
        // Within one wave, CRDs go first.
        let turn = |object: &Object| Some((sync_phase(object)?, sync_wave(object)));
        return turn(resource).is_some_and(|turn_of_resource| Some(turn_of_resource) < turn(crd));
    }
    if !installer.runs_helm() {
        return false;
    }
    match InstallPhase::of(resource) {
        // Helm resolves every kind of the manifest before it runs any hook.
        InstallPhase::Manifest => true,
        InstallPhase::NotAtInstall => false,
        hook => hook <= InstallPhase::of(crd),
    }
}
