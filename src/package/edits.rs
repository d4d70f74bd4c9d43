//! A fork's edits against its locked upstream.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde::Serialize;

use crate::helm::chart::Bytes;
use crate::package::plan::fork::carried_files;
use crate::package::tree::{Tree, in_chart};
use crate::package::{LOCK, Layout};
use crate::source::{Fetcher, Policy};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::text::{count, with_unix_newlines};

#[derive(Serialize)]
pub struct FileEdit {
    pub file: String,
    change: &'static str,
    pub patch: String,
}

pub fn of_fork(context: &Context) -> Result<Vec<FileEdit>> {
    let mut tree = Tree::open(context)?;
    tree.unstrip()?;
    let layout = tree.kptfile()?.layout;
    let Some(lock) = tree.lock()? else {
        bail!(problem(format!("there is no {LOCK}, so no upstream to compare with"), "run `crdpack sync` first"));
    };
    let mut edits = Vec::new();
    if layout != Layout::Fork {
        context.note(
            "only a fork has edits to upstream's files; to compare two releases, run `crdpack diff OLD NEW` or \
             `crdpack bump VERSION --dry-run`",
        );
    } else {
        let pin = lock.require_upstream()?;
        let upstream = Fetcher::new(context)?.chart(&pin.source, Some(pin), Policy::default())?;
        let (theirs, ours) = (carried_files(&upstream.chart), tree.chart_folder());
        // What crdpack writes, or will replace, is nobody's edit.
        let is_generated = |path: &str| {
            path == "Chart.lock" || [&lock.files, &lock.adopted].iter().any(|it| it.contains_key(&in_chart(path)))
        };
        let paths: BTreeSet<&String> = theirs.keys().chain(ours.keys()).filter(|path| !is_generated(path)).collect();
        edits.extend(paths.into_iter().filter_map(|path| edit(path, theirs.get(path), ours.get(path))));
        context.status("Compared", format!("with {}: {} edited", pin.source, count(edits.len(), "file")));
    }

    Ok(edits)
}

pub fn edit(path: &str, theirs: Option<&Bytes>, ours: Option<&Bytes>) -> Option<FileEdit> {
    let [old, new] = [theirs, ours].map(|side| side.map(|bytes| with_unix_newlines(bytes)));
    let change = match (&old, &new) {
        _ if old == new => return None,
        (None, _) => "added",
        (_, None) => "removed",
        _ => "updated",
    };
    let name = |side: &str, exists: bool| if exists { format!("{side}/{path}") } else { "/dev/null".to_owned() };
    let (from, to) = (name("a", old.is_some()), name("b", new.is_some()));
    let [old, new] = [&old, &new]
        .map(|side| str::from_utf8(side.as_deref().unwrap_or_default()).ok().filter(|it| !it.contains('\0')));
    let patch = match old.zip(new) {
        Some((old, new)) => {
            let mut options = diffy::DiffOptions::new();
            options.set_original_filename(from).set_modified_filename(to).create_patch(old, new).to_string()
        }
        None => format!("Binary files {from} and {to} differ\n"),
    };
    Some(FileEdit { file: in_chart(path), change, patch })
}
