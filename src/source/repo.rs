//! A Helm repository: an index.yaml, over HTTP or in a folder.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::address::{is_local, parse_url, redacted, scheme_of};
use super::cache::Blob;
use super::index::{self, Entries};
use super::memo::Memo;
use super::{Fetcher, Offer, Request, locked, version};
use crate::error::problem;

/// Each index is downloaded once a run. Its readers take turns, as they share a position in the file.
pub type Indexes = Memo<String, std::sync::Mutex<Blob>>;

impl Fetcher {
    pub(super) fn index_entries(&self, repo: &str, chart: &str) -> Result<Entries> {
        let at = join(repo, "index.yaml")?;
        let index: Arc<_> = self.indexes.get(at.clone(), || Ok(self.read(&at)?.into()))?;
        index::read(&locked(&index), chart).with_context(|| redacted(&at))
    }

    pub(super) fn offer_from_index(&self, request: &Request<'_>, repo: &str, chart: &str) -> Result<Offer> {
        let entries = self.index_entries(repo, chart)?;
        // A locked range stays on the version that it chose.
        let wanted = request.locked.and_then(|pin| pin.version.as_deref()).or(request.spec.version.as_deref());
        let versions = entries.versions();
        let entry = entries.find(version::choose(&versions, wanted, chart)?)?;
        let url = join(repo, &entry.url)?;
        // The bytes that were accepted for a wrong digest stand in for it.
        let accepted = request.locked.filter(|pin| entry.digest.is_some() && pin.accepted.index_digest == entry.digest);
        let expected = accepted.map(|pin| pin.sha256).or(entry.digest).filter(|_| !is_local(&url));
        let blob = match expected.and_then(|digest| self.cache.get(digest)) {
            Some(blob) => blob,
            None => self.read(&url)?,
        };
        Ok(Offer {
            url: Some(redacted(&url)),
            listed_digest: entry.digest,
            listed_version: Some(entry.version.clone()),
            ..blob.into()
        })
    }
}

/// Resolves a link as Helm does: against the repository as a folder, whose query replaces the link's own.
fn join(repo: &str, link: &str) -> Result<String> {
    match scheme_of(link) {
        Some("http" | "https" | "oci") => return Ok(link.to_owned()),
        Some("file") if is_local(repo) => return Ok(link.to_owned()),
        None if is_local(repo) && link.starts_with('/') => return Ok(link.to_owned()),
        None if is_local(repo) => return Ok(format!("{}/{link}", repo.trim_end_matches('/'))),
        _ => {}
    }
    let mut base = parse_url(repo)?;
    base.set_path(&format!("{}/", base.path().trim_end_matches('/')));
    let Some(mut url) = base.join(link).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
        bail!(problem(
            format!("the index points to `{}`, which is not an http, https or oci URL", redacted(link)),
            "tell the repository's owner"
        ));
    };
    url.set_query(base.query());
    Ok(url.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_resolve_as_in_helm() {
        assert_eq!(join("https://h/r?t=1", "c/a.tgz?x=2").unwrap(), "https://h/r/c/a.tgz?t=1");
        assert_eq!(join("https://h/r/", "/a.tgz").unwrap(), "https://h/a.tgz");
        assert_eq!(join("https://h/r?t=1", "https://o/a.tgz").unwrap(), "https://o/a.tgz");
        assert_eq!(join("../r/", "a.tgz").unwrap(), "../r/a.tgz");
        assert!(join("https://h/r", "file:///a.tgz").is_err());
    }
}
