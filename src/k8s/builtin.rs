//! The API groups and kinds that Kubernetes itself serves.

/// Several `*.k8s.io` groups, such as the Gateway API's, are made of CRDs.
const GROUPS: &str = "admissionregistration apiextensions apiregistration authentication authorization certificates \
    coordination discovery events flowcontrol.apiserver networking node rbac.authorization resource scheduling storage";

pub fn is_builtin(group: &str) -> bool {
    matches!(group, "" | "apps" | "batch" | "autoscaling" | "policy" | "extensions")
        || group.strip_suffix(".k8s.io").is_some_and(|name| GROUPS.split_whitespace().any(|known| known == name))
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
