//! Where a controller takes a chart, or other files, from.

use crate::source::SourceSpec;

/// A controller takes whatever chart it finds at a git ref, whichever version the ref's name promises.
pub const ANY_VERSION: &str = ">=0.0.0-0";

#[derive(Debug, Default, PartialEq)]
pub struct ChartSource {
    pub spec: SourceSpec,
    /// Set where the tag has yet to be chosen.
    pub tags: Option<TagRange>,
    /// Files that take the place of values.yaml, by their paths from the top of the source.
    pub values_files: Vec<String>,
    pub ignores_missing_values_files: bool,
}

/// The highest tag in a range.
#[derive(Debug, PartialEq)]
pub struct TagRange {
    pub range: String,
    /// A regular expression that the tag must match.
    pub filter: Option<String>,
    /// What comes before the version in a git tag.
    pub prefix: String,
}

/// A path at the head of a branch, which a checkout of that repository can stand in for.
#[derive(Debug, Clone, PartialEq)]
pub struct GitPath {
    /// None if the object that has the URL is only in the cluster, as bootstrapping leaves it.
    pub url: Option<String>,
    pub path: String,
    /// The OCIRepository that has the path, where the files may have been pushed to a registry from the repository.
    pub artifact: Option<String>,
}

impl GitPath {
    pub fn new(url: Option<&str>, path: &str) -> Self {
        Self { url: url.map(str::to_owned), path: path.to_owned(), artifact: None }
    }
}

/// With no `./` in front and no slash at either end; empty for the top.
pub fn plain_path(path: &str) -> &str {
    Some(path.trim_start_matches("./").trim_matches('/')).filter(|path| *path != ".").unwrap_or_default()
}
