//! One package of an umbrella, as a controller deploys it. `flux` and `argocd` fill these types, and the checks read
//! only them.

mod dependencies;
mod edit;
mod secrets;
mod source;

use std::fmt;

use serde_json::Value;

pub use dependencies::Dependencies;
pub use edit::{append, merge_patch};
pub use secrets::{STAND_IN, data_of, is_ciphertext, is_encrypted, keys_with_stand_ins, stand_in};
pub use source::{ANY_VERSION, ChartSource, GitPath, TagRange, plain_path};

use crate::k8s::Object;
use crate::report::Location;
use crate::util::error::{help_of, problem};

#[derive(Debug)]
pub struct DeclaredRelease<'a> {
    /// The object that asks for it, such as a HelmRelease.
    pub object: &'a Object,
    pub controller: Controller,
    pub release_name: String,
    pub namespace: &'a str,
    /// Where Helm keeps the release's history.
    pub storage_namespace: &'a str,
    /// What names the cluster that it installs into; none for the controller's own.
    pub remote_cluster: Option<Key<'a>>,
    pub depends_on: Vec<Key<'a>>,
    /// What else is ready before it, through the order of Kustomizations or through sync waves.
    pub comes_after: Vec<Key<'a>>,
    /// Whether a first install applies `crds/`.
    pub installs_crds: bool,
    pub crd_upgrade: CrdUpgrade,
    /// Whether an install takes over an object of another release, where Helm by itself would fail.
    pub takes_ownership_at_install: bool,
    pub takes_ownership_at_upgrade: bool,
}

impl<'a> DeclaredRelease<'a> {
    pub fn key(&self) -> Key<'a> {
        Key::of(self.object)
    }

    /// Whether both are sources of one Application, which are applied together.
    pub fn is_beside(&self, other: &Self) -> bool {
        std::ptr::eq(self.object, other.object)
    }

    pub fn location(&self) -> Location {
        Location::file(&self.object.origin.file)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Controller {
    Flux,
    /// It applies what `helm template` prints, so there is no Helm release.
    ArgoCd,
    /// Helm's command line, as helmfile runs it.
    Helm,
    /// A kustomization's `helmCharts`, whose output someone applies.
    Kustomize,
}

impl fmt::Display for Controller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Flux => "Flux",
            Self::ArgoCd => "Argo CD",
            Self::Helm => "Helm",
            Self::Kustomize => "kustomize",
        })
    }
}

/// What an upgrade does with `crds/`, before any template runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CrdUpgrade {
    Skips,
    /// `Create` under client-side apply.
    CreatesMissing,
    /// `CreateReplace`, or `Create` under server-side apply.
    Overwrites,
    /// `Create`, applied as the live release was: server-side if Flux 2.8 or later installed it.
    AsInstalled,
}

#[derive(Clone)]
pub struct Values {
    pub merged: Value,
    pub layers: Vec<Layer>,
}

/// What one source of values gave, such as an entry of `valuesFrom` or of `valueFiles`.
#[derive(Debug, Clone)]
pub struct Layer {
    pub source: String,
    pub is_secret: bool,
    /// Whether it goes on after its first YAML document, which is all that Flux reads.
    pub has_unread_documents: bool,
    pub values: Value,
}

impl Layer {
    pub fn new(source: impl Into<String>, values: Value) -> Self {
        Self { source: source.into(), is_secret: false, has_unread_documents: false, values }
    }
}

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
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Why a release cannot be followed to its end.
#[derive(Debug)]
pub enum Obstacle {
    /// Something is out of our reach, which the controller may well have.
    Unknown(anyhow::Error),
    /// The controller will stop at it too.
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

impl Clone for Obstacle {
    fn clone(&self) -> Self {
        let copy = |error| problem(format!("{error:#}"), help_of(error).unwrap_or("correct the cause, and run again"));
        match self {
            Self::Unknown(error) => Self::Unknown(copy(error)),
            Self::Fatal(error) => Self::Fatal(copy(error)),
        }
    }
}

impl From<Obstacle> for anyhow::Error {
    fn from((Obstacle::Unknown(error) | Obstacle::Fatal(error)): Obstacle) -> Self {
        error
    }
}

/// Go's controllers cannot tell an empty string from an absent one.
pub fn stated(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
