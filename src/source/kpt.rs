//! kpt's own `Kptfile`, in its v1alpha1 and v1 forms.

use anyhow::Result;

use crate::k8s::Lookup;
use crate::source::{Pin, SourceSpec};
use crate::util::text;
use crate::yaml;

pub const OF_CHART: &str = "chart/Kptfile";
pub const OF_CRDS: &str = "chart/crds/Kptfile";
pub const PATHS: [&str; 2] = [OF_CHART, OF_CRDS];

/// The git folder that kpt copied.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KptUpstream {
    pub repo: String,
    pub directory: String,
    pub git_ref: String,
    pub commit: Option<String>,
}

impl KptUpstream {
    /// None for a Kptfile that names no git upstream.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>> {
        let text = text::decode(bytes)?;
        yaml::parse(&text)?;
        // As written: a ref such as `1.10`, or a commit of digits, is no number.
        let field = |key: &str| {
            let written = ["upstreamLock", "upstream"]
                .into_iter()
                .filter_map(|section| yaml::raw_scalar(&text, &[section, "git", key]));
            written.into_iter().find(|value| !value.is_empty())
        };
        Ok(field("repo").map(|repo| Self {
            repo,
            directory: field("directory").unwrap_or_default().trim_matches('/').to_owned(),
            git_ref: field("ref").or_else(|| field("commit")).unwrap_or_default(),
            commit: field("commit"),
        }))
    }

    /// The folder at a ref or a commit.
    pub fn at(&self, git_ref: &str) -> SourceSpec {
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        SourceSpec {
            git: given(&self.repo),
            directory: given(&self.directory),
            git_ref: given(git_ref),
            ..SourceSpec::default()
        }
    }

    /// Whether `source` is this folder. Its repository may have moved to a mirror since.
    pub fn is_folder_of(&self, source: &SourceSpec) -> bool {
        source.git.is_some() && source.directory.as_deref().unwrap_or_default().trim_matches('/') == self.directory
    }
}

/// The Kptfile's text with the pin's ref and commit, wherever it has those keys.
pub fn repinned(text: &str, pin: &Pin) -> Result<String> {
    let document = yaml::parse(text)?;
    let mut text = text.to_owned();
    for section in ["upstream", "upstreamLock"] {
        for (key, value) in [("ref", &pin.source.git_ref), ("commit", &pin.commit)] {
            if let Some(value) = value.as_deref().filter(|_| document.lookup(&[section, "git", key]).is_some()) {
                text = yaml::edit::set(&text, &[section, "git", key], &value.into())?;
            }
        }
    }
    Ok(text)
}
