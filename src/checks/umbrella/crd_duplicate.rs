//! `crd-duplicate`: a CRD that more than one package installs.

use std::collections::BTreeMap;

use super::Umbrella;
use super::inventory::InstalledCrd;
use crate::checks::Installer;
use crate::crd;
use crate::report::{CheckId, Finding, Location, Severity};
use crate::util::text;

const ID: CheckId = CheckId::CrdDuplicate;

/// A CRD, and the package that installs it; none for the umbrella itself.
type Copy<'a> = (Option<&'a str>, &'a InstalledCrd);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum CrdClash {
    Templated,
    Differing,
    Agreeing,
    /// Argo CD applies its copy at every sync, wherever the chart has it.
    Synced,
}

pub fn check(umbrella: &Umbrella<'_>) -> Vec<Finding> {
    let own = umbrella.own.crds.iter().map(|crd| (None, (None, crd)));
    let packaged = umbrella.packages.iter().flat_map(|package| {
        let crds = package.inventory.iter().flat_map(|inventory| &inventory.crds);
        crds.map(|crd| (package.deployment.remote_cluster, (Some(package.name), crd)))
    });
    let is_synced = |name: &Option<&str>| {
        umbrella.packages.iter().any(|it| Some(it.name) == *name && !Installer::of_package(it.deployment).runs_helm())
    };
    let mut by_name: BTreeMap<_, Vec<Copy<'_>>> = BTreeMap::new();
    for (cluster, copy) in own.chain(packaged) {
        let copies = by_name.entry((cluster, &copy.1.name)).or_default();
        // Two copies in one package are that package's own finding.
        if copies.iter().all(|(installer, _)| *installer != copy.0) {
            copies.push(copy);
        }
    }
    // One remedy serves all the CRDs that the same packages share.
    let mut by_cause: BTreeMap<_, Vec<Vec<Copy<'_>>>> = BTreeMap::new();
    for copies in by_name.into_values().filter(|copies| copies.len() > 1) {
        let installers: Vec<_> = copies.iter().map(|(installer, _)| *installer).collect();
        let clash = if installers.iter().any(is_synced) { CrdClash::Synced } else { clash(&copies) };
        by_cause.entry((installers, clash)).or_default().push(copies);
    }
    by_cause.iter().filter_map(|((_, clash), crds)| finding(clash, crds)).collect()
}

fn clash(copies: &[Copy<'_>]) -> CrdClash {
    if copies.iter().any(|(_, crd)| crd.file_digest.is_none()) {
        CrdClash::Templated
    } else if copies.array_windows().any(|[(_, one), (_, next)]| one.file_digest != next.file_digest) {
        CrdClash::Differing
    } else {
        CrdClash::Agreeing
    }
}

fn finding(clash: &CrdClash, crds: &[Vec<Copy<'_>>]) -> Option<Finding> {
    let copies = crds.first()?;
    let (last_installer, crd) = copies.last()?;
    let (severity, outcome) = match clash {
        CrdClash::Templated => (Severity::Error, "and a release that templates a CRD must be its only owner"),
        CrdClash::Differing => {
            (Severity::Error, "in differing copies, so the order of their installs picks the schema")
        }
        CrdClash::Synced => (Severity::Warning, "and each sync puts its own copy in place of the other's"),
        CrdClash::Agreeing => (Severity::Warning, "in copies that agree only until one package is updated"),
    };
    let installers = text::some_of(copies.iter().map(|(installer, _)| installer.unwrap_or("the umbrella")), 4);
    let what = if crds.len() == 1 { "this CRD".to_owned() } else { format!("the same {} CRDs", crds.len()) };
    // Helm deletes a templated CRD that a value turns off.
    let first = match clash {
        CrdClash::Templated => "annotate the live CRDs `helm.sh/resource-policy: keep`, then ",
        CrdClash::Differing | CrdClash::Agreeing | CrdClash::Synced => "",
    };
    let skip = match clash {
        CrdClash::Synced => "for crds/, with `skipCrds: true`",
        _ => "for a crds/ that no keeper upgrades, with both `install.crds: Skip` and `upgrade.crds: Skip`",
    };
    let mut finding = Finding::new(severity, ID, crd::id(&crd.name), format!("{installers} install {what}, {outcome}"))
        .help(format!(
            "leave the CRDs to one package, and let the others depend on it: {first}turn theirs off with the chart's \
             own value, with `crds.exclude` in a package's kptfile, or, {skip}"
        ));
    if crds.len() > 1 {
        let names = crds.iter().filter_map(|copies| Some(&copies.first()?.1.name));
        finding = finding.detail("CRDs", text::some_of(names, 4));
    }
    finding.package = last_installer.map(str::to_owned);
    Some(copies.iter().rev().take(4).fold(finding, |finding, (_, crd)| finding.at(Location::file(&crd.file))))
}
