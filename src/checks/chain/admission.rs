//! Which requests an admission webhook is called for, by the API server's rules.

use serde_json::Value;

use super::KnownObjects;
use crate::k8s::rbac::lists;
use crate::k8s::{Lookup, Object, selector};

#[derive(Clone)]
pub struct AdmissionRequest<'a> {
    pub operation: &'static str,
    pub group: &'a str,
    pub version: &'a str,
    /// A plural, or `plural/subresource`.
    pub resource: String,
    pub namespace: Option<&'a str>,
    pub labels: &'a Value,
}

impl<'a> KnownObjects<'a> {
    pub fn request_to_create(&self, object: &'a Object) -> AdmissionRequest<'a> {
        AdmissionRequest {
            operation: "CREATE",
            group: object.group(),
            version: object.version(),
            resource: self.crds.plural_of(object),
            namespace: self.release.scopes.is_namespaced(&object.id()).then(|| self.namespace_of(object)),
            labels: object.labels(),
        }
    }

    /// Whether the request fails while the webhook is down, unless its `matchConditions` leave the request out.
    pub fn waits_for(&self, webhook: &Value, request: &AdmissionRequest<'_>) -> bool {
        let is_in_namespace = |name| selector::selects(&webhook["namespaceSelector"], &self.namespace_labels(name));
        webhook["failurePolicy"] != "Ignore"
            && webhook["rules"].items().iter().any(|rule| self.covers(webhook, rule, request))
            && selector::selects(&webhook["objectSelector"], request.labels)
            && request.namespace.is_none_or(is_in_namespace)
    }

    fn covers(&self, webhook: &Value, rule: &Value, request: &AdmissionRequest<'_>) -> bool {
        let (plural, subresource) = split(&request.resource);
        let takes_resource =
            |(listed, part): (&str, &str)| (listed == "*" || listed == plural) && (part == "*" || part == subresource);
        let crds = self.crds.by_plural.get(plural).iter().filter(|crd| crd.resource_group() == request.group);
        let mut other_versions = crds.flat_map(|crd| crd.versions()).map(|version| version["name"].text());
        lists(rule, "operations", request.operation)
            && lists(rule, "apiGroups", request.group)
            && rule["resources"].texts().map(split).any(takes_resource)
            && rule["scope"] != if request.namespace.is_some() { "Cluster" } else { "Namespaced" }
            && (lists(rule, "apiVersions", request.version)
                || (converts(webhook) && other_versions.any(|version| lists(rule, "apiVersions", version))))
    }
}

/// With `matchPolicy: Equivalent`, the default, a rule for one version of a resource takes all its versions.
pub fn converts(webhook: &Value) -> bool {
    webhook["matchPolicy"] != "Exact"
}

fn split(resource: &str) -> (&str, &str) {
    resource.split_once('/').unwrap_or((resource, ""))
}
