//! `package-order`: `dependsOn` that can never be met, and a CRD that is not there when a package needs it.

use std::collections::BTreeMap;

use super::inventory::CustomResource;
use super::{Umbrella, UmbrellaPackage};
use crate::crd::Crd;
use crate::gitops::declared::{Controller, Dependencies, Key};
use crate::gitops::{argocd, flux};
use crate::k8s::Object;
use crate::report::{CheckId, Finding, Location};
use crate::util::text;

const ID: CheckId = CheckId::PackageOrder;

pub fn check(umbrella: &Umbrella<'_>) -> Vec<Finding> {
    let graph = Dependencies::new(umbrella.packages.iter().map(|package| package.deployment));
    let mut findings = Vec::new();
    for (index, package) in umbrella.packages.iter().enumerate().filter(|(_, package)| package.is_selected) {
        let found = (package
            .deployment
            .depends_on
            .iter()
            .copied()
            .filter_map(|target| missing_target(umbrella, package, target)))
        .chain(cycle(umbrella, &graph, index))
        .chain(needed_crds(umbrella, &graph, index))
        .chain(absent_crds(umbrella, package));
        findings.extend(found.map(|finding| package.owns(finding)));
    }
    findings
}

fn missing_target(umbrella: &Umbrella<'_>, package: &UmbrellaPackage<'_>, target: Key<'_>) -> Option<Finding> {
    let known = || umbrella.releases.iter().copied().filter(|key| *key != package.deployment.key());
    if target == package.deployment.key() || known().any(|key| key == target) {
        return None;
    }
    let near = text::nearest(target.name, known().map(|key| key.name));
    let help = match known().find(|key| Some(key.name) == near) {
        Some(Key { name, namespace }) => format!("did you mean `{{name: {name}, namespace: {namespace}}}`?"),
        None => "enable that package, or remove the entry; if the cluster has it, pass it with --existing".to_owned(),
    };
    if !umbrella.is_whole_cluster {
        let message = format!("this release waits for {target}, which is not in what was read of the repository");
        return Some(Finding::warning(ID, package.deployment.object.id(), message).help(help));
    }
    let message = format!("this release waits forever for {target}, which the umbrella does not render");
    Some(Finding::error(ID, package.deployment.object.id(), message).help(help))
}

/// Reported once, for the first package on it.
fn cycle(umbrella: &Umbrella<'_>, graph: &Dependencies, index: usize) -> Option<Finding> {
    let (packages, round) = (&umbrella.packages, graph.cycle_through(index)?);
    let is_reported = |other: &usize| *other < index && packages[*other].is_selected;
    let names: Vec<&str> = round.iter().chain([&index]).map(|other| packages[*other].name).collect();
    (!round.iter().any(is_reported)).then(|| {
        Finding::error(
            ID,
            packages[index].deployment.object.id(),
            "`dependsOn` forms a cycle, so none of its releases installs",
        )
        .detail("cycle", names.join(" -> "))
        .help("remove one of these dependencies")
    })
}

/// One finding for each package that is missing from `dependsOn`.
fn needed_crds(umbrella: &Umbrella<'_>, graph: &Dependencies, index: usize) -> Vec<Finding> {
    let package = &umbrella.packages[index];
    let mut earlier = graph.all_of(index);
    earlier.extend(
        (0..umbrella.packages.len()).filter(|it| umbrella.packages[*it].deployment.is_beside(package.deployment)),
    );
    let mut needs: Vec<(usize, &CustomResource)> = Vec::new();
    for resource in package.inventory.iter().flat_map(|inventory| &inventory.resources) {
        let providers = || providers(umbrella, resource).filter(|(_, other)| other.shares_cluster_with(package));
        if !providers().any(|(provider, _)| earlier.contains(&provider)) {
            needs.extend(providers().next().map(|(provider, _)| (provider, resource)));
        }
    }
    needs.sort_by_key(|(provider, _)| *provider);
    let finding = |needs: &[(usize, &CustomResource)]| {
        let (at, CustomResource { id, file }) = *needs.first()?;
        let kind = &id.kind;
        let (provider, Key { name, namespace }) = (umbrella.packages[at].name, umbrella.packages[at].deployment.key());
        let finding = if graph.all_of(at).contains(&index) {
            Finding::error(
                ID,
                id.clone(),
                format!("the {kind} CRD comes from {provider}, which waits for this package"),
            )
            .help("move the resource to a later package, or the CRD to an earlier one")
        } else {
            Finding::warning(
                ID,
                id.clone(),
                format!("the {kind} CRD comes from {provider}, which this package does not wait for"),
            )
            .help(match (package.deployment.controller, umbrella.packages[at].deployment.controller) {
                (Controller::Flux, Controller::Flux) => {
                    format!("add `{{name: {name}, namespace: {namespace}}}` to the `dependsOn` of {}", package.name)
                }
                (Controller::Helm | Controller::Kustomize, _) => {
                    format!("install {provider} first; in a helmfile, add `{namespace}/{name}` to `needs`")
                }
                _ => format!(
                    "give {} a higher `{}` than {provider}, under one parent Application",
                    package.name,
                    argocd::SYNC_WAVE
                ),
            })
        };
        let kinds = text::some_of(needs.iter().map(|(_, resource)| &resource.id.kind), 6);
        Some(finding.detail("needs", kinds).at(Location::file(file)))
    };
    needs.chunk_by(|(one, _), (next, _)| one == next).filter_map(finding).collect()
}

