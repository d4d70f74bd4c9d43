//! `value-removed`: values that we set, and that upstream no longer has. It names keys, never what they hold.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;

use crate::helm::chart::templates::{ValuePath, values_named};
use crate::helm::chart::{Chart, values};
use crate::helm::render::RenderOptions;
use crate::k8s::{Lookup, ObjectRef};
use crate::release::value_proof;
use crate::report::{CheckId, Finding};
use crate::util::context::Context;

/// `ours` is for the two charts themselves; `under` is the key that a wrapper has it under.
pub fn removed(context: &Context, ours: &Value, old: &Chart, new: &Chart, under: Option<&str>) -> Result<Vec<Finding>> {
    let leaves = ours.leaves();
    if leaves.is_empty() {
        return Ok(Vec::new());
    }
    let was = old.default_values()?;
    let is = new.default_values()?;
    let mut gone = BTreeSet::new();
    for (path, _) in &leaves {
        let Some(key) = (1..=path.len()).map(|depth| &path[..depth]).find(|key| is.lookup(key).is_none()) else {
            continue;
        };
        let parent = is.at(&key[..key.len() - 1]);
        // Under an empty map any key goes.
        let is_free_form = key.len() > 1 && (parent.is_null() || *parent == values::merged([]));
        if was.lookup(key).is_some() && !is_free_form && !is_read(new, key)? {
            gone.insert(key);
        }
    }
    let doubtful: Vec<ValuePath> = gone.iter().map(|key| key.iter().map(|step| (*step).to_owned()).collect()).collect();
    let read = value_proof::read_among(context, new, &RenderOptions::plain(new.name(), ours.clone()), &doubtful);
    gone.retain(|key| !read.iter().any(|path| path == key));
    let finding = |key: &[&str]| {
        let named = |path: &[&str]| [under.as_slice(), path].concat().join(".");
        let is_new_home = |path: &&[&str]| path.last() == key.last() && was.lookup(path).is_none();
        let defaults = is.leaves();
        let keys = defaults.iter().flat_map(|(path, _)| (1..=path.len()).map(|depth| &path[..depth]));
        let help = match Vec::from_iter(keys.filter(is_new_home).collect::<BTreeSet<_>>())[..] {
            [moved] => format!("it may have moved to `{}`", named(moved)),
            _ => "look in upstream's values.yaml for what replaces it".to_owned(),
        };
        let message = format!("we set `{}`, which upstream {} no longer has", named(key), new.version());
        Finding::warning(CheckId::ValueRemoved, ObjectRef::other("Chart", new.name()), message).help(help)
    };
    Ok(gone.into_iter().map(finding).collect())
}

/// Whether a template still names the key, or copies out or ranges over a map above it, though it has no default any more.
fn is_read(chart: &Chart, key: &[&str]) -> Result<bool> {
    let reads = |template: &str, path: &[&str], is_whole_key: bool| {
        let written = format!(".Values.{}", path.join("."));
        template.match_indices(&written).any(|(at, _)| {
            let after = &template[at + written.len()..];
            let line_start = template[..at].rfind('\n').map_or(0, |newline| newline + 1);
            // `with` is followed by its `toYaml` within a line or two.
            let is_copied =
                || !after.starts_with('.') && template[line_start..].lines().take(3).any(|it| it.contains("toYaml"));
            let is_ranged = || !after.starts_with('.') && template[line_start..at].contains("range ");
            !after.starts_with(|c: char| c.is_alphanumeric() || c == '_')
                && (is_whole_key || is_copied() || is_ranged())
        })
    };
    Ok(chart.family()?.iter().any(|member| {
        let Some(key) = key.strip_prefix(&member.keys[..]) else { return false };
        let files = member.chart.files().keys().filter(|file| file.starts_with("templates/"));
        let mut templates = files.filter_map(|file| member.chart.text(file));
        let indexes = |template: &str| {
            values_named(template).iter().any(|path| path.get(..key.len()).is_some_and(|it| it == key))
        };
        templates.any(|template| {
            (!key.is_empty() && indexes(template))
                || (1..=key.len()).any(|depth| reads(template, &key[..depth], depth == key.len()))
        })
    }))
}
