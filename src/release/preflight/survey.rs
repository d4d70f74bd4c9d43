//! Reads the cluster: each CRD of the package beside the live one, and those that an upgrade would delete.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;
use serde_json::Value;

use super::{Subject, managers};
use crate::cluster::{History, Query, Resource, refusal};
use crate::crd::{Crd, Route, served_spec};
use crate::gitops::declared::CrdUpgrade;
use crate::k8s::{Lookup, Object, Place};
use crate::package::keeper::{self, Keeper, Keepers};
use crate::release::model::keeper::{Unowned, renders};
use crate::util::context::Context;
use crate::util::text;

/// A release's name and namespace.
pub type ReleaseId = (String, String);

pub struct Survey<'a> {
    pub subject: &'a Subject,
    pub keepers: Keepers<'a>,
    pub history: History,
    /// The other releases that live CRDs of the package name.
    pub others: BTreeMap<ReleaseId, History>,
    /// Whether the release exists, so that Helm would upgrade and not install.
    pub is_upgrade: bool,
    /// The `data` of the record that the chart's keeper has left for this release, or null.
    record: Value,
    /// By name.
    pub shipped: Vec<Shipped<'a>>,
    pub deletions: Vec<Deletion>,
}

/// A CRD of the package.
pub struct Shipped<'a> {
    pub crd: Crd<'a>,
    pub route: Route,
    live: Option<Object>,
    pub claim: Claim,
    /// Whether there is a live CRD, and it is served differently.
    pub differs: bool,
    /// Whether it differs only in that the live CRD has more fields, or other descriptions.
    pub has_more: bool,
}

/// Whose the live CRD is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    ThisRelease,
    /// There is no live CRD, or it names no release.
    Nobody,
    /// It names a release that is not installed, such as the one that the package was built for.
    Stamp,
    OtherRelease,
}

/// A live CRD without `keep` that the release's last manifest has, and the new one lacks.
pub struct Deletion {
    pub name: String,
    pub names_this_release: bool,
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
        let is_ours = |live: Crd<'_>| live.named_release() == Some(subject.release());
        let history = cluster.history(&subject.name, &subject.namespace)?;
        let is_upgrade = match history {
            History::Unknown(_) => Crd::among(&listed).any(is_ours),
            _ => history.revision().is_some(),
        };
        let others = Crd::among(&listed).filter(|live| crds.contains_key(live.name()) && !is_ours(*live));
        let others: BTreeSet<(&str, &str)> = others.filter_map(Crd::named_release).collect();
        let read =
            |(name, namespace): (&str, &str)| Ok(((name.into(), namespace.into()), cluster.history(name, namespace)?));
        let others = others.into_iter().map(read).collect::<Result<_>>()?;
        let keepers = Keepers::of(&subject.chart, &subject.values);
        // A user who may not read the record could not upgrade either.
        let read_record = |keeper: &Keeper<'_>| {
            let config_maps = Resource::new("v1", "ConfigMap", "configmaps", true);
            cluster.get(&config_maps, Some(&subject.namespace), &keeper.record_name(&subject.name)).ok()?
        };
        let record = keepers.own().and_then(read_record).map_or(Value::Null, |record| record.value["data"].clone());
        let shipped = Vec::new();
        let deletions = Vec::new();
        let mut survey = Self { subject, keepers, history, others, is_upgrade, record, shipped, deletions };

        let pair = |(name, crd): (&str, Crd<'a>)| {
            let is_live = listed.iter().any(|live| live.name() == name);
            Ok(survey.pair(crd, if is_live { cluster.get(&Resource::crds(), None, name)? } else { None }))
        };
        survey.shipped = crds.into_par_iter().map(pair).collect::<Result<_>>()?;

        let stays = |name: &str| survey.find(name).is_some_and(|shipped| survey.will_render(shipped));
        let deleted =
            Crd::among(&listed).filter(|live| !live.is_kept() && !stays(live.name()) && survey.may_have(*live));
        survey.deletions =
            deleted.map(|live| Deletion::count(subject, live.name(), is_ours(live))).collect::<Result<_>>()?;
        Ok(survey)
    }

    fn pair(&self, crd: Crd<'a>, live: Option<Object>) -> Shipped<'a> {
        let found = live.as_ref().and_then(Crd::new);
        let claim = match found.and_then(Crd::named_release) {
            None => Claim::Nobody,
            Some(owner) if owner == self.subject.release() => Claim::ThisRelease,
            Some(owner) if matches!(self.history_of(owner), Some(History::NotInstalled)) => Claim::Stamp,
            Some(_) => Claim::OtherRelease,
        };
        let changed = found.filter(|live| served_spec(live.spec()) != served_spec(crd.spec()));
        // A webhook that Helm wrote is an older chart's, and not an operator's addition.
        let drops_webhook = |live: Crd<'_>| {
            let is_gone = crd.conversion_client().is_none() && live.conversion_client().is_some();
            is_gone && managers::others_of(&live, managers::SERVICE).is_empty()
        };
        let has_more = changed.is_some_and(|live| keeper::has_all_of(live, crd) && !drops_webhook(live));
        Shipped { crd, route: self.keepers.route(crd), claim, differs: changed.is_some(), has_more, live }
    }

    /// Whether this is the release's first upgrade to a package.
    pub fn is_move(&self) -> bool {
        self.is_upgrade && self.record.is_null()
    }

    pub fn find(&self, name: &str) -> Option<&Shipped<'a>> {
        self.shipped.iter().find(|shipped| shipped.crd.name() == name)
    }

    /// The last revision's values, which Helm reuses if it is given none.
    pub fn reused_values(&self) -> Option<&Value> {
        let last = self.history.revision().filter(|last| last.values.entries().next().is_some())?;
        self.subject.values.entries().next().is_none().then_some(&last.values)
    }

    pub fn history_of(&self, (name, namespace): (&str, &str)) -> Option<&History> {
        self.others.get(&(name.to_owned(), namespace.to_owned()))
    }

    /// The CRD as the release's last manifest has it.
    pub fn last(&self, name: &str) -> Option<Crd<'_>> {
        self.history.revision()?.crd(name)
    }

    /// Whether the last manifest has this CRD. Where that cannot be read: whether it could have.
    fn may_have(&self, live: Crd<'_>) -> bool {
        let History::Unknown(_) = self.history else { return self.last(live.name()).is_some() };
        live.named_release() == Some(self.subject.release())
            || self.find(live.name()).is_some()
            || self.keepers.own().is_some_and(|keeper| keeper.may_be_upstreams(live.name()))
    }

    /// Whether it will be in the new manifest.
    pub fn will_render(&self, shipped: &Shipped<'_>) -> bool {
        let Some(keeper) = self.keepers.find(shipped.crd) else { return shipped.route == Route::Template };
        if shipped.claim == Claim::ThisRelease {
            return true;
        }
        let Some(live) = shipped.live() else { return true };
        let recorded: Value = serde_json::from_str(self.record["digests"].text()).unwrap_or_default();
        let unowned = Unowned {
            live,
            is_move: self.is_move(),
            was_rendered: !self.is_move() && self.last(live.name()).is_some(),
            recorded_digest: recorded[live.name()].as_str(),
        };
        renders(keeper, shipped.crd, &unowned)
    }

    /// Whether Helm will put the package's definition in place of the live one. A Helm 4 install does so from `crds/`.
    pub fn helm_replaces(&self, shipped: &Shipped<'_>) -> bool {
        let is_in_folder = shipped.crd.origin.place == Place::CrdsFolder;
        let may_overwrite =
            matches!(self.subject.installer.crds_folder, CrdUpgrade::Overwrites | CrdUpgrade::AsInstalled);
        shipped.differs && ((!self.is_upgrade && is_in_folder) || may_overwrite || self.will_render(shipped))
    }

    /// Whether a keeper would stop before a loss, and `crdpack.allowDataLoss` tells it not to.
    pub fn allows_data_loss(&self, shipped: &Shipped<'_>) -> bool {
        self.keepers.find(shipped.crd).or(self.keepers.own()).is_some_and(|keeper| keeper.allows_data_loss)
    }
}

