//! A HelmRelease: the release that it names, and what it lets Helm install.

use std::ops::Deref;

use super::{Key, stated};
use crate::digest::Digest;
use crate::kube::{Lookup, Object, Place};

const GROUP: &str = "helm.toolkit.fluxcd.io";
/// Helm's limit on a release's name.
const NAME_LENGTH: usize = 53;
const HASH_LENGTH: usize = 12;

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

/// An object that is known to be a HelmRelease, with its namespace filled in.
#[derive(Debug, Clone, Copy)]
pub struct HelmRelease<'a>(pub(super) &'a Object);

impl Deref for HelmRelease<'_> {
    type Target = Object;

    fn deref(&self) -> &Object {
        self.0
    }
}

impl<'a> HelmRelease<'a> {
    pub fn among(objects: &'a [Object]) -> impl Iterator<Item = Self> {
        objects.iter().filter(|object| object.is(GROUP, "HelmRelease")).map(Self)
    }

    pub fn key(self) -> Key<'a> {
        Key::of(self.0)
    }

    /// `releaseName`, else `[targetNamespace-]name`; one that is too long for Helm ends in a hash.
    pub fn release_name(self) -> String {
        let name = match (self.setting(&["releaseName"]), self.setting(&["targetNamespace"])) {
            (Some(name), _) => name.to_owned(),
            (None, Some(namespace)) => format!("{namespace}-{}", self.name()),
            (None, None) => self.name().to_owned(),
        };
        if name.len() <= NAME_LENGTH {
            return name;
        }
        let start = &name[..name.floor_char_boundary(NAME_LENGTH - HASH_LENGTH - 1)];
        format!("{start}-{:.HASH_LENGTH$}", Digest::of(&name).to_string())
    }

    pub fn release_namespace(self) -> &'a str {
        self.setting(&["targetNamespace"]).unwrap_or(self.key().namespace)
    }

    /// Where Helm keeps the release's history.
    pub fn storage_namespace(self) -> &'a str {
        self.setting(&["storageNamespace"]).unwrap_or(self.key().namespace)
    }

    /// What holds the kubeconfig of the cluster that it installs into; none for Flux's own.
    pub fn remote_cluster(self) -> Option<Key<'a>> {
        let reference = self.0.spec()["kubeConfig"].entries().next()?.1;
        Some(Key::referred(reference, self.key().namespace))
    }

    pub fn depends_on(self) -> impl Iterator<Item = Key<'a>> {
        self.0.spec()["dependsOn"].items().iter().map(move |entry| Key::referred(entry, self.key().namespace))
    }

    /// Whether a first install applies `crds/`.
    pub fn installs_crds(self) -> bool {
        self.setting(&["install", "crds"]) != Some("Skip")
    }

    /// `upgrade.crds` defaults to `Create`, though Flux's documentation says `Skip`.
    pub fn crd_upgrade(self) -> CrdUpgrade {
        match (self.setting(&["upgrade", "crds"]), self.setting(&["upgrade", "serverSideApply"])) {
            (Some("Skip"), _) => CrdUpgrade::Skips,
            (Some("CreateReplace"), _) | (_, Some("enabled")) => CrdUpgrade::Overwrites,
            (_, Some("disabled")) => CrdUpgrade::CreatesMissing,
            _ if self.0.spec()["install"]["serverSideApply"] == false => CrdUpgrade::CreatesMissing,
            _ => CrdUpgrade::AsInstalled,
        }
    }

    pub fn takes_ownership_at_upgrade(self) -> bool {
        self.0.spec()["upgrade"]["disableTakeOwnership"] != true
    }

    /// Whether it takes over an object of another release, where Helm by itself would fail.
    pub fn takes_ownership(self) -> bool {
        self.0.spec()["install"]["disableTakeOwnership"] != true && self.takes_ownership_at_upgrade()
    }

    pub fn validates_values(self) -> bool {
        self.0.spec()["install"]["disableSchemaValidation"] != true
    }

    /// Whether Flux ever applies this object of the chart's render.
    pub fn applies(self, object: &Object) -> bool {
        let spec = self.0.spec();
        if object.origin.place == Place::CrdsFolder {
            return self.installs_crds() || self.crd_upgrade() != CrdUpgrade::Skips;
        }
        let runs = |event: &str| match event.split_once('-').map_or(event, |(_, action)| action) {
            _ if event.starts_with("test") => spec["test"]["enable"] == true,
            "delete" => spec["uninstall"]["disableHooks"] != true,
            action => spec[action]["disableHooks"] != true,
        };
        !object.is_hook() || object.hooks().any(runs)
    }

    pub(super) fn setting(self, path: &[&str]) -> Option<&'a str> {
        stated(self.0.spec().at(path))
    }
}
