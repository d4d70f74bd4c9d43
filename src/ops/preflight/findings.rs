//! What a survey means.

use super::survey::{Doomed, Route};
use super::{Claim, Shipped, Survey, managers};
use crate::checks::has_crd_upgrade_hook;
use crate::crd::{self, Crd, diff, served_spec};
use crate::kube::{Lookup, Object};
use crate::report::{Finding, Location, Severity};
use crate::text;

const DELETED: &str = "crd-deleted";
const STORED_VERSION: &str = "crd-stored-version";
const OWNERSHIP: &str = "crd-ownership";
const DIFFERS: &str = "crd-differs";
const CONFLICT: &str = "crd-conflict";
const RACE: &str = "crd-race";

/// What is about to be done.
#[derive(Debug, Clone, Copy)]
pub enum Purpose {
    /// `helm install` or `helm upgrade`.
    Helm,
    /// `crdpack apply`, for which only what it does not put right is reported.
    Apply { take_ownership: bool },
}

pub fn findings(survey: &Survey<'_>, purpose: Purpose) -> Vec<Finding> {
    let mut findings = Vec::new();
    for shipped in &survey.shipped {
        let found = match purpose {
            Purpose::Helm => vec![
                stored_version(shipped),
                ownership(survey, shipped),
                difference(survey, shipped),
                conflict(survey, shipped),
                race(survey, shipped),
            ],
            Purpose::Apply { take_ownership } => {
                vec![stored_version(shipped), not_ours_to_take(survey, shipped).filter(|_| !take_ownership)]
            }
        };
        findings
            .extend(found.into_iter().flatten().map(|finding| finding.at(Location::file(&shipped.crd.origin.file))));
    }
    for doomed in &survey.doomed {
        let is_shipped = survey.shipped.iter().any(|shipped| shipped.crd.name() == doomed.name);
        if matches!(purpose, Purpose::Helm) || !is_shipped {
            findings.push(deletion(survey, doomed, is_shipped));
        }
    }
    findings
}

fn deletion(survey: &Survey<'_>, doomed: &Doomed, is_shipped: bool) -> Finding {
    let at_stake = doomed
        .objects
        .as_ref()
        .map_or("all its objects".to_owned(), |count| format!("its {}", text::count(*count, "object")));
    let message = format!("this upgrade would delete the CRD and {at_stake}");
    let mut finding = Finding::error(DELETED, crd::id(&doomed.name), message).detail(
        "because",
        match is_shipped {
            true => "the release has it in its manifest, and the new chart only in crds/",
            false => "the release has it in its manifest, and the new chart lacks it",
        },
    );
    if let Err(reason) = &doomed.objects {
        finding = finding.detail("uncounted", reason);
    }
    if survey.keepers.own().is_some() {
        finding = finding.detail("keeper", "stops the upgrade until the CRD is protected or gone");
    }
    finding.help(format!("protect it first: kubectl annotate crd {} {}=keep", doomed.name, crd::RESOURCE_POLICY))
}

fn stored_version(shipped: &Shipped<'_>) -> Option<Finding> {
    let (live, dropped) = (shipped.live()?, shipped.dropped_versions());
    let (name, versions) = (live.name(), dropped.join(", "));
    let survivor = live.storage_version().filter(|version| !dropped.contains(version));
    let first = match survivor {
        Some(_) => "",
        None => "first upgrade to a release that stores a newer version and still has this one; then ",
    };
    let help = format!(
        "{first}rewrite the objects with `kubectl get {name} -A -o json | kubectl replace -f -`, and run `kubectl patch \
         crd {name} --subresource=status --type=merge -p '{{\"status\":{{\"storedVersions\":[\"{}\"]}}}}'`",
        survivor.or(shipped.crd.storage_version()).unwrap_or_default()
    );
    let message = format!("the package drops {versions}, in which the cluster may have stored objects");
    let finding = Finding::error(STORED_VERSION, live.id(), message)
        .detail("storedVersions", text::some_of(live.at(&["status", "storedVersions"]).texts(), 8))
        .detail("package has", text::some_of(shipped.crd.versions().iter().map(|it| it["name"].text()), 8));
    (!dropped.is_empty()).then(|| finding.help(help))
}

fn ownership(survey: &Survey<'_>, shipped: &Shipped<'_>) -> Option<Finding> {
    let (live, apply) = (shipped.live()?, survey.subject.apply_command());
    let (message, help) = match (shipped.claim, live.owner()) {
        (Claim::ThisRelease, _) => return None,
        (Claim::OtherRelease, Some(owner)) => (owned_by(owner), taking(survey)),
        (_, Some((name, namespace))) => (
            format!("this CRD is marked for release {name} in {namespace}, which does not exist"),
            format!("adopt it: {apply}"),
        ),
        (_, None) if shipped.route == Route::Unmanaged => {
            ("no Helm release owns this CRD".to_owned(), format!("upgrade it with each release: {apply}"))
        }
        (_, None) => ("no Helm release owns this CRD".to_owned(), format!("adopt it: {apply}")),
    };
    let (severity, effect) = match (shipped.route, survey.is_upgrade, shipped.differs) {
        (Route::Template, ..) => (Severity::Error, "Helm stops with `invalid ownership metadata`"),
        (Route::Keeper, false, true) => {
            (Severity::Error, "a Helm 4 install overwrites it; under Helm 3 the keeper stops the install")
        }
        (_, false, true) => (Severity::Warning, "a Helm 4 install overwrites it; a Helm 3 install leaves it old"),
        (Route::Keeper, true, true) => (Severity::Error, "the keeper stops the upgrade, rather than leave it old"),
        (Route::Keeper, ..) => (Severity::Warning, "this release cannot upgrade it"),
        (Route::Unmanaged, ..) => (Severity::Note, "Helm does not upgrade what is in crds/, whoever owns it"),
    };
    Some(Finding::new(severity, OWNERSHIP, live.id(), message).detail("so", effect).help(help))
}

