//! The checkout that an umbrella lies in, which stands in for its own git repository.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use crate::gitops::declared::GitPath;
use crate::release::paths;
use crate::source::ask_git;
use crate::util::context::Context;

/// Without git, the top is looked for this far above the umbrella.
const LEVELS: usize = 3;

pub struct Checkout {
    /// The folders that the repository's paths may start from, the likeliest first. All are canonical.
    tops: Vec<PathBuf>,
    /// Its addresses, as `host/path`.
    addresses: BTreeSet<String>,
    /// Whether some object has named one of them.
    is_named: bool,
    /// The OCIRepositories that hold its files, each with the folder that was pushed.
    artifacts: BTreeMap<String, PathBuf>,
}

impl Checkout {
    /// `original` is the work tree that has the remotes, which a copy of a revision lacks.
    pub fn around(context: &Context, umbrella: &Path, original: &Path) -> Result<Self> {
        let (umbrella, working) = (fs_err::canonicalize(umbrella)?, fs_err::canonicalize(&context.dir)?);
        let above: Vec<&Path> = umbrella.ancestors().filter(|it| it.is_dir() && it.parent().is_some()).collect();
        let in_git = above.iter().position(|folder| folder.join(".git").exists());
        let likeliest = in_git.or(above.iter().position(|folder| *folder == working));
        let highest = in_git.unwrap_or(likeliest.unwrap_or(0).max(LEVELS));
        let tops = likeliest.map(|at| above[at]).into_iter().chain(above.iter().copied().take(highest + 1));
        let tops = tops.map(Path::to_owned).collect();
        Ok(Self { tops, addresses: remotes(original), is_named: false, artifacts: BTreeMap::new() })
    }

    /// Where no remote is named, as in a fork or an export, the URL that most of our paths are asked of is ours.
    pub fn recognise(&mut self, context: &Context, mentions: &[GitPath]) {
        let mut votes: BTreeMap<String, usize> = BTreeMap::new();
        self.recognise_artifacts(context, mentions);
        for GitPath { url, path, .. } in mentions {
            let Some(url) = url.as_deref().map(address) else { continue };
            self.is_named |= self.addresses.contains(&url);
            if !fixed_start(path).is_empty() && self.top_with(path).is_some() {
                *votes.entry(url).or_default() += 1;
            }
        }
        if let Some((url, _)) = votes.into_iter().max_by_key(|(_, votes)| *votes).filter(|_| !self.is_named) {
            context.note(format!("reading {url} from this checkout, which has the same paths"));
            self.addresses.insert(url);
            self.is_named = true;
        }
    }

    /// Nothing ties an artifact to a repository, so it is ours if one folder has most of the paths that are asked of it.
    fn recognise_artifacts(&mut self, context: &Context, mentions: &[GitPath]) {
        let mut asked: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for GitPath { path, artifact, .. } in mentions {
            if let Some(name) = artifact.as_deref().filter(|name| !self.artifacts.contains_key(*name))
                && !fixed_start(path).is_empty()
            {
                asked.entry(name).or_default().push(fixed_start(path));
            }
        }
        for (name, paths) in asked {
            let below = self.tops.iter().take(1).flat_map(|top| top.read_dir().into_iter().flatten().flatten());
            let below: BTreeSet<PathBuf> = below.map(|entry| entry.path()).collect();
            let has_most =
                |top: &&PathBuf| 2 * paths.iter().filter(|path| within(top, path).is_ok()).count() > paths.len();
            if let Some(top) = self.tops.iter().chain(&below).find(has_most) {
                context.note(format!("reading the OCIRepository {name} from this checkout, which has the same paths"));
                self.artifacts.insert(name.to_owned(), top.clone());
            }
        }
    }

    /// The highest of its tops that holds the folder.
    pub fn top_above<'a>(&'a self, folder: &'a Path) -> &'a Path {
        let above = self.tops.iter().filter(|top| folder.starts_with(top));
        above.min_by_key(|top| top.as_os_str().len()).map_or(folder, PathBuf::as_path)
    }

    /// The top that the path starts from, if the repository is this one.
    pub fn top_for(&self, GitPath { url, path, artifact }: &GitPath) -> Option<&Path> {
        if let Some(name) = artifact {
            return self.artifacts.get(name).map(PathBuf::as_path);
        }
        match url {
            Some(url) if self.addresses.contains(&address(url)) => {
                self.top_with(path).or(self.tops.first().map(PathBuf::as_path))
            }
            Some(_) => None,
            None => self.top_with(path),
        }
    }

    /// The canonical path, if the repository is this one; an error if it lacks the path.
    pub fn find(&self, wanted: &GitPath) -> Option<Result<PathBuf>> {
        self.top_for(wanted).map(|top| within(top, &wanted.path))
    }

    fn top_with(&self, pattern: &str) -> Option<&Path> {
        self.tops.iter().map(PathBuf::as_path).find(|top| within(top, fixed_start(pattern)).is_ok())
    }
}

/// The canonical path of something that exists, and that neither `..` nor a link takes out of `top`.
pub fn within(top: &Path, path: &str) -> Result<PathBuf> {
    top.join(path).canonicalize().ok().filter(|found| found.starts_with(top)).ok_or_else(|| {
        crate::util::error::problem(
            format!("the repository has no `{path}`"),
            "give the path from the repository's top",
        )
    })
}

/// The folders of a pattern that come before its first wildcard; all of a plain path.
pub fn fixed_start(pattern: &str) -> &str {
    match pattern.find(['*', '?', '[']) {
        Some(wildcard) => &pattern[..pattern[..wildcard].rfind('/').unwrap_or(0)],
        None => pattern,
    }
}

/// Whether a path matches a pattern in which only `**` crosses folders.
pub fn matches(pattern: &str, path: &str) -> bool {
    let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    pattern == path || glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches_with(path, options))
}

/// A canonical path, so that it opens from where the command ran.
pub fn from_here(path: &Path) -> PathBuf {
    let here = std::env::current_dir().and_then(|here| here.canonicalize()).unwrap_or_default();
    match path.strip_prefix(&here) {
        Ok(rest) if rest.components().next().is_none() => Component::CurDir.as_os_str().into(),
        Ok(rest) => rest.to_owned(),
        Err(_) => path.to_owned(),
    }
}

pub fn shown(path: &Path) -> String {
    paths::shown(&from_here(path))
}

fn remotes(path: &Path) -> BTreeSet<String> {
    let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let listed = ask_git(folder, &["config", "--local", "--get-regexp", r"^remote\..*\.url$"]).unwrap_or_default();
    listed.lines().filter_map(|line| Some(address(line.split_once(' ')?.1))).collect()
}

/// The same for HTTPS, SSH and `user@host:path`, and with no credential.
fn address(url: &str) -> String {
    let plain = match url::Url::parse(url) {
        Ok(url) if url.has_host() => format!("{}{}", url.host_str().unwrap_or_default(), url.path()),
        Ok(url) if url.scheme() == "file" => url.path().to_owned(),
        _ => url.rsplit('@').next().unwrap_or(url).replacen(':', "/", 1),
    };
    plain.trim_end_matches('/').trim_end_matches(".git").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_repository_has_one_address() {
        for url in [
            "https://ci:token@Git.example.com/a/b.git/",
            "ssh://git@git.example.com:22/a/b",
            "git@git.example.com:a/b.git",
        ] {
            assert_eq!(address(url), "git.example.com/a/b");
        }
    }
}
