//! Edits to the text of the file that lists a chart's dependencies. An entry goes by its alias, or else its name.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Dependency, Files};
use crate::yaml::{self, edit};

/// That file, which for an `apiVersion: v1` chart is not Chart.yaml.
pub fn file(files: &Files) -> &'static str {
    if files.contains_key("requirements.yaml") { "requirements.yaml" } else { "Chart.yaml" }
}

pub fn parse(text: &str) -> Result<Vec<Dependency>> {
    Ok(Dependency::list(&yaml::parse(text)?))
}

pub fn set(text: &str, key: &str, field: &str, value: &str) -> Result<String> {
    let index = parse(text)?.iter().position(|it| it.key() == key);
    let index = index.with_context(|| format!("it no longer has the dependency {key}"))?;
    edit::set(text, &["dependencies", &index.to_string(), field], &value.into())
}

/// Replaces the entry that has this key, or adds one at the end.
pub fn put(text: &str, key: &str, entry: &Value) -> Result<String> {
    let listed = parse(text)?;
    if listed.is_empty() {
        return edit::set(text, &["dependencies"], &json!([entry]));
    }
    let index = listed.iter().position(|it| it.key() == key).unwrap_or(listed.len());
    edit::set(text, &["dependencies", &index.to_string()], entry)
}

pub fn remove(text: &str, is_removed: impl Fn(&Dependency) -> bool) -> Result<String> {
    let mut text = text.to_owned();
    for (index, _) in parse(&text)?.iter().enumerate().rev().filter(|(_, it)| is_removed(it)) {
        text = edit::remove(&text, &["dependencies", &index.to_string()])?;
    }
    Ok(text)
}
