//! `upgrade-immutable`: a change that the API server refuses to make to an existing object.

use serde_json::Value;

use super::upgrade::{Live, RUN, Upgrade};
use crate::crd::{Crd, schema};
use crate::kube::immutable::{Refusal, refusals};
use crate::kube::served_apis::minor_of;
use crate::kube::trail::{dotted, steps};
use crate::kube::{Object, ObjectRef, is_builtin, yaml};
use crate::report::{CheckId, Finding, Severity};
use crate::text::some_of;

const ID: CheckId = CheckId::UpgradeImmutable;
/// The label of the details that say how one object changes.
pub const CHANGE: &str = "change";
const SHOWN: usize = 4;

pub fn check(upgrade: &Upgrade<'_>) -> Vec<Finding> {
    let check_one = |(id, new): (&ObjectRef, &&Object)| {
        let old = upgrade.before.get(id).filter(|old| old.value != new.value)?;
        let finding = match is_builtin(new.group()) {
            true => built_in(upgrade, id, old, new),
            false => custom(upgrade, id, old, new),
        };
        finding.filter(|_| !is_renamed_by_each_upgrade(upgrade, new))
    };
    upgrade.after.iter().filter_map(check_one).collect()
}

fn built_in(upgrade: &Upgrade<'_>, id: &ObjectRef, old: &Object, new: &Object) -> Option<Finding> {
    let minor = minor_of(upgrade.new.kube_version);
    let mut refused = refusals(old, new, minor);
    refused.first()?;
    let live = upgrade.live(new, id);
    match &live {
        Live::Absent => return None,
        // Someone may have made the object anew already.
        Live::Present(live) => {
            let still = refusals(live, new, minor);
            refused.retain(|refusal| still.iter().any(|it| it.field == refusal.field));
        }
        Live::Unknown => {}
    }
    // What is certain is the news.
    if refused.iter().any(|refusal| refusal.unless.is_none()) {
        refused.retain(|refusal| refusal.unless.is_none());
    }
    let first = refused.first()?;
    let fields = some_of(refused.iter().map(|refusal| format!("`{}`", refusal.field)), usize::MAX);
    let message = format!("the upgrade changes {fields}, which the API server refuses");
    let paths: Vec<&Vec<String>> = refused.iter().flat_map(|refusal| &refusal.paths).collect();
    let changes = some_of(paths.iter().map(|path| describe(old, new, path)), SHOWN);
    let mut finding = Finding::error(ID, id.clone(), message).detail(CHANGE, changes);

    let is_gone_soon = matches!(live, Live::Unknown) && !old.spec()["ttlSecondsAfterFinished"].is_null();
    let unless = if is_gone_soon {
        Some("the Job finished, and its `ttlSecondsAfterFinished` has passed")
    } else if reads_cluster(upgrade, new, &refused) {
        Some("the template keeps the live value, which it reads with `lookup`")
    } else {
        first.unless
    };
    if let Some(unless) = unless {
        finding.severity = Severity::Warning;
        finding = finding.detail("unless", unless);
    }
    let at = upgrade.new.locate(new, &first.field.split('.').collect::<Vec<_>>());
    Some(with_remedy(finding, upgrade, old, &refused).at(at))
}

fn with_remedy(finding: Finding, upgrade: &Upgrade<'_>, old: &Object, refused: &[Refusal]) -> Finding {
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
    let (was, is) = (old.at(&steps(path)), new.at(&steps(path)));
    let is_short =
        |value: &Value| !value.is_object() && value.as_array().is_none_or(|it| it.iter().all(Value::is_string));
    if !is_plain || path_has(&["data", "binaryData", "parameters"]) || !is_short(was) || !is_short(is) {
        return dotted(path);
    }
    let shown = |value: &Value| if value.is_null() { "unset".to_owned() } else { yaml::inline(value) };
    format!("{} ({} -> {})", dotted(path), shown(was), shown(is))
}

/// `lookup` finds nothing in a render. Passwords often come from a helper that calls it.
fn reads_cluster(upgrade: &Upgrade<'_>, object: &Object, refused: &[Refusal]) -> bool {
    let looks_up = |text: &str| text.contains("lookup \"");
    let Some((chart, template)) = upgrade.new.chart.zip(upgrade.new.template_of(object)) else { return false };
    let is_data = refused.iter().all(|refusal| matches!(refusal.field, "data" | "binaryData"));
    let is_for_data_only = matches!(object.kind(), "Secret" | "ConfigMap");
    match is_for_data_only {
        true => is_data && (looks_up(template) || chart.any_template(|text| text.contains("define") && looks_up(text))),
        false => looks_up(template) && template.contains(&format!("\"{}\"", object.kind())),
    }
}

/// Every render is revision 1, so a name such as `migrate-{{ .Release.Revision }}` only seems to stay.
fn is_renamed_by_each_upgrade(upgrade: &Upgrade<'_>, object: &Object) -> bool {
    let has_one = object.name().split(|c: char| !c.is_ascii_digit()).any(|number| number == "1");
    let names_revision = |text: &str| text.contains("Release.Revision");
    has_one && upgrade.new.chart.is_some_and(|chart| chart.any_template(names_revision))
}

/// A custom resource, against the rules of its CRD that read `oldSelf`.
fn custom(upgrade: &Upgrade<'_>, id: &ObjectRef, old: &Object, new: &Object) -> Option<Finding> {
    let delivered = upgrade.new.crds().find(|crd| crd.defines(new) && super::stale_crd::is_upgraded(upgrade, *crd));
    let crd: Crd<'_> = delivered.or_else(|| upgrade.crd_before(new))?;
    let version = crd.version_named(new.version()).filter(|_| old.version() == new.version())?;
    let broken_since =
        |old: &Object| schema::validate_update(&version["schema"]["openAPIV3Schema"], &old.value, &new.value);
    let mut broken = broken_since(old);
    broken.first()?;
    match upgrade.live(new, id) {
        Live::Absent => return None,
        Live::Present(live) => broken.retain(|it| broken_since(&live).contains(it)),
        Live::Unknown => {}
    }
    let first = broken.first()?;
    let message = format!("the API server refuses the upgrade's change: {first}");
    let help = "set a value that keeps the field as it is. Otherwise the object has to be deleted before the upgrade, \
                and its controller may then delete what it manages";
    let finding = Finding::error(ID, id.clone(), message).help(help).at(upgrade.new.locate(new, &steps(&first.path)));
    Some(broken[1..].iter().fold(finding, |finding, other| finding.detail(CHANGE, other.to_string())))
}
