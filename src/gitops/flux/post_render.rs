//! What Flux does to a render before it applies it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::HelmRelease;
use crate::crd::{self, Crd};
use crate::k8s::{Lookup, Object, Place};
use crate::util::value::set_at;

/// How hooks reach the post-renderers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HookStrategy {
    NoHooks,
    Combined,
    Separate,
}

/// One post-renderer. It holds only the fields that Flux passes on, none of which can name a file.
pub struct PostRenderer {
    pub patches: Vec<Value>,
    pub images: Vec<Value>,
}

impl PostRenderer {
    /// Whether it fails if a CRD is not there, as a patch with no `target` does.
    pub fn needs_a_crd(&self) -> bool {
        self.patches.iter().any(|patch| patch["target"].is_null() && patch["patch"].text().contains(crd::KIND))
    }

    /// Kustomize takes seconds over a large set of CRDs, so it is spared those that it would not change.
    pub fn may_change(&self, object: &Object) -> bool {
        let may_target_crds = |patch: &Value| {
            // A target's kind is a regular expression.
            let kind = patch["target"]["kind"].text();
            !patch["target"].is_null()
                && (kind.is_empty() || kind == crd::KIND || !kind.chars().all(char::is_alphanumeric))
        };
        object.origin.place != Place::CrdsFolder
            && (Crd::new(object).is_none() || self.needs_a_crd() || self.patches.iter().any(may_target_crds))
    }
}

impl HelmRelease<'_> {
    /// In the order in which they run.
    pub fn post_renderers(self) -> Vec<PostRenderer> {
        let read = |renderer: &Value| {
            let given = |key: &str| renderer["kustomize"][key].items().iter();
            let patch = |text: String, target: &Value| json!({"patch": text, "target": target});
            let mut patches: Vec<Value> =
                given("patches").map(|entry| patch(entry["patch"].text().to_owned(), &entry["target"])).collect();
            if self.version().contains("beta") {
                patches.extend(given("patchesStrategicMerge").map(|entry| patch(entry.to_string(), &Value::Null)));
                patches.extend(given("patchesJson6902").map(|it| patch(it["patch"].to_string(), &it["target"])));
            }
            PostRenderer { patches, images: given("images").cloned().collect() }
        };
        let renderers = self.spec()["postRenderers"].items().iter().map(read);
        renderers.filter(|renderer| !renderer.patches.is_empty() || !renderer.images.is_empty()).collect()
    }

    pub fn hook_strategy(self) -> HookStrategy {
        match self.setting(&["postRenderStrategy"]) {
            Some("nohooks") => HookStrategy::NoHooks,
            Some("separate") => HookStrategy::Separate,
            _ => HookStrategy::Combined,
        }
    }

    /// Sets the labels and annotations of `commonMetadata`, which is the last step.
    pub fn add_common_metadata(self, object: &mut Object) {
        let is_spared = object.is_hook() && self.hook_strategy() == HookStrategy::NoHooks;
        if is_spared || object.origin.place == Place::CrdsFolder {
            return;
        }
        for field in ["labels", "annotations"] {
            for (key, value) in self.spec()["commonMetadata"][field].entries() {
                set_at(Arc::make_mut(&mut object.value), &["metadata", field, key], value.clone());
            }
        }
    }
}
