//! The keeper: the generated template that upgrades the CRDs in `crds/`, and guards them.

mod facts;
mod format1;

use serde_json::Value;

pub use facts::{Facts, Watched, crd_templates};

use super::age::Stamp;
use super::{Crd, Route};
use crate::chart::{Chart, Member, values};
use crate::kube::{Lookup, Place};

pub const TEMPLATE: &str = "templates/crdpack-keeper.yaml";
/// The subchart that holds CRDs too large for the release Secret.
pub const SUBCHART: &str = "crdpack-crds";
/// The key of the keeper's own values.
pub const SETTINGS: &str = "crdpack";
/// The keeper refuses only keys that the wrapper's own values lack.
pub const HOW_TO_ACCEPT_A_VALUE: &str =
    "add the key with the value `null` at the top level of the package's values.yaml, and run `crdpack sync`";

/// The keepers of a chart and its subcharts that are turned on.
pub struct Keepers<'a>(Vec<Keeper<'a>>);

pub struct Keeper<'a> {
    member: Member<'a>,
    pub facts: Facts,
    /// `crdpack.allowDowngrade`: it may replace a newer live CRD.
    pub allows_downgrade: bool,
    /// `crdpack.allowStale`: it lets a release through that leaves a CRD old.
    pub allows_stale: bool,
}

impl<'a> Keepers<'a> {
    /// `values` are those given to `chart`.
    pub fn of(chart: &'a Chart, values: &Value) -> Self {
        let family = chart.family().unwrap_or_default();
        let keeper = |member: &Member<'a>| {
            let text = member.chart.text(TEMPLATE)?;
            // What is given wins, then the defaults of each chart from the top down.
            let above = family.iter().filter(|outer| member.keys.starts_with(&outer.keys));
            let defaults = above.map(|outer| (outer.keys.len(), outer.chart.values().unwrap_or_default()));
            let own = |depth: usize, values: &Value| values.at(&member.keys[depth..])[SETTINGS].clone();
            let layers: Vec<Value> =
                [own(0, values)].into_iter().chain(defaults.map(|(at, it)| own(at, &it))).collect();
            let is = |key: &str, wanted: bool| {
                let set = layers.iter().find_map(|layer| layer.get(key));
                set.is_some_and(|set| *set == wanted || set.text().parse() == Ok(wanted))
            };
            (!is("keeper", false)).then(|| Keeper {
                member: Member { keys: member.keys.clone(), chart: member.chart },
                facts: Facts::read(text),
                allows_downgrade: is("allowDowngrade", true),
                allows_stale: is("allowStale", true),
            })
        };
        Self(family.iter().filter_map(keeper).collect())
    }

    /// The keeper of the chart itself.
    pub fn own(&self) -> Option<&Keeper<'a>> {
        self.0.iter().find(|keeper| keeper.member.keys.is_empty())
    }

    /// The keeper that manages or watches this CRD.
    pub fn find(&self, crd: Crd<'_>) -> Option<&Keeper<'a>> {
        self.0.iter().find(|keeper| keeper.holds(crd) || keeper.facts.watched.contains_key(crd.name()))
    }

    /// Whether a keeper renders this CRD for a release that owns the live one.
    pub fn manage(&self, crd: Crd<'_>) -> bool {
        self.0.iter().any(|keeper| keeper.holds(crd))
    }

    pub fn route(&self, crd: Crd<'_>) -> Route {
        if self.manage(crd) { Route::Keeper } else { crd.route() }
    }

    /// Whether a keeper upgrades this CRD under any release name. The first format does so only under `kptfile`'s.
    pub fn adopts(&self, crd: Crd<'_>) -> bool {
        self.0.iter().any(|keeper| keeper.holds(crd) && !keeper.facts.is_first_format())
    }

    /// Whether a keeper stops a release that would leave this CRD stale.
    pub fn watch(&self, crd: Crd<'_>) -> bool {
        self.find(crd).is_some_and(|keeper| !keeper.allows_stale || keeper.facts.is_first_format())
    }

    /// Whether the chart's own keeper stops a release over this top-level value, which only upstream would read.
    pub fn refuse_value(&self, key: &str, supplied: &Value) -> bool {
        self.own().filter(|keeper| keeper.facts.upstream_keys.contains(key)).is_some_and(|keeper| {
            let all = values::merged([&keeper.member.chart.default_values().unwrap_or_default(), supplied]);
            let read = &all[&keeper.facts.upstream][key];
            let mut meant = read.clone();
            values::merge(&mut meant, &all[key]);
            meant != *read
        })
    }
}

impl Keeper<'_> {
    pub fn stamp(&self) -> Option<Stamp<'_>> {
        (!self.facts.is_first_format()).then(|| Stamp { chart: &self.facts.name, version: &self.facts.version })
    }

    /// The switches that these values move from where it requires them to be.
    pub fn changed_switches(&self, supplied: &Value) -> Vec<&str> {
        let is_changed = |(path, off): &(&String, &Value)| {
            supplied.lookup(&path.split('.').collect::<Vec<_>>()).is_some_and(|value| value != *off)
        };
        self.facts.switches.iter().filter(is_changed).map(|(path, _)| path.as_str()).collect()
    }

    /// Whether it is certain to stop an upgrade that would delete this CRD.
    pub fn stops_deletion_of(&self, name: &str, is_held: bool, names_this_release: bool) -> bool {
        match &self.facts.templated {
            Some(templated) => names_this_release && !templated.contains(name),
            None => names_this_release || is_held || self.facts.may_be_upstreams(name),
        }
    }

    fn holds(&self, crd: Crd<'_>) -> bool {
        let path = |folder: &str| self.member.rendered_path(&format!("{folder}crds/{}.yaml", crd.name()));
        crd.origin.place == Place::CrdsFolder
            && crd.annotation(super::DIGEST).is_some()
            && [path(""), path(&format!("charts/{SUBCHART}/"))].contains(&crd.origin.file)
    }
}
