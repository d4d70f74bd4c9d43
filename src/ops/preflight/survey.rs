//! Reads the cluster: each CRD of the package beside the live one, and those that an upgrade would delete.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;

use super::Subject;
use crate::cluster::{Query, Resource, refusal};
use crate::context::Context;
use crate::crd::keeper::Keepers;
use crate::crd::{Crd, served_spec};
use crate::kube::{Lookup, Object, Place};
use crate::text;

pub struct Survey<'a> {
    pub subject: &'a Subject,
    pub keepers: Keepers<'a>,
    /// Whether the release exists, so that Helm would upgrade and not install.
    pub is_upgrade: bool,
    /// By name.
    pub shipped: Vec<Shipped<'a>>,
    pub doomed: Vec<Doomed>,
}

/// A CRD of the package.
pub struct Shipped<'a> {
    pub crd: Crd<'a>,
    pub route: Route,
    live: Option<Object>,
    pub claim: Claim,
    /// Whether there is a live CRD, and it is served differently.
    pub differs: bool,
}

/// How Helm brings a CRD to the cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Template,
    /// From `crds/` at first, then from the keeper.
    Keeper,
    /// From `crds/` or a hook, outside the release's manifest.
    Unmanaged,
}

/// Whose the live CRD is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    ThisRelease,
    /// There is no live CRD, or it names no release.
    Nobody,
    /// It names the release that the package was built for, and there is no such release.
    Stamp,
    OtherRelease,
}

/// A live CRD of this release that has no `keep`, and that the new manifest lacks.
pub struct Doomed {
    pub name: String,
    /// How many custom resources it has, or why that is not known.
    pub objects: Result<usize, String>,
}

impl<'a> Survey<'a> {
    pub fn take(context: &Context, subject: &'a Subject) -> Result<Self> {
        let cluster = &subject.cluster;
        let crds: BTreeMap<&str, Crd<'_>> = Crd::among(&subject.objects).map(|crd| (crd.name(), crd)).collect();
        context.status(
            "Comparing",
            format!("{} with the cluster at {}", text::count(crds.len(), "CRD"), cluster.address()),
        );

        let listed = cluster.list_metadata(&Resource::crds(), Query::default())?;
        let owned: Vec<Crd<'_>> = Crd::among(&listed).filter(|live| live.owner() == Some(subject.release())).collect();
        let is_upgrade = cluster.has_release(&subject.name, &subject.namespace)?.unwrap_or(!owned.is_empty());

        let keepers = Keepers::of(&subject.chart, &subject.values);
        let pair = |(name, crd): (&str, Crd<'a>)| {
            let is_live = listed.iter().any(|live| live.name() == name);
            let live = if is_live { cluster.get(&Resource::crds(), None, name)? } else { None };
            Shipped::new(subject, &keepers, crd, live)
        };
        let shipped: Vec<Shipped<'_>> = crds.into_par_iter().map(pair).collect::<Result<_>>()?;

        let is_rendered = |name: &str| shipped.iter().any(|it| it.crd.name() == name && it.is_rendered());
        let doomed = owned.iter().filter(|live| !live.is_kept() && !is_rendered(live.name()));
        let doomed = doomed.map(|live| Doomed::count(subject, live.name())).collect::<Result<_>>()?;
        Ok(Self { subject, keepers, is_upgrade, shipped, doomed })
    }
}

impl<'a> Shipped<'a> {
    fn new(subject: &Subject, keepers: &Keepers<'_>, crd: Crd<'a>, live: Option<Object>) -> Result<Self> {
        let route = if crd.origin.place == Place::Template && !crd.is_hook() {
            Route::Template
        } else if keepers.manage(crd) {
            Route::Keeper
        } else {
            Route::Unmanaged
        };
        let claim = match live.as_ref().and_then(Crd::new).and_then(Crd::owner) {
            None => Claim::Nobody,
            Some(owner) if owner == subject.release() => Claim::ThisRelease,
            Some((name, namespace))
                if crd.owner() == Some((name, namespace))
                    && subject.cluster.has_release(name, namespace)? == Some(false) =>
            {
                Claim::Stamp
            }
            Some(_) => Claim::OtherRelease,
        };
        let differs = live.as_ref().is_some_and(|live| served_spec(live.spec()) != served_spec(crd.spec()));
        Ok(Self { crd, route, live, claim, differs })
    }

    pub fn live(&self) -> Option<Crd<'_>> {
        self.live.as_ref().and_then(Crd::new)
    }

    /// Whether it is in the manifest of a release that owns it.
    pub fn is_rendered(&self) -> bool {
        self.route != Route::Unmanaged
    }

    /// The versions in which the cluster may have stored objects, and that the package's CRD lacks.
    pub fn dropped_versions(&self) -> Vec<&str> {
        let stored = self.live.iter().flat_map(|live| live.at(&["status", "storedVersions"]).texts());
        stored.filter(|version| self.crd.version_named(version).is_none()).collect()
    }
}

impl Doomed {
    fn count(subject: &Subject, name: &str) -> Result<Self> {
        let live = subject.cluster.get(&Resource::crds(), None, name)?;
        let counted =
            live.as_ref().and_then(Crd::new).and_then(Resource::defined_by).map(|it| subject.cluster.count(&it));
        let objects = match counted {
            None => Err("it serves no version".to_owned()),
            Some(Ok(count)) => Ok(count),
            // A conversion webhook that is down can also make the list hang.
            Some(Err(error)) => Err(refusal(&error).map_or_else(|| format!("{error:#}"), ToString::to_string)),
        };
        Ok(Self { name: name.to_owned(), objects })
    }
}
