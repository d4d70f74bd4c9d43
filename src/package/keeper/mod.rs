//! The keeper: the generated template that renders upstream's CRDs, and stops an upgrade that would lose data.

mod compare;
mod data;
mod offline;
pub mod values_schema;

use serde_json::Value;

pub use compare::has_all_of;
pub use data::{DATA, Data, Delivery, KeeperSource, Wrapper};
pub use offline::{STOPS_OVER_VALUES, is_rendered_offline, is_turned_off, merge_copies};

use super::strip;
use crate::crd::{Crd, Role};
pub use crate::helm::chart::templates::{KEEPER as TEMPLATE, has_keeper as is_in, is_our_template};
use crate::helm::chart::{Chart, FamilyMember, split_at_chart, values};
use crate::k8s::{Lookup, Place};

/// The subchart that holds CRDs too large for the release Secret.
pub const SUBCHART: &str = "crdpack-crds";
/// The key of the keeper's own values.
pub const SETTINGS: &str = "crdpack";
/// The keeper refuses only keys that the wrapper's own values lack.
pub const HOW_TO_ACCEPT_A_VALUE: &str =
    "add the key with the value `null` at the top level of the package's values.yaml, and run `crdpack sync`";

/// The keeper's files, by their paths in the chart.
pub fn files(data: &Data) -> Vec<(&'static str, String)> {
    let mut templates = vec![
        (TEMPLATE, include_str!("keeper.yaml")),
        ("templates/_crdpack-find.tpl", include_str!("find.tpl")),
        ("templates/_crdpack-schemas.tpl", include_str!("schemas.tpl")),
    ];
    if data.wrapper.is_some() {
        templates.push(("templates/_crdpack-wrapper.tpl", include_str!("wrapper.tpl")));
    }
    let templates = templates.into_iter().map(|(path, text)| (path, text.replace("\r\n", "\n")));
    templates.chain([(DATA, data.text()), strip::helpers()]).collect()
}

/// The keepers of a chart and its subcharts that are turned on.
pub struct Keepers<'a>(Vec<Keeper<'a>>);

pub struct Keeper<'a> {
    member: FamilyMember<'a>,
    pub data: Data,
    /// `crdpack.allowDataLoss`.
    pub allows_data_loss: bool,
}

impl<'a> Keepers<'a> {
    /// `values` are those given to `chart`.
    pub fn of(chart: &'a Chart, values: &Value) -> Self {
        let family = chart.family().unwrap_or_default();
        let mut keepers = Vec::new();
        for member in family.iter().filter(|member| is_in(member.chart)) {
            if setting(&family, member, values, "keeper") != Some(false) {
                keepers.push(Keeper {
                    member: FamilyMember { keys: member.keys.clone(), chart: member.chart },
                    data: serde_json::from_str(member.chart.text(DATA).unwrap_or_default()).unwrap_or_default(),
                    allows_data_loss: setting(&family, member, values, "allowDataLoss") == Some(true),
                });
            }
        }
        Self(keepers)
    }

