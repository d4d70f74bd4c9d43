//! What is lost when an object is deleted.

use crate::crd::Crd;
use crate::k8s::{Lookup, Object, is_builtin};

/// By convention, a custom kind with one of these endings only configures something else.
const SETTINGS_KINDS: [&str; 9] =
    ["Policy", "Authentication", "Rule", "Route", "Monitor", "Filter", "Grant", "Probe", "Dashboard"];
/// Every kind of these groups is a rule about traffic or admission.
const SETTINGS_GROUPS: [&str; 4] =
    ["networking.istio.io", "security.istio.io", "telemetry.istio.io", "constraints.gatekeeper.sh"];

pub struct Loss {
    pub what: &'static str,
    /// False if the object may well hold nothing.
    pub is_certain: bool,
}

/// Whether deleting it loses something that no chart can bring back.
pub fn holds_data(object: &Object) -> bool {
    loss_of(object).is_some()
}

/// None for an object that holds no data.
pub fn loss_of(object: &Object) -> Option<Loss> {
    let has_claims = !object.spec()["volumeClaimTemplates"].items().is_empty();
    let deletes_claims = object.at(&["spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"]) == "Delete";
    let what = match object.kind() {
        _ if Crd::new(object).is_some() => "a CRD, with all its objects",
        _ if is_setting(object) => return None,
        _ if !is_builtin(object.group()) => "a custom resource, and its controller may delete what it manages",
        "PersistentVolumeClaim" => "a claim, and with it the volume's data unless the volume is set to Retain",
        "PersistentVolume" => "a volume, which no claim can then use",
        "Namespace" => "a namespace, with everything in it",
        "Secret" => "a Secret, with its data",
        "StatefulSet" if !has_claims => {
            return Some(Loss { what: "a StatefulSet that has no claims of its own", is_certain: false });
        }
        "StatefulSet" if deletes_claims => "a StatefulSet, and its retention policy deletes its claims",
        "StatefulSet" => "a StatefulSet. Its claims stay, but one of another name does not use them",
        _ => return None,
    };
    Some(Loss { what, is_certain: true })
}

fn is_setting(object: &Object) -> bool {
    SETTINGS_GROUPS.contains(&object.group()) || SETTINGS_KINDS.iter().any(|ending| object.kind().ends_with(ending))
}