/// One finding for each package that has such CRDs turned off, and one for those that no package has.
fn absent_crds(umbrella: &Umbrella<'_>, package: &UmbrellaPackage<'_>) -> Vec<Finding> {
    let beside = umbrella.packages.iter().filter(|other| other.shares_cluster_with(package));
    // A package that was not rendered may install any CRD.
    let Some(beside) = beside.map(|other| Some((other, other.inventory?))).collect::<Option<Vec<_>>>() else {
        return Vec::new();
    };
    let is_absent = |resource: &&CustomResource| {
        !belongs_to_a_controller(resource)
            && !is_there_first(umbrella, resource)
            && !beside.iter().any(|(other, _)| installs_crd_of(other, resource))
    };
    let mut by_holder: BTreeMap<Option<&str>, Vec<&CustomResource>> = BTreeMap::new();
    for resource in package.inventory.iter().flat_map(|inventory| &inventory.resources).filter(is_absent) {
        let holder = beside.iter().find(|(_, inventory)| inventory.has_file_for(resource));
        by_holder.entry(holder.map(|(other, _)| other.name)).or_default().push(resource);
    }
    let finding = |(holder, needs): (Option<&str>, Vec<&CustomResource>)| {
        const OR_EXISTING: &str = "if the cluster has the CRD, pass it with --existing";
        let CustomResource { id, file } = needs.first()?;
        let kind = &id.kind;
        let finding = match holder {
            Some(holder) => Finding::warning(
                ID,
                id.clone(),
                format!("the {kind} CRD is in {holder}, which does not install it"),
            )
            .help(format!(
                "turn on the CRDs in the values of {holder}, or remove its `crds: Skip` or `skipCrds`; {OR_EXISTING}"
            )),
            // An operator or a Job may create it.
            None => Finding::note(ID, id.clone(), format!("no package installs the {kind} CRD"))
                .help(format!("enable the package that has it; {OR_EXISTING}")),
        };
        Some(finding.detail("needs", text::some_of(needs.iter().map(|it| &it.id.kind), 6)).at(Location::file(file)))
    };
    by_holder.into_iter().filter_map(finding).collect()
}

/// The controller is there already, even where a package keeps it up to date.
pub(super) fn belongs_to_a_controller(CustomResource { id, .. }: &CustomResource) -> bool {
    id.group.ends_with(flux::GROUP_ENDING)
        || id.group == "fluxcd.controlplane.io"
        || (id.group == argocd::GROUP && matches!(id.kind.as_str(), "Application" | "ApplicationSet" | "AppProject"))
}

pub fn missing_kustomization(waiting: &Object, target: Key<'_>) -> Finding {
    Finding::warning(ID, waiting.id(), format!("this Kustomization waits for {target}, which is not in the umbrella"))
        .help("correct the entry of `dependsOn`; if the cluster has it, pass it with --existing")
        .at(Location::file(&waiting.origin.file))
}

pub fn kustomization_cycle(first: &Object, others: &[&str]) -> Finding {
    let mut names = [&[first.name()], others, &[first.name()]].concat();
    names.dedup();
    Finding::error(ID, first.id(), "this Kustomization waits for itself, so it is never applied")
        .detail("cycle", names.join(" -> "))
        .help("remove one of these dependencies")
        .at(Location::file(&first.origin.file))
}

/// The packages that install the resource's CRD, unless it is there before all of them.
pub(super) fn providers<'u>(
    umbrella: &'u Umbrella<'_>,
    resource: &'u CustomResource,
) -> impl Iterator<Item = (usize, &'u UmbrellaPackage<'u>)> {
    let is_there = is_there_first(umbrella, resource);
    umbrella.packages.iter().enumerate().filter(move |(_, package)| !is_there && installs_crd_of(package, resource))
}

/// At its first install: with `install.crds: Skip`, a CRD in `crds/` comes only with a later upgrade.
fn installs_crd_of(package: &UmbrellaPackage<'_>, resource: &CustomResource) -> bool {
    let crd = package.inventory.and_then(|inventory| inventory.definition_of(resource));
    crd.is_some_and(|crd| crd.file_digest.is_none() || package.deployment.installs_crds)
}

/// Whether the umbrella itself, or the cluster, has the resource's CRD.
fn is_there_first(umbrella: &Umbrella<'_>, resource: &CustomResource) -> bool {
    Crd::among(umbrella.cluster)
        .any(|crd| crd.resource_group() == resource.id.group && crd.resource_kind() == resource.id.kind)
}
