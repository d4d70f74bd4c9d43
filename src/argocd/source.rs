//! One source of an Application: what builds it, where its files are, and the release that it names.

use serde_json::{Value, json};

use super::Application;
use crate::deployment::{
    ANY_VERSION, ChartSource, Controller, CrdUpgrade, Deployment, GitPath, TagRange, plain_path, stated,
};
use crate::kube::{Lookup, images};
use crate::source::SourceSpec;

#[derive(Debug, Clone, Copy)]
pub struct Source<'a> {
    pub application: Application<'a>,
    pub spec: &'a Value,
    /// Its place among the Application's sources.
    pub index: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Helm,
    Kustomize,
    Directory,
    Plugin,
    /// It only lends its files to other sources, as `$values` does.
    Nothing,
}

impl<'a> Source<'a> {
    /// None where the files in its folder decide.
    pub fn tool(self) -> Option<Tool> {
        let has_chart = stated(&self.spec["chart"]).is_some();
        if !has_chart && stated(&self.spec["path"]).is_none() && stated(&self.spec["ref"]).is_some() {
            return Some(Tool::Nothing);
        }
        let keys = [
            ("plugin", Tool::Plugin),
            ("helm", Tool::Helm),
            ("kustomize", Tool::Kustomize),
            ("directory", Tool::Directory),
        ];
        let named = keys.into_iter().find(|(key, _)| self.spec[key].is_object()).map(|(_, tool)| tool);
        named.or(has_chart.then_some(Tool::Helm))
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
        let is_pinned = self.revision().is_some_and(|revision| {
            let is_commit = revision.len() >= 7 && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
            let is_version = revision.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
            is_commit
                || is_range(revision)
                || revision.starts_with("refs/tags/")
                || (is_version && revision.contains('.'))
        });
        (self.is_git() && !is_pinned).then(|| GitPath { url: Some(self.url().to_owned()), path: path.to_owned() })
    }

    /// A folder of its git repository, at its revision.
    pub fn in_git(self, folder: &str) -> ChartSource {
        let tags =
            self.revision().filter(|it| is_range(it)).map(|range| TagRange { range: range.into(), filter: None });
        let spec = SourceSpec {
            git: Some(self.url().to_owned()),
            directory: Some(folder.to_owned()).filter(|folder| !folder.is_empty()),
            git_ref: self.revision().filter(|_| tags.is_none()).map(str::to_owned),
            version: Some(ANY_VERSION.to_owned()),
            ..SourceSpec::default()
        };
        ChartSource { spec, tags, ..ChartSource::default() }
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

    pub fn deployment(self) -> Deployment<'a> {
        let application = self.application;
        let is_client_side = !["ServerSideApply=true", "Replace=true"].iter().any(|it| application.has_sync_option(it));
        let installs_crds = self.spec["helm"]["skipCrds"] != true;
        Deployment {
            object: application.0,
            controller: Controller::ArgoCd { is_client_side },
            release_name: stated(&self.spec["helm"]["releaseName"]).unwrap_or(application.name()).to_owned(),
            namespace: application.destination_namespace(),
            storage_namespace: application.destination_namespace(),
            remote_cluster: application.remote_cluster(),
            depends_on: Vec::new(),
            comes_after: Vec::new(),
            installs_crds,
            crd_upgrade: if installs_crds { CrdUpgrade::Overwrites } else { CrdUpgrade::Skips },
            takes_ownership_at_install: !application.has_sync_option("FailOnSharedResource=true"),
            takes_ownership_at_upgrade: !application.has_sync_option("FailOnSharedResource=true"),
        }
    }

    /// What it adds to the folder's kustomization, in kustomize's words.
    pub fn kustomize_settings(self) -> Value {
        let (given, mut settings) = (&self.spec["kustomize"], json!({}));
        for key in ["namespace", "namePrefix", "nameSuffix", "commonAnnotations", "patches", "components"] {
            if let Some(value) = given.get(key).filter(|value| !value.is_null()) {
                settings[key] = value.clone();
            }
        }
        if given["commonLabels"].is_object() {
            let in_selectors = given["labelWithoutSelector"] != true;
            settings["labels"] = json!([{"pairs": given["commonLabels"], "includeSelectors": in_selectors}]);
        }
        let image = |written: &str| {
            let (old, new) = written.split_once('=').unwrap_or((written, written));
            let (old, new) = (images::Name::parse(old), images::Name::parse(new));
            json!({"name": old.repository, "newName": new.repository, "newTag": new.tag, "digest": new.digest})
        };
        if given["images"].is_array() {
            settings["images"] = given["images"].texts().map(image).collect();
        }
        settings
    }

    /// Whether a source of plain files takes the one at this path within its folder.
    pub fn includes(self, path: &str) -> bool {
        let directory = &self.spec["directory"];
        let matches = |key: &str| {
            let patterns = stated(&directory[key])?;
            let mut patterns = patterns.trim_start_matches('{').trim_end_matches('}').split(',');
            Some(patterns.any(|pattern| crate::text::glob_matches(pattern, path)))
        };
        (directory["recurse"] == true || !path.contains('/'))
            && matches("exclude") != Some(true)
            && matches("include") != Some(false)
    }
}

fn is_range(revision: &str) -> bool {
    revision.contains(['*', '^', '~', '<', '>', '=', ' ', '|']) || revision.ends_with(".x")
}
