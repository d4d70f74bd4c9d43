//! A Helm repository: an index.yaml, over HTTP or in a folder.

use std::sync::Mutex;

use anyhow::{Context, Result, bail};

use super::address::{file_name, is_local, local_path, parse_url, redacted, scheme_of};
use super::cache::Blob;
use super::index::{self, Entries};
use super::memo::OncePerKey;
use super::signature::SignedAt;
use super::{Download, FetchRequest, Fetcher, locked, version};
use crate::util::error::problem;

/// Each index is downloaded once a run. Its readers take turns, as they share a position in the file.
pub type Indexes = OncePerKey<String, Mutex<Blob>>;

impl Fetcher {
    /// Where this user reads a repository from.
    fn reached_at(&self, repo: &str) -> Result<String> {
        Ok(self.http.access()?.with_token(&self.mirrored(repo)?))
    }

    pub(super) fn index_entries(&self, repo: &str, chart: &str) -> Result<Entries> {
        if repo.ends_with("/index.yaml") {
            bail!(problem(format!("{} is an index, not a repository", redacted(repo)), "leave out /index.yaml"));
        }
        let at = join(&self.reached_at(repo)?, "index.yaml")?;
        if is_local(&at) && !local_path(&self.context, &at).exists() {
            bail!(problem(
                format!("there is no {at}"),
                "a repository is a URL that starts with https:// or oci://, or a folder that holds an index.yaml"
            ));
        }
        let index = self.indexes.get(at.clone(), || Ok(self.read(&at, None)?.into()))?;
        index::read(&locked(&index), chart).with_context(|| redacted(&at))
    }

    pub(super) fn download_from_index(&self, request: &FetchRequest<'_>, repo: &str, chart: &str) -> Result<Download> {
        let entries = self.index_entries(repo, chart)?;
        let (versions, index) = (entries.versions(), join(&self.reached_at(repo)?, "index.yaml")?);
        let entry = match version::choose(&versions, request.wanted_version(), chart) {
            Ok(version) => entries.find(version)?,
            // Publishers cut old releases from an index and leave the archives.
            Err(unlisted) => {
                let locked = request.locked.and_then(|pin| pin.url.as_deref());
                return locked.and_then(|url| self.download_unlisted(url, index).ok()).ok_or(unlisted);
            }
        };
        if entry.digest.is_none() && request.locked.is_none() {
            self.context.note(format!("the index has no SHA-256 of {chart} {} to check the archive by", entry.version));
        }
        let (url, at) = self.locate(repo, &entry.url)?;
        let download = if scheme_of(&url) == Some("oci") {
            self.download_from_registry(request, &url)?
        } else {
            // The bytes that were accepted for a wrong digest stand in for it.
            let accepted = request.locked.filter(|pin| pin.accepted.index_digest == entry.digest);
            let expected = entry.digest.map(|listed| accepted.map_or(listed, |pin| pin.sha256));
            let cached = expected.filter(|_| !is_local(&at)).and_then(|digest| self.cache.get(digest));
            let blob = cached.map_or_else(|| self.read(&at, Some(&index)), Ok)?;
            Download { url: Some(redacted(&url)), signed_at: Some(SignedAt::Beside(at)), ..blob.into() }
        };
        Ok(Download {
            // For a chart in a registry, some indexes list the manifest's digest.
            listed_digest: entry.digest.filter(|listed| Some(*listed) != download.manifest),
            listed_version: Some(entry.version.clone()),
            index: Some(index),
            ..download
        })
    }

    /// A locked URL has no query, so one below the index gets the index's.
    fn download_unlisted(&self, url: &str, index: String) -> Result<Download> {
        let mut at = self.mirrored(url)?;
        if let Some((folder, query)) = index.split_once("index.yaml?")
            && at.starts_with(folder)
        {
            at = format!("{at}?{query}");
        }
        let blob = self.read(&at, Some(&index))?;
        Ok(Download {
            url: Some(url.to_owned()),
            signed_at: Some(SignedAt::Beside(at)),
            index: Some(index),
            ..blob.into()
        })
    }

    /// An index's link as the lock records it, and where to fetch it from.
    fn locate(&self, repo: &str, link: &str) -> Result<(String, String)> {
        let mirrors = &self.http.access()?.mirrors;
        let mirror = mirrors.apply(repo);
        let (url, at) = (join(repo, link)?, join(&self.reached_at(repo)?, link)?);
        if scheme_of(link).is_none() && !link.starts_with("//") {
            return Ok((url, at));
        }
        // A proxy rewrites the index to point at itself.
        let origin = |address: &str| parse_url(address).ok().map(|url| url.origin());
        match mirrors.undo(&at) {
            Some(original) if mirror != repo => Ok((original, at)),
            None if origin(&at) == origin(&mirror) && origin(&at) != origin(repo) => {
                Ok((join(repo, &file_name(link))?, at))
            }
            _ => Ok((url, mirrors.apply(&at))),
        }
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
