//! `package-duplicate`: a package that the umbrella enables twice, or two that claim the same things.

use std::collections::BTreeSet;

use super::{Umbrella, UmbrellaPackage};
use crate::gitops::declared::Controller;
use crate::k8s::{ObjectRef, Scopes};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text;

const ID: CheckId = CheckId::PackageDuplicate;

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
            let (subject, twin) = if later.is_selected { (later, earlier) } else { (earlier, later) };
            let finding = clash(subject, twin, theirs & &owned[index])?;
            let finding = finding.detail("as", describe(subject)).detail("and as", describe(twin));
            Some(subject.owns(finding).at(twin.deployment.location()))
        });
        findings.min_by_key(|finding| finding.severity)
    };
    umbrella.packages.iter().enumerate().filter_map(repeats).collect()
}

/// One chart may well be installed twice, as gateways are, so long as the releases keep out of each other's way.
fn clash(subject: &UmbrellaPackage<'_>, twin: &UmbrellaPackage<'_>, shared: BTreeSet<ObjectRef>) -> Option<Finding> {
    let (one, other) = (subject.deployment, twin.deployment);
    let id = one.object.id();
    let twice = |severity, evidence: &str| {
        let help = format!(
            "turn off the one that is not deployed yet: {} uninstalls a deployed one, shared objects too",
            one.controller
        );
        Some(Finding::new(severity, ID, id.clone(), format!("this package is enabled twice: {evidence}")).help(help))
    };
    let are_two_charts = subject.inventory.zip(twin.inventory).is_some_and(|(one, other)| one.chart != other.chart);
    let are_flux = one.controller == Controller::Flux && other.controller == Controller::Flux;
    let share_namespace = one.namespace == other.namespace;
    let share_name = are_flux
        && one.release_name == other.release_name
        && (share_namespace || one.storage_namespace == other.storage_namespace);
    if one.is_beside(other) {
        // Of an Application's sources the last wins, on purpose.
        None
    } else if id == other.object.id() {
        twice(Severity::Error, &format!("the umbrella renders its {} twice", id.kind))
    } else if !subject.shares_cluster_with(twin) {
        None
    } else if share_name && are_two_charts {
        let help =
            "give the one that is not deployed yet another `releaseName`; Flux uninstalls a release to rename it";
        Some(Finding::error(ID, id, format!("this package and {} claim one release name", twin.name)).help(help))
    } else if share_name {
        twice(Severity::Error, "two HelmReleases claim one release name")
    } else if !shared.is_empty() && are_two_charts {
        Some(owned_by_both(subject, twin, shared))
    } else if !shared.is_empty() {
        twice(Severity::Error, &format!("two releases of it would own {}", text::some_of(shared, 3)))
    } else if are_flux && share_namespace && one.key().name == other.key().name {
        twice(Severity::Warning, "two HelmReleases of this name install into one namespace")
    } else {
        None
    }
}

fn owned_by_both(subject: &UmbrellaPackage<'_>, twin: &UmbrellaPackage<'_>, shared: BTreeSet<ObjectRef>) -> Finding {
    let both = [subject.deployment, twin.deployment];
    let strict = both.into_iter().find(|it| !it.takes_ownership_at_install || !it.takes_ownership_at_upgrade);
    let severity = if strict.is_some() { Severity::Error } else { Severity::Warning };
    let effect = match strict.map(|it| it.controller) {
        None => "each upgrade takes it from the other, and an uninstall can delete it",
        Some(Controller::Flux) => "the one with `disableTakeOwnership` fails once the other has it",
        Some(Controller::ArgoCd) => "the one with `FailOnSharedResource` fails once the other has it",
        Some(Controller::Helm | Controller::Kustomize) => "Helm refuses one release once the other has it",
    };
    let message = format!("this package and {} would both own {}", twin.name, text::some_of(shared, 3));
    Finding::new(severity, ID, subject.deployment.object.id(), message)
        .detail("effect", effect)
        .help("leave each object to one package, or give the two different names")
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
