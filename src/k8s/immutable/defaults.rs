//! An object as the API server compares it: with its defaults, and with one spelling for each value.
//!
//! It covers only the fields of the table, and those below them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::k8s::{Lookup, Object, images};
use crate::util::value::{remove_at, set_at};

/// Maps of the user's own keys, in which an empty string is a value.
const TEXT_MAPS: &str = "labels annotations matchLabels nodeSelector data stringData binaryData parameters \
    volumeAttributes options";
/// Go holds these by pointer, so an empty one is not an absent one.
const EMPTY_COUNTS: &str = "securityContext affinity nodeAffinity podAffinity podAntiAffinity capabilities lifecycle \
    seLinuxOptions dnsConfig selector labelSelector namespaceSelector nodeTopology storageClassName";
/// Go holds these by value, so false or 0 is the same as absent.
const ZERO_IS_ABSENT: &str = "readOnly stdin stdinOnce tty hostNetwork hostPID hostIPC hostPort initialDelaySeconds \
    timeoutSeconds periodSeconds successThreshold failureThreshold value divisor";

pub fn stored(object: &Object) -> Value {
    let mut value = Value::clone(&object.value);
    tidy(&mut value, "");
    fill_kind(object.kind(), &mut value);
    value
}

fn is_among(words: &str, key: &str) -> bool {
    words.split_whitespace().any(|word| word == key)
}

/// Drops what decoding drops, and fills the defaults that go with a key wherever it stands.
fn tidy(value: &mut Value, key: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| tidy(item, key)),
        Value::Object(_) if is_among(TEXT_MAPS, key) => {}
        Value::Object(map) => {
            map.retain(|field, value| {
                if matches!(key, "requests" | "limits") || matches!(field.as_str(), "sizeLimit" | "divisor") {
                    *value = quantity(value).map_or(value.take(), Value::from);
                }
                tidy(value, field);
                !is_absent(field, value)
            });
            fill_part(key, value);
        }
        _ => {}
    }
}

fn is_absent(field: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty() && !is_among(EMPTY_COUNTS, field),
        Value::String(text) => text.is_empty() && !is_among(EMPTY_COUNTS, field),
        Value::Bool(_) | Value::Number(_) => {
            (*value == false || value.as_f64() == Some(0.0)) && is_among(ZERO_IS_ABSENT, field)
        }
    }
}

fn fill(target: &mut Value, defaults: Value) {
    for (key, default) in defaults.entries() {
        let path: Vec<&str> = key.split('.').collect();
        if target.at(&path).is_null() && !default.is_null() {
            set_at(target, &path, default.clone());
        }
    }
}

fn fill_part(key: &str, part: &mut Value) {
    let defaults = match key {
        "containers" | "initContainers" => json!({
            "imagePullPolicy": pull_policy(part["image"].text()),
            "terminationMessagePath": "/dev/termination-log",
            "terminationMessagePolicy": "File",
        }),
        "ports" => json!({"protocol": "TCP"}),
        "livenessProbe" | "readinessProbe" | "startupProbe" => {
            json!({"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3})
        }
        "httpGet" => json!({"path": "/", "scheme": "HTTP"}),
        "fieldRef" => json!({"apiVersion": "v1"}),
        "secret" | "configMap" | "downwardAPI" | "projected" => json!({"defaultMode": 0o644}),
        "serviceAccountToken" => json!({"expirationSeconds": 3600}),
        "iscsi" => json!({"iscsiInterface": "default"}),
        "rbd" => json!({"pool": "rbd", "user": "admin", "keyring": "/etc/ceph/keyring"}),
        "azureDisk" => json!({"cachingMode": "ReadWrite", "kind": "Shared", "fsType": "ext4"}),
        "onPodConditions" => json!({"status": "True"}),
        "exactly" | "firstAvailable" if part["allocationMode"] != "All" => {
            json!({"allocationMode": "ExactCount", "count": 1})
        }
        "volumeClaimTemplate" | "volumeClaimTemplates" => {
            for ignored in ["apiVersion", "kind", "status"] {
                remove_at(part, &[ignored]);
            }
            json!({"spec.volumeMode": "Filesystem"})
        }
        _ => return,
    };
    fill(part, defaults);
}

fn pull_policy(image: &str) -> &'static str {
    let name = images::Name::parse(image);
    if name.suffix.is_empty() || name.tag == Some("latest") { "Always" } else { "IfNotPresent" }
}

fn fill_kind(kind: &str, object: &mut Value) {
    let spec = &object["spec"];
    let defaults = match kind {
        "StatefulSet" => json!({"spec.podManagementPolicy": "OrderedReady", "spec.revisionHistoryLimit": 10}),
        "Job" => {
            let completions = spec["parallelism"].is_null().then_some(1);
            object.pointer_mut("/spec/template/spec").into_iter().for_each(fill_pod);
            json!({"spec.completionMode": "NonIndexed", "spec.completions": completions})
        }
        "Pod" => {
            object.get_mut("spec").into_iter().for_each(fill_pod);
            json!({"spec.enableServiceLinks": true, "spec.serviceAccountName": "default"})
        }
        "Service" => json!({"spec.type": "ClusterIP", "spec.clusterIP": spec["clusterIPs"][0]}),
        "Secret" => {
            for (key, text) in remove_at(object, &["stringData"]).unwrap_or_default().entries() {
                set_at(object, &["data", key], STANDARD.encode(text.text()).into());
            }
            json!({"type": "Opaque"})
        }
        "PersistentVolumeClaim" | "PersistentVolume" => json!({"spec.volumeMode": "Filesystem"}),
        "ResourceQuota" => {
            if let Some(Value::Array(scopes)) = object.pointer_mut("/spec/scopes") {
                scopes.sort_by_key(Value::to_string);
            }
            return;
        }
        "RoleBinding" | "ClusterRoleBinding" => json!({"roleRef.apiGroup": "rbac.authorization.k8s.io"}),
        "StorageClass" => json!({"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"}),
        "CSIDriver" => json!({
            "spec.attachRequired": true, "spec.volumeLifecycleModes": ["Persistent"],
            "spec.podInfoOnMount": false, "spec.fsGroupPolicy": "ReadWriteOnceWithFSType",
        }),
        "PriorityClass" => json!({"preemptionPolicy": "PreemptLowerPriority"}),
        _ => return,
    };
    fill(object, defaults);
}

fn fill_pod(spec: &mut Value) {
    let account = remove_at(spec, &["serviceAccount"]);
    let defaults = json!({
        "serviceAccountName": account, "dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "securityContext": {},
        "terminationGracePeriodSeconds": 30, "schedulerName": "default-scheduler",
    });
    fill(spec, defaults);
}

/// A quantity such as `1Gi` or `100m`, in thousandths.
pub fn quantity(value: &Value) -> Option<f64> {
    let parse = |text: &str| {
        let (number, suffix) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
        let power = |letters: &str, unit: &str| letters.find(unit).filter(|_| unit.len() == 1).map(|at| at as i32);
        let factor = match suffix.strip_suffix('i') {
            Some(unit) => 1024_f64.powi(power(" KMGTPE", unit)?),
            None if suffix.is_empty() => 1.0,
            None => 1000_f64.powi(power("num kMGTPE", suffix)? - 3),
        };
        Some(number.parse::<f64>().ok()? * factor)
    };
    Some((value.as_f64().or_else(|| parse(value.as_str()?))? * 1000.0).round())
}
