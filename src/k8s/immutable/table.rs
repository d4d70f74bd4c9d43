//! The fields of built-in kinds that an update may not change, after the `Validate…Update` functions of Kubernetes.

use serde_json::Value;

use super::defaults::quantity;
use crate::k8s::Lookup;

pub struct ImmutableRule {
    pub kinds: &'static str,
    /// Paths, with spaces between them.
    pub fields: &'static str,
    /// Paths below those that may change. `*` is any item of a list.
    pub except: &'static str,
    /// The first minor version of Kubernetes that allows the change.
    pub until: u32,
    /// Given the old and the new object as they are written.
    pub applies: fn(&Value, &Value) -> bool,
    /// What lets the change through on some clusters.
    pub unless: Option<&'static str>,
}

const fn row(kinds: &'static str, fields: &'static str) -> ImmutableRule {
    ImmutableRule { kinds, fields, except: "", until: u32::MAX, applies: |_, _| true, unless: None }
}

impl ImmutableRule {
    const fn except(self, except: &'static str) -> Self {
        Self { except, ..self }
    }

    const fn until(self, until: u32) -> Self {
        Self { until, ..self }
    }

    const fn when(self, applies: fn(&Value, &Value) -> bool) -> Self {
        Self { applies, ..self }
    }

    const fn unless(self, unless: &'static str) -> Self {
        Self { unless: Some(unless), ..self }
    }
}

const CLAIM: &str = "PersistentVolumeClaim";

pub const TABLE: &[ImmutableRule] = &[
    row("Deployment DaemonSet ReplicaSet", "spec.selector"),
    row("StatefulSet", "spec.selector spec.serviceName spec.podManagementPolicy spec.volumeClaimTemplates"),
    row("StatefulSet", "spec.revisionHistoryLimit").until(31),
    row("ControllerRevision", "data"),
    row("Job", "spec.selector spec.completionMode spec.podFailurePolicy spec.successPolicy"),
    row("Job", "spec.backoffLimitPerIndex spec.managedBy"),
    row("Job", "spec.completions").when(|old, new| sets_completions(old, new) && !is_resized(new)),
    row("Job", "spec.template").when(|old, _| old["spec"]["suspend"] != true),
    row("Job", "spec.template").when(|old, _| old["spec"]["suspend"] == true).except(
        "metadata.labels metadata.annotations spec.nodeSelector spec.tolerations spec.schedulingGates \
         spec.affinity.nodeAffinity",
    ),
    row("Pod", "spec")
        .except("containers.*.image initContainers.*.image activeDeadlineSeconds schedulingGates tolerations"),
    row("Pod", "spec.tolerations").when(drops_toleration),
    row("Pod", "spec.activeDeadlineSeconds").when(extends_deadline),
    row("Pod", "spec.schedulingGates").when(adds_gate),
    row("Service", "spec.clusterIP").when(|old, new| has_address(old) && has_address(new) && names_address(new)),
    row("Service", "spec.type").when(exposes_headless),
    row("Service", "spec.ipFamilies.0").when(|old, new| [old, new].into_iter().all(has_address_of_named_family)),
    row("Service", "spec.loadBalancerClass").when(|old, new| is_balanced(old) && is_balanced(new)),
    row("Service", "spec.healthCheckNodePort")
        .when(|old, new| is_checked(old) && is_checked(new) && is_set(new, "healthCheckNodePort")),
    row("Secret", "type"),
    row("Secret ConfigMap", "immutable data binaryData").when(|old, _| old["immutable"] == true),
    row(CLAIM, "spec.accessModes spec.selector spec.volumeMode spec.dataSource spec.dataSourceRef"),
    row(CLAIM, "spec.resources.limits"),
    row(CLAIM, "spec.resources.requests.storage").when(|old, new| size(new) < size(old)),
    row(CLAIM, "spec.resources.requests.storage")
        .when(|old, new| size(new) > size(old))
        .unless("the claim is bound, and its StorageClass allows expansion"),
    row(CLAIM, "spec.storageClassName").when(|old, _| old["spec"]["storageClassName"].is_string()),
    row(CLAIM, "spec.storageClassName")
        .when(|old, _| !old["spec"]["storageClassName"].is_string())
        .unless("the cluster gave the claim that same class, or none"),
    row(CLAIM, "spec.volumeName").when(|old, _| is_set(old, "volumeName")),
    row(CLAIM, "spec.volumeName")
        .when(|old, _| !is_set(old, "volumeName"))
        .unless("the claim is bound to that same volume, or to none"),
    row("PersistentVolume", "spec").except(
        "capacity accessModes claimRef persistentVolumeReclaimPolicy storageClassName mountOptions nodeAffinity \
         volumeAttributesClassName csi.controllerExpandSecretRef",
    ),
    row("PersistentVolume", "spec.nodeAffinity").when(|old, _| is_set(old, "nodeAffinity")),
    row("PersistentVolume", "spec.csi.controllerExpandSecretRef")
        .when(|old, _| old["spec"]["csi"]["controllerExpandSecretRef"].is_object()),
    row("ResourceQuota", "spec.scopes"),
    row("Node", "spec.podCIDR spec.podCIDRs").when(|old, _| is_set(old, "podCIDR") || is_set(old, "podCIDRs")),
    row("Node", "spec.providerID").when(|old, _| is_set(old, "providerID")),
    row("RoleBinding ClusterRoleBinding", "roleRef"),
    row("StorageClass", "provisioner parameters reclaimPolicy volumeBindingMode"),
    row("CSIDriver", "spec.attachRequired spec.volumeLifecycleModes"),
    row("CSIDriver", "spec.podInfoOnMount spec.fsGroupPolicy").until(29),
    row("CSIStorageCapacity", "nodeTopology storageClassName"),
    row("VolumeAttributesClass", "driverName parameters"),
    row("VolumeAttachment ResourceClaim ResourceClaimTemplate", "spec"),
    row("ResourceSlice", "spec.driver spec.nodeName spec.pool.name"),
    row("PriorityClass", "value preemptionPolicy"),
    row("RuntimeClass", "handler"),
    row("IngressClass", "spec.controller"),
    row("EndpointSlice", "addressType"),
    row("IPAddress", "spec.parentRef"),
    row("ServiceCIDR", "spec.cidrs.0"),
    row("ServiceCIDR", "spec.cidrs.1").when(|old, _| old["spec"]["cidrs"].items().len() > 1),
    row("ClusterTrustBundle", "spec.signerName"),
];

