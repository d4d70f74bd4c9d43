//! What identifies an object in a cluster, and the one rule for which kinds have namespaces.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Lookup, Object, builtin};

/// The group of what a finding can name and no cluster holds, such as a file.
const NOT_IN_CLUSTER: &str = "crdpack.dev";

/// The fields stand in the order that objects sort by.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectRef {
    pub kind: String,
    pub name: String,
    /// As it is written, until [`Scopes::place`] settles it.
    pub namespace: Option<String>,
    pub group: String,
}

impl ObjectRef {
    pub fn new(group: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self { kind: kind.into(), name: name.into(), namespace: namespace.map(Into::into), group: group.into() }
    }

    /// Something that is no Kubernetes object, such as a `File` or a `Chart`.
    pub fn other(kind: &str, name: &str) -> Self {
        Self::new(NOT_IN_CLUSTER, kind, None, name)
    }

    /// `Kind/name in namespace`.
    pub fn in_full(&self) -> String {
        self.namespace.as_ref().map_or_else(|| self.to_string(), |namespace| format!("{self} in {namespace}"))
    }
}

/// `Kind/name`, as JSON reports and `allow` entries have it.
impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// Whether each custom kind has namespaces, by group and kind.
#[derive(Debug, Clone, Default)]
pub struct Scopes(BTreeMap<(String, String), bool>);

impl Scopes {
    /// Learns from the CRDs among `objects`.
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let crds = objects.into_iter().filter(|object| object.kind() == "CustomResourceDefinition").map(Object::spec);
        let kind = |spec: &serde_json::Value| (spec["group"].text().into(), spec["names"]["kind"].text().into());
        Self(crds.map(|spec| (kind(spec), spec["scope"] != "Cluster")).collect())
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    pub fn is_namespaced(&self, id: &ObjectRef) -> bool {
        if builtin::is_builtin(&id.group) {
            return !builtin::is_cluster_wide(&id.kind);
        }
        // With no CRD at hand, only convention tells: ClusterIssuer has no namespace, but a database's Cluster has.
        let is_named_so = id.kind.strip_prefix("Cluster").is_some_and(|rest| rest.starts_with(char::is_uppercase));
        let guess = id.group != NOT_IN_CLUSTER && (id.namespace.is_some() || !is_named_so);
        self.0.get(&(id.group.clone(), id.kind.clone())).copied().unwrap_or(guess)
    }

    /// Where the object ends up: Helm gives it the release's namespace if it needs one and names none.
    pub fn place(&self, mut id: ObjectRef, release_namespace: &str) -> ObjectRef {
        id.namespace = self.is_namespaced(&id).then(|| id.namespace.take().unwrap_or_else(|| release_namespace.into()));
        id
    }
}
