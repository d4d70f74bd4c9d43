//! Merging parsed values, for what cannot be cut into entries of text: flow maps, and the list of dependencies.

use serde_json::{Map, Value};

use super::Sides;
use super::removed::is_same_but_for_version;
use crate::k8s::Lookup;
use crate::yaml::{self, edit};

/// Takes one side where two edits clash.
pub type Tiebreak = for<'a> fn(Sides<Option<&'a Value>>) -> Option<&'a Value>;

/// None unless both sides have maps, whose edits do not clash or have a `tiebreak`.
pub fn maps(sides: Sides<Option<&Value>>, tiebreak: Option<Tiebreak>) -> Option<Value> {
    let (ours, theirs) = (sides.ours?.as_object()?, sides.theirs?.as_object()?);
    let mut merged = Map::new();
    for key in ours.keys().chain(theirs.keys().filter(|key| !ours.contains_key(*key))) {
        let below = sides.map(|side| side?.get(key));
        let value = match below.pick() {
            Some(picked) => picked.cloned(),
            None => match maps(below, tiebreak) {
                Some(map) => Some(map),
                None => tiebreak?(below).cloned(),
            },
        };
        merged.extend(value.map(|value| (key.clone(), value)));
    }
    Some(merged.into())
}

/// Chart.yaml's `dependencies`, matched by alias or name.
pub fn dependencies(sides: Sides<Option<&Value>>, tiebreak: Option<Tiebreak>) -> Option<Value> {
    let by_name = sides.map(|side| -> Option<Value> {
        let entries = side.map_or(&[][..], Lookup::items);
        let named: Map<String, Value> =
            entries.iter().map(|entry| (identity(entry).to_owned(), entry.clone())).collect();
        (named.len() == entries.len()).then(|| named.into())
    });
    let (base, ours, mut theirs) = (by_name.base?, by_name.ours?, by_name.theirs?);
    // A new version of a chart that we removed is no reason to ask again.
    for (name, old) in base.entries().filter(|(name, _)| ours.get(name).is_none()) {
        if let Some(new) = theirs.get_mut(name).filter(|new| is_same_but_for_version(old, new)) {
            new.clone_from(old);
        }
    }
    let merged = maps(Sides { base: &base, ours: &ours, theirs: &theirs }.map(Some), tiebreak)?;
    Some(merged.entries().map(|(_, entry)| entry.clone()).collect())
}

fn identity(dependency: &Value) -> &str {
    dependency.get("alias").unwrap_or(&dependency["name"]).text()
}

/// Gives the one entry in `text` another value, by the smallest edits, so that its comments stay.
pub fn rewrite(text: &str, wanted: &Value) -> Option<String> {
    let document = yaml::parse(text).ok()?;
    let (key, have) = document.entries().next()?;
    change(text.to_owned(), &[key], have, wanted).ok()
}

fn change(mut text: String, path: &[&str], have: &Value, wanted: &Value) -> anyhow::Result<String> {
    match (have, wanted) {
        _ if have == wanted => {}
        (Value::Object(old), Value::Object(new)) => {
            for (key, value) in new {
                let below = [path, &[key]].concat();
                text = match old.get(key) {
                    Some(have) => change(text, &below, have, value)?,
                    None => edit::set(&text, &below, value)?,
                };
            }
            for key in old.keys().filter(|key| !new.contains_key(*key)) {
                text = edit::remove(&text, &[path, &[key]].concat())?;
            }
        }
        (Value::Array(old), Value::Array(new)) if path == ["dependencies"] => {
            let is_kept = |entry: &&Value| new.iter().any(|other| identity(other) == identity(entry));
            for (index, _) in old.iter().enumerate().rev().filter(|(_, entry)| !is_kept(entry)) {
                text = edit::remove(&text, &[path[0], &index.to_string()])?;
            }
            let mut kept = old.iter().filter(is_kept);
            for (index, entry) in new.iter().enumerate() {
                text = change(text, &[path[0], &index.to_string()], kept.next().unwrap_or(&Value::Null), entry)?;
            }
        }
        _ => text = edit::set(&text, path, wanted)?,
    }
    Ok(text)
}
