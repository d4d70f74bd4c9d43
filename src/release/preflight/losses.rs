//! What a survey says about stored data: CRDs that would be deleted or go backward, and fields that would be dropped.

use std::collections::BTreeMap;

use serde_json::Value;

use super::survey::{Deletion, why_unlisted};
use super::{Claim, Purpose, Shipped, Survey};
use crate::cluster::{History, Query, Resource};
use crate::crd::schema::{self, Cause, Violation};
use crate::crd::{self, Crd, Role, diff};
use crate::k8s::trail::{dotted, steps};
use crate::k8s::{Lookup, Object, ObjectRef};
use crate::package::keeper::{self, Keeper};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::{count, some_of};

const DELETED: CheckId = CheckId::CrdDeleted;
const DATA_LOSS: CheckId = CheckId::CrdDataLoss;
const DOWNGRADE: CheckId = CheckId::CrdDowngrade;
const UNPROTECTED: CheckId = CheckId::CrdUnprotected;
/// How many objects a finding names.
const SHOWN: usize = 10;

pub fn deletions(survey: &Survey<'_>, purpose: Purpose) -> Vec<Finding> {
    // `apply` protects each CRD that the package has.
    let is_helm = matches!(purpose, Purpose::Helm);
    let deleted = survey.deletions.iter().filter(|deleted| is_helm || survey.find(&deleted.name).is_none());
    let mut findings: Vec<Finding> = deleted.map(|deleted| deletion(survey, deleted)).collect();
    if let (History::Unknown(reason), true) = (&survey.history, is_helm) {
        let message = "the release's last manifest cannot be read, so every CRD that could be in it is assumed to be";
        let finding = Finding::warning(DELETED, ObjectRef::other("Release", &survey.subject.options.name), message);
        findings.push(finding.detail("because", reason).help("run preflight as the user who will upgrade"));
    }
    findings
}

fn deletion(survey: &Survey<'_>, deleted: &Deletion) -> Finding {
    let at_stake =
        deleted.objects.as_ref().map_or("all its objects".to_owned(), |n| format!("its {}", count(*n, "object")));
    let (would, has) = if survey.history.revision().is_some() { ("would", "has") } else { ("may", "may have") };
    let shipped = survey.find(&deleted.name);
    let now = match shipped {
        None => "the new chart lacks it",
        Some(it) if keeper::is_turned_off(it.crd) => "these values turn it off",
        Some(it) if it.crd.is_hook() => "the new chart makes it a hook, which is not part of a manifest",
        Some(it) if it.role == Role::Keeper => "the keeper does not render it, because it names another release",
        Some(_) => "the new chart has it only in crds/",
    };
    let message = format!("this upgrade {would} delete the CRD and {at_stake}");
    let mut finding = Finding::error(DELETED, crd::id(&deleted.name), message)
        .detail("because", format!("the release {has} it in its manifest, and {now}"));
    if let Err(reason) = &deleted.objects {
        finding = finding.detail("uncounted", reason);
    }
    let is_noticed = |keeper: &Keeper<'_>| {
        !survey.is_move || deleted.names_this_release || keeper.data.excluded_templates.contains(&deleted.name)
    };
    if survey.keepers.own().is_some_and(is_noticed) {
        finding = finding.detail("keeper", "stops the upgrade until the CRD is protected or gone");
    }
    let kubectl = &survey.subject.commands.kubectl;
    finding.help(format!(
        "protect it first: {kubectl} annotate crd {} {}=keep --overwrite",
        deleted.name,
        crd::RESOURCE_POLICY
    ))
}

