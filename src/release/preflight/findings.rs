//! What a survey means.

use rayon::prelude::*;

use super::{Claim, Shipped, Survey, losses, managers};
use crate::crd::{Crd, Role, diff, served_spec};
use crate::k8s::{Lookup, Object, Place};
use crate::package::keeper;
use crate::release::compare::needs_new_schema;
use crate::release::model::{Fate, Program, Stop, Why};
use crate::report::{CheckId, Finding, Location, Severity};
use crate::util::text;

/// What is about to be done.
#[derive(Debug, Clone, Copy)]
pub enum Purpose {
    /// `helm install` or `helm upgrade`.
    Helm,
    /// `crdpack apply`, for which only what it does not put right is reported.
    Apply { take_ownership: bool, allow_data_loss: bool },
}

pub fn findings(survey: &Survey<'_>, purpose: Purpose) -> Vec<Finding> {
    let about = |shipped: &Shipped<'_>| {
        let found = match purpose {
            Purpose::Apply { .. } if shipped.is_left_alone() => vec![losses::downgrade(survey, shipped, purpose)],
            Purpose::Apply { .. } => before_apply(survey, shipped, purpose),
            Purpose::Helm => before_helm(survey, shipped),
        };
        found.into_iter().flatten().map(|it| it.at(Location::file(&shipped.crd.origin.file))).collect::<Vec<_>>()
    };
    let mut findings: Vec<Finding> = survey.shipped.par_iter().flat_map(about).collect();
    findings.extend(losses::deletions(survey, purpose));
    if let Purpose::Apply { take_ownership: true, .. } = purpose {
        findings.extend(losses::former_owners(survey));
    }
    findings
}

fn before_helm(survey: &Survey<'_>, shipped: &Shipped<'_>) -> Vec<Option<Finding>> {
    let mut found =
        vec![losses::downgrade(survey, shipped, Purpose::Helm), losses::stored_fields(survey, shipped, Purpose::Helm)];
    if survey.helm_replaces(shipped) || survey.keepers.find(shipped.crd).is_none() {
        found.push(stored_version(survey, shipped));
    }
    found.extend([
        ownership(survey, shipped),
        difference(survey, shipped),
        conflict(survey, shipped),
        losses::lost_protection(survey, shipped),
    ]);
    let installer = survey.subject.installer;
    if installer.runs_helm() && !installer.writes_first(shipped.crd, shipped.live().is_none()) {
        found.push(race(survey, shipped).or_else(|| schema_race(survey, shipped)));
    }
    found
}

fn before_apply(survey: &Survey<'_>, shipped: &Shipped<'_>, purpose: Purpose) -> Vec<Option<Finding>> {
    let mut found = vec![losses::downgrade(survey, shipped, purpose), losses::stored_fields(survey, shipped, purpose)];
    for loss in found.iter_mut().flatten() {
        if matches!(purpose, Purpose::Apply { allow_data_loss: true, .. }) && loss.severity == Severity::Error {
            loss.severity = Severity::Warning;
            loss.help.clear();
        }
    }
    found.push(stored_version(survey, shipped));
    if let Purpose::Apply { take_ownership: false, .. } = purpose {
        found.push(not_ours_to_take(survey, shipped));
    }
    found
}

fn stored_version(survey: &Survey<'_>, shipped: &Shipped<'_>) -> Option<Finding> {
    let live = shipped.live()?;
    let dropped = shipped.dropped_versions();
    let name = live.name();
    let versions = dropped.join(", ");
    let kubectl = &survey.subject.commands.kubectl;
    let survivor = live.storage_version().filter(|version| !dropped.contains(version));
    let first = match survivor {
        Some(_) => "",
        None => "first upgrade to a release that stores a newer version and still has this one; then ",
    };
    let help = format!(
        "{first}rewrite the objects with `{kubectl} get {name} -A -o json | {kubectl} replace -f -`, and run `{kubectl} patch \
         crd {name} --subresource=status --type=merge -p '{{\"status\":{{\"storedVersions\":[\"{}\"]}}}}'`",
        survivor.or(shipped.crd.storage_version()).unwrap_or_default()
    );
    let message = format!("the package drops {versions}, in which the cluster may have stored objects");
    let finding = Finding::error(CheckId::CrdStoredVersion, live.id(), message)
        .detail("storedVersions", text::some_of(live.at(&["status", "storedVersions"]).texts(), 8))
        .detail("package has", text::some_of(shipped.crd.versions().iter().map(|it| it["name"].text()), 8));
    (!dropped.is_empty()).then(|| finding.help(help))
}

