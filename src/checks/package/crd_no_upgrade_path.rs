//! `crd-no-upgrade-path`: CRDs in `crds/` that an upgrade leaves old, or stops over.

use std::collections::{BTreeMap, BTreeSet};

use crate::checks::Release;
use crate::crd::Crd;
use crate::gitops::declared::CrdUpgrade;
use crate::k8s::{Object, Place};
use crate::package::keeper::{self, Keepers};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text;
use crate::util::value::nested;
use crate::yaml;

const ID: CheckId = CheckId::CrdNoUpgradePath;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hindrance<'a> {
    NoKeeper,
    /// A package leaves it as upstream has it, because clusters share its API.
    Shared,
    /// The keeper upgrades it, once Helm may take it from the release that it is stamped for.
    NotOwned(Stamp<'a>),
    /// The same, and this release's CRD differs from the file, so the install itself has to take it.
    Replaced(Stamp<'a>),
}

/// A release's name and namespace.
type Stamp<'a> = (&'a str, &'a str);

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    by_cause(release).iter().filter_map(|(cause, crds)| finding(release, *cause, crds)).collect()
}

/// Whether a finding's remedy is `upgrade.crds: CreateReplace`.
pub fn advises_create_replace(release: &Release<'_>) -> bool {
    by_cause(release).keys().any(|cause| *cause == Hindrance::NoKeeper) && other_in_crds_folder(release).is_none()
}

fn by_cause<'a>(release: &Release<'a>) -> BTreeMap<Hindrance<'a>, Vec<Crd<'a>>> {
    let installer = release.installer;
    if !installer.runs_helm() {
        return BTreeMap::new();
    }
    let has_hook = release.has_crd_upgrade_hook();
    let templated: BTreeSet<&str> =
        release.crds().filter(|crd| crd.origin.place == Place::Template).map(Crd::name).collect();
    let keepers = release.chart.map(|chart| Keepers::of(chart, release.values));
    let mut found: BTreeMap<Hindrance<'_>, Vec<Crd<'_>>> = BTreeMap::new();
    for crd in release.crds().filter(|crd| crd.origin.place == Place::CrdsFolder && !templated.contains(crd.name())) {
        let Some(cause) = cause(release, keepers.as_ref(), crd) else { continue };
        let is_solved = match cause {
            Hindrance::NoKeeper | Hindrance::Shared => installer.crds_folder == CrdUpgrade::Overwrites || has_hook,
            Hindrance::NotOwned(_) | Hindrance::Replaced(_) => installer.takes_ownership,
        };
        if !is_solved {
            found.entry(cause).or_default().push(crd);
        }
    }
    // One flag is the remedy for both, so say only when it is needed first.
    if found.keys().any(|cause| matches!(cause, Hindrance::Replaced(_))) {
        found.retain(|cause, _| !matches!(cause, Hindrance::NotOwned(_)));
    }
    found
}

fn cause<'a>(release: &Release<'a>, keepers: Option<&Keepers<'_>>, crd: Crd<'a>) -> Option<Hindrance<'a>> {
    let Some(keepers) = keepers else { return Some(Hindrance::NoKeeper) };
    if keeper::is_turned_off(crd) {
        return None;
    }
    if !keepers.manage(crd) {
        return Some(if crd.is_shared_api() && keepers.own().is_some() {
            Hindrance::Shared
        } else {
            Hindrance::NoKeeper
        });
    }
    let stamp = crd.named_release().unwrap_or_default();
    if stamp == (release.name, release.namespace) {
        None
    } else if keeper::is_rendered_offline(crd) {
        Some(Hindrance::Replaced(stamp))
    } else {
        Some(Hindrance::NotOwned(stamp))
    }
}

