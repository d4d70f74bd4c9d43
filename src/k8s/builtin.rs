//! The API groups and kinds that Kubernetes itself serves.

/// Each named group, with every alpha and beta version that it has had. Several other `*.k8s.io` groups, such as the
/// Gateway API's, are made of CRDs.
pub(super) const GROUPS: &[(&str, &str)] = &[
    ("admissionregistration.k8s.io", "v1alpha1 v1beta1"),
    ("apiextensions.k8s.io", "v1beta1"),
    ("apiregistration.k8s.io", "v1beta1"),
    ("apps", "v1beta1 v1beta2"),
    ("authentication.k8s.io", "v1alpha1 v1beta1"),
    ("authorization.k8s.io", "v1beta1"),
    ("autoscaling", "v2alpha1 v2beta1 v2beta2"),
    ("batch", "v1beta1 v2alpha1"),
    ("certificates.k8s.io", "v1alpha1 v1beta1"),
    ("coordination.k8s.io", "v1alpha1 v1alpha2 v1beta1"),
    ("discovery.k8s.io", "v1alpha1 v1beta1"),
    ("events.k8s.io", "v1beta1"),
    ("extensions", "v1beta1"),
    ("flowcontrol.apiserver.k8s.io", "v1alpha1 v1beta1 v1beta2 v1beta3"),
    ("networking.k8s.io", "v1alpha1 v1beta1"),
    ("node.k8s.io", "v1alpha1 v1beta1"),
    ("policy", "v1alpha1 v1beta1"),
    ("rbac.authorization.k8s.io", "v1alpha1 v1beta1"),
    ("resource.k8s.io", "v1alpha1 v1alpha2 v1alpha3 v1beta1 v1beta2"),
    ("scheduling.k8s.io", "v1alpha1 v1alpha2 v1alpha3 v1beta1"),
    ("storage.k8s.io", "v1alpha1 v1beta1"),
];

pub fn is_builtin(group: &str) -> bool {
    group.is_empty() || GROUPS.iter().any(|(known, _)| *known == group)
}

pub fn is_cluster_wide(kind: &str) -> bool {
    let is_other = OTHER_KINDS.iter().any(|(_, kinds)| kinds.split(' ').any(|known| known == kind));
    super::schemas::is_cluster_wide(kind) || kind == "PodSecurityPolicy" || (is_other && !kind.starts_with("Local"))
}

/// The newest stable version that serves a kind of this name.
pub fn api_version_of(kind: &str) -> Option<&'static str> {
    stable_kinds().filter(|(_, known)| *known == kind).last().map(|(api, _)| api)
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
