//! Merges a fork's files in the tree, and plans around any conflicts.

use anyhow::Result;

use crate::bump::merge::{self, Event, EventKind, Follow, Sides};
use crate::helm::chart::{Chart, Files};
use crate::package::LOCK;
use crate::package::plan::conflict_markers;
use crate::package::plan::fork::carried_files;
use crate::package::strip;
use crate::package::tree::{Tree, in_chart};
use crate::report::Finding;
use crate::util::error::Help;

/// Gives the plan, the chart that it was made for, and what the merge did. The tree keeps the conflicts' markers.
pub fn merge<T>(
    tree: &mut Tree,
    old: &Chart,
    new: &Chart,
    follow: &Follow,
    plan: impl Fn(&mut Tree) -> Result<T>,
) -> Result<(T, Chart, Vec<Event>)> {
    let (mut base, theirs) = (carried_files(old), carried_files(new));
    // Ours has followed the version already. With the original moved alike, that is no edit of ours.
    follow.apply(&mut base)?;
    let trees = Sides { base: &base, ours: &tree.chart_folder(), theirs: &theirs };
    let merged = match tree.kptfile()?.merge.generated {
        Some(patterns) => merge::merge(trees, &patterns),
        None => merge::merge(trees, merge::GENERATED),
    };

    // Helm cannot read markers, so the plan is made with our side of each, or failing that upstream's templates.
    let mut settled = merged.files.clone();
    let conflicted: Vec<&String> = merged.conflicts().map(|event| &event.path).collect();
    for path in &conflicted {
        settled.entry(path.to_string()).and_modify(|bytes| *bytes = merge::settled(bytes));
    }
    let lock = tree.get(LOCK).cloned().unwrap_or_default();
    let mut attempt = |files: &Files| {
        tree.update_chart(&tree.chart_folder(), files);
        tree.write(LOCK, &lock);
        plan(tree)
    };
    let plan = attempt(&settled).or_else(|error| {
        let templates: Vec<&&String> = conflicted.iter().filter(|path| path.contains("templates/")).collect();
        if templates.is_empty() {
            return Err(error);
        }
        settled.extend(
            templates.into_iter().map(|path| (path.to_string(), theirs.get(*path).cloned().unwrap_or_default())),
        );
        attempt(&settled)
    });
    let plan = plan.help("`crdpack diff` shows our edits, one of which may not suit the new release")?;

    let chart = tree.chart()?;
    for path in conflicted {
        // A template that was stripped is edited under another name.
        let hidden = in_chart(&strip::hidden(path));
        let file = if tree.get(&hidden).is_some() { hidden } else { in_chart(path) };
        let planned = tree.get(&file).unwrap_or(&settled[path]);
        let marked = merge::with_edits(&merged.files[path], &settled[path], planned);
        tree.write(&file, marked);
    }
    Ok((plan, chart, merged.events))
}

/// The findings that `sync` will give for the tree, each with what clashed.
pub fn conflicts(tree: &Tree, merged: &[Event]) -> Vec<Finding> {
    let explain = |finding: Finding| {
        let file = finding.object.name.clone();
        let clashes = merged.iter().filter(|it| {
            it.kind == EventKind::Conflict
                && [&it.path, &strip::hidden(&it.path)].iter().any(|path| in_chart(path) == file)
        });
        clashes.fold(finding, |finding, event| finding.detail("why", &event.what))
    };
    conflict_markers(tree).into_iter().map(explain).collect()
}