fn finding(release: &Release<'_>, cause: Hindrance<'_>, crds: &[Crd<'_>]) -> Option<Finding> {
    let first = crds.first()?;
    let mut seen = BTreeSet::new();
    let names: Vec<&str> = crds.iter().map(|crd| crd.name()).filter(|name| seen.insert(*name)).collect();
    let what = format!("{} in crds/", text::count(names.len(), "CRD"));
    let (severity, message, help) = verdict(release, cause, &what);
    let mut finding = Finding::new(severity, ID, first.id(), message).detail("CRDs", text::some_of(names, 4));
    match cause {
        Hindrance::NotOwned((name, namespace)) | Hindrance::Replaced((name, namespace)) if !name.is_empty() => {
            let owner = format!("release {name} in {namespace}, not {} in {}", release.name, release.namespace);
            finding = finding.detail("owner", owner);
        }
        Hindrance::NoKeeper if release.installer.crds_folder == CrdUpgrade::AsInstalled => {
            let unless = "the release was installed with server-side apply, the default from Flux 2.8";
            finding = finding.detail("unless", unless);
        }
        _ => {}
    }
    finding = finding.help(help).at(release.locate(first, &["metadata", "name"]));
    if let Some(declared) = release.installer.declared {
        finding = finding.at(declared.deployment.location());
    }
    Some(finding)
}

const SHARED: &str = "clusters share this API, so upgrade it where you install it; or, for this package to own it, \
    list its CRDs in kptfile's `crds.include` and run `crdpack sync`";
const BY_HAND: &str = "run `crdpack apply` before each upgrade, or let a crdpack package's keeper upgrade them";

fn verdict(release: &Release<'_>, cause: Hindrance<'_>, what: &str) -> (Severity, String, String) {
    let is_flux = release.installer.is_flux();
    let never = format!("{} will never upgrade {what}", if is_flux { "Flux" } else { "`helm upgrade`" });
    let once = "pass it once, on Helm 4 with --force-conflicts; Flux does so by itself";
    let spare = "To spare new installs that step, set `release` in kptfile to this release's name and namespace, and \
                 run `crdpack sync`";
    let when_changed = format!("the first `helm upgrade` that changes one of {what} needs --take-ownership");
    match cause {
        Hindrance::NoKeeper => (Severity::Warning, never, help_without_keeper(release)),
        Hindrance::Shared => (Severity::Note, never, SHARED.to_owned()),
        _ if is_flux => (
            Severity::Error,
            format!("a Flux upgrade will fail over the ownership of {what}"),
            format!("remove `spec.upgrade.disableTakeOwnership` from {}", helm_release(release)),
        ),
        Hindrance::NotOwned(("", _)) => (Severity::Note, when_changed, once.to_owned()),
        Hindrance::NotOwned(_) => (Severity::Note, when_changed, format!("{once}. {spare}")),
        Hindrance::Replaced(_) => (
            Severity::Note,
            format!("`helm install` needs --take-ownership, to fit {what} to this release"),
            format!("{once}. {spare}"),
        ),
    }
}

fn help_without_keeper(release: &Release<'_>) -> String {
    match (release.installer.is_flux(), other_in_crds_folder(release)) {
        (true, None) => create_replace(release),
        (true, Some(other)) => format!("{BY_HAND}. Flux cannot safely replace crds/ while it holds {}", other.id()),
        (false, None) => format!("{BY_HAND}; under Flux, set `upgrade.crds: CreateReplace`"),
        (false, Some(_)) => BY_HAND.to_owned(),
    }
}

fn helm_release(release: &Release<'_>) -> String {
    match release.installer.declared {
        Some(declared) => format!("the HelmRelease {}", declared.deployment.key()),
        None => "the HelmRelease".to_owned(),
    }
}

fn create_replace(release: &Release<'_>) -> String {
    let Some(setting) = release.installer.declared.and_then(|declared| declared.crd_setting) else {
        return format!("set `spec.upgrade.crds: CreateReplace` in {}", helm_release(release));
    };
    let keys: Vec<&str> = setting.iter().map(String::as_str).collect();
    let escaped: Vec<String> = keys.iter().map(|key| key.replace('.', r"\.")).collect();
    let values = yaml::to_string(&nested(&keys, "CreateReplace".into()));
    format!("give the umbrella `--set {}=CreateReplace`, or these values:\n{}", escaped.join("."), values.trim_end())
}

/// Flux's `CreateReplace` is made for CRDs alone, and only recent versions pass over anything else.
fn other_in_crds_folder<'a>(release: &Release<'a>) -> Option<&'a Object> {
    release.objects.iter().find(|object| object.origin.place == Place::CrdsFolder && Crd::new(object).is_none())
}
