//! `package-duplicate`: a package that the umbrella enables twice, or two that claim the same things.

use std::collections::BTreeSet;

use super::{Umbrella, UmbrellaPackage};
use crate::gitops::declared::Controller;
use crate::k8s::{ObjectRef, Scopes};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text;

const ID: CheckId = CheckId::PackageDuplicate;

/// How two HelmReleases get in each other's way.
enum PackageClash {
    HelmRelease,
    ReleaseName,
    Objects(String),
    NameInNamespace,
}

pub fn check(umbrella: &Umbrella<'_>) -> Vec<Finding> {
    let mut scopes = Scopes::of(umbrella.cluster);
    umbrella.packages.iter().filter_map(|package| package.inventory).for_each(|it| scopes.extend(&it.scopes));
    let owned = |package: &UmbrellaPackage<'_>| -> BTreeSet<ObjectRef> {
        let written = package.inventory.iter().flat_map(|inventory| &inventory.owned);
        written.map(|id| scopes.place(id.clone(), package.deployment.namespace)).collect()
    };
    let owned: Vec<_> = umbrella.packages.iter().map(owned).collect();
    let repeats = |(index, later): (usize, &UmbrellaPackage<'_>)| {
        let earlier = umbrella.packages[..index]
            .iter()
            .zip(&owned)
            .filter(|(earlier, _)| earlier.is_selected || later.is_selected);
        let findings = earlier.filter_map(|(earlier, theirs)| {
            Some(finding(earlier, later, clash(earlier, later, theirs & &owned[index])?))
        });
        findings.min_by_key(|finding| finding.severity)
    };
    umbrella.packages.iter().enumerate().filter_map(repeats).collect()
}

/// One chart may well be installed twice, as gateways are, so long as the releases keep out of each other's way.
fn clash(
    earlier: &UmbrellaPackage<'_>,
    later: &UmbrellaPackage<'_>,
    shared: BTreeSet<ObjectRef>,
) -> Option<PackageClash> {
    let (one, other) = (earlier.deployment, later.deployment);
    let is_beside = one.namespace == other.namespace;
    if one.is_beside(other) {
        // Of an Application's sources the last wins, on purpose.
        None
    } else if one.object.id() == other.object.id() {
        Some(PackageClash::HelmRelease)
    } else if !earlier.shares_cluster_with(later) {
        None
    } else if one.controller != Controller::Flux || other.controller != Controller::Flux {
        (!shared.is_empty()).then(|| PackageClash::Objects(text::some_of(shared, 3)))
    } else if one.release_name == other.release_name && (is_beside || one.storage_namespace == other.storage_namespace)
    {
        Some(PackageClash::ReleaseName)
    } else if !shared.is_empty() {
        Some(PackageClash::Objects(text::some_of(shared, 3)))
    } else {
        (is_beside && one.key().name == other.key().name).then_some(PackageClash::NameInNamespace)
    }
}

fn finding(earlier: &UmbrellaPackage<'_>, later: &UmbrellaPackage<'_>, clash: PackageClash) -> Finding {
    let (subject, twin) = if later.is_selected { (later, earlier) } else { (earlier, later) };
    let are_two_charts = earlier.inventory.zip(later.inventory).is_some_and(|(one, other)| one.chart != other.chart);
    let id = subject.deployment.object.id();
    let controller = subject.deployment.controller;
    let twice = |severity, evidence: &str| {
        Finding::new(severity, ID, id.clone(), format!("this package is enabled twice: {evidence}")).help(format!(
            "turn off the one that is not deployed yet: {controller} uninstalls a deployed one, shared objects too"
        ))
    };
    let finding = match clash {
        PackageClash::HelmRelease => twice(Severity::Error, &format!("the umbrella renders its {} twice", id.kind)),
        PackageClash::ReleaseName if are_two_charts => {
            Finding::error(ID, id.clone(), format!("this package and {} claim one release name", twin.name)).help(
                "give the one that is not deployed yet another `releaseName`; Flux uninstalls a release to rename it",
            )
        }
        PackageClash::ReleaseName => twice(Severity::Error, "two HelmReleases claim one release name"),
        PackageClash::Objects(shared) if are_two_charts => {
            let strict = [subject.deployment, twin.deployment]
                .into_iter()
                .find(|it| !it.takes_ownership_at_install || !it.takes_ownership_at_upgrade);
            let severity = if strict.is_some() { Severity::Error } else { Severity::Warning };
            let effect = match strict.map(|it| it.controller) {
                None => "each upgrade takes it from the other, and an uninstall can delete it",
                Some(Controller::Flux) => "the one with `disableTakeOwnership` fails once the other has it",
                Some(Controller::ArgoCd { .. }) => "the one with `FailOnSharedResource` fails once the other has it",
                Some(Controller::Helm | Controller::Kustomize) => "Helm refuses one release once the other has it",
            };
            Finding::new(severity, ID, id.clone(), format!("this package and {} would both own {shared}", twin.name))
                .detail("effect", effect)
                .help("leave each object to one package, or give the two different names")
        }
        PackageClash::Objects(shared) => twice(Severity::Error, &format!("two releases of it would own {shared}")),
        PackageClash::NameInNamespace => {
            twice(Severity::Warning, "two HelmReleases of this name install into one namespace")
        }
    };
    subject
        .owns(finding.detail("as", describe(subject)).detail("and as", describe(twin)))
        .at(twin.deployment.location())
}

fn describe(UmbrellaPackage { deployment: release, .. }: &UmbrellaPackage<'_>) -> String {
    format!(
        "{} {}, the release {} in {}",
        release.object.kind(),
        release.key(),
        release.release_name,
        release.namespace
    )
}
