//! A fork's files as a wrapper's: its own templates, its values, and upstream as a dependency.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::profiles::ValueMove;
use super::{Converted, Dropped, templates};
use crate::bump::merge::nesting::ReadBy;
use crate::helm::chart::templates::{definitions, values_named};
use crate::helm::chart::{Bytes, Chart, Dependency, Files, dependency_list, values};
use crate::k8s::Lookup;
use crate::package::keeper::SUBCHART;
use crate::package::plan::alias::{self, AliasEffect};
use crate::package::plan::fork::carried_files;
use crate::package::plan::repository_for_helm;
use crate::package::upstream::ALIAS;
use crate::source::FetchedChart;
use crate::util::error::problem;
use crate::util::text::{self, some_of, with_unix_newlines};
use crate::util::value::is_set;
use crate::yaml;

/// Helm reads these at the top of a release's values, and the keeper reads the last.
const ALWAYS_AT_TOP: [&str; 3] = ["global", values::TAGS, "crdpack"];
/// Those that are made anew, or that mean nothing in a wrapper.
const REPLACED: [&str; 6] =
    ["Chart.yaml", "Chart.lock", "values.yaml", "requirements.yaml", "requirements.lock", "Kptfile"];

/// `ours` are the files of `fork` that are not generated. `whole` is upstream with all its dependencies.
pub fn convert(fork: &Chart, ours: &Files, fetched: &FetchedChart, whole: &Chart) -> Result<Converted> {
    let upstream = &fetched.chart;
    if !upstream.can_be_subchart() {
        bail!(problem(
            format!("the values schema of {} forbids `global`, which Helm gives every subchart", upstream.name()),
            "no wrapper of it can render, so keep the fork"
        ));
    }
    let (effect, mut notes) = (alias::effect_on(whole), Vec::new());
    let mut key = ALIAS;
    if let AliasEffect::Leaks(file) = &effect {
        key = upstream.name();
        notes.push(format!("upstream gets no alias, because its `{file}` uses the chart's name"));
    }
    let own_dependencies: Vec<&Dependency> =
        fork.metadata.dependencies.iter().filter(|it| !is_upstreams(it, upstream)).collect();
    let values = value_move(fork, whole, key, &own_dependencies)?;
    let mut converted = Converted { files: Files::new(), values, dropped: Vec::new(), notes };
    carry_files(&mut converted, ours, upstream, key);
    compare_dependencies(&mut converted, fork, upstream);

    let text = text::decode(ours.get("values.yaml").map_or(&[], |bytes| bytes))?;
    let mut moved = converted.values.apply_to_text(&text, upstream.text("values.yaml").unwrap_or_default())?;
    let our_values = values::parse(text.as_bytes())?;
    let reads_override = whole.any_template(|text| text.contains(".Values.nameOverride"));
    let is_renamed = if key == ALIAS { effect != AliasEffect::None } else { fork.name() != key };
    if is_renamed && reads_override && our_values["nameOverride"].text().is_empty() {
        moved = yaml::edit::merge(&moved, &json!({key: {"nameOverride": fork.name()}}))?;
        converted.notes.push(format!("`{key}.nameOverride` keeps the objects' names and selectors as they are"));
    }
    let removed = removed_values(&upstream.values()?, &our_values, &[]);
    if !removed.is_empty() {
        let why = format!(
            "upstream's defaults come back for {}; a wrapper's null removes none on Helm 4",
            some_of(removed, 6)
        );
        converted.dropped.push(Dropped::new("values.yaml", why));
    }
    converted.files.insert("values.yaml".into(), moved.into_bytes().into());

    let mut entry = json!({"name": upstream.name(), "version": upstream.version()});
    entry["repository"] = repository_for_helm(&fetched.pin.source).into();
    if key != upstream.name() {
        entry["alias"] = key.into();
    }
    let metadata = chart_yaml(fork, ours, upstream, entry, &converted.values, key)?;
    converted.files.insert("Chart.yaml".into(), metadata.into_bytes().into());
    Ok(converted)
}

