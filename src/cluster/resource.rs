//! Where an API server keeps the objects of one kind.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::crd::{self, Crd};
use crate::k8s::Lookup;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

/// Which objects to list; by default, all of them.
#[derive(Debug, Clone, Copy, Default)]
pub struct Query<'a> {
    pub namespace: Option<&'a str>,
    /// A label selector, such as `owner=helm,name=widgets`.
    pub labels: Option<&'a str>,
}

impl Resource {
    pub fn new(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        Self { api_version: api_version.to_owned(), kind: kind.to_owned(), plural: plural.to_owned(), namespaced }
    }

    pub fn crds() -> Self {
        Self::new(&format!("{}/v1", crd::GROUP), crd::KIND, "customresourcedefinitions", false)
    }

    pub fn secrets() -> Self {
        Self::new("v1", "Secret", "secrets", true)
    }

    /// A CRD's custom resources, if it serves any version: the storage version needs no conversion webhook to read.
    pub fn defined_by(crd: Crd<'_>) -> Option<Self> {
        let stored = crd.served_versions().find(|version| Some(*version) == crd.storage_version());
        let api_version = format!("{}/{}", crd.resource_group(), stored.or(crd.served_versions().next())?);
        Some(Self::new(&api_version, crd.resource_kind(), crd.plural(), crd.is_namespaced()))
    }

    /// Finds a kind in an `APIResourceList`, which also names subresources by their parent's kind.
    pub(super) fn discovered(api_version: &str, kind: &str, listed: &Value) -> Option<Self> {
        let mut entries = listed["resources"].items().iter();
        let entry = entries.find(|entry| entry["kind"] == kind && !entry["name"].text().contains('/'))?;
        Some(Self::new(api_version, kind, entry["name"].text(), entry["namespaced"] == true))
    }

    pub(super) fn object_path(&self, namespace: Option<&str>, name: &str) -> String {
        format!("{}/{}", self.collection_path(namespace), segment(name))
    }

    /// `from` is the previous page's `continue` token, or empty.
    pub(super) fn page_path(&self, query: Query<'_>, limit: usize, from: &str) -> String {
        let mut parameters = url::form_urlencoded::Serializer::new(String::new());
        parameters.append_pair("limit", &limit.to_string());
        parameters.extend_pairs(query.labels.map(|labels| ("labelSelector", labels)));
        parameters.extend_pairs((!from.is_empty()).then_some(("continue", from)));
        format!("{}?{}", self.collection_path(query.namespace), parameters.finish())
    }

    pub(super) fn collection_path(&self, namespace: Option<&str>) -> String {
        let within = namespace.filter(|_| self.namespaced).map(|name| format!("/namespaces/{}", segment(name)));
        format!("{}{}/{}", api_path(&self.api_version), within.unwrap_or_default(), segment(&self.plural))
    }
}

/// As kubectl and RBAC name it: `widgets.example.com`.
impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.api_version.split_once('/') {
            Some((group, _)) => write!(f, "{}.{group}", self.plural),
            None => f.write_str(&self.plural),
        }
    }
}

pub(super) fn api_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group), segment(version)),
        None => format!("/api/{}", segment(api_version)),
    }
}

/// Names come from charts, and must not be able to choose another path.
fn segment(name: &str) -> impl fmt::Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    utf8_percent_encode(name, ESCAPED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_within_its_segment() {
        let path = Resource::secrets().object_path(Some("a/b"), "../c?d");
        assert_eq!(path, "/api/v1/namespaces/a%2Fb/secrets/..%2Fc%3Fd");
    }

    #[test]
    fn a_cluster_scoped_resource_ignores_the_namespace() {
        let path = Resource::crds().page_path(Query { namespace: Some("a"), labels: Some("x=y") }, 5, "t");
        assert_eq!(
            path,
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?limit=5&labelSelector=x%3Dy&continue=t"
        );
    }
}
