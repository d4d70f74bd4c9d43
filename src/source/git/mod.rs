//! A directory of a git repository, at a ref.

mod remote;
mod revision;
mod search;
mod tree;

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use regex::Regex;

use self::remote::Remote;
pub use self::revision::{GitRevision, ask_git};
use self::tree::GitTree;
use super::judge::TagMoved;
use super::memo::OncePerKey;
use super::{Download, FetchRequest, Fetcher, SourceSpec};
use crate::util::error::problem;
use crate::util::text::{self, pattern};

pub type Remotes = OncePerKey<String, Remote>;

impl Fetcher {
    fn remote(&self, url: &str) -> Result<Arc<Remote>> {
        self.git.get(url.to_owned(), || Remote::open(&self.context, &self.mirrored(url)?))
    }

    pub(super) fn download_from_git(&self, request: &FetchRequest<'_>, url: &str) -> Result<Download> {
        let FetchRequest { spec, shape, .. } = *request;
        let remote = self.remote(url)?;
        let name = ref_of(spec);
        let tagged = tag(&remote, name);
        let locked = request.locked.and_then(|pin| pin.commit.as_deref());
        // A branch is meant to move, so it stays on its locked commit until that is asked for.
        let wanted = tagged.or(locked.filter(|_| !request.policy.accept_digest)).unwrap_or(name);
        let cached = request.locked.filter(|_| locked == Some(wanted)).and_then(|pin| self.cache.get(pin.sha256));
        if let Some(blob) = cached {
            return Ok(Download { commit: Some(wanted.to_owned()), ..blob.into() });
        }
        let fetch = || {
            self.context.status("Fetching", spec.to_string());
            commit_of(&remote, wanted)
        };
        let commit = remote.fetched.get(wanted.to_owned(), fetch)?.to_string();
        let blob = GitTree::of(&remote, &commit).and_then(|tree| shape.pack(tree.files(directory_of(spec), shape)?));
        let blob = match locked.filter(|locked| tagged.is_some() && *locked != commit) {
            Some(locked) => blob.context(TagMoved { locked: locked.to_owned(), found: commit.clone() })?,
            None => blob?,
        };
        let listed_version = version_in(name).filter(|_| spec.version.is_none()).map(str::to_owned);
        Ok(Download { commit: Some(commit), listed_version, ..blob.into() })
    }

    pub fn has_commit(&self, url: &str, commit: &str) -> Result<bool> {
        SourceSpec { git: Some(url.to_owned()), ..SourceSpec::default() }.validate()?;
        Ok(self.remote(url)?.fetch_commit(commit)?.is_some())
    }
}

fn ref_of(spec: &SourceSpec) -> &str {
    spec.git_ref.as_deref().unwrap_or("HEAD")
}

fn directory_of(spec: &SourceSpec) -> &str {
    match spec.directory.as_deref().unwrap_or("").trim_start_matches("./").trim_matches('/') {
        "." => "",
        directory => directory,
    }
}

/// As for git, `tags/v1` is short for `refs/tags/v1`, and `v1` too.
fn tag<'a>(remote: &'a Remote, name: &str) -> Option<&'a str> {
    let full = ["", "refs/", "refs/tags/"].map(|start| format!("{start}{name}"));
    full.iter().filter(|name| name.starts_with("refs/tags/")).find_map(|name| remote.refs.get(name)).map(String::as_str)
}

/// Fetches what a ref or a commit's name stands for.
fn commit_of(remote: &Remote, name: &str) -> Result<String> {
    let branch = || ["refs/heads/", "", "refs/"].iter().find_map(|start| remote.refs.get(&format!("{start}{name}")));
    let found = match remote.fetch_commit(tag(remote, name).or_else(|| branch().map(String::as_str)).unwrap_or(name))? {
        None => remote.fetch_other_ref(name)?,
        found => found,
    };
    found.ok_or_else(|| {
        let mut names: Vec<&str> = remote.refs.keys().filter_map(|name| name.splitn(3, '/').nth(2)).collect();
        names.sort_by_cached_key(|known| strsim::levenshtein(known, name));
        names.truncate(5);
        let help = match names.is_empty() {
            true => "it is empty: check the URL".to_owned(),
            false => format!("the nearest refs are {}", text::some_of(names, 5)),
        };
        problem(format!("the repository has no tag, branch or commit `{name}`"), help)
    })
}

/// The version that a ref such as `helm-chart-1.2.3` ends in.
fn version_in(name: &str) -> Option<&str> {
    static ENDING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:^|[-_/@])v?([0-9]+\.[0-9]+\.[0-9]+(?:[-+][-+.0-9A-Za-z]+)?)$"));
    Some(ENDING.captures(name)?.get(1)?.as_str())
}