fn is_set(object: &Value, field: &str) -> bool {
    let value = &object["spec"][field];
    !(value.is_null() || value == "" || value == 0)
}

/// A number that neither release writes keeps what the first one defaulted it to.
fn sets_completions(old: &Value, new: &Value) -> bool {
    !(old["spec"]["completions"].is_null() && new["spec"]["completions"].is_null())
}

fn is_resized(job: &Value) -> bool {
    let spec = &job["spec"];
    spec["completionMode"] == "Indexed" && spec["completions"].as_i64() == spec["parallelism"].as_i64().or(Some(1))
}

fn extends_deadline(old: &Value, new: &Value) -> bool {
    let seconds = |pod: &Value| pod["spec"]["activeDeadlineSeconds"].as_i64().unwrap_or(i64::MAX);
    seconds(new) > seconds(old)
}

fn adds_gate(old: &Value, new: &Value) -> bool {
    new["spec"]["schedulingGates"].items().iter().any(|gate| !old["spec"]["schedulingGates"].items().contains(gate))
}

/// Only the seconds of an existing one may change.
fn drops_toleration(old: &Value, new: &Value) -> bool {
    let is_same = |was: &Value, is: &Value| {
        ["key", "operator", "value", "effect"].iter().all(|it| was[it].text() == is[it].text())
    };
    let kept = new["spec"]["tolerations"].items();
    old["spec"]["tolerations"].items().iter().any(|was| !kept.iter().any(|is| is_same(was, is)))
}

fn has_address(service: &Value) -> bool {
    service["spec"]["type"] != "ExternalName"
}

/// A Service that names none keeps the address that it has, `None` too.
fn names_address(service: &Value) -> bool {
    is_set(service, "clusterIP") || !service["spec"]["clusterIPs"].items().is_empty()
}

fn has_address_of_named_family(service: &Value) -> bool {
    has_address(service) && service["spec"]["clusterIP"] != "None" && !service["spec"]["ipFamilies"].items().is_empty()
}

fn exposes_headless(old: &Value, new: &Value) -> bool {
    old["spec"]["clusterIP"] == "None" && (is_balanced(new) || new["spec"]["type"] == "NodePort")
}

fn is_balanced(service: &Value) -> bool {
    service["spec"]["type"] == "LoadBalancer"
}

fn is_checked(service: &Value) -> bool {
    is_balanced(service) && service["spec"]["externalTrafficPolicy"] == "Local"
}

fn size(claim: &Value) -> Option<f64> {
    quantity(claim.at(&["spec", "resources", "requests", "storage"]))
}