fn ownership(survey: &Survey<'_>, shipped: &Shipped<'_>) -> Option<Finding> {
    let live = shipped.live()?;
    let apply = &survey.subject.commands.apply;
    let is_refused = matches!(shipped.fate, Fate::Refuse(Stop::Unowned(_)));
    let is_taken = shipped.is_rendered() && shipped.is_in_manifest && !is_refused;
    let needs_no_flag = is_taken || survey.subject.installer.takes_ownership;
    if live.owner() == Some(survey.subject.release()) || (needs_no_flag && shipped.claim != Claim::OtherRelease) {
        return None;
    }
    let has_keeper = survey.keepers.find(shipped.crd).is_some();
    let remedy = match shipped.role {
        _ if keeper::is_turned_off(shipped.crd) => "install with --skip-crds".to_owned(),
        Role::CrdsFolder | Role::Hook if shipped.has_more => "leave it to whoever installed it".to_owned(),
        Role::CrdsFolder | Role::Hook => format!("upgrade it with each release: {apply}"),
        _ if has_keeper => {
            "pass --take-ownership to Helm once, with --force-conflicts on Helm 4; Flux passes both by default"
                .to_owned()
        }
        _ => format!("adopt it: {apply}"),
    };
    let (message, help) = match (shipped.claim, live.named_release()) {
        (Claim::OtherRelease, Some(owner)) => (owned_by(owner), taking(survey)),
        (Claim::Stamp, Some((name, namespace))) => {
            (format!("this CRD is marked for release {name} in {namespace}, which does not exist"), remedy)
        }
        _ => ("no Helm release owns this CRD".to_owned(), remedy),
    };
    let is_overwritten = !survey.is_upgrade && shipped.differs && shipped.crd.origin.place == Place::CrdsFolder;
    let (severity, effect) = if is_taken {
        (Severity::Error, "this release takes it from that one")
    } else if is_overwritten && is_refused {
        (Severity::Error, "a Helm 4 install overwrites it; Helm 3 stops with `invalid ownership metadata`")
    } else if is_overwritten && (has_keeper || keeper::is_turned_off(shipped.crd)) {
        (Severity::Error, "a Helm 4 install overwrites it")
    } else if is_overwritten {
        (Severity::Warning, "a Helm 4 install overwrites it; a Helm 3 install leaves it old")
    } else if is_refused {
        (Severity::Error, "Helm stops with `invalid ownership metadata`")
    } else if keeper::is_turned_off(shipped.crd) {
        return None;
    } else if has_keeper && shipped.claim == Claim::OtherRelease {
        (Severity::Warning, "this release leaves it as it is")
    } else if has_keeper {
        (Severity::Note, "the first upgrade that changes it stops with `invalid ownership metadata`")
    } else {
        (Severity::Note, "Helm does not upgrade what is in crds/, whoever owns it")
    };
    Some(Finding::new(severity, CheckId::CrdOwnership, live.id(), message).detail("so", effect).help(help))
}

/// Applying an unmanaged CRD leaves its owner as it is, so that matters only where the definition would change.
fn not_ours_to_take(survey: &Survey<'_>, shipped: &Shipped<'_>) -> Option<Finding> {
    let owner = shipped.live()?.named_release()?;
    (shipped.claim == Claim::OtherRelease && (shipped.is_rendered() || shipped.differs))
        .then(|| Finding::error(CheckId::CrdOwnership, shipped.crd.id(), owned_by(owner)).help(taking(survey)))
}

fn owned_by((name, namespace): (&str, &str)) -> String {
    format!("this CRD belongs to another release: {name} in {namespace}")
}

fn taking(survey: &Survey<'_>) -> String {
    format!(
        "if that is the release you mean, give its --name and -n; otherwise leave the CRD to it with `crds.exclude`, \
         or take it over: {} --take-ownership",
        survey.subject.commands.apply
    )
}

