//! `diff` with no arguments: a fork's edits against its locked upstream, as a patch.

use std::collections::BTreeSet;

use anstyle::{AnsiColor, Style};
use anyhow::{Result, bail};
use serde::Serialize;

use crate::chart::{Bytes, files_under};
use crate::context::{Context, Outcome};
use crate::error::problem;
use crate::manifest::{CHART_DIR, LOCK, Layout};
use crate::ops::sync::fork::carried_files;
use crate::report::{Format, Report, Section};
use crate::source::{Fetcher, Policy};
use crate::text::{count, printable, with_unix_newlines};
use crate::tree::{Tree, in_chart};

#[derive(Serialize)]
struct Edit {
    file: String,
    change: &'static str,
    patch: String,
}

pub fn run(context: &Context) -> Result<Outcome> {
    let tree = Tree::open(context)?;
    let layout = tree.kptfile()?.layout;
    let Some(lock) = tree.lock()? else {
        bail!(problem(format!("there is no {LOCK}, so no upstream to compare with"), "run `crdpack sync` first"));
    };
    let mut edits = Vec::new();
    if layout == Layout::Wrap {
        context.note("a wrapper leaves upstream's archive untouched; `crdpack diff OLD NEW` compares two releases");
    } else {
        let upstream = Fetcher::new(context)?.chart(&lock.upstream.source, Some(&lock.upstream), Policy::default())?;
        let (theirs, ours) = (carried_files(&upstream.chart), files_under(tree.files(), CHART_DIR));
        // What crdpack writes, or will replace, is nobody's edit.
        let is_generated = |path: &str| {
            path == "Chart.lock" || [&lock.files, &lock.adopted].iter().any(|it| it.contains_key(&in_chart(path)))
        };
        let paths: BTreeSet<&String> = theirs.keys().chain(ours.keys()).filter(|path| !is_generated(path)).collect();
        edits.extend(paths.into_iter().filter_map(|path| edit(path, theirs.get(path), ours.get(path))));
        context.status("Compared", format!("with {}: {} edited", lock.upstream.source, count(edits.len(), "file")));
    }

    if context.format == Format::Text {
        context.print(&edits.iter().map(|edit| coloured(&edit.patch)).collect::<String>())?;
        return Ok(Outcome::Passed);
    }
    let mut report = Report::default();
    report.data.insert("edits".into(), serde_json::to_value(&edits)?);
    report.sections.extend(edits.into_iter().map(|edit| Section::Drawing { title: edit.file, text: edit.patch }));
    report.print(context)
}

fn edit(path: &str, theirs: Option<&Bytes>, ours: Option<&Bytes>) -> Option<Edit> {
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
    Some(Edit { file: in_chart(path), change, patch })
}

fn coloured(patch: &str) -> String {
    let line = |(index, line): (usize, &str)| {
        let style = match line.chars().next() {
            _ if index < 2 => Style::new().bold(),
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            Some('@') => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        format!("{style}{}{style:#}\n", printable(line))
    };
    patch.lines().enumerate().map(line).collect()
}
