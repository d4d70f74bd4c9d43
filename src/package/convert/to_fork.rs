//! A wrapper's files as a fork's: upstream's, with the wrapper's values and templates among them.

use anyhow::{Context as _, Result};
use serde_json::Value;

use super::profiles::ValueMove;
use super::{Converted, Dropped, templates};
use crate::helm::chart::{Chart, Files, dependency_list};
use crate::k8s::Lookup;
use crate::package::keeper::SUBCHART;
use crate::package::plan::fork::carried_files;
use crate::package::{Layout, Upstream};
use crate::util::text;
use crate::yaml;

/// `ours` are the files of `wrapper` that are not generated.
pub fn convert(wrapper: &Chart, ours: &Files, upstream: &Chart) -> Result<Converted> {
    let listed = &wrapper.metadata.dependencies;
    let Some(Upstream::Wrapped(entry)) = Upstream::find(Layout::Wrap, listed, upstream.name()) else {
        anyhow::bail!("Chart.yaml does not list {}", upstream.name());
    };
    let (key, values) = (entry.key(), ValueMove::Unnest { key: entry.key().to_owned() });
    let mut converted = Converted { files: carried_files(upstream), values, dropped: Vec::new(), notes: Vec::new() };
    converted
        .files
        .retain(|path, _| !["requirements.yaml", "requirements.lock", "Chart.lock"].contains(&path.as_str()));
    let Converted { files, values, dropped, notes } = &mut converted;

    for (path, bytes) in ours.iter().filter(|(path, _)| *path != "values.yaml") {
        let Some(name) = path.strip_prefix("templates/") else {
            if path == "values.schema.json" {
                dropped.push(Dropped::new(path, "it describes the wrapper's values, and upstream's takes its place"));
            } else {
                files.insert(path.clone(), bytes.clone());
            }
            continue;
        };
        let mut place = path.clone();
        if files.contains_key(path) && name != "NOTES.txt" {
            place = format!("templates/package/{name}");
            notes.push(format!("upstream has a `{path}` too, so the package's is now `{place}`"));
        }
        let rewritten = str::from_utf8(bytes).map(|text| templates::unnested(text, key).into_bytes().into());
        files.insert(place, rewritten.unwrap_or_else(|_| bytes.clone()));
    }

    let text = text::decode(ours.get("values.yaml").map_or(&[], |bytes| bytes))?;
    let merged = values.apply_to_text(&text, upstream.text("values.yaml").unwrap_or_default())?;
    files.insert("values.yaml".into(), merged.into_bytes().into());
    let (own, theirs) = (wrapper.values()?, upstream.values()?);
    let is_set_twice = |top: &str, value: &Value| {
        let other = own[key].get(top).or(theirs.get(top));
        top != key && top != "global" && other.is_some_and(|other| other != value && !value.is_null())
    };
    for (top, _) in own.entries().filter(|(top, value)| is_set_twice(top, value)) {
        dropped.push(Dropped::new("values.yaml", format!("`{top}` and `{key}.{top}` differ, and become one value")));
    }
    for setting in ["condition", "tags", "import-values"].into_iter().filter(|it| !entry.entry[it].is_null()) {
        dropped
            .push(Dropped::new("Chart.yaml", format!("upstream is no longer a dependency, so it has no `{setting}`")));
    }

    let file = dependency_list::file(ours);
    let mut text = text::decode(ours.get(file).context("there is no Chart.yaml")?)?.into_owned();
    for dependency in listed.iter().filter(|it| !it.conditions.is_empty()) {
        let prefix = format!("{key}.");
        let conditions: Vec<&str> =
            dependency.conditions.iter().map(|it| it.strip_prefix(&prefix).unwrap_or(it)).collect();
        text = dependency_list::set(&text, dependency.key(), "condition", &conditions.join(","))?;
    }
    for theirs in &upstream.metadata.dependencies {
        match listed.iter().find(|it| it.key() == theirs.key()) {
            Some(ours) if ours.name == theirs.name && ours.version == theirs.version => {}
            Some(_) => {
                let why = format!("upstream has another dependency called {}", theirs.key());
                dropped.push(Dropped::new("Chart.yaml", why));
            }
            None => text = dependency_list::put(&text, theirs.key(), &theirs.entry)?,
        }
    }
    text = dependency_list::remove(&text, |it| it.key() == key || it.name == SUBCHART)?;
    if file == "Chart.yaml" && dependency_list::parse(&text)?.is_empty() {
        text = yaml::edit::remove(&text, &["dependencies"])?;
    }
    files.insert(file.into(), text.into_bytes().into());
    Ok(converted)
}
