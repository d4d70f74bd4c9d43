//! `value-removed`: values that we set, and that upstream no longer has. It names keys, never what they hold.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;

use crate::helm::chart::templates::{ValuePath, is_read};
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
        if was.lookup(key).is_some() && !is_free_form && !is_read(new, key) {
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
