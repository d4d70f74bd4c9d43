//! Whether the packages of an umbrella fit together, be they Flux HelmReleases, Argo CD Applications or subcharts.

pub mod client_side;
mod crd_duplicate;
mod inventory;
mod own_order;
pub mod package_changes;
mod package_duplicate;
pub mod package_order;
pub mod package_unverified;
pub mod stand_ins;
mod subcharts;
pub mod values_ignored;

pub use inventory::{CustomResource, InstalledCrd, Inventory};
pub use own_order::{AppliedBy, OwnResource};

use crate::gitops::argocd::{self, Application};
use crate::gitops::declared::{DeclaredRelease, Key};
use crate::gitops::flux::{HelmRelease, Kustomization};
use crate::k8s::Object;
use crate::report::Finding;

/// A chart whose packages are subcharts is one release, so `crd-duplicate` and `crd-race` already span them.
pub(super) const CHECKS: &[super::Check] = &[subcharts::enabled_twice, subcharts::crd_turned_off];

/// An umbrella of HelmReleases or Applications, with what is left of their renders.
pub struct Umbrella<'a> {
    /// What the umbrella's own release installs.
    pub own: &'a Inventory,
    pub own_resources: Vec<OwnResource<'a>>,
    pub packages: Vec<UmbrellaPackage<'a>>,
    /// The umbrella's objects, and those that the cluster already has.
    pub cluster: &'a [Object],
    /// Every release that one may wait for: the packages, and those that the cluster already has.
    pub releases: Vec<Key<'a>>,
    /// False for a part of a repository, or where something was not followed.
    pub is_whole_cluster: bool,
}

#[derive(Clone, Copy)]
pub struct UmbrellaPackage<'a> {
    /// The HelmRelease's name, after its namespace if another has the same.
    pub name: &'a str,
    pub deployment: &'a DeclaredRelease<'a>,
    /// Whether the run is about it.
    pub is_selected: bool,
    /// None if it was not rendered.
    pub inventory: Option<&'a Inventory>,
}

impl UmbrellaPackage<'_> {
    /// Makes the finding this package's, and points it at the HelmRelease.
    fn owns(&self, finding: Finding) -> Finding {
        Finding { package: Some(self.name.to_owned()), ..finding.at(self.deployment.location()) }
    }

    pub fn shares_cluster_with(&self, other: &Self) -> bool {
        self.deployment.remote_cluster == other.deployment.remote_cluster
    }
}

pub fn across_packages(umbrella: &Umbrella<'_>) -> Vec<Finding> {
    let checks = [package_duplicate::check, package_order::check, own_order::check, crd_duplicate::check];
    checks.iter().flat_map(|check| check(umbrella)).collect()
}

/// Whether a controller applies more objects for it, other than through a HelmRelease.
pub fn leads_further(object: &Object) -> bool {
    Kustomization::new(object).is_some()
        || Application::new(object).is_some()
        || object.is(argocd::GROUP, "ApplicationSet")
        || object.is("fluxcd.controlplane.io", "ResourceSet")
}

/// The objects for which a controller installs more.
pub fn nested(objects: &[Object]) -> Vec<&Object> {
    objects.iter().filter(|object| HelmRelease::new(object).is_some() || leads_further(object)).collect()
}
