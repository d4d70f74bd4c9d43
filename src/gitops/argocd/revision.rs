//! A git repository at a `targetRevision`: a branch, which a checkout can stand in for, or a pin.

use std::sync::LazyLock;

use regex::Regex;

use crate::gitops::declared::{ANY_VERSION, ChartSource, GitPath, TagRange};
use crate::source::SourceSpec;
use crate::util::text::pattern;

#[derive(Debug, Clone, Copy)]
pub struct TargetRevision<'a> {
    pub url: &'a str,
    /// None for the default branch.
    pub name: Option<&'a str>,
    /// What comes before the version in the name of a tag.
    pub tag_prefix: &'a str,
}

impl TargetRevision<'_> {
    /// A path of the repository, unless the revision pins a commit, a tag or a range of tags.
    pub fn git_path(self, path: &str) -> Option<GitPath> {
        let is_pinned = self.name.is_some_and(|name| {
            let is_commit = name.len() >= 7 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
            is_commit || is_range(name) || is_version(name) || name.starts_with("refs/tags/")
        });
        (!is_pinned).then(|| GitPath::new(Some(self.url), path))
    }

    pub fn folder(self, folder: &str) -> ChartSource {
        let mut source = ChartSource::default();
        let mut git_ref = None;
        match self.name {
            Some(range) if is_range(range) => {
                source.tags = Some(TagRange { range: range.into(), filter: None, prefix: self.tag_prefix.into() });
            }
            Some(version) if is_version(version) => git_ref = Some(format!("{}{version}", self.tag_prefix)),
            other => git_ref = other.map(str::to_owned),
        }
        source.spec = SourceSpec {
            git: Some(self.url.to_owned()),
            directory: Some(folder.to_owned()).filter(|folder| !folder.is_empty()),
            git_ref,
            version: Some(ANY_VERSION.to_owned()),
            ..SourceSpec::default()
        };
        source
    }
}

fn is_version(name: &str) -> bool {
    name.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit()) && name.contains('.')
}

/// A branch such as `release-1.x` is none.
fn is_range(name: &str) -> bool {
    static WILDCARD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^v?(\d+\.)+[xX](\.[xX])?$"));
    name.contains(['*', '^', '~', '<', '>', '=', ' ', '|']) || WILDCARD.is_match(name)
}
