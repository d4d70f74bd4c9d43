//! Which API groups Kubernetes has by itself.

/// Several `*.k8s.io` groups, such as the Gateway API's, are made of CRDs.
const GROUPS: &str = "admissionregistration apiextensions apiregistration certificates coordination discovery events \
    flowcontrol.apiserver networking node rbac.authorization resource scheduling storage";

pub fn is_builtin(group: &str) -> bool {
    matches!(group, "" | "apps" | "batch" | "autoscaling" | "policy" | "extensions")
        || group.strip_suffix(".k8s.io").is_some_and(|name| GROUPS.split_whitespace().any(|known| known == name))
}
