//! The values that may turn a chart's CRDs on or off, told from its text. Only a render proves one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::Value;

use super::written::defined_by;
use super::{Crd, KIND, templates};
use crate::helm::chart::templates::{ValuePath, actions, is_rendered, values_named};
use crate::helm::chart::values::TAGS;
use crate::helm::chart::{Chart, FamilyMember, is_manifest, split_at_chart};
use crate::k8s::{Lookup, Object, Place};
use crate::util::text::pattern;
use crate::util::value::nested;
use crate::yaml;

#[derive(Debug, Clone)]
pub struct Switch {
    pub path: ValuePath,
    /// Its value with the values given.
    pub current: bool,
    /// Whether the chart writes it as `"true"` and `"false"`.
    is_text: bool,
    /// The templates, and folders of subcharts, that it may govern.
    governs: Vec<String>,
}

impl Switch {
    pub fn set_to(&self, value: bool) -> Value {
        let value = if self.is_text { value.to_string().into() } else { value.into() };
        nested(&self.path.iter().map(String::as_str).collect::<Vec<_>>(), value)
    }

    pub fn flipped(&self) -> Value {
        self.set_to(!self.current)
    }

    /// Whether Helm can take it for a dependency's condition, which is on now.
    pub fn is_condition(&self) -> bool {
        self.current && !self.is_text && !self.path.concat().contains(['.', ','])
    }

    pub fn is_named_for_crds(&self) -> bool {
        self.path.iter().any(|key| mentions_crds(key))
    }

    /// How many templates and subcharts it may govern.
    pub fn reach(&self) -> usize {
        self.governs.len()
    }

    /// The folders of the subcharts that it turns on and off.
    pub fn subcharts(&self) -> impl Iterator<Item = &str> {
        self.governs.iter().map(String::as_str).filter(|path| path.ends_with('/'))
    }

    pub fn governs(&self, crd: Crd<'_>) -> bool {
        self.governs.iter().any(|prefix| crd.origin.file.starts_with(prefix))
    }

