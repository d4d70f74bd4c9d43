//! Replaces the hand-copied CRD files of a package that `init` adopted.

use anyhow::{Result, bail};

use super::Draft;
use super::generated::digest_of;
use super::inputs::{FetchedSources, objects_of};
use super::placement::PlacedCrd;
use crate::crd::Crd;
use crate::helm::chart::CHART_DIR;
use crate::helm::chart::{Files, files_under, is_manifest};
use crate::k8s::Object;
use crate::package::Layout;
use crate::package::tree::in_chart;
use crate::source::kpt;
use crate::source::{Fetcher, Policy};
use crate::util::error::problem;
use crate::util::text::some_of;

/// Where a file goes whose original cannot be had, so that any edits in it are not lost.
const KEPT_COPIES: &str = "crds-before-crdpack";

impl Draft<'_> {
    /// Takes them out of the tree.
    pub(super) fn set_aside_adopted(&mut self) -> Result<Files> {
        let mut files = Files::new();
        for (path, digest) in self.old_lock.iter().flat_map(|lock| &lock.adopted) {
            let Some(bytes) = self.tree.get(path).cloned() else { continue };
            if digest_of(&bytes) != *digest && !self.options.force {
                return Err(has_edits(&self.tree.shown(path), "made since the package was adopted"));
            }
            self.tree.remove(path);
            files.insert(path.clone(), bytes);
        }
        Ok(files)
    }

    pub(super) fn replace_adopted(&mut self, files: &Files, inputs: &FetchedSources, crds: &[PlacedCrd]) -> Result<()> {
        if files.is_empty() || self.options.only_checking {
            return Ok(());
        }
        let origin = files
            .get(kpt::OF_CRDS)
            .or(self.tree.get(kpt::OF_CRDS))
            .map(|bytes| kpt::KptUpstream::parse(bytes))
            .transpose()?
            .flatten();
        let original = match origin {
            Some(origin) => original_crds(self.fetcher, &origin),
            None if self.kptfile.layout == Layout::Fork => {
                inputs.upstream.as_ref().and_then(|upstream| objects_of(&super::fork::crd_files(&upstream.chart)).ok())
            }
            None => None,
        };
        for (path, bytes) in files_under(files, CHART_DIR).into_iter().filter(|(path, _)| is_manifest(path)) {
            let shown = self.tree.shown(&in_chart(&path));
            let objects = objects_of(&Files::from([(shown.clone(), bytes.clone())]))?;
            let is_original = |object: &Object| original.iter().flatten().any(|theirs| theirs.value == object.value);
            let edited: Vec<_> = objects.iter().filter(|object| !is_original(object)).map(Object::id).collect();
            if original.is_some() && !edited.is_empty() && !self.options.force {
                bail!(has_edits(&shown, &format!("to {}", some_of(&edited, 3))));
            }
            self.remarks.notes.push(format!("replaced the hand-copied {shown} with one generated file per CRD"));
            if !edited.is_empty() {
                let copy = format!("{KEPT_COPIES}/{}", path.trim_start_matches("crds/"));
                self.tree.write(&copy, bytes);
                let why = if original.is_some() {
                    "had local edits"
                } else {
                    "could not be compared with its original, and may have local edits"
                };
                self.remarks
                    .warnings
                    .push(format!("{shown} {why}; a copy is in {copy}, which you can delete after you compare them"));
            }
            let dropped: Vec<&str> =
                Crd::among(&objects).map(Crd::name).filter(|name| crds.iter().all(|crd| crd.name != *name)).collect();
            if !dropped.is_empty() {
                self.remarks
                    .warnings
                    .push(format!("upstream no longer has {}; clusters keep what they have", some_of(dropped, 5)));
            }
        }
        Ok(())
    }
}

/// What kpt copied, if its repository is in reach: at the commit if that has it, else at the ref.
pub fn original_crds(fetcher: &Fetcher, origin: &kpt::KptUpstream) -> Option<Vec<Object>> {
    let fetch = |git_ref: &String| fetcher.manifests(&origin.at(git_ref), None, Policy::default()).ok();
    objects_of(&origin.commit.iter().chain([&origin.git_ref]).find_map(fetch)?.files).ok()
}

fn has_edits(file: &str, which: &str) -> anyhow::Error {
    problem(
        format!("{file} holds local edits {which}, and generated CRDs would replace it"),
        "undo the edits, or move CRDs of your own to another file in chart/crds; `crdpack sync --force` replaces it and keeps a copy",
    )
}
