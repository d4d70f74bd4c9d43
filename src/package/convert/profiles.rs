//! Where values go in the new layout, and moving those that `kptfile` has or names.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Component, Path};

use anyhow::Result;
use serde_json::Value;

use crate::bump::merge::nesting::{self, ReadBy};
use crate::k8s::Lookup;
use crate::package::KPTFILE;
use crate::package::tree::Tree;
use crate::util::context::Context;
use crate::util::text::some_of;
use crate::yaml;

pub enum ValueMove {
    /// Under `key`, but for the top-level keys that are the package's `own`. Those that are `shared` go in both places.
    Nest { key: String, own: BTreeSet<String>, shared: BTreeSet<String> },
    /// Out of `key`.
    Unnest { key: String },
}

impl ValueMove {
    pub fn reader(&self, top: &str) -> ReadBy {
        match self {
            Self::Nest { shared, .. } if shared.contains(top) => ReadBy::Both,
            Self::Nest { own, .. } if !own.contains(top) => ReadBy::Upstream,
            Self::Nest { .. } | Self::Unnest { .. } => ReadBy::Package,
        }
    }

    pub fn apply(&self, values: &Value) -> Value {
        match self {
            Self::Nest { key, .. } => {
                nesting::nest_values(values, key, &serde_json::json!({}), &|top| self.reader(top))
            }
            Self::Unnest { key } => nesting::unnest_values(values, key),
        }
    }

    /// `upstream` is the text of upstream's defaults for the chart's own values.yaml, and empty for any other file.
    pub fn apply_to_text(&self, text: &str, upstream: &str) -> Result<String> {
        let has_crlf = text.contains("\r\n");
        let (text, upstream) = (text.replace("\r\n", "\n"), upstream.replace("\r\n", "\n"));
        let moved = match self {
            Self::Nest { key, .. } => nesting::nest(&text, key, &upstream, &|top| self.reader(top))?,
            Self::Unnest { key } => nesting::unnest(&text, key, &upstream)?,
        };
        Ok(if has_crlf { moved.replace('\n', "\r\n") } else { moved })
    }
}

impl fmt::Display for ValueMove {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nest { key, shared, .. } if shared.is_empty() => write!(f, "Upstream's values now go under `{key}:`"),
            Self::Nest { key, shared, .. } => write!(
                f,
                "Upstream's values now go under `{key}:`, and these in both places: {}",
                some_of(shared.iter().map(|top| format!("`{top}`")), 12)
            ),
            Self::Unnest { key } => write!(f, "The values under `{key}:` now go at the top"),
        }
    }
}

/// The values files that `kptfile` names, and that have values to move.
#[derive(Default)]
pub struct MovedFiles {
    pub files: Vec<String>,
    /// Those that are not the package's to edit.
    pub elsewhere: Vec<String>,
}

pub fn move_values(context: &Context, tree: &mut Tree, values: &ValueMove) -> Result<MovedFiles> {
    let kptfile = tree.kptfile()?;
    let places = kptfile.profiles.keys().map(|name| vec!["profiles", name, "values"]);
    for place in places.chain([vec!["renderOnly", "values"]]) {
        tree.edit(KPTFILE, |text| move_inline(text, &place, values))?;
    }
    let files = kptfile.profiles.values().flat_map(|it| &it.values_files).chain(&kptfile.render_only.values_files);
    let names: BTreeSet<String> =
        files.map(|file| file.strip_prefix(".").unwrap_or(file).display().to_string()).collect();
    let mut moved = MovedFiles::default();
    for name in names {
        let given = crate::helm::chart::values::read(&context.path(&name))?;
        // A file of upstream's may have just left a fork's chart, and the profile still needs it.
        let is_removed = tree.original(&name).is_some() && tree.get(&name).is_none();
        if values.apply(&given) == given && !is_removed {
            continue;
        }
        let is_inside = Path::new(&name).components().all(|part| matches!(part, Component::Normal(_)));
        if !is_inside || context.path(&name).is_symlink() {
            moved.elsewhere.push(name);
            continue;
        }
        tree.include(&name)?;
        let text = crate::util::text::read(&context.path(&name))?;
        tree.write(&name, values.apply_to_text(&text, "")?);
        moved.files.push(name);
    }
    Ok(moved)
}

/// Key by key, so that those which stay keep their comments.
fn move_inline(text: &str, place: &[&str], values: &ValueMove) -> Result<String> {
    let before = yaml::parse(text)?.at(place).clone();
    let (after, mut text) = (values.apply(&before), text.to_owned());
    for (key, value) in after.entries() {
        text = yaml::edit::set(&text, &[place, &[key]].concat(), value)?;
    }
    for (key, _) in before.entries().filter(|(key, _)| after.get(key).is_none()) {
        text = yaml::edit::remove(&text, &[place, &[key]].concat())?;
    }
    Ok(text)
}