    /// The keeper of the chart itself.
    pub fn own(&self) -> Option<&Keeper<'a>> {
        self.0.iter().find(|keeper| keeper.member.keys.is_empty())
    }

    /// The keeper that decides whether this CRD is in the manifest.
    pub fn find(&self, crd: Crd<'_>) -> Option<&Keeper<'a>> {
        self.0.iter().find(|keeper| keeper.has_file_of(crd) || keeper.member.rendered_path(TEMPLATE) == crd.origin.file)
    }

    /// Whether the CRD is in a `crds/`, and a keeper upgrades it.
    pub fn manage(&self, crd: Crd<'_>) -> bool {
        self.0.iter().any(|keeper| keeper.has_file_of(crd))
    }

    pub fn role(&self, crd: Crd<'_>) -> Role {
        if self.manage(crd) { Role::Keeper } else { crd.role() }
    }

    /// `--set` arguments that make each keeper render all the CRDs that the values ask for.
    pub fn rendering_all(&self) -> impl Iterator<Item = String> {
        let argument = |keeper: &Keeper<'_>| {
            let keys: String = keeper.member.keys.iter().map(|key| format!("{}.", key.replace('.', r"\."))).collect();
            format!("{keys}{SETTINGS}.templateCrds=true")
        };
        self.0.iter().map(argument)
    }

    /// Whether the chart's own keeper stops the move over this top-level value, which the wrapper does not read.
    pub fn refuse_value(&self, key: &str, supplied: &Value) -> bool {
        let Some(keeper) = self.own() else { return false };
        let Some(wrapper) = keeper.data.wrapper.as_ref().filter(|it| !it.own_keys.contains(key)) else { return false };
        let all = values::merged([&keeper.member.chart.default_values().unwrap_or_default(), supplied]);
        let read = &all[&wrapper.key][key];
        let mut meant = read.clone();
        values::merge(&mut meant, &all[key]);
        !all[key].is_null() && meant != *read
    }

    /// The tags that are set under upstream's key, where Helm does not read them.
    pub fn refused_tags(&self, supplied: &Value) -> Vec<&str> {
        let Some(wrapper) = self.own().and_then(|keeper| keeper.data.wrapper.as_ref()) else { return Vec::new() };
        let is_ignored = |(tag, default): &(&String, &bool)| {
            let meant = supplied[&wrapper.key][values::TAGS][tag].as_bool();
            meant.is_some_and(|meant| meant != **default) && supplied[values::TAGS][tag].is_null()
        };
        wrapper.tags.iter().filter(is_ignored).map(|(tag, _)| tag.as_str()).collect()
    }
}

/// One of a keeper's settings. What is given wins, then the defaults of each chart from the top down.
fn setting(family: &[FamilyMember<'_>], member: &FamilyMember<'_>, supplied: &Value, key: &str) -> Option<bool> {
    let read = |depth: usize, values: &Value| {
        let value = &values.at(&member.keys[depth..])[SETTINGS][key];
        value.as_bool().or_else(|| value.text().parse().ok())
    };
    let mut above = family.iter().filter(|outer| member.keys.starts_with(&outer.keys));
    read(0, supplied).or_else(|| above.find_map(|outer| read(outer.keys.len(), &outer.chart.values().ok()?)))
}

impl Keeper<'_> {
    /// The name of the ConfigMap in which it records a release's CRDs.
    pub fn record_name(&self, release: &str) -> String {
        let folder = self.member.rendered_path("");
        let chart = if folder.is_empty() { self.member.chart.name() } else { &folder }.to_lowercase();
        let words: Vec<&str> =
            chart.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
        format!("crdpack.{release}.{}", words.join("-"))
    }

    /// Whether upstream's chart has this CRD in its manifest.
    pub fn is_upstreams_template(&self, crd: Crd<'_>) -> bool {
        let by_file = self.source_of(crd);
        let by_values = self.data.sources.iter().find(|it| !it.defaults.is_empty() || !it.overrides.is_empty());
        by_file.or(by_values).is_none_or(|source| source.origin == Delivery::Template)
    }

    /// Whether an earlier release of upstream's chart may have had this CRD in its manifest.
    pub fn may_be_upstreams(&self, name: &str) -> bool {
        let group = name.split_once('.').map_or("", |(_, group)| group);
        self.data.excluded_templates.contains(name) || self.data.templated_groups.contains(group)
    }

    fn source_of(&self, crd: Crd<'_>) -> Option<&KeeperSource> {
        let (chart, file) = split_at_chart(crd.object().origin.file.strip_prefix(&self.member.rendered_path(""))?);
        self.data.sources.iter().find(|source| source.chart == chart && source.files.iter().any(|it| it == file))
    }

    fn has_file_of(&self, crd: Crd<'_>) -> bool {
        if crd.origin.place != Place::CrdsFolder || is_turned_off(crd) {
            return false;
        }
        let path = |folder: &str| self.member.rendered_path(&format!("{folder}crds/{}.yaml", crd.name()));
        let is_copy = crd.annotation(crate::crd::DIGEST).is_some()
            && [path(""), path(&format!("charts/{SUBCHART}/"))].contains(&crd.origin.file);
        is_copy || (self.source_of(crd).is_some() && !crd.is_shared_api())
    }
}