fn difference(survey: &Survey<'_>, shipped: &Shipped<'_>) -> Option<Finding> {
    let id = shipped.crd.id();
    let has_upgrade_hook = || survey.subject.release_of(&survey.subject.objects, &[]).has_crd_upgrade_hook();
    let by_hook = !shipped.is_rendered() && (shipped.crd.is_hook() || has_upgrade_hook());
    let left_stale = |message: &str| {
        Finding::warning(CheckId::CrdDiffers, id.clone(), message)
            .help(format!("bring it up to date: {}", survey.subject.commands.apply))
    };
    if keeper::is_turned_off(shipped.crd) {
        return None;
    }
    let Some(live) = shipped.live() else {
        let stays_absent = matches!(shipped.fate, Fate::Leave(Why::NotApplied)) && !by_hook;
        return stays_absent
            .then(|| left_stale("the cluster lacks this CRD, and `helm upgrade` creates nothing from crds/"));
    };
    if !shipped.differs || (shipped.has_more && !survey.helm_replaces(shipped)) {
        return None;
    }
    let is_overwritten = survey.subject.installer.writes_first(shipped.crd, false);
    let finding = if by_hook || is_overwritten || (shipped.is_in_manifest && shipped.claim != Claim::OtherRelease) {
        Finding::note(
            CheckId::CrdDiffers,
            id.clone(),
            "the live CRD differs from the package's, and Helm will upgrade it",
        )
        .help("`crdpack diff OLD NEW`, on the two charts, lists every change")
    } else {
        left_stale("the live CRD differs from the package's, and `helm upgrade` will not change it")
    };
    let lines = diff::summarise(live, shipped.crd).map(|summary| summary.lines).unwrap_or_default();
    Some(lines.into_iter().fold(finding, |finding, line| finding.detail("live", line)))
}

/// Fields that something else has set, and that Helm is about to change.
fn conflict(survey: &Survey<'_>, shipped: &Shipped<'_>) -> Option<Finding> {
    // The controllers force conflicts.
    if !survey.helm_replaces(shipped) || !matches!(survey.subject.installer.program, Program::Unknown | Program::Helm) {
        return None;
    }
    let live = shipped.live()?;
    let have = served_spec(live.spec());
    let want = served_spec(shipped.crd.spec());
    let changes = |path: &[&str]| have.at(path) != want.at(path);
    let set_by = |path| Some(managers::others_of(&live, path)).filter(|others| !others.is_empty());
    let apply = format!("run `{}` first", survey.subject.commands.apply);

    let (others, message, help) = if shipped.crd.conversion_client().is_none()
        && let Some(others) = set_by(managers::CA_BUNDLE)
    {
        let message = "the package drops the conversion webhook, and Helm 4 cannot remove its injected caBundle";
        (others, message, format!("{apply}, or upgrade with --server-side=false"))
    } else if changes(&["versions"])
        && let Some(others) = set_by(managers::VERSIONS)
    {
        (
            others,
            "Helm 4 will stop with a conflict over this CRD's versions",
            format!("pass --force-conflicts to Helm once, or {apply}"),
        )
    } else if changes(&["conversion", "webhook", "clientConfig", "service"]) {
        let message = "Helm 4 will stop with a conflict over the conversion Service, and Helm 3 will revert it";
        (set_by(managers::SERVICE)?, message, "name the live Service as `crds.conversion` in kptfile".to_owned())
    } else {
        return None;
    };
    Some(Finding::warning(CheckId::CrdConflict, live.id(), message).detail("set by", others.join(", ")).help(help))
}

/// Helm resolves every kind of the manifest before it changes anything; only an install creates `crds/` earlier.
fn race(survey: &Survey<'_>, shipped: &Shipped<'_>) -> Option<Finding> {
    if !survey.is_upgrade && shipped.live().is_none() && shipped.role != Role::Manifest {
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
        Finding::error(CheckId::CrdRace, early.id(), message)
            .detail("needs", format!("{}, serving {}", shipped.crd.id(), early.version()))
            .help(format!("run `{}` first", survey.subject.commands.apply))
            .at(Location::file(&early.origin.file)),
    )
}

/// Helm does not wait after it upgrades a CRD, and the API server takes a moment to load the new schema.
fn schema_race(survey: &Survey<'_>, shipped: &Shipped<'_>) -> Option<Finding> {
    if !survey.helm_replaces(shipped) {
        return None;
    }
    let live = shipped.live()?;
    let mut resources = survey.subject.objects.iter().filter(|object| shipped.crd.defines(object) && !object.is_hook());
    let (resource, fields) = resources.find_map(|it| Some((it, needs_new_schema(live, shipped.crd, it)?)))?;
    let message = format!("Helm may write this object before the API server has loaded the schema that takes {fields}");
    Some(
        Finding::note(CheckId::CrdRace, resource.id(), message)
            .detail("then", "the upgrade fails, or Helm 3 drops a new field and does not write it on a retry")
            .help(format!("run `{}` first", survey.subject.commands.apply))
            .at(Location::file(&resource.origin.file)),
    )
}
