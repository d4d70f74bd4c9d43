//! Reads the cluster, and plans the release's CRDs against it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;
use serde_json::Value;

use super::{Subject, managers};
use crate::cluster::{History, Query, Resource, refusal};
use crate::crd::{Crd, Role, served_spec};
use crate::gitops::declared::CrdUpgrade;
use crate::k8s::{Lookup, Object, ObjectRef, Place};
use crate::package::keeper::{self, Keepers};
use crate::release::model::{Before, Fate, Live, Release, Step, Stop, plan};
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
    /// Whether this is the release's first upgrade to a package.
    pub is_move: bool,
    /// By name.
    pub shipped: Vec<Shipped<'a>>,
    pub deletions: Vec<Deletion>,
}

/// A CRD of the package.
pub struct Shipped<'a> {
    pub crd: Crd<'a>,
    pub role: Role,
    live: Option<Object>,
    pub fate: Fate,
    pub is_in_manifest: bool,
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
        let history = cluster.history(&subject.options.name, &subject.options.namespace)?;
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
        let config_maps = Resource::new("v1", "ConfigMap", "configmaps", true);
        let record = keepers.own().map(|keeper| keeper.record_name(&subject.options.name));
        let record = record.and_then(|name| cluster.get(&config_maps, Some(&subject.options.namespace), &name).ok()?);
        let is_move = is_upgrade && record.is_none();
        let mut survey =
            Self { subject, keepers, history, others, is_upgrade, is_move, shipped: Vec::new(), deletions: Vec::new() };
        survey.plan_crds(&crds, &listed, record.as_slice())?;
        Ok(survey)
    }

    /// `listed` has the metadata of the cluster's CRDs, and `existing` the keeper's record.
    fn plan_crds(&mut self, crds: &BTreeMap<&str, Crd<'a>>, listed: &[Object], existing: &[Object]) -> Result<()> {
        let subject = self.subject;
        // Only the package's CRDs are read whole.
        let read = |listed: &Object| match crds.contains_key(listed.name()) {
            true => subject.cluster.get(&Resource::crds(), None, listed.name()),
            false => Ok(Some(listed.clone())),
        };
        let live: Vec<Object> = listed.par_iter().filter_map(|it| read(it).transpose()).collect::<Result<_>>()?;
        let find_live = |name: &str| live.iter().find(|it| it.name() == name).cloned();
        let ask = |_: &Object, id: &ObjectRef| find_live(&id.name).map_or(Live::Absent, Live::Present);
        let last = self.last_crds(&live, crds);
        let last = Release::rendered(&subject.options, &last, &[]);
        let wanted: Vec<Object> = crds.values().map(|crd| crd.object().clone()).collect();
        let release = subject.release_of(&wanted, existing);
        let may_be_installed = self.is_upgrade || !last.objects.is_empty();
        let steps = plan(&release, Before::Live(may_be_installed.then_some(&last), &ask), subject.installer);

        for step in steps.iter().filter(|it| it.old.is_some()) {
            if matches!(step.fate, Fate::Delete | Fate::Refuse(Stop::Keeper)) {
                self.deletions.push(Deletion::count(subject, &step.id.name)?);
            }
        }
        let pair = |step: Step<'_>| Some(self.pair(*crds.get(step.id.name.as_str())?, find_live(&step.id.name), step));
        self.shipped = steps.into_par_iter().filter_map(pair).collect();
        Ok(())
    }

    /// The CRDs of the last manifest. Where that cannot be read: the live ones that it could have.
    fn last_crds(&self, live: &[Object], wanted: &BTreeMap<&str, Crd<'_>>) -> Vec<Object> {
        let may_have = |live: &Crd<'_>| match wanted.get(live.name()) {
            _ if live.named_release() == Some(self.subject.release()) => true,
            Some(crd) => matches!(self.keepers.role(*crd), Role::CrdsFolder | Role::Hook),
            None => self.keepers.own().is_some_and(|keeper| keeper.may_be_upstreams(live.name())),
        };
        let crds: Vec<Crd<'_>> = match &self.history {
            History::Unknown(_) => Crd::among(live).filter(may_have).collect(),
            history => history.revision().into_iter().flat_map(|last| last.crds()).collect(),
        };
        crds.iter().map(|crd| crd.object().clone()).collect()
    }

    fn pair(&self, crd: Crd<'a>, live: Option<Object>, step: Step<'_>) -> Shipped<'a> {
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
        let differs = changed.is_some();
        let is_in_manifest = step.is_in_manifest();
        Shipped { crd, role: self.keepers.role(crd), live, fate: step.fate, is_in_manifest, claim, differs, has_more }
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

    /// Whether Helm will put the package's definition in place of the live one. A Helm 4 install does so from `crds/`.
    pub fn helm_replaces(&self, shipped: &Shipped<'_>) -> bool {
        let is_in_folder = shipped.crd.origin.place == Place::CrdsFolder;
        let may_overwrite =
            matches!(self.subject.installer.crds_folder, CrdUpgrade::Overwrites | CrdUpgrade::AsInstalled);
        shipped.differs && ((!self.is_upgrade && is_in_folder) || may_overwrite || shipped.is_in_manifest)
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
        matches!(self.role, Role::Keeper | Role::Manifest)
    }

    /// Whether `apply` leaves it as it is: the values turn it off, or someone else's has all that it has, and more.
    pub fn is_left_alone(&self) -> bool {
        let is_anothers = matches!(self.claim, Claim::Nobody | Claim::OtherRelease);
        // A plain template replaces the live CRD at the install, so Helm has to own it first.
        let is_shared = is_anothers && self.role != Role::Manifest;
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
    fn count(subject: &Subject, name: &str) -> Result<Self> {
        let live = subject.cluster.get(&Resource::crds(), None, name)?;
        let live = live.as_ref().and_then(Crd::new);
        let names_this_release = live.and_then(Crd::named_release) == Some(subject.release());
        let counted = live.and_then(Resource::defined_by).map(|it| subject.cluster.count(&it));
        let objects =
            counted.map_or(Err("it serves no version".to_owned()), |it| it.map_err(|error| why_unlisted(&error)));
        Ok(Self { name: name.to_owned(), names_this_release, objects })
    }
}

/// Besides a refusal, a conversion webhook that is down can make a list hang.
pub fn why_unlisted(error: &anyhow::Error) -> String {
    refusal(error).map_or_else(|| format!("{error:#}"), ToString::to_string)
}
