//! What Flux makes of a HelmRelease, by the rules of helm-controller and source-controller. No I/O.

mod post_render;
mod release;
mod source;
#[cfg(test)]
mod tests;
mod values;

pub use post_render::{HookStrategy, Kustomization};
pub use release::HelmRelease;
pub use source::{ChartSource, TagRange};

use crate::deployment::{Key, Obstacle};
use crate::kube::Object;

/// The ending of the API group of each of Flux's kinds.
pub const GROUP_ENDING: &str = ".toolkit.fluxcd.io";

impl<'a> Key<'a> {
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

/// Go's controllers cannot tell an empty string from an absent one.
fn stated(value: &serde_json::Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
