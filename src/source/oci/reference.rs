//! `oci://registry/path[:tag][@sha256:…]`.

use std::fmt;

use anyhow::{Result, bail};

use crate::k8s::images::Name;
use crate::source::address::{holds_credential, redacted};
use crate::source::http::HOW_TO_LOG_IN;
use crate::util::digest::Digest;
use crate::util::error::{Help, problem};

const FORM: &str = "write it as oci://registry/path/chart, in lower case";

/// Displayed without its tag and digest.
#[derive(Debug, Clone, PartialEq)]
pub struct OciReference {
    /// With its port, if it has one.
    pub host: String,
    pub path: String,
    pub tag: Option<String>,
    pub digest: Option<Digest>,
}

impl OciReference {
    pub fn parse(text: &str) -> Result<Self> {
        if holds_credential(text) {
            bail!(problem(format!("{} holds a credential", redacted(text)), HOW_TO_LOG_IN));
        }
        let malformed = || problem(format!("`{}` is not an OCI reference", redacted(text)), FORM);
        let (host, rest) = text.strip_prefix("oci://").and_then(|rest| rest.split_once('/')).ok_or_else(malformed)?;
        let Name { repository, tag, digest, .. } = Name::parse(rest.trim_end_matches('/'));
        let path = repository.trim_end_matches('/');
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '_' | '-'))
        };
        if host.is_empty() || host.contains(['?', '#', '\\']) || !path.split('/').all(is_name) {
            return Err(malformed());
        }
        Ok(Self {
            host: host.to_owned(),
            path: path.to_owned(),
            tag: tag.map(tag_of),
            digest: digest.map(str::parse).transpose().help("give the manifest's digest as @sha256:…")?,
        })
    }
}

impl fmt::Display for OciReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}/{}", self.host, self.path)
    }
}

/// A tag cannot hold `+`, so Helm writes `_`.
pub fn tag_of(version: &str) -> String {
    version.replace('+', "_")
}

pub fn version_of(tag: &str) -> String {
    tag.replace('_', "+")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_ports_tags_and_digests() {
        let digest = Digest::of("");
        let parsed = OciReference::parse(&format!("oci://r:5000/a/b:1.0.0+c@{}", digest.prefixed())).unwrap();
        assert_eq!(parsed.to_string(), "oci://r:5000/a/b");
        assert_eq!((parsed.tag.as_deref(), parsed.digest), (Some("1.0.0_c"), Some(digest)));
        for bad in ["oci://r", "oci://r/", "oci://r/A", "oci://r/../a", "oci://r/a@sha256:1", "oci://me:pw@r/a", "r/a"]
        {
            assert!(OciReference::parse(bad).is_err(), "{bad}");
        }
    }
}
