//! What an upgrade to a package promises besides the data: it stops only for a true reason, and does its job.

use serde_json::Value;

use super::api::name_of;
use super::charts::{NEWEST, Shape, definitions};
use super::data::{fields_of, is_kept, namesake};
use super::history::History;
use super::steps::Deploy;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    /// The keeper says that a CRD would be deleted, and it would not.
    FalseDeletionStop,
    /// The keeper says that a CRD would be left stale, though it is not older or could be upgraded.
    FalseStaleStop,
    /// Helm wants `--take-ownership` for a CRD of the upgrade just before, which had that flag.
    AskedTwice,
    /// Helm fails, and no flag or advice gets past it.
    Stuck,
    /// Helm reports success, and a CRD is missing or older than the chart's.
    LeftStale,
    TakenFromLiveRelease,
}

/// What the keeper's two stops say.
pub const WOULD_DELETE: &str = "would delete";
pub const WOULD_BE_STALE: &str = "are missing or differ";

/// What Helm says without `--take-ownership`.
pub const NOT_OWNED: &str = "invalid ownership metadata";

/// An upgrade to a package, and the cluster just before Helm runs.
pub struct Upgrade {
    pub shape: Shape,
    pub deploy: Deploy,
    pub crds: Vec<Value>,
    pub own: History,
    pub other: History,
    /// The CRDs of the step before, if that was an upgrade of this release to a package with `--take-ownership`.
    pub just_taken: Vec<Value>,
}

impl Upgrade {
    /// Judges a failure of Helm, if it is a stop of the keeper or of the ownership check.
    pub fn false_stop(&self, message: &str) -> Option<Breach> {
        let is_named = |crd: &&Value| message.contains(name_of(crd));
        if message.contains(WOULD_DELETE) {
            let named: Vec<&Value> = self.crds.iter().filter(is_named).collect();
            let is_true = !named.is_empty() && named.into_iter().all(|live| self.may_be_deleted(live));
            (!is_true).then_some(Breach::FalseDeletionStop)
        } else if message.contains(WOULD_BE_STALE) {
            let wanted = self.wanted();
            let named: Vec<&Value> = wanted.iter().filter(is_named).collect();
            let is_true = |crd: &Value| self.may_be_stale(crd) && self.is_out_of_reach(crd);
            (named.is_empty() || !named.into_iter().all(is_true)).then_some(Breach::FalseStaleStop)
        } else {
            (message.contains(NOT_OWNED) && self.just_taken.iter().any(|crd| is_named(&crd)))
                .then_some(Breach::AskedTwice)
        }
    }

    /// Judges the CRDs that a successful upgrade has left.
    pub fn bad_result(&self, after: &[Value], allows_stale: bool) -> Option<Breach> {
        let is_taken =
            |crd: &Value| self.is_the_others(crd) && !namesake(after, crd).is_some_and(|it| self.other.is_named_by(it));
        if self.shape.recipe().moves_crds && self.crds.iter().any(is_taken) {
            return Some(Breach::TakenFromLiveRelease);
        }
        let is_stale = |crd: &Value| !namesake(after, crd).is_some_and(|live| is_from(live, self.deploy.version));
        (!allows_stale && self.wanted().iter().any(is_stale)).then_some(Breach::LeftStale)
    }

    pub fn wanted(&self) -> Vec<Value> {
        let mut crds = definitions(self.deploy.version);
        crds.retain(|crd| !self.is_turned_off(crd));
        crds
    }

    fn is_turned_off(&self, crd: &Value) -> bool {
        self.deploy.gizmos_off && self.shape.recipe().templates_crds() && name_of(crd).starts_with("gizmos.")
    }

    /// A template cannot read the manifest of upstream's revision, so there it may only suspect.
    fn may_be_deleted(&self, live: &Value) -> bool {
        let recipe = self.shape.recipe();
        // A new label does not free a CRD from the release that it names.
        let is_keepers = recipe.moves_crds && !self.may_be_the_others(live) && !self.may_be_newer(live);
        let is_rendered = namesake(&self.wanted(), live).is_some() && (recipe.templates_crds() || is_keepers);
        !is_kept(live) && !is_rendered && self.own.may_hold(live)
    }

    fn may_be_newer(&self, live: &Value) -> bool {
        is_from(live, self.deploy.version + 1) || live["metadata"]["annotations"].get("crdpack.dev/chart").is_some()
    }

    /// Without a stamp, a newer CRD that has dropped a field looks like an older one.
    fn may_be_stale(&self, crd: &Value) -> bool {
        namesake(&self.crds, crd).is_none_or(|live| !fields_of(live).is_superset(&fields_of(crd)))
    }

    fn is_out_of_reach(&self, crd: &Value) -> bool {
        !self.shape.recipe().moves_crds || namesake(&self.crds, crd).is_some_and(|live| self.may_be_the_others(live))
    }

    fn may_be_the_others(&self, live: &Value) -> bool {
        !self.other.is_empty() && self.other.is_named_by(live)
    }

    fn is_the_others(&self, live: &Value) -> bool {
        self.may_be_the_others(live)
            && live["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "Helm"
            && self.other.holds(live)
    }
}

/// The CRD has the schema of that version or a later one.
pub fn is_from(live: &Value, version: u8) -> bool {
    (version..=NEWEST).any(|it| namesake(&definitions(it), live).is_some_and(|crd| fields_of(crd) == fields_of(live)))
}
