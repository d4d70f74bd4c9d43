//! Looking around a git repository: for releases, and for CRDs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::{commit_of, directory_of, ref_of, version_in};
use crate::source::placeholder::PLACEHOLDER;
use crate::source::spec::SourceKind;
use crate::source::version::{self, Version, without_v};
use crate::source::{Fetcher, SourceSpec};
use crate::util::error::problem;
use crate::yaml;

/// How many tags that do not name a version are opened in search of it.
const NEIGHBOURS: usize = 12;

impl Fetcher {
    pub(in crate::source) fn git_versions(&self, url: &str, spec: &SourceSpec) -> Result<Vec<String>> {
        let name = ref_of(spec).trim_start_matches("refs/tags/");
        let around = name.split_once(PLACEHOLDER).or_else(|| name.rsplit_once(version_in(name)?));
        let Some((before, after)) = around else {
            bail!(problem(
                format!("the ref `{name}` does not say how tags are named"),
                "write it with a placeholder, such as `ref: \"v{version}\"`; to follow a branch, run `crdpack bump VERSION`"
            ));
        };
        let remote = self.remote(url)?;
        let versions = remote.tags().filter_map(|(tag, _)| tag.strip_prefix(before)?.strip_suffix(after));
        Ok(version::newest_first(versions))
    }

    /// A tag whose chart has this version. Tags that contain the version are tried first, then their neighbours.
    pub fn tag_for_version(&self, spec: &SourceSpec, wanted: &str) -> Result<Option<String>> {
        let SourceKind::Git(url) = spec.validate()? else { return Ok(None) };
        let remote = self.remote(url)?;
        let (mut naming, mut others): (Vec<_>, Vec<_>) =
            remote.tags().partition(|(tag, _)| tag.contains(without_v(wanted)));
        naming.sort_by_key(|(tag, _)| (version_in(tag) != Some(without_v(wanted)), *tag != ref_of(spec), tag.len()));
        naming.truncate(NEIGHBOURS);
        let version_of = |tag: &str| version_in(tag).and_then(Version::parse);
        others.sort_by_cached_key(|(tag, _)| version_of(tag));
        let middle = others.partition_point(|(tag, _)| version_of(tag) < Version::parse(wanted));
        let others: Vec<_> = others.into_iter().skip(middle.saturating_sub(NEIGHBOURS / 2)).take(NEIGHBOURS).collect();
        let chart_yaml = format!("{}/Chart.yaml", directory_of(spec));
        for tags in [naming, others] {
            let refs: Vec<String> = tags.iter().map(|(tag, _)| format!("refs/tags/{tag}")).collect();
            remote.fetch_refs(&refs.iter().map(String::as_str).collect::<Vec<_>>())?;
            for (tag, commit) in tags {
                let file =
                    remote.blobs(&[&format!("{commit}:{}", chart_yaml.trim_start_matches('/'))])?.pop().flatten();
                let found =
                    file.and_then(|bytes| yaml::raw_scalar(&crate::util::text::decode(&bytes).ok()?, &["version"]));
                if found.is_some_and(|found| without_v(&found) == without_v(wanted)) {
                    return Ok(Some(tag.to_owned()));
                }
            }
        }
        Ok(None)
    }

    /// The folders outside the chart's that hold CRD files at its ref, likeliest first.
    pub fn crd_folders(&self, spec: &SourceSpec) -> Result<Vec<String>> {
        let SourceKind::Git(url) = spec.validate()? else { return Ok(Vec::new()) };
        let remote = self.remote(url)?;
        let commit = commit_of(&remote, ref_of(spec))?;
        let pattern = "^kind: *[\"']?CustomResourceDefinition";
        let found =
            remote.run(&["grep", "--no-color", "-c", "-z", "-E", pattern, &commit, "--", "*.yaml", "*.yml"], "")?;
        let found = String::from_utf8_lossy(&found);
        let chart = format!("{}/", directory_of(spec));
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for (path, count) in found.lines().filter_map(|line| line.split_once(':')?.1.split_once('\0')) {
            if !path.starts_with(&chart) && !path.split('/').any(|part| part == "templates") {
                let folder = path.rsplit_once('/').map_or(path, |(folder, _)| folder);
                *counts.entry(folder).or_default() += count.parse().unwrap_or(1);
            }
        }
        let is_aside = |folder: &str| {
            let asides = ["test", "e2e", "example", "vendor", "third", "hack", "docs", "patches"];
            folder.split('/').any(|part| asides.iter().any(|aside| part.starts_with(aside)))
        };
        let mut folders: Vec<_> = counts.into_iter().collect();
        folders
            .sort_by_key(|(folder, count)| (is_aside(folder), Reverse(*count), !folder.contains("crd"), folder.len()));
        Ok(folders.into_iter().map(|(folder, _)| folder.to_owned()).collect())
    }
}
