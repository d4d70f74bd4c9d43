//! What Flux makes of a HelmRelease, by the rules of helm-controller and source-controller. No I/O.

mod dependencies;
mod post_render;
mod release;
mod source;
#[cfg(test)]
mod tests;
mod values;

use std::fmt;

pub use dependencies::Dependencies;
pub use post_render::{HookStrategy, Kustomization};
pub use release::{CrdUpgrade, HelmRelease};
pub use source::{ChartSource, TagRange};
pub use values::{Layer, Values};

use crate::kube::Object;

/// The ending of the API group of each of Flux's kinds.
pub const GROUP_ENDING: &str = ".toolkit.fluxcd.io";

/// A namespaced name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> Key<'a> {
    pub fn of(object: &'a Object) -> Self {
        Self { namespace: object.namespace().unwrap_or_default(), name: object.name() }
    }

    /// What a `{name, namespace}` reference in an object of `namespace` points to.
    fn referred(reference: &'a serde_json::Value, namespace: &'a str) -> Self {
        Self {
            namespace: stated(&reference["namespace"]).unwrap_or(namespace),
            name: stated(&reference["name"]).unwrap_or_default(),
        }
    }

    /// A file of the cluster's objects may leave their namespace to `kubectl -n`.
    fn find<'o>(self, cluster: &'o [Object], group: &str, kind: &str) -> Option<&'o Object> {
        let exactly = |key| cluster.iter().find(|object| object.is(group, kind) && Key::of(object) == key);
        exactly(self).or_else(|| exactly(Self { namespace: "", ..self }))
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Why a release cannot be followed to its end.
#[derive(Debug)]
pub enum Obstacle {
    /// Something is out of our reach, which Flux may well have.
    Unknown(anyhow::Error),
    /// Flux will stop at it too.
    Fatal(anyhow::Error),
}

impl Obstacle {
    pub fn map(self, change: impl FnOnce(anyhow::Error) -> anyhow::Error) -> Self {
        match self {
            Self::Unknown(error) => Self::Unknown(change(error)),
            Self::Fatal(error) => Self::Fatal(change(error)),
        }
    }
}

impl From<Obstacle> for anyhow::Error {
    fn from((Obstacle::Unknown(error) | Obstacle::Fatal(error)): Obstacle) -> Self {
        error
    }
}

/// Go's controllers cannot tell an empty string from an absent one.
fn stated(value: &serde_json::Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