/// Applying an unmanaged CRD leaves its owner as it is, so that matters only where the definition would change.
fn not_ours_to_take(survey: &Survey<'_>, shipped: &Shipped<'_>) -> Option<Finding> {
    let owner = shipped.live()?.owner().filter(|_| shipped.claim == Claim::OtherRelease)?;
    (shipped.is_rendered() || shipped.differs)
        .then(|| Finding::error(OWNERSHIP, shipped.crd.id(), owned_by(owner)).help(taking(survey)))
}

fn owned_by((name, namespace): (&str, &str)) -> String {
    format!("this CRD belongs to another release: {name} in {namespace}")
}

fn taking(survey: &Survey<'_>) -> String {
    format!(
        "if that is the release you mean, give its --name and -n; otherwise leave the CRD to it with `crds.exclude`, \
         or take it over: {} --take-ownership",
        survey.subject.apply_command()
    )
}

fn difference(survey: &Survey<'_>, shipped: &Shipped<'_>) -> Option<Finding> {
    let id = shipped.crd.id();
    let by_hook = !shipped.is_rendered() && (shipped.crd.is_hook() || has_crd_upgrade_hook(&survey.subject.objects));
    let left_stale = |message: &str| {
        // For a CRD that the keeper could render, the fault is its owner, and is reported as that.
        let finding = match !shipped.is_rendered() && survey.keepers.watch(shipped.crd) {
            true => {
                Finding::error(DIFFERS, &id, message).detail("keeper", "stops the release, rather than leave it so")
            }
            false => Finding::warning(DIFFERS, &id, message),
        };
        finding.help(format!("bring it up to date: {}", survey.subject.apply_command()))
    };
    let Some(live) = shipped.live() else {
        let stays_absent = survey.is_upgrade && !shipped.is_rendered() && !by_hook;
        return stays_absent
            .then(|| left_stale("the cluster lacks this CRD, and `helm upgrade` creates nothing from crds/"));
    };
    if !shipped.differs {
        return None;
    }
    let finding = if by_hook || (shipped.is_rendered() && shipped.claim == Claim::ThisRelease) {
        Finding::note(DIFFERS, &id, "the live CRD differs from the package's, and Helm will upgrade it")
            .help("`crdpack diff` says whether the changes are safe for existing objects")
    } else {
        left_stale("the live CRD differs from the package's, and `helm upgrade` will not change it")
    };
    let lines = diff::summarise(live, shipped.crd).map(|summary| summary.lines).unwrap_or_default();
    Some(lines.into_iter().fold(finding, |finding, line| finding.detail("live", line)))
}

/// Fields that something else has set, and that Helm is about to change.
fn conflict(survey: &Survey<'_>, shipped: &Shipped<'_>) -> Option<Finding> {
    let helm_writes = !survey.is_upgrade || (shipped.is_rendered() && shipped.claim == Claim::ThisRelease);
    let live = shipped.live().filter(|_| shipped.differs && helm_writes)?;
    let (have, want) = (served_spec(live.spec()), served_spec(shipped.crd.spec()));
    let changes = |path: &[&str]| have.at(path) != want.at(path);
    let set_by = |path| Some(managers::others_of(&live, path)).filter(|others| !others.is_empty());
    let apply = format!("run `{}` first", survey.subject.apply_command());

    let (others, message, help) = if shipped.crd.conversion_client().is_none()
        && let Some(others) = set_by(managers::CA_BUNDLE)
    {
        let message = "the package drops the conversion webhook, and Helm 4 cannot remove its injected caBundle";
        (others, message, format!("{apply}, or upgrade with --server-side=false"))
    } else if changes(&["versions"])
        && let Some(others) = set_by(managers::VERSIONS)
    {
        (others, "Helm 4 will stop with a conflict over this CRD's versions", apply)
    } else if changes(&["conversion", "webhook", "clientConfig", "service"]) {
        let message = "Helm 4 will stop with a conflict over the conversion Service, and Helm 3 will revert it";
        (set_by(managers::SERVICE)?, message, "name the live Service as `crds.conversion` in kptfile".to_owned())
    } else {
        return None;
    };
    Some(Finding::warning(CONFLICT, live.id(), message).detail("set by", others.join(", ")).help(help))
}

/// Helm resolves every kind of the manifest before it changes anything; only an install creates `crds/` earlier.
fn race(survey: &Survey<'_>, shipped: &Shipped<'_>) -> Option<Finding> {
    if !survey.is_upgrade && shipped.live().is_none() && shipped.route != Route::Template {
        return None;
    }
    let first_hooks = if survey.is_upgrade { "pre-upgrade" } else { "pre-install" };
    let comes_first = |object: &Object| !object.is_hook() || object.hooks().any(|hook| hook == first_hooks);
    let is_served =
        |object: &Object| shipped.live().into_iter().flat_map(Crd::served_versions).any(|it| it == object.version());
    let mut resources = survey.subject.objects.iter().filter(|object| shipped.crd.defines(object));
    let early = resources.find(|object| comes_first(object) && !is_served(object))?;
    let message = format!("Helm will stop with `no matches for kind \"{}\"`", early.kind());
    Some(
        Finding::error(RACE, early.id(), message)
            .detail("needs", format!("{}, serving {}", shipped.crd.id(), early.version()))
            .help(format!("run `{}` first", survey.subject.apply_command()))
            .at(Location::file(&early.origin.file)),
    )
}