/// An uninstall spares only what has `keep` in the release's own manifest.
pub fn lost_protection(survey: &Survey<'_>, shipped: &Shipped<'_>) -> Option<Finding> {
    if shipped.role != Role::Manifest || shipped.crd.is_kept() || !survey.subject.installer.runs_helm() {
        return None;
    }
    let live = shipped.live()?;
    let was_packaged = live.is_kept() && live.annotation(crd::DIGEST).or(live.annotation(crd::CHART_STAMP)).is_some();
    let message =
        "the new chart renders this CRD without `keep`, so an uninstall will then delete it and all its objects";
    let help =
        "give the chart the values that add `helm.sh/resource-policy: keep` to its CRDs, or that turn its CRDs off";
    let was_kept = survey.last(live.name()).map_or(was_packaged, Crd::is_kept);
    was_kept.then(|| Finding::warning(UNPROTECTED, live.id(), message).help(help))
}

/// One for each release from which `apply --take-ownership` takes CRDs that its uninstall would still delete.
pub fn former_owners(survey: &Survey<'_>) -> Vec<Finding> {
    let mut exposed: BTreeMap<(&str, &str), Vec<&str>> = BTreeMap::new();
    for shipped in survey.shipped.iter().filter(|it| it.claim == Claim::OtherRelease && it.is_rendered()) {
        let Some(owner) = shipped.live().and_then(Crd::named_release) else { continue };
        let last = survey.history_of(owner).and_then(History::revision);
        if last.is_none_or(|last| last.crd(shipped.crd.name()).is_some_and(|crd| !crd.is_kept())) {
            exposed.entry(owner).or_default().push(shipped.crd.name());
        }
    }
    let warning = |((name, namespace), crds): ((&str, &str), Vec<&str>)| {
        let last = survey.history_of((name, namespace)).and_then(History::revision);
        let retire = survey.subject.commands.forget_release(name, last.map_or(namespace, |it| &it.storage_namespace));
        let message = format!(
            "uninstalling release {name} in {namespace} will delete the CRDs taken from it, and all their objects"
        );
        Finding::warning(CheckId::CrdOwnership, crd::id(crds[0]), message)
            .detail("CRDs", some_of(&crds, SHOWN))
            .detail("because", "an uninstall follows that release's own manifest, whatever the live CRDs say")
            .help(format!("do not uninstall it. To retire it, delete Helm's records of it, which leaves all its objects: `{retire}`"))
    };
    exposed.into_iter().map(warning).collect()
}

/// The live CRD has all that the package's has, and more fields.
pub fn downgrade(survey: &Survey<'_>, shipped: &Shipped<'_>, purpose: Purpose) -> Option<Finding> {
    if !shipped.has_more_fields() {
        return None;
    }
    let id = shipped.crd.id();
    let is_replaced = match purpose {
        Purpose::Apply { .. } => !shipped.is_left_alone(),
        Purpose::Helm => survey.helm_replaces(shipped),
    };
    if !is_replaced {
        let finding =
            Finding::note(DOWNGRADE, id, "the live CRD has more fields than the package's, and is left as it is");
        return Some(finding.help("nothing is lost; do not apply the package's CRD over it"));
    }
    let finding = Finding::warning(DOWNGRADE, id, "this CRD would go back to fewer fields");
    let leave = "take a newer release of the chart, or leave this CRD to its owner with `crds.exclude`";
    Some(match purpose {
        Purpose::Helm if !survey.is_upgrade && shipped.role != Role::Manifest => finding
            .detail("so", "a Helm 4 install overwrites it from crds/, before any template runs")
            .help(format!("install with --skip-crds, {leave}")),
        _ => finding.help(format!("if anything needs those fields, {leave}")),
    })
}

