//! The keeper: the generated template that upgrades the CRDs in `crds/`, and guards them.

mod template;

use serde_json::Value;

pub use template::{Facts, text};

use super::Crd;
use crate::chart::{Chart, Member, values};
use crate::kube::{Lookup, Place};

pub const TEMPLATE: &str = "templates/crdpack-keeper.yaml";
/// The subchart that holds CRDs too large for the release Secret.
pub const SUBCHART: &str = "crdpack-crds";
/// The value that turns the keeper off.
pub const SWITCH: [&str; 2] = ["crdpack", "keeper"];

/// The keepers of a chart and its subcharts that are turned on.
pub struct Keepers<'a>(Vec<Member<'a>>);

impl<'a> Keepers<'a> {
    /// `values` are those given to `chart`.
    pub fn of(chart: &'a Chart, values: &Value) -> Self {
        let family = chart.family().unwrap_or_default();
        let is_on = |member: &Member<'_>| {
            // What is given wins, then the defaults of each chart from the top down.
            let above = family.iter().filter(|outer| member.keys.starts_with(&outer.keys));
            let defaults = above.map(|outer| (outer.keys.len(), outer.chart.values().unwrap_or_default()));
            let switch = |depth: usize, values: &Value| values.at(&member.keys[depth..]).lookup(&SWITCH).cloned();
            let set = switch(0, values).into_iter().chain(defaults.filter_map(|(depth, it)| switch(depth, &it))).next();
            set.is_none_or(|set| set != false && set != "false")
        };
        let on = family.iter().filter(|member| member.chart.files().contains_key(TEMPLATE) && is_on(member));
        Self(on.map(|member| Member { keys: member.keys.clone(), chart: member.chart }).collect())
    }

    /// Whether a keeper stops an upgrade that would delete the CRD of this name.
    pub fn stop_deletion_of(&self, name: &str) -> bool {
        self.texts().any(|text| !template::leaves_to_templates(text, name))
    }

    /// Whether a keeper renders this CRD for a release that owns the live one.
    pub fn manage(&self, crd: Crd<'_>) -> bool {
        let paths =
            ["crds".to_owned(), format!("charts/{SUBCHART}/crds")].map(|it| format!("{it}/{}.yaml", crd.name()));
        crd.origin.place == Place::CrdsFolder
            && crd.annotation(super::DIGEST).is_some()
            && self.0.iter().any(|member| paths.iter().any(|path| crd.origin.file == member.rendered_path(path)))
    }

    /// Whether a keeper stops a release that would leave this CRD stale.
    pub fn watch(&self, crd: Crd<'_>) -> bool {
        self.manage(crd) || self.texts().any(|text| template::has_digest_of(text, crd.name()))
    }

    /// Whether the chart's own keeper stops a release over this top-level value, which only upstream would read.
    pub fn refuse_value(&self, key: &str, supplied: &Value) -> bool {
        let Some(chart) = self.0.iter().find(|member| member.keys.is_empty()).map(|member| member.chart) else {
            return false;
        };
        chart.text(TEMPLATE).and_then(|text| template::home_of(text, key)).is_some_and(|home| {
            let all = values::merged([&chart.default_values().unwrap_or_default(), supplied]);
            let mut meant = all[home][key].clone();
            values::merge(&mut meant, &all[key]);
            meant != all[home][key]
        })
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|member| member.chart.text(TEMPLATE))
    }
}
