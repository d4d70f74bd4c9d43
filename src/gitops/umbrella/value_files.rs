//! The files that an Argo CD Application takes values from: in the checkout, in the chart, in git or at a URL.

use std::path::Path;

use anyhow::Result;
use walkdir::WalkDir;

use super::contents::Contents;
use super::contents::checkout::{fixed_start, matches, within};
use super::render::Renderer;
use crate::gitops::argocd::{ApplicationSource, FileRef, FoundFile};
use crate::gitops::declared::Obstacle;
use crate::helm::chart::{Chart, Files, is_manifest};
use crate::source::{Policy, SourceSpec};
use crate::util::error::problem;
use crate::util::{limits, text};

impl Renderer<'_> {
    /// The files that match, in order. `chart` is that of the source `own`.
    pub(super) fn value_files(
        &self,
        contents: &Contents,
        (own, chart): (ApplicationSource<'_>, &Chart),
        wanted: &FileRef<'_>,
    ) -> Result<Vec<FoundFile>, Obstacle> {
        let (source, pattern) = match wanted {
            FileRef::In(source, pattern) => (source, pattern),
            FileRef::Url(url) => {
                let files = self.files(&SourceSpec { url: Some(url.clone()), ..SourceSpec::default() })?;
                return Ok(files.into_iter().collect());
            }
        };
        if let Some(found) = in_checkout(contents, wanted) {
            return found.map_err(Obstacle::Fatal);
        }
        let in_chart =
            if source.index == own.index { matching(chart.files(), own.path(), pattern) } else { Vec::new() };
        if !in_chart.is_empty() || !source.is_git() {
            return Ok(in_chart);
        }
        if !is_manifest(pattern) && fixed_start(pattern) == pattern {
            let cause = format!("`{pattern}` is in another repository, from which crdpack reads only YAML and JSON");
            return Err(Obstacle::Unknown(problem(cause, "run crdpack in a checkout of that repository")));
        }
        // A file that may be absent is looked for from the top, as its folder may be absent too.
        let may_be_absent = own.spec["helm"]["ignoreMissingValueFiles"] == true;
        let folder = fixed_start(pattern).rsplit_once('/').filter(|_| !may_be_absent).map_or("", |(folder, _)| folder);
        let spec = self.resolve(source.in_git(folder)).map_err(Obstacle::Unknown)?;
        Ok(matching(&self.files(&SourceSpec { version: None, ..spec })?, folder, pattern))
    }

    pub(super) fn files(&self, spec: &SourceSpec) -> Result<Files, Obstacle> {
        let fetched = self.fetcher.manifests(spec, None, Policy::default());
        fetched.map(|fetched| fetched.files).map_err(Obstacle::Unknown)
    }
}

/// None if the files are in another repository.
pub fn in_checkout(contents: &Contents, wanted: &FileRef<'_>) -> Option<Result<Vec<FoundFile>>> {
    let FileRef::In(source, pattern) = wanted else { return None };
    Some(on_disk(contents.checkout.top_for(&source.git_path(pattern)?)?, pattern))
}

fn on_disk(top: &Path, pattern: &str) -> Result<Vec<FoundFile>> {
    let mut found = Vec::new();
    for entry in WalkDir::new(top.join(fixed_start(pattern))).sort_by_file_name().into_iter().flatten() {
        let path = entry.path().strip_prefix(top)?.to_string_lossy().into_owned();
        if entry.path().is_file() && matches(pattern, &path) {
            let bytes = text::read_bytes(&within(top, &path)?, limits::SETTINGS_BYTES)?;
            found.push((path, bytes.into()));
        }
    }
    Ok(found)
}

/// `files` are those of `folder`, and the pattern starts from the top.
fn matching(files: &Files, folder: &str, pattern: &str) -> Vec<FoundFile> {
    let from_top = |path: &str| if folder.is_empty() { path.to_owned() } else { format!("{folder}/{path}") };
    let all = files.iter().map(|(path, bytes)| (from_top(path), bytes.clone()));
    all.filter(|(path, _)| matches(pattern, path)).collect()
}
