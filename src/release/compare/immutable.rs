//! `upgrade-immutable`: a change that the API server refuses to make to an existing object.

use serde_json::Value;

use super::upgrade::{RUN, Upgrade};
use crate::crd::schema::Violation;
use crate::k8s::Object;
use crate::k8s::immutable::ImmutableField;
use crate::k8s::trail::{dotted, steps};
use crate::release::model::{Fate, Step, Stop};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::some_of;
use crate::yaml;

const ID: CheckId = CheckId::UpgradeImmutable;
/// The label of the details that say how one object changes.
pub const CHANGE: &str = "change";
const SHOWN: usize = 4;

pub fn check(upgrade: &Upgrade<'_>) -> Vec<Finding> {
    let check_one = |step: &Step<'_>| match &step.fate {
        Fate::Refuse(Stop::Immutable(refused)) => built_in(upgrade, step, refused),
        Fate::Refuse(Stop::Transition(broken)) => custom(upgrade, step, broken),
        _ => None,
    };
    upgrade.steps.iter().filter_map(check_one).collect()
}

fn built_in(upgrade: &Upgrade<'_>, step: &Step<'_>, refused: &[ImmutableField]) -> Option<Finding> {
    let old = step.old_object()?;
    let new = step.new_object()?;
    let first = refused.first()?;
    let fields = some_of(refused.iter().map(|refusal| format!("`{}`", refusal.field)), usize::MAX);
    let message = format!("the upgrade changes {fields}, which the API server refuses");
    let paths: Vec<&Vec<String>> = refused.iter().flat_map(|refusal| &refusal.paths).collect();
    let changes = some_of(paths.iter().map(|path| describe(old, new, path)), SHOWN);
    let mut finding = Finding::error(ID, step.id.clone(), message).detail(CHANGE, changes);
    if let Some(unless) = step.unless {
        finding.severity = Severity::Warning;
        finding = finding.detail("unless", unless);
    }
    let at = upgrade.new.locate(new, &first.field.split('.').collect::<Vec<_>>());
    Some(with_remedy(finding, upgrade, old, refused).at(at))
}

fn with_remedy(finding: Finding, upgrade: &Upgrade<'_>, old: &Object, refused: &[ImmutableField]) -> Finding {
    let delete = |arguments| upgrade.kubectl("delete", &finding.object, arguments);
    let keeps_pods = refused.iter().all(|refusal| refusal.field != "spec.selector");
    let deletes_claims = old.at(&["spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"]) == "Delete";
    let (command, otherwise) = match old.kind() {
        "PersistentVolumeClaim" | "PersistentVolume" => {
            (None, "copy the data to a new volume yourself. Deleting this one can destroy its data")
        }
        "VolumeAttributesClass" => (None, "give the class a new name. It cannot be deleted while a volume uses it"),
        "StatefulSet" if keeps_pods => (
            Some(delete("--cascade=orphan")),
            "delete the StatefulSet alone, just before the upgrade. Its pods run on, and its claims stay as they are",
        ),
        "StatefulSet" if deletes_claims => (
            None,
            "first set its `persistentVolumeClaimRetentionPolicy.whenDeleted` to Retain, or its claims go with it; then \
             delete it just before the upgrade",
        ),
        "StatefulSet" => {
            (Some(delete("")), "delete it just before the upgrade. Its pods stop until then, and its claims stay")
        }
        "Deployment" | "DaemonSet" | "ReplicaSet" | "Pod" => {
            (Some(delete("")), "delete it just before the upgrade. Its pods stop until Helm creates it again")
        }
        "Job" => (Some(delete("")), "delete the Job before the upgrade, which then runs it again"),
        "Service" => (Some(delete("")), "delete it just before the upgrade. It comes back with new addresses"),
        "Secret" | "ConfigMap" => {
            (Some(delete("")), "back it up and delete it just before the upgrade. It comes back with the chart's data")
        }
        _ => (Some(delete("")), "delete it just before the upgrade, which creates it again"),
    };
    let finding = finding.help(format!("set a value that keeps the field as it is, or {otherwise}"));
    command.into_iter().fold(finding, |finding, command| finding.detail(RUN, command))
}

/// Only values that name or size something are quoted. Any other may be a secret.
fn describe(old: &Object, new: &Object, path: &[String]) -> String {
    let path_has = |keys: &[&str]| path.iter().any(|step| keys.contains(&step.as_str()));
    let is_plain = path_has(&["labels", "matchLabels", "image", "storage", "storageClassName", "accessModes"])
        || (path.len() <= 2 && !path_has(&["containers", "initContainers", "volumes", "volumeClaimTemplates"]));
    let was = old.at(&steps(path));
    let is = new.at(&steps(path));
    let is_short =
        |value: &Value| !value.is_object() && value.as_array().is_none_or(|it| it.iter().all(Value::is_string));
    if !is_plain || path_has(&["data", "binaryData", "parameters"]) || !is_short(was) || !is_short(is) {
        return dotted(path);
    }
    let shown = |value: &Value| if value.is_null() { "unset".to_owned() } else { yaml::inline(value) };
    format!("{} ({} -> {})", dotted(path), shown(was), shown(is))
}

/// A custom resource, against the rules of its CRD that read `oldSelf`.
fn custom(upgrade: &Upgrade<'_>, step: &Step<'_>, broken: &[Violation]) -> Option<Finding> {
    let new = step.new_object()?;
    let first = broken.first()?;
    let message = format!("the API server refuses the upgrade's change: {first}");
    let help = "set a value that keeps the field as it is. Otherwise the object has to be deleted before the upgrade, \
                and its controller may then delete what it manages";
    let finding =
        Finding::error(ID, step.id.clone(), message).help(help).at(upgrade.new.locate(new, &steps(&first.path)));
    Some(broken[1..].iter().fold(finding, |finding, other| finding.detail(CHANGE, other.to_string())))
}
