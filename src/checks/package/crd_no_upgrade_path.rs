//! `crd-no-upgrade-path`: CRDs in `crds/` that nothing will ever upgrade.

use std::collections::{BTreeMap, BTreeSet};

use crate::checks::{Installer, Release};
use crate::crd::keeper::Keepers;
use crate::crd::{self, Crd};
use crate::kube::rbac::{Rbac, Request};
use crate::kube::{Lookup, Object, Place};
use crate::report::Finding;
use crate::text;

const ID: &str = "crd-no-upgrade-path";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Cause<'a> {
    NoKeeper,
    /// It is in upstream's own `crds/`, where the keeper can only notice that it is stale.
    OnlyWatched,
    /// The keeper upgrades only what this release owns, and a first install gives the CRD to the release it names.
    StampedFor(&'a str, &'a str),
}

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    if release.installer == (Installer::Flux { upgrades_crds: true }) || has_crd_upgrade_hook(release.objects) {
        return Vec::new();
    }
    let templated: BTreeSet<&str> =
        release.crds().filter(|crd| crd.origin.place == Place::Template).map(Crd::name).collect();
    let keepers = release.chart.map(|chart| Keepers::of(chart, release.values));
    let mut stale: BTreeMap<Cause<'_>, Vec<Crd<'_>>> = BTreeMap::new();
    for crd in release.crds().filter(|crd| crd.origin.place == Place::CrdsFolder && !templated.contains(crd.name())) {
        let kept = keepers.as_ref().is_some_and(|keepers| keepers.manage(crd));
        let cause = match crd.owner() {
            Some(owner) if kept && owner == (release.name, release.namespace) => continue,
            Some((name, namespace)) if kept => Cause::StampedFor(name, namespace),
            _ if keepers.as_ref().is_some_and(|keepers| !kept && keepers.watch(crd)) => Cause::OnlyWatched,
            _ => Cause::NoKeeper,
        };
        stale.entry(cause).or_default().push(crd);
    }
    stale.iter().filter_map(|(cause, crds)| finding(release, cause, crds)).collect()
}

fn finding(release: &Release<'_>, cause: &Cause<'_>, crds: &[Crd<'_>]) -> Option<Finding> {
    let first = crds.first()?;
    let mut seen = BTreeSet::new();
    let names: Vec<&str> = crds.iter().map(|crd| crd.name()).filter(|name| seen.insert(*name)).collect();
    let message = format!("`helm upgrade` will never upgrade {} in crds/", text::count(names.len(), "CRD"));
    let finding = Finding::warning(ID, first.id(), message)
        .detail("CRDs", text::some_of(names, 4))
        .at(release.locate(first, &["metadata", "name"]));
    let (name, namespace) = (release.name, release.namespace);
    Some(match cause {
        Cause::NoKeeper => finding.help(
            "run `crdpack apply` before each upgrade, or let a crdpack package's keeper upgrade them; \
             under Flux, set `upgrade.crds: CreateReplace`",
        ),
        Cause::OnlyWatched => finding.detail("keeper", "stops an upgrade that would leave one of them old").help(
            "run `crdpack apply` before each upgrade, or use `layout: fork`, in which the keeper upgrades them; \
             under Flux, set `upgrade.crds: CreateReplace`",
        ),
        Cause::StampedFor(other, its_namespace) => finding
            .detail("owner", format!("release {other} in {its_namespace}, not {name} in {namespace}"))
            .help(format!(
                "run `crdpack apply --name {name} -n {namespace}` once, or set `release` in kptfile and sync; \
                 under Flux, set `upgrade.crds: CreateReplace`"
            )),
    })
}

/// Whether a pod runs at each upgrade with the right to change CRDs, which is how charts upgrade their own `crds/`.
pub fn has_crd_upgrade_hook(objects: &[Object]) -> bool {
    let runs_at_upgrade = |object: &&Object| object.hooks().any(|hook| matches!(hook, "pre-upgrade" | "post-upgrade"));
    let change = Request::to(&["patch", "update"], crd::GROUP, "customresourcedefinitions");
    let mut pods = objects.iter().filter(runs_at_upgrade).filter(|hook| hook.pod_template().is_some());
    pods.any(|pod| {
        // A pod that names no namespace is in the release's, which the subjects of its bindings spell out.
        let subjects = objects.iter().flat_map(|object| object.at(&["subjects"]).items());
        let namespaces: BTreeSet<&str> = subjects.map(|subject| subject["namespace"].text()).collect();
        namespaces.into_iter().any(|namespace| Rbac::new(objects, namespace).of_workload(pod).allows(change))
    })
}
