//! The values that may turn a chart's CRDs on or off, told from its text. Only a render proves one.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;

use super::{Crd, KIND};
use crate::chart::templates::{ValuePath, values_named};
use crate::chart::{Chart, Member, is_manifest};
use crate::kube::value::nested;
use crate::kube::{Lookup, Place};

#[derive(Debug, Clone)]
pub struct Switch {
    pub path: ValuePath,
    /// Its value with the values given.
    pub current: bool,
    /// The templates, and folders of subcharts, that it may govern.
    governs: Vec<String>,
}

impl Switch {
    pub fn set_to(&self, value: bool) -> Value {
        nested(&self.path.iter().map(String::as_str).collect::<Vec<_>>(), value.into())
    }

    pub fn flipped(&self) -> Value {
        self.set_to(!self.current)
    }

    pub fn is_named_for_crds(&self) -> bool {
        self.path.iter().any(|key| mentions_crds(key))
    }

    /// How many templates and subcharts it may govern.
    pub fn reach(&self) -> usize {
        self.governs.len()
    }

    pub fn governs(&self, crd: Crd<'_>) -> bool {
        self.governs.iter().any(|prefix| crd.origin.file.starts_with(prefix))
    }

    /// A switch that no template names outright may still work through a helper.
    pub fn could_remove(&self, crd: Crd<'_>) -> bool {
        self.governs(crd) || (self.is_named_for_crds() && crd.origin.place == Place::Template)
    }
}

pub fn mentions_crds(name: &str) -> bool {
    let name = name.to_lowercase();
    name.contains("crd") || name.contains("customresource")
}

/// Every candidate. `values` are the chart's defaults with those given on top.
pub fn candidates(chart: &Chart, values: &Value) -> Result<Vec<Switch>> {
    let mut found: BTreeMap<ValuePath, Switch> = BTreeMap::new();
    let mut add = |path: ValuePath, when_absent: Option<bool>, governs: Option<String>| {
        let set = values.at(&path.iter().map(String::as_str).collect::<Vec<_>>());
        if let Some(current) = if set.is_null() { when_absent } else { set.as_bool() } {
            found.entry(path.clone()).or_insert(Switch { path, current, governs: Vec::new() }).governs.extend(governs);
        }
    };
    for member in chart.family()? {
        for (file, text) in member.chart.templates().filter(|(_, text)| may_render_crds(text)) {
            for path in values_named(text) {
                let when_absent = path.iter().any(|key| mentions_crds(key)).then_some(false);
                add(from_root(&member, path), when_absent, Some(member.rendered_path(file)));
            }
        }
        for subchart in member.chart.subcharts()? {
            if definitions_in(&subchart.chart)? > 0 {
                for condition in subchart.dependency.iter().flat_map(|dependency| &dependency.conditions) {
                    let path = from_root(&member, condition.split('.').map(str::to_owned).collect());
                    add(path, Some(true), Some(member.rendered_path(&format!("charts/{}/", subchart.key()))));
                }
            }
        }
    }
    for (path, _) in values.leaves().into_iter().filter(|(path, _)| path.iter().any(|key| mentions_crds(key))) {
        add(path.into_iter().map(str::to_owned).collect(), None, None);
    }
    Ok(found.into_values().collect())
}

/// How many CRDs the text of a chart and its subcharts spells out, whether or not they render.
pub fn definitions_in(chart: &Chart) -> Result<usize> {
    let in_member = |member: &Member<'_>| -> usize {
        let files = member.chart.files().keys().filter(|path| !path.starts_with("charts/"));
        let sources = files.filter(|path| is_manifest(path) || path.starts_with("templates/"));
        sources.filter_map(|path| member.chart.text(path)).map(definitions).sum()
    };
    Ok(chart.family()?.iter().map(in_member).sum())
}

fn definitions(text: &str) -> usize {
    let is_kind = |at: &usize| text[..*at].trim_end_matches([' ', '"', '\'', ':']).ends_with("kind");
    memchr::memmem::find_iter(text.as_bytes(), KIND).filter(is_kind).count()
}

fn may_render_crds(template: &str) -> bool {
    definitions(template) > 0 || (template.contains(".Files") && mentions_crds(template))
}

/// The values that only the templates in `silenced` read, and so stop having an effect with them.
pub fn read_only_by(chart: &Chart, silenced: &BTreeSet<&str>) -> Result<BTreeSet<ValuePath>> {
    let (mut inside, mut outside) = (BTreeSet::new(), BTreeSet::new());
    for member in chart.family()? {
        for (file, text) in member.chart.templates() {
            let readers =
                if silenced.contains(member.rendered_path(file).as_str()) { &mut inside } else { &mut outside };
            readers.extend(values_named(text).into_iter().map(|path| from_root(&member, path)));
        }
    }
    // A value named for CRDs has lost its purpose even if, say, a Role reads it too.
    inside
        .retain(|path| path.iter().any(|key| mentions_crds(key)) || !outside.iter().any(|read| path.starts_with(read)));
    Ok(inside)
}

fn from_root(member: &Member<'_>, path: ValuePath) -> ValuePath {
    let is_global = path.first().is_some_and(|key| key == "global");
    member.keys.iter().filter(|_| !is_global).map(|key| (*key).to_owned()).chain(path).collect()
}
