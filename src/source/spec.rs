//! A source as `kptfile` writes it.

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::problem;

/// Exactly one of `repo`, `oci`, `git`, `url` and `path`. `{version}` in any text stands for upstream's version.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceSpec {
    /// A Helm repository's URL, or a folder that holds an index.yaml.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    /// The chart's name in `repo`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<String>,
    /// `oci://registry/path/chart`, which may end in `@sha256:…`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oci: Option<String>,
    /// A git repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git: Option<String>,
    /// The folder within `git`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory: Option<String>,
    /// A tag, branch or commit of `git`.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub git_ref: Option<String>,
    /// The URL of a chart archive, or of a YAML bundle of CRDs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// A local folder or file, relative to the package.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The chart's version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

impl SourceSpec {
    pub fn validate(&self) -> Result<()> {
        if [&self.repo, &self.oci, &self.git, &self.url, &self.path].into_iter().flatten().count() != 1 {
            bail!(problem("it does not name exactly one source", "give one of repo, oci, git, url and path"));
        }
        Ok(())
    }
}
