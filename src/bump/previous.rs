//! The package as it was last locked, whatever Renovate or a person has since begun to move.

use anyhow::{Context as _, Result};

use super::{ChosenVersions, pin};
use crate::bump::merge::undo_moves;
use crate::helm::chart::{Chart, Dependency, Files, dependency_list};
use crate::package::plan::fork::WITHOUT_THE_OLD_FILES;
use crate::package::plan::{self, Remarks, SyncOptions};
use crate::package::tree::Tree;
use crate::package::{Layout, Lock, Upstream};
use crate::package::{keeper, strip};
use crate::source::{FetchedChart, Fetcher, Pin, Policy};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::text;

pub struct Previous {
    pub lock: Lock,
    pub upstream: Chart,
    /// The package's own chart, which is what clusters run.
    pub chart: Chart,
    pub held_as: Upstream,
}

impl Previous {
    pub fn load(fetcher: &Fetcher, tree: &Tree, lock: Lock, wanted: &ChosenVersions) -> Result<Self> {
        let listed = tree.dependencies()?;
        let held_as = lock.find_upstream(&listed).ok_or_else(|| {
            let name = lock.upstream_name().unwrap_or_default();
            problem(format!("Chart.yaml does not list {name} among its dependencies"), "run `crdpack sync` first")
        })?;
        let mut files = tree.chart_files()?;
        let mut restore = |dependency: &Dependency, pin: &Pin| -> Result<Chart> {
            let version = pin.version.as_deref().unwrap_or_default();
            let path = format!("charts/{}-{version}.tgz", dependency.name);
            let archive = files.get(&path).cloned().map_or_else(|| fetch(fetcher, pin).map(|it| it.archive), Ok)?;
            let vendored = Chart::from_archive(&archive).with_context(|| format!("cannot load {path}"))?;
            let lacks_stripping = lock.stripped.archives.contains_key(&path) && !strip::is_stripped_archive(&archive);
            files.remove(&format!("charts/{}-{}.tgz", dependency.name, dependency.version));
            files.insert(path, archive);
            let list = dependency_list::file(&files);
            let text = text::decode(files.get(list).map_or(&[], |bytes| bytes))?;
            let text = dependency_list::set(&text, dependency.key(), "version", version)?;
            files.insert(list.to_owned(), text.into_bytes().into());
            // Renovate has replaced the archive that clusters run.
            if lacks_stripping {
                let mut edits = lock.stripped.files.clone();
                edits.retain(|file, _| file.starts_with(&format!("charts/{}/", dependency.key())));
                let has_keeper = files.contains_key(keeper::DATA);
                files = strip::apply(&Chart::new(files.clone())?, &edits, has_keeper, &strip::compress)?;
                let (path, helpers) = strip::helpers();
                files.insert(path.to_owned(), helpers.into_bytes().into());
            }
            Chart::new(strip::restore(vendored.files())?)
        };
        let upstream = match &held_as {
            Upstream::Wrapped(dependency) => restore(dependency, lock.require_upstream()?)?,
            Upstream::Fork | Upstream::CrdsOnly => {
                let help = format!("make the locked release reachable. {WITHOUT_THE_OLD_FILES}");
                fetch(fetcher, lock.require_upstream()?).map_err(|error| problem(format!("{error:#}"), help))?.chart
            }
            Upstream::Own => tree.chart()?,
        };
        for (dependency, pin) in lock.moved_dependencies(&listed) {
            restore(dependency, pin)?;
        }
        if let Some(begun) = &wanted.begun {
            undo_moves(&begun.base, &mut files)?;
        }
        let released = wanted.released.as_ref().and_then(|released| with_archives(released, &files));
        Ok(Self { upstream, chart: released.map_or_else(|| Chart::new(files), Ok)?, held_as, lock })
    }

    /// Hand-copied CRDs can be checked for local edits only against the release that they were copied from, so a
    /// package that has not been synced since it was adopted is first synced there.
    pub fn finish_adoption(&self, context: &Context, fetcher: &Fetcher, tree: &mut Tree) -> Result<Remarks> {
        if self.lock.adopted.is_empty() || self.lock.layout == Layout::Wrap {
            return Ok(Remarks::default());
        }
        let version = pin::locked_version(&self.lock);
        if self.lock.upstream.is_some() {
            pin::set(tree, version, version)?;
        }
        Ok(plan::plan(context, fetcher, tree, &SyncOptions::default())?.remarks)
    }
}

/// Some repositories leave the archives in `charts/` out of git, and they are then among `files`. None if any is lacking.
fn with_archives(released: &Chart, files: &Files) -> Option<Chart> {
    let is_archive = |path: &String| path.starts_with("charts/") && path.ends_with(".tgz");
    let mut all = released.files().clone();
    if !all.keys().any(is_archive) {
        all.extend(files.clone().into_iter().filter(|(path, _)| is_archive(path)));
    }
    let chart = Chart::new(all).ok()?;
    let is_whole = chart.missing_dependencies().ok()?.is_empty();
    is_whole.then_some(chart)
}

fn fetch(fetcher: &Fetcher, pin: &Pin) -> Result<FetchedChart> {
    fetcher.chart(&pin.source, Some(pin), Policy::default()).context("cannot get the release to move from")
}