/// Reads every stored object, a page at a time, and tries it against the package's schema.
pub fn stored_fields(survey: &Survey<'_>, shipped: &Shipped<'_>, purpose: Purpose) -> Option<Finding> {
    let is_apply = matches!(purpose, Purpose::Apply { .. });
    if !is_apply && !survey.helm_replaces(shipped) {
        return None;
    }
    let live = shipped.live()?;
    diff::summarise(live, shipped.crd).filter(|summary| !summary.only_prose)?;
    let resource = Resource::defined_by(live)?;
    let read_as = resource.api_version.rsplit('/').next()?;
    // Without a conversion webhook, the next write prunes an object to the new storage version as well.
    let stored_as =
        shipped.crd.storage_version().filter(|it| *it != read_as && shipped.crd.conversion_client().is_none());
    let schemas: Vec<&Value> =
        [read_as].into_iter().chain(stored_as).filter_map(|it| shipped.crd.schema_of(it)).collect();

    let mut hit = 0;
    let mut shown = Vec::new();
    let listed = survey.subject.cluster.for_each(&resource, Query::default(), |object| {
        let harm = harm_to(&object, live.schema_of(read_as), &schemas);
        hit += usize::from(!harm.is_empty());
        if !harm.is_empty() && shown.len() < SHOWN {
            let name = object.namespace().map_or(object.name().to_owned(), |it| format!("{it}/{}", object.name()));
            shown.push(format!("{name} {}", some_of(harm, 4)));
        }
    });
    let accept = match is_apply {
        true => "; to accept the loss, pass --allow-data-loss",
        false if survey.keepers.own().is_some() => "; to accept the loss, set crdpack.allowDataLoss=true",
        false => "",
    };
    let severity = if !is_apply && survey.allows_data_loss(shipped) { Severity::Warning } else { Severity::Error };
    if let Err(error) = listed {
        let changes = diff::compare(&[live], &[shipped.crd], &BTreeMap::new());
        let breaking = changes.into_iter().find(|change| change.severity == Severity::Error)?;
        let message = "the package's CRD has a breaking change, and the stored objects cannot be read to check them";
        let finding = Finding::new(severity, DATA_LOSS, live.id(), message).detail("change", breaking.message);
        return Some(
            finding
                .detail("unread", why_unlisted(&error))
                .help(format!("run this as a user who can list them{accept}")),
        );
    }
    let message =
        format!("{} would lose a field or stop validating under the package's CRD", count(hit, "stored object"));
    let finding = shown
        .into_iter()
        .fold(Finding::new(severity, DATA_LOSS, live.id(), message), |it, line| it.detail("object", line));
    (hit > 0).then(|| {
        finding
            .help(format!("back up and change those objects first, or take a release whose CRD accepts them{accept}"))
    })
}

fn schema_below<'a>(schema: &'a Value, step: &str) -> &'a Value {
    schema["properties"].get(step).or(schema.get("items")).unwrap_or(&schema["additionalProperties"])
}

/// Whether the API server could have made this value by itself.
fn holds_only_defaults(schema: &Value, value: &Value) -> bool {
    let is_filled_in = schema["default"] == serde_json::json!({})
        && value.entries().all(|(key, value)| holds_only_defaults(schema_below(schema, key), value));
    schema["default"] == *value || is_filled_in
}

/// What the new schemas have against an object that the live one does not. Only paths: a value could be a secret.
fn harm_to(object: &Object, live: Option<&Value>, new: &[&Value]) -> Vec<String> {
    let mut found: Vec<Violation> = new.iter().flat_map(|schema| schema::validate(schema, &object.value)).collect();
    let is_no_loss = |path: &[String]| {
        let steps = steps(path);
        let field = steps.iter().fold(live.unwrap_or(&Value::Null), |schema, step| schema_below(schema, step));
        steps.first() == Some(&"status") || holds_only_defaults(field, object.value.at(&steps))
    };
    found.retain(|it| !(it.cause == Cause::Pruned && is_no_loss(&it.path)));
    let found = schema::beyond(found, || live.map(|live| schema::validate(live, &object.value)).unwrap_or_default());
    let describe = |violation: &Violation| match (violation.cause, dotted(&violation.path)) {
        (Cause::Pruned, path) => format!("loses {path}"),
        (Cause::Missing, path) => format!("lacks the required {path}"),
        (_, path) if path.is_empty() => "fails a rule".to_owned(),
        (_, path) => format!("has an invalid {path}"),
    };
    found.iter().map(describe).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