fn is_upstreams(entry: &Dependency, upstream: &Chart) -> bool {
    upstream.metadata.dependencies.iter().any(|it| it.key() == entry.key() && it.name == entry.name)
}

/// A key is upstream's if upstream has a default for it, or names it.
fn value_move(fork: &Chart, whole: &Chart, key: &str, own_dependencies: &[&Dependency]) -> Result<ValueMove> {
    let mut theirs: BTreeSet<String> = whole.default_values()?.entries().map(|(key, _)| key.to_owned()).collect();
    theirs.extend(whole.with_libraries().flat_map(Chart::keys_named));

    // No edit can point a dependency of the package's at another key.
    let mut fixed: BTreeSet<String> = own_dependencies.iter().map(|it| it.key().to_owned()).collect();
    for subchart in fork.subcharts()?.iter().filter(|it| own_dependencies.iter().any(|own| own.key() == it.key())) {
        if subchart.chart.is_library() {
            fixed.extend(subchart.chart.keys_named());
        }
    }
    let our_values = fork.values()?;
    let shared: BTreeSet<String> = fixed
        .intersection(&theirs)
        .filter(|top| !ALWAYS_AT_TOP.contains(&top.as_str()) && our_values.get(top).is_some())
        .cloned()
        .collect();
    let mut own: BTreeSet<String> =
        our_values.entries().map(|(key, _)| key.to_owned()).chain(fork.keys_named()).chain(fixed).collect();
    own.retain(|top| !theirs.contains(top));
    own.extend(ALWAYS_AT_TOP.map(str::to_owned));
    if own.contains(key) {
        bail!(problem(
            format!("the package has a value `{key}` of its own, and a wrapper keeps upstream's values there"),
            "rename that value first"
        ));
    }
    Ok(ValueMove::Nest { key: key.to_owned(), own, shared })
}

fn carry_files(converted: &mut Converted, ours: &Files, upstream: &Chart, key: &str) {
    let theirs = carried_files(upstream);
    let defined: BTreeMap<&str, &str> = upstream.templates().flat_map(|(_, text)| definitions(text)).collect();
    let helpers = defined.iter().filter(|(_, text)| templates::takes_chart(text)).map(|(name, _)| *name).collect();
    let Converted { files, values, dropped, notes } = converted;
    let rewrite = |text: &str| templates::nested(text, key, &|top| values.reader(top) == ReadBy::Upstream, &helpers);
    let is_rendered = |path: &str| {
        ["templates/", "crds/", "charts/", "values.schema.json"].iter().any(|start| path.starts_with(start))
            || (!path.ends_with(".md") && path.contains('/') && upstream.any_template(|text| text.contains(".Files")))
    };
    let mut rewritten = Vec::new();
    for (path, bytes) in ours.iter().filter(|(path, _)| !REPLACED.contains(&path.as_str())) {
        let original = theirs.get(path);
        // Helm shows only the top chart's notes, and applies only its .helmignore.
        let stays_on_top = matches!(path.as_str(), "templates/NOTES.txt" | ".helmignore");
        let text = str::from_utf8(bytes).ok().filter(|_| path.starts_with("templates/"));
        let carried: Bytes = match (original, text) {
            (Some(original), _) if !stays_on_top && with_unix_newlines(original) == with_unix_newlines(bytes) => {
                continue;
            }
            (Some(_), Some(text)) if path.contains("/_") => {
                let (kept, lost) = own_definitions(text, &defined, values, &rewrite);
                if !lost.is_empty() {
                    let why = format!("upstream's {} would read the package's own values", some_of(lost, 4));
                    dropped.push(Dropped::new(path, why));
                }
                if kept.is_empty() {
                    continue;
                }
                kept.into_bytes().into()
            }
            (Some(_), _) if !stays_on_top && is_rendered(path) => {
                dropped.push(Dropped::new(path, "it is upstream's, and has edits"));
                continue;
            }
            (_, Some(text)) => rewrite(text).into_bytes().into(),
            (_, None) => bytes.clone(),
        };
        if carried != *bytes {
            rewritten.push(format!("`{path}`"));
        }
        files.insert(path.clone(), carried);
    }
    let is_missing = |path: &&String| !ours.contains_key(*path) && !path.starts_with("charts/") && is_rendered(path);
    dropped.extend(
        theirs.keys().filter(is_missing).map(|path| Dropped::new(path, "the fork removed it, and it comes back")),
    );
    if !rewritten.is_empty() {
        notes.push(format!("these now read upstream's values under `{key}`: {}", some_of(rewritten, 8)));
    }
}

