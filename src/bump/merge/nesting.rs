//! Moves values under a wrapper's key for upstream, and out again. They move as text, so their comments come along.

use anyhow::Result;
use serde_json::{Value, json};

use super::entries::{BlockMap, indent_of, reindented};
use super::lines::terminated;
use crate::helm::chart::values;
use crate::k8s::Lookup;
use crate::yaml;

/// Where a top-level key of a fork's values goes in a wrapper.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadBy {
    Package,
    Upstream,
    Both,
}

/// What `values` sets that `defaults` does not have already. None if that is nothing.
fn overrides(values: &Value, defaults: Option<&Value>) -> Option<Value> {
    match defaults {
        Some(defaults) if values == defaults => None,
        Some(defaults) if values.is_object() && defaults.is_object() => {
            let below =
                values.entries().filter_map(|(key, it)| Some((key.to_owned(), overrides(it, defaults.get(key))?)));
            Some(Value::Object(below.collect())).filter(|map| *map != json!({}))
        }
        _ => Some(values.clone()),
    }
}

/// Upstream's part of `values` goes under `key`, less what its `defaults` say.
pub fn nest_values(values: &Value, key: &str, defaults: &Value, reader: &dyn Fn(&str) -> ReadBy) -> Value {
    let without = |other: ReadBy| values.filtered(|key, _| reader(key) != other);
    let mut nested = without(ReadBy::Upstream);
    if let Some(moved) = overrides(&without(ReadBy::Package), Some(defaults)) {
        nested[key] = moved;
    }
    nested
}

/// The same for a values file. `upstream` is the text of the defaults, or empty.
pub fn nest(text: &str, key: &str, upstream: &str, reader: &dyn Fn(&str) -> ReadBy) -> Result<String> {
    let (values, defaults) = (values::parse(text.as_bytes())?, values::parse(upstream.as_bytes())?);
    let wanted = nest_values(&values, key, &defaults, reader);
    let text = terminated(text);
    let as_text = || {
        let (map, mut nested) = (BlockMap::split(&text)?, String::new());
        for entry in map.entries.iter().filter(|entry| reader(entry.key) != ReadBy::Upstream) {
            nested += &format!("{}{}", entry.comments, entry.text);
        }
        if let Some(moved) = wanted.get(key) {
            let body = reindented(&only(&text, moved, upstream)?, 2);
            nested += &format!("{}{key}:\n{body}", if nested.is_empty() { "" } else { "\n" });
        }
        Some(nested + &own_comments(map.tail, upstream))
    };
    Ok(checked(as_text(), &wanted))
}

/// The entries of a block map that `wanted` has.
fn only(text: &str, wanted: &Value, upstream: &str) -> Option<String> {
    let mut kept = String::new();
    for entry in BlockMap::split(text)?.entries {
        let Some(value) = wanted.get(entry.key) else { continue };
        kept += &own_comments(entry.comments, upstream);
        let (head, body) = entry.head_and_body();
        if entry.is_block_map() {
            kept += &format!("{head}{}", only(body, value, upstream)?);
        } else if value.is_object() && entry.value().as_ref() != Some(value) {
            kept += &reindented(&yaml::to_string(&json!({entry.key: value})), indent_of(entry.text)?);
        } else {
            kept += entry.text;
        }
    }
    Some(kept)
}

fn own_comments(comments: &str, upstream: &str) -> String {
    comments.split_inclusive('\n').filter(|line| upstream.is_empty() || !upstream.contains(line.trim())).collect()
}

/// What is under `key` comes to the top, where it wins.
pub fn unnest_values(values: &Value, key: &str) -> Value {
    let rest = values.filtered(|other, _| other != key);
    values::merged([&rest, &values[key]])
}

/// The same for a values file, laid over the text of `upstream`'s defaults, which may be empty.
pub fn unnest(text: &str, key: &str, upstream: &str) -> Result<String> {
    let ours = unnest_values(&values::parse(text.as_bytes())?, key);
    let wanted = values::merged([&values::parse(upstream.as_bytes())?, &ours]);
    let (text, defaults) = (terminated(text), terminated(upstream));
    let as_text = || {
        let map = BlockMap::split(&text)?;
        let others = map.entries.iter().filter(|entry| entry.key != key);
        let rest: String = others.flat_map(|entry| [entry.comments, entry.text]).collect();
        let inner = map.get(key).filter(|entry| entry.is_block_map()).map_or("", |entry| entry.head_and_body().1);
        Some(overlay(&overlay(&defaults, &rest)?, inner)? + map.tail)
    };
    let by_edits = || yaml::edit::merge(upstream, &ours).ok();
    Ok(checked(as_text().filter(|text| has_values(text, &wanted)).or_else(by_edits), &wanted))
}

/// The entries of `over` replace those of `base`, or follow them.
fn overlay(base: &str, over: &str) -> Option<String> {
    let over = reindented(over, indent_of(base).unwrap_or(0));
    let (base_map, over_map, mut merged) = (BlockMap::split(base)?, BlockMap::split(&over)?, String::new());
    for entry in &base_map.entries {
        merged += entry.comments;
        let Some(ours) = over_map.get(entry.key) else {
            merged += entry.text;
            continue;
        };
        merged += &own_comments(ours.comments, base);
        let (head, body) = entry.head_and_body();
        if entry.is_block_map() && ours.is_block_map() {
            merged += &format!("{head}{}", overlay(body, ours.head_and_body().1)?);
        } else {
            merged += if entry.is_block_map() && ours.value() == Some(json!({})) { entry.text } else { ours.text };
        }
    }
    merged += base_map.tail;
    let added = over_map.entries.iter().filter(|entry| base_map.get(entry.key).is_none());
    merged.extend(added.flat_map(|entry| [entry.comments, entry.text]));
    Some(merged + over_map.tail)
}

fn has_values(text: &str, wanted: &Value) -> bool {
    values::parse(text.as_bytes()).is_ok_and(|values| values == *wanted)
}

/// Text that an anchor ties together cannot be cut apart, and is written anew.
fn checked(text: Option<String>, wanted: &Value) -> String {
    text.filter(|text| has_values(text, wanted)).unwrap_or_else(|| yaml::to_string(wanted))
}
