//! One source of an Application: what builds it, where its files are, and the release that it names.

use anyhow::{Result, bail};
use serde_json::Value;

use super::{Application, TargetRevision, glob, is_zero};
use crate::gitops::declared::{ChartSource, CrdUpgrade, DeclaredRelease, GitPath, plain_path, stated};
use crate::k8s::Lookup;
use crate::source::SourceSpec;
use crate::util::error::problem;

#[derive(Debug, Clone, Copy)]
pub struct ApplicationSource<'a> {
    pub application: Application<'a>,
    pub spec: &'a Value,
    /// Its place among the Application's sources.
    pub index: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SourceType {
    Helm,
    Kustomize,
    Directory,
    Plugin,
    /// It only lends its files to other sources, as `$values` does.
    Nothing,
}

const TOOLS: [(&str, SourceType); 4] = [
    ("plugin", SourceType::Plugin),
    ("helm", SourceType::Helm),
    ("kustomize", SourceType::Kustomize),
    ("directory", SourceType::Directory),
];

impl<'a> ApplicationSource<'a> {
    /// None where the files in its folder decide.
    pub fn tool(self) -> Result<Option<SourceType>> {
        let has_chart = stated(&self.spec["chart"]).is_some();
        if !has_chart && stated(&self.spec["path"]).is_none() && stated(&self.spec["ref"]).is_some() {
            return Ok(Some(SourceType::Nothing));
        }
        // Argo CD drops settings that are empty, other than a plugin's.
        let is_set = |key: &str| self.spec[key].is_object() && (key == "plugin" || !is_zero(&self.spec[key]));
        match TOOLS.into_iter().filter(|(key, _)| is_set(key)).collect::<Vec<_>>()[..] {
            [] => Ok(has_chart.then_some(SourceType::Helm)),
            [(_, tool)] => Ok(Some(tool)),
            [(one, _), (other, _), ..] => bail!(problem(
                format!("a source has both `{one}` and `{other}`, which Argo CD refuses"),
                "keep the one that builds it"
            )),
        }
    }

    /// For a folder that is not at hand.
    pub fn likely_tool(self) -> SourceType {
        TOOLS.into_iter().find(|(key, _)| self.spec[key].is_object()).map_or(SourceType::Helm, |(_, tool)| tool)
    }

    /// The files of its folder that override its settings; the later wins.
    pub fn override_files(self) -> [String; 2] {
        [".argocd-source.yaml".to_owned(), format!(".argocd-source-{}.yaml", self.application.name())]
    }

    pub fn url(self) -> &'a str {
        self.spec["repoURL"].text()
    }

    pub fn path(self) -> &'a str {
        plain_path(self.spec["path"].text())
    }

    pub(super) fn revision(self) -> Option<&'a str> {
        stated(&self.spec["targetRevision"]).filter(|revision| *revision != "HEAD")
    }

    pub fn is_git(self) -> bool {
        stated(&self.spec["chart"]).is_none() && !self.url().starts_with("oci://")
    }

    /// A path of its repository, unless `targetRevision` pins a commit, a tag or a range of tags.
    pub fn git_path(self, path: &str) -> Option<GitPath> {
        if self.is_git() { self.git_revision().git_path(path) } else { None }
    }

    /// A folder of its git repository, at its revision.
    pub fn in_git(self, folder: &str) -> ChartSource {
        self.git_revision().folder(folder)
    }

    fn git_revision(self) -> TargetRevision<'a> {
        TargetRevision { url: self.url(), name: self.revision(), tag_prefix: self.spec["tagPrefix"].text() }
    }

    /// A Helm repository with no scheme is an OCI registry. An `oci://` URL names the chart itself.
    pub fn chart(self) -> ChartSource {
        let (url, version) = (self.url().trim_end_matches('/'), self.revision().map(str::to_owned));
        let spec = match stated(&self.spec["chart"]) {
            _ if self.is_git() => return self.in_git(self.path()),
            Some(name) if !url.contains("://") => {
                SourceSpec { oci: Some(format!("oci://{url}/{name}")), version, ..SourceSpec::default() }
            }
            Some(name) if !url.starts_with("oci://") => {
                SourceSpec { repo: Some(url.into()), chart: Some(name.into()), version, ..SourceSpec::default() }
            }
            _ => match version {
                Some(digest) if digest.starts_with("sha256:") => {
                    SourceSpec { oci: Some(format!("{url}@{digest}")), ..SourceSpec::default() }
                }
                version => SourceSpec { oci: Some(url.into()), version, ..SourceSpec::default() },
            },
        };
        ChartSource { spec, ..ChartSource::default() }
    }

    /// What tells it from the Application's other charts.
    pub fn short_name(self) -> &'a str {
        let folder = self.path().rsplit('/').next().filter(|folder| !folder.is_empty());
        let repository = self.url().trim_end_matches(".git").rsplit('/').next().unwrap_or_default();
        stated(&self.spec["chart"]).or(folder).unwrap_or(repository)
    }

    pub fn deployment(self) -> DeclaredRelease<'a> {
        let mut deployment = self.application.deployment();
        if let Some(name) = stated(&self.spec["helm"]["releaseName"]) {
            name.clone_into(&mut deployment.release_name);
        }
        if self.spec["helm"]["skipCrds"] == true {
            deployment.installs_crds = false;
            deployment.crd_upgrade = CrdUpgrade::Skips;
        }
        deployment
    }

    /// Whether a source of plain files takes the one at this path within its folder.
    pub fn includes(self, path: &str) -> bool {
        let directory = &self.spec["directory"];
        let matches = |key: &str| stated(&directory[key]).map(|pattern| glob::matches(pattern, path));
        (directory["recurse"] == true || !path.contains('/'))
            && matches("exclude") != Some(true)
            && matches("include") != Some(false)
    }
}