/// The named templates that a file adds or changes, since a parent's replace its subchart's.
/// A changed one runs in upstream's context, so it is lost if it reads the package's own values.
fn own_definitions(
    text: &str,
    upstream: &BTreeMap<&str, &str>,
    values: &ValueMove,
    rewrite: &dyn Fn(&str) -> String,
) -> (String, Vec<String>) {
    let (mut kept, mut lost) = (Vec::new(), Vec::new());
    for (name, definition) in definitions(text) {
        let is_own = |top: &str| top != "global" && values.reader(top) == ReadBy::Package;
        match upstream.get(name) {
            None => kept.push(rewrite(definition) + "\n"),
            Some(original) if original.lines().eq(definition.lines()) => {}
            Some(_) if values_named(definition).iter().any(|path| is_own(&path[0])) => lost.push(format!("`{name}`")),
            Some(_) => {
                kept.push(format!("{{{{/* Replaces upstream's, and runs in its context. */}}}}\n{definition}\n"))
            }
        }
    }
    (kept.join("\n"), lost)
}

fn compare_dependencies(converted: &mut Converted, fork: &Chart, upstream: &Chart) {
    for theirs in &upstream.metadata.dependencies {
        let ours = fork.metadata.dependencies.iter().find(|it| it.key() == theirs.key() && it.name == theirs.name);
        let why = match ours {
            None => format!("upstream's dependency {} comes back", theirs.name),
            Some(ours) if ours.entry != theirs.entry => {
                format!("the dependency {} goes back to upstream's entry, at {}", theirs.key(), theirs.version)
            }
            Some(_) => continue,
        };
        converted.dropped.push(Dropped::new("Chart.yaml", why));
    }
}

/// The defaults that the fork has taken out, where that can matter.
fn removed_values(defaults: &Value, ours: &Value, path: &[&str]) -> Vec<String> {
    let mut removed = Vec::new();
    for (key, default) in defaults.entries().filter(|(_, default)| is_set(default)) {
        let path = [path, &[key]].concat();
        match ours.get(key) {
            None | Some(Value::Null) => removed.push(format!("`{}`", path.join("."))),
            Some(value) if value.is_object() => removed.extend(removed_values(default, value, &path)),
            Some(_) => {}
        }
    }
    removed
}

fn chart_yaml(
    fork: &Chart,
    ours: &Files,
    upstream: &Chart,
    entry: Value,
    values: &ValueMove,
    key: &str,
) -> Result<String> {
    let mut text = text::decode(ours.get("Chart.yaml").map_or(&[], |bytes| bytes))?.into_owned();
    let listed = &fork.metadata.dependencies;
    text = yaml::edit::set(&text, &["apiVersion"], &"v2".into())?;
    if ours.contains_key("requirements.yaml") {
        text = yaml::edit::set(&text, &["dependencies"], &listed.iter().map(|it| it.entry.clone()).collect())?;
    }
    for dependency in listed.iter().filter(|it| !it.conditions.is_empty()) {
        let moved = |condition: &String| match values.reader(condition.split('.').next().unwrap_or_default()) {
            ReadBy::Upstream => format!("{key}.{condition}"),
            ReadBy::Package | ReadBy::Both => condition.clone(),
        };
        let conditions: Vec<String> = dependency.conditions.iter().map(moved).collect();
        text = dependency_list::set(&text, dependency.key(), "condition", &conditions.join(","))?;
    }
    text = dependency_list::remove(&text, |it| is_upstreams(it, upstream) || it.name == SUBCHART)?;
    dependency_list::put(&text, key, &entry)
}
