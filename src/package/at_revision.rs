//! A package or a chart as it was at a git revision.

use std::path::Path;

use anyhow::{Context as _, Result};

use super::plan::{self, SyncOptions};
use super::target::{RenderFlags, Target};
use super::tree::Tree;
use super::{Kptfile, PackageFile};
use crate::helm::chart::Chart;
use crate::source::{Fetcher, GitRevision};
use crate::util::context::Context;

/// The chart's `path` and its package's `dir` are in the copy, which has to outlive it.
/// Values files on the command line are read as they are now.
pub fn load(context: &Context, now: &Target, revision: &str, flags: &RenderFlags) -> Result<(Target, GitRevision)> {
    let (folder, archive) = match &now.package {
        Some(package) => (package.dir.as_path(), None),
        None if now.path.is_file() => (now.path.parent().unwrap_or(&now.path), now.path.file_name()),
        None => (now.path.as_path(), None),
    };
    let files = GitRevision::open(folder, revision)?;
    let read = || -> Result<Target> {
        for profile in Kptfile::find(&files.dir())?.iter().flat_map(|kptfile| kptfile.profiles.values()) {
            profile.values_files.iter().chain(&profile.existing).try_for_each(|file| files.include(file))?;
        }
        let path = archive.map_or(files.dir(), |name| files.dir().join(name));
        let mut target = Target::load(context, Some(&path), flags)?;
        if target.package.is_some() && !target.chart.missing_dependencies()?.is_empty() {
            target.chart = synced(&Context { dir: files.dir(), ..context.clone() }, &files)?;
        }
        Ok(target)
    };
    let target = read().with_context(|| format!("cannot read the chart as it is at `{revision}`"))?;
    Ok((target, files))
}

/// Some repositories leave the archives in `charts/` out of git. The lock says which they were.
fn synced(context: &Context, files: &GitRevision) -> Result<Chart> {
    let mut tree = Tree::open(context)?;
    for pin in tree.lock()?.iter().flat_map(|lock| lock.upstream.iter().chain(&lock.dependencies)) {
        pin.source.own_path().map(|path| files.include(Path::new(path))).transpose()?;
    }
    plan::plan(context, &Fetcher::new(context)?, &mut tree, &SyncOptions::default())?;
    tree.chart()
}