impl Shipped<'_> {
    pub fn live(&self) -> Option<Crd<'_>> {
        self.live.as_ref().and_then(Crd::new)
    }

    /// Whether it is in the manifest of a release that owns it.
    pub fn is_rendered(&self) -> bool {
        matches!(self.route, Route::Keeper | Route::Template)
    }

    /// Whether `apply` leaves it as it is: the values turn it off, or someone else's has all that it has, and more.
    pub fn is_left_alone(&self) -> bool {
        let is_anothers = matches!(self.claim, Claim::Nobody | Claim::OtherRelease);
        // A plain template replaces the live CRD at the install, so Helm has to own it first.
        let is_shared = is_anothers && self.route != Route::Template;
        keeper::is_turned_off(self.crd) || (is_shared && self.has_more_fields())
    }

    pub fn has_more_fields(&self) -> bool {
        self.has_more && self.live().is_some_and(|live| !keeper::has_all_of(self.crd, live))
    }

    /// The versions in which the cluster may have stored objects, and that the package's CRD lacks.
    pub fn dropped_versions(&self) -> Vec<&str> {
        let stored = self.live.iter().flat_map(|live| live.at(&["status", "storedVersions"]).texts());
        stored.filter(|version| self.crd.version_named(version).is_none()).collect()
    }
}

impl Deletion {
    fn count(subject: &Subject, name: &str, names_this_release: bool) -> Result<Self> {
        let live = subject.cluster.get(&Resource::crds(), None, name)?;
        let counted =
            live.as_ref().and_then(Crd::new).and_then(Resource::defined_by).map(|it| subject.cluster.count(&it));
        let objects =
            counted.map_or(Err("it serves no version".to_owned()), |it| it.map_err(|error| why_unlisted(&error)));
        Ok(Self { name: name.to_owned(), names_this_release, objects })
    }
}

/// Besides a refusal, a conversion webhook that is down can make a list hang.
pub fn why_unlisted(error: &anyhow::Error) -> String {
    refusal(error).map_or_else(|| format!("{error:#}"), ToString::to_string)
}
