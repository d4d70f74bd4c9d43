//! A HelmRelease: the release that it names, and what it lets Helm install.

use std::ops::Deref;

use super::{Key, stated};
use crate::gitops::declared::{Controller, CrdUpgrade, DeclaredRelease};
use crate::k8s::{Lookup, Object, Place};
use crate::util::digest::Digest;

const GROUP: &str = "helm.toolkit.fluxcd.io";
/// Helm's limit on a release's name.
const NAME_LENGTH: usize = 53;
const HASH_LENGTH: usize = 12;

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
        objects.iter().filter_map(Self::new)
    }

    pub fn new(object: &'a Object) -> Option<Self> {
        object.is(GROUP, "HelmRelease").then_some(Self(object))
    }

    pub fn key(self) -> Key<'a> {
        Key::of(self.0)
    }

    pub fn deployment(self) -> DeclaredRelease<'a> {
        let (spec, home) = (self.0.spec(), self.key().namespace);
        DeclaredRelease {
            object: self.0,
            controller: Controller::Flux,
            release_name: self.release_name(),
            namespace: self.release_namespace(),
            storage_namespace: self.setting(&["storageNamespace"]).unwrap_or(home),
            remote_cluster: spec["kubeConfig"].entries().next().map(|(_, reference)| Key::referred(reference, home)),
            depends_on: spec["dependsOn"].items().iter().map(|entry| Key::referred(entry, home)).collect(),
            comes_after: Vec::new(),
            installs_crds: self.installs_crds(),
            crd_upgrade: self.crd_upgrade(),
            takes_ownership_at_install: spec["install"]["disableTakeOwnership"] != true,
            takes_ownership_at_upgrade: spec["upgrade"]["disableTakeOwnership"] != true,
        }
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

    /// Whether a first install applies `crds/`.
    pub fn installs_crds(self) -> bool {
        self.setting(&["install", "crds"]) != Some("Skip")
    }

    /// `upgrade.crds` defaults to `Create`, though Flux's documentation says `Skip`.
    fn crd_upgrade(self) -> CrdUpgrade {
        match (self.setting(&["upgrade", "crds"]), self.setting(&["upgrade", "serverSideApply"])) {
            (Some("Skip"), _) => CrdUpgrade::Skips,
            (Some("CreateReplace"), _) | (_, Some("enabled")) => CrdUpgrade::Overwrites,
            (_, Some("disabled")) => CrdUpgrade::CreatesMissing,
            _ if self.0.spec()["install"]["serverSideApply"] == false => CrdUpgrade::CreatesMissing,
            _ => CrdUpgrade::AsInstalled,
        }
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
