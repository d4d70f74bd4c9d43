//! What Argo CD makes of an Application, by the rules of its repo-server and its sync engine. No I/O.

mod source;
mod values;

use std::ops::Deref;

use serde_json::json;

pub use source::{Source, Tool};
pub use values::{FileRef, FoundFile};

use crate::crd::ARGO_SYNC_OPTIONS;
use crate::deployment::{Key, stated};
use crate::kube::{Lookup, Object};

pub const GROUP: &str = "argoproj.io";
pub const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";
const HOOK: &str = "argocd.argoproj.io/hook";

#[derive(Debug, Clone, Copy)]
pub struct Application<'a>(&'a Object);

impl Deref for Application<'_> {
    type Target = Object;

    fn deref(&self) -> &Object {
        self.0
    }
}

impl<'a> Application<'a> {
    pub fn new(object: &'a Object) -> Option<Self> {
        object.is(GROUP, "Application").then_some(Self(object))
    }

    /// `sources` wins over `source`. What a hydrator writes is in neither.
    pub fn sources(self) -> Vec<Source<'a>> {
        let spec = self.0.spec();
        let written = match spec["sources"].items() {
            _ if spec["sourceHydrator"].is_object() => &[],
            [] if spec["source"].is_object() => std::slice::from_ref(&spec["source"]),
            several => several,
        };
        written.iter().enumerate().map(|(index, spec)| Source { application: self, spec, index }).collect()
    }

    /// Where the objects go that name no namespace.
    pub fn destination_namespace(self) -> &'a str {
        stated(&self.0.spec()["destination"]["namespace"]).unwrap_or("default")
    }

    /// None for the cluster that Argo CD runs in.
    pub fn remote_cluster(self) -> Option<Key<'a>> {
        let destination = &self.0.spec()["destination"];
        let name = stated(&destination["server"]).or(stated(&destination["name"]))?.trim_end_matches('/');
        (!matches!(name, "https://kubernetes.default.svc" | "in-cluster")).then_some(Key { namespace: "", name })
    }

    pub fn has_sync_option(self, option: &str) -> bool {
        self.spec()["syncPolicy"]["syncOptions"].texts().any(|it| it == option)
    }

    /// The Namespace that `CreateNamespace=true` makes.
    pub fn created_namespace(self) -> Option<Object> {
        let mut metadata = crate::chart::values::merged([&self.spec()["syncPolicy"]["managedNamespaceMetadata"]]);
        metadata["name"] = self.destination_namespace().into();
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        (self.has_sync_option("CreateNamespace=true") && self.remote_cluster().is_none())
            .then(|| Object::new(namespace, self.origin.clone()))
    }
}

pub fn sync_wave(object: &Object) -> i64 {
    object.annotation(SYNC_WAVE).and_then(|wave| wave.parse().ok()).unwrap_or(0)
}

/// Without this option, one object of an unknown kind stops the whole sync before it starts.
pub fn skips_dry_run(object: &Object, application: Option<Application<'_>>) -> bool {
    const OPTION: &str = "SkipDryRunOnMissingResource=true";
    object.annotation(ARGO_SYNC_OPTIONS).is_some_and(|options| options.split(',').any(|it| it.trim() == OPTION))
        || application.is_some_and(|application| application.has_sync_option(OPTION))
}

/// Whether Argo CD ever applies this object of a render. It has no tests and no rollbacks.
pub fn applies(object: &Object) -> bool {
    let runs = |event: &str| ["-install", "-upgrade", "-delete"].iter().any(|action| event.ends_with(action));
    match object.annotation(HOOK) {
        Some(hook) => hook != "Skip",
        None => !object.is_hook() || object.hooks().any(runs),
    }
}