    /// Whether it can turn off nothing but CRDs, for any values, and nothing else can turn those on again.
    pub fn is_only_for_crds(&self, chart: &Chart) -> Result<bool> {
        for member in chart.family()? {
            // The keeper cannot render the templates of a subchart that is off, so its copies must do for all values.
            let is_off = self.subcharts().any(|folder| member.rendered_path("").starts_with(folder));
            for (file, text) in member.chart.templates().filter(|(file, _)| !file.ends_with("NOTES.txt")) {
                let reads: Vec<&str> = actions(text).filter(|it| is_read_by(&member, it, &self.path)).collect();
                let is_fine = match (is_off, is_rendered(file)) {
                    (true, true) => templates::renders_only_crds(text) && templates::has_fixed_specs(text),
                    (true, false) => true,
                    (false, _) if reads.is_empty() => true,
                    (false, is_rendered) => {
                        let has_alternative = reads.iter().any(|action| action.split([' ', '(']).any(|it| it == "or"));
                        is_rendered && templates::renders_only_crds(text) && !has_alternative
                    }
                };
                if !is_fine {
                    return Ok(false);
                }
            }
        }
        Ok(true)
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
        let current = if set.is_null() { when_absent } else { set.as_bool().or_else(|| set.text().parse().ok()) };
        if let Some(current) = current {
            let switch = Switch { path: path.clone(), current, is_text: set.is_string(), governs: Vec::new() };
            found.entry(path).or_insert(switch).governs.extend(governs);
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
                let folder = member.rendered_path(&format!("charts/{}/", subchart.key()));
                let Some(dependency) = &subchart.dependency else { continue };
                for condition in &dependency.conditions {
                    let path = from_root(&member, condition.split('.').map(str::to_owned).collect());
                    add(path, Some(true), Some(folder.clone()));
                }
                // Helm reads tags from the top chart's values, and only then from those of the chart that has them.
                for tag in dependency.entry["tags"].texts() {
                    let by_default = member.chart.values()?[TAGS][tag].as_bool().unwrap_or(true);
                    add(vec![TAGS.to_owned(), tag.to_owned()], Some(by_default), Some(folder.clone()));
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
    Ok(definitions_by_file(chart)?.values().sum())
}

/// The same for each file that has any, by the name that Helm's output gives it.
pub fn definitions_by_file(chart: &Chart) -> Result<BTreeMap<String, usize>> {
    let mut files = BTreeMap::new();
    for member in chart.family()? {
        let own = member.chart.files().keys().filter(|path| !path.starts_with("charts/"));
        for path in own.filter(|path| is_manifest(path) || path.starts_with("templates/")) {
            let count = member.chart.text(path).map_or(0, definitions);
            files.extend((count > 0).then(|| (member.rendered_path(path), count)));
        }
    }
    Ok(files)
}

/// The files that spell out a CRD, and from which the release has none.
pub fn unrendered(chart: &Chart, objects: &[Object]) -> Result<Vec<String>> {
    let rendered: BTreeSet<&str> = Crd::among(objects).map(|crd| crd.object().origin.file.as_str()).collect();
    // What a partial or a plain file holds comes out under the name of whichever template reads it.
    let renders_itself = |file: &str| {
        let (_, own) = split_at_chart(file);
        (own.starts_with("crds/") || own.starts_with("templates/")) && !own.contains("/_")
    };
    let files = definitions_by_file(chart)?;
    if files.values().sum::<usize>() <= Crd::among(objects).count() {
        return Ok(Vec::new());
    }
    let is_missing = |file: &String| rendered.is_empty() || (renders_itself(file) && !rendered.contains(file.as_str()));
    // A file may be a second copy of CRDs that the release has, as for older clusters.
    let kinds: BTreeSet<_> = Crd::among(objects).map(|crd| (crd.resource_group(), crd.resource_kind())).collect();
    let is_copy = |file: &String| {
        let text = chart.source_of(file);
        let documents = yaml::split(text.unwrap_or_default()).into_iter().filter(|it| definitions(it.text) > 0);
        text.is_some()
            && documents.map(|it| defined_by(it.text)).all(|kind| kind.is_some_and(|kind| kinds.contains(&kind)))
    };
    Ok(files.into_keys().filter(|file| is_missing(file) && !is_copy(file)).collect())
}

pub(super) fn definitions(text: &str) -> usize {
    let is_kind = |at: &usize| text[..*at].trim_end_matches([' ', '"', '\'', ':']).ends_with("kind");
    memchr::memmem::find_iter(text.as_bytes(), KIND).filter(is_kind).count()
}

fn may_render_crds(template: &str) -> bool {
    definitions(template) > 0 || (template.contains(".Files") && mentions_crds(template))
}

/// Whether templates only ask `if` of this value, so that leaving it out does what `false` does.
pub fn is_only_tested(chart: &Chart, path: &[String]) -> Result<bool> {
    static TEST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^-?\s*(?:else\s+)?if(?:[\s()]+(?:and|or|not|\$?[.\w]*\.\w+))+[\s)-]*$"));
    let is_test = |member: &FamilyMember<'_>, action: &str| TEST.is_match(action) || !is_read_by(member, action, path);
    let only_tests = |member: &FamilyMember<'_>| {
        member.chart.templates().flat_map(|(_, text)| actions(text)).all(|it| is_test(member, it))
    };
    Ok(chart.family()?.iter().all(only_tests))
}

/// Whether the action names the value, or a map that holds it.
fn is_read_by(member: &FamilyMember<'_>, action: &str, path: &[String]) -> bool {
    action.contains(".Values")
        && values_named(action).into_iter().any(|named| path.starts_with(&from_root(member, named)))
}

fn from_root(member: &FamilyMember<'_>, path: ValuePath) -> ValuePath {
    let is_global = path.first().is_some_and(|key| key == "global");
    member.keys.iter().filter(|_| !is_global).map(|key| (*key).to_owned()).chain(path).collect()
}

/// Values that templates with CRDs, or values named for CRDs, are compared with as text, such as `mode: template`.
pub fn text_candidates(chart: &Chart) -> Result<Vec<Value>> {
    static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"\beq +(?:\$?\.Values\.(?<path>[\w.]+) +"(?<text>[\w-]+)"|"(?<first>[\w-]+)" +\$?\.Values\.(?<second>[\w.]+))"#,
        )
    });
    let mut found = Vec::new();
    for member in chart.family()? {
        for (_, template) in member.chart.templates() {
            for compared in COMPARISON.captures_iter(template) {
                let part = |one, other| compared.name(one).or(compared.name(other)).map_or("", |it| it.as_str());
                if may_render_crds(template) || mentions_crds(part("path", "second")) {
                    let path = from_root(&member, part("path", "second").split('.').map(str::to_owned).collect());
                    let value =
                        nested(&path.iter().map(String::as_str).collect::<Vec<_>>(), part("text", "first").into());
                    found.extend((!found.contains(&value)).then_some(value));
                }
            }
        }
    }
    Ok(found)
}
