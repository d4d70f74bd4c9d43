//! The API groups and kinds that Kubernetes itself serves.

/// Several `*.k8s.io` groups, such as the Gateway API's, are made of CRDs.
const GROUPS: &str = "admissionregistration apiextensions apiregistration authentication authorization certificates \
    coordination discovery events flowcontrol.apiserver networking node rbac.authorization resource scheduling storage";

pub fn is_builtin(group: &str) -> bool {
    matches!(group, "" | "apps" | "batch" | "autoscaling" | "policy" | "extensions")
        || group.strip_suffix(".k8s.io").is_some_and(|name| GROUPS.split_whitespace().any(|known| known == name))
}

/// The API version, its common kinds that have namespaces, and all its kinds that have none.
const KINDS: [(&str, &str, &str); 17] = [
    (
        "v1",
        "ConfigMap LimitRange PersistentVolumeClaim Pod ReplicationController ResourceQuota Secret Service ServiceAccount",
        "Namespace Node PersistentVolume",
    ),
    ("apps/v1", "DaemonSet Deployment ReplicaSet StatefulSet", ""),
    ("batch/v1", "CronJob Job", ""),
    ("autoscaling/v2", "HorizontalPodAutoscaler", ""),
    ("policy/v1", "PodDisruptionBudget", "PodSecurityPolicy"),
    ("coordination.k8s.io/v1", "Lease", ""),
    ("networking.k8s.io/v1", "Ingress NetworkPolicy", "IngressClass IPAddress ServiceCIDR"),
    ("rbac.authorization.k8s.io/v1", "Role RoleBinding", "ClusterRole ClusterRoleBinding"),
    (
        "admissionregistration.k8s.io/v1",
        "",
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration ValidatingAdmissionPolicy \
         ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    ),
    ("apiextensions.k8s.io/v1", "", "CustomResourceDefinition"),
    ("apiregistration.k8s.io/v1", "", "APIService"),
    ("certificates.k8s.io/v1", "", "CertificateSigningRequest ClusterTrustBundle"),
    ("flowcontrol.apiserver.k8s.io/v1", "", "FlowSchema PriorityLevelConfiguration"),
    ("node.k8s.io/v1", "", "RuntimeClass"),
    ("resource.k8s.io/v1", "", "DeviceClass ResourceSlice"),
    ("scheduling.k8s.io/v1", "", "PriorityClass"),
    ("storage.k8s.io/v1", "", "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass"),
];

pub fn is_cluster_wide(kind: &str) -> bool {
    KINDS.iter().any(|(_, _, kinds)| kinds.split(' ').any(|known| known == kind))
}

pub fn api_version_of(kind: &str) -> Option<&'static str> {
    let has_it = |kinds: &str| kinds.split(' ').any(|known| known == kind);
    KINDS.iter().find(|(_, namespaced, others)| has_it(namespaced) || has_it(others)).map(|(version, ..)| *version)
}

/// The stable kinds for which `schemas` has none.
const OTHER_KINDS: [(&str, &str); 4] = [
    ("v1", "ComponentStatus"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ("authentication.k8s.io/v1", "SelfSubjectReview TokenReview"),
    (
        "authorization.k8s.io/v1",
        "LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview",
    ),
];

/// Every kind that has a stable API version, after that version.
pub(super) fn stable_kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    let others = OTHER_KINDS.into_iter().flat_map(|(api, kinds)| kinds.split(' ').map(move |kind| (api, kind)));
    super::schemas::kinds().chain(others)
}
