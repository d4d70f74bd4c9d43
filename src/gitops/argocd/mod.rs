//! What Argo CD makes of an Application, by the rules of its repo-server and its sync engine. No I/O.

mod application_set;
mod glob;
mod kustomize;
mod revision;
mod source;
mod values;

use std::ops::Deref;

use serde_json::{Value, json};

pub use application_set::{ApplicationSet, Environment};
pub use revision::TargetRevision;
pub use source::{ApplicationSource, SourceType};
pub use values::{FileRef, FoundFile};

use crate::crd::ARGO_SYNC_OPTIONS;
use crate::gitops::declared::{Controller, CrdUpgrade, DeclaredRelease, Key, stated};
use crate::k8s::{Lookup, Object};
use crate::util::value::is_set;

pub const GROUP: &str = "argoproj.io";
pub const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";
/// A file of a plain folder that has this text is not applied.
pub const SKIP_FILE: &str = "+argocd:skip-file-rendering";
const LOCAL_CLUSTER: &str = "in-cluster";
const LOCAL_SERVER: &str = "https://kubernetes.default.svc";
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
    pub fn sources(self) -> Vec<ApplicationSource<'a>> {
        let spec = self.0.spec();
        let written = match spec["sources"].items() {
            _ if spec["sourceHydrator"].is_object() => &[],
            [] if spec["source"].is_object() => std::slice::from_ref(&spec["source"]),
            several => several,
        };
        written.iter().enumerate().map(|(index, spec)| ApplicationSource { application: self, spec, index }).collect()
    }

    /// Where the objects go that name no namespace.
    pub fn destination_namespace(self) -> &'a str {
        stated(&self.0.spec()["destination"]["namespace"]).unwrap_or("default")
    }

    /// None for the cluster that Argo CD runs in.
    pub fn remote_cluster(self) -> Option<Key<'a>> {
        let destination = &self.0.spec()["destination"];
        let name = stated(&destination["server"]).or(stated(&destination["name"]))?.trim_end_matches('/');
        (!matches!(name, LOCAL_SERVER | LOCAL_CLUSTER)).then_some(Key { namespace: "", name })
    }

    pub fn has_sync_option(self, option: &str) -> bool {
        self.spec()["syncPolicy"]["syncOptions"].texts().any(|it| it == option)
    }

    pub fn is_client_side(self) -> bool {
        !["ServerSideApply=true", "Replace=true"].iter().any(|option| self.has_sync_option(option))
    }

    /// How it deploys a chart, unless a source says otherwise.
    pub fn deployment(self) -> DeclaredRelease<'a> {
        DeclaredRelease {
            object: self.0,
            controller: Controller::ArgoCd,
            release_name: self.name().to_owned(),
            namespace: self.destination_namespace(),
            storage_namespace: self.destination_namespace(),
            remote_cluster: self.remote_cluster(),
            depends_on: Vec::new(),
            comes_after: Vec::new(),
            installs_crds: true,
            crd_upgrade: CrdUpgrade::Overwrites,
            takes_ownership_at_install: !self.has_sync_option("FailOnSharedResource=true"),
            takes_ownership_at_upgrade: !self.has_sync_option("FailOnSharedResource=true"),
        }
    }

    /// The Namespace that `CreateNamespace=true` makes.
    pub fn created_namespace(self) -> Option<Object> {
        let mut metadata = crate::helm::chart::values::merged([&self.spec()["syncPolicy"]["managedNamespaceMetadata"]]);
        metadata["name"] = self.destination_namespace().into();
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        (self.has_sync_option("CreateNamespace=true") && self.remote_cluster().is_none())
            .then(|| Object::new(namespace, self.origin.clone()))
    }
}

pub fn sync_wave(object: &Object) -> i64 {
    object.annotation(SYNC_WAVE).and_then(|wave| wave.parse().ok()).unwrap_or(0)
}

/// The phase in which Argo CD applies the object: -1 for PreSync, 0 for Sync and 1 for PostSync. None if no sync does.
pub fn sync_phase(object: &Object) -> Option<i8> {
    let events: Vec<&str> = match object.annotation(HOOK) {
        Some(_) => object.annotation_list(HOOK).collect(),
        None if object.is_hook() => object.hooks().collect(),
        None => vec!["Sync"],
    };
    let phase = |event: &str| match event {
        "PreSync" | "pre-install" | "pre-upgrade" => Some(-1),
        "Sync" => Some(0),
        "PostSync" | "post-install" | "post-upgrade" => Some(1),
        _ => None,
    };
    events.into_iter().filter_map(phase).min()
}

/// Whether it has Argo CD's own annotation for a hook. Argo CD runs Helm's hooks too.
pub fn has_hook_annotation(object: &Object) -> bool {
    object.annotation(HOOK).is_some()
}

pub fn has_sync_option(object: &Object, option: &str) -> bool {
    object.annotation_list(ARGO_SYNC_OPTIONS).any(|written| written == option)
}

/// Without this option, one object of an unknown kind stops the whole sync before it starts.
pub fn skips_dry_run(object: &Object, application: Option<Application<'_>>) -> bool {
    const OPTION: &str = "SkipDryRunOnMissingResource=true";
    has_sync_option(object, OPTION) || application.is_some_and(|application| application.has_sync_option(OPTION))
}

/// Whether Argo CD ever applies this object of a render. It has no tests and no rollbacks.
pub fn applies(object: &Object) -> bool {
    let runs = |event: &str| ["-install", "-upgrade", "-delete"].iter().any(|action| event.ends_with(action));
    match object.annotation(HOOK) {
        Some(hook) => hook != "Skip",
        None => !object.is_hook() || object.hooks().any(runs),
    }
}

/// Whether Go cannot tell it from a setting that is absent.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().all(is_zero),
        other => !is_set(other),
    }
}
