//! The package as it was last locked, whatever Renovate or a person has since begun to move.

use anyhow::{Context as _, Result};

use super::pin;
use crate::chart::Chart;
use crate::context::Context;
use crate::crd::strip;
use crate::error::problem;
use crate::kube::yaml;
use crate::package::plan::{self, Remarks, SyncOptions};
use crate::package::tree::Tree;
use crate::package::{Layout, Lock, Upstream};
use crate::source::{Fetcher, Policy};

pub struct Previous {
    pub lock: Lock,
    pub upstream: Chart,
    /// The package's own chart, which is what clusters run.
    pub chart: Chart,
    pub held_as: Upstream,
}

impl Previous {
    pub fn load(fetcher: &Fetcher, tree: &Tree, lock: Lock) -> Result<Self> {
        let (name, version) =
            (lock.upstream.name.as_deref().unwrap_or_default(), lock.upstream.version.as_deref().unwrap_or_default());
        let fetch = || {
            fetcher
                .chart(&lock.upstream.source, Some(&lock.upstream), Policy::default())
                .context("cannot get the release to move from")
        };
        let held_as = lock.find_upstream(&tree.dependencies()?).ok_or_else(|| {
            problem(format!("Chart.yaml does not list {name} among its dependencies"), "run `crdpack sync` first")
        })?;
        let Upstream::Wrapped(index, dependency) = &held_as else {
            return Ok(Self { upstream: fetch()?.chart, chart: tree.chart()?, held_as, lock });
        };
        let (mut files, path) = (tree.chart_files()?, format!("charts/{name}-{version}.tgz"));
        let archive = files.get(&path).cloned().map_or_else(|| fetch().map(|fetched| fetched.archive), Ok)?;
        let vendored = Chart::from_archive(&archive).with_context(|| format!("cannot load {path}"))?;
        let upstream = Chart::new(strip::restore(vendored.files())?)?;
        let lacks_stripping = lock.stripped.archives.contains_key(&path) && !strip::is_stripped_archive(&archive);
        files.remove(&format!("charts/{name}-{}.tgz", dependency.version));
        files.insert(path, archive);
        let metadata = Chart::new(files.clone())?;
        let metadata = yaml::edit::set(
            metadata.text("Chart.yaml").unwrap_or_default(),
            &["dependencies", &index.to_string(), "version"],
            &version.into(),
        )?;
        files.insert("Chart.yaml".to_owned(), metadata.into_bytes().into());
        // Renovate has replaced the archive that clusters run.
        if lacks_stripping {
            let mut edits = lock.stripped.files.clone();
            edits.retain(|file, _| file.starts_with(&format!("charts/{}/", dependency.key())));
            files = strip::apply(&Chart::new(files)?, &edits, &strip::compress)?;
        }
        Ok(Self { upstream, chart: Chart::new(files)?, held_as, lock })
    }

    /// Hand-copied CRDs can be checked for local edits only against the release that they were copied from, so a
    /// package that has not been synced since it was adopted is first synced there.
    pub fn finish_adoption(&self, context: &Context, fetcher: &Fetcher, tree: &mut Tree) -> Result<Remarks> {
        if self.lock.adopted.is_empty() || self.lock.layout == Layout::Wrap {
            return Ok(Remarks::default());
        }
        let version = pin::locked_version(&self.lock);
        pin::set(tree, version, version)?;
        Ok(plan::plan(context, fetcher, tree, &SyncOptions::default())?.remarks)
    }
}
