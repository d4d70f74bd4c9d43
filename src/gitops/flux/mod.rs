//! What Flux makes of a HelmRelease or a Kustomization, by the rules of its controllers. No I/O.

mod kustomization;
mod post_render;
mod release;
mod resource_set;
mod source;
mod substitute;
#[cfg(test)]
mod tests;
mod values;

pub use kustomization::{CopyRule, FilesFrom, Kustomization};
pub use post_render::{HookStrategy, PostRenderer};
pub use release::HelmRelease;
pub use resource_set::plain_resources;

pub use crate::gitops::declared::is_encrypted;
use crate::gitops::declared::{Key, Obstacle, stated};
use crate::k8s::Object;

/// The ending of the API group of each of Flux's kinds.
pub const GROUP_ENDING: &str = ".fluxcd.io";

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
        let exactly = |key| cluster.iter().filter(move |object| object.is(group, kind) && Key::of(object) == key);
        exactly(self).chain(exactly(Self { namespace: "", ..self })).min_by_key(|object| is_encrypted(object))
    }
}
