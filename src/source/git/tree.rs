//! The files of a commit. Links are resolved within the commit, so none can reach this machine's files.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use super::remote::Remote;
use crate::helm::chart::archive::Budget;
use crate::helm::chart::{Bytes, Files, folder, is_manifest};
use crate::source::shape::{ManifestBudget, SourceShape};
use crate::util::error::problem;
use crate::util::{limits, text};

/// As many as Linux follows.
const LINK_HOPS: usize = 40;
const LINK_BYTES: u64 = 4096;

enum GitNode {
    File { object: String, size: u64 },
    Link(String),
    Folder,
    Submodule,
}

pub struct GitTree<'a> {
    remote: &'a Remote,
    nodes: BTreeMap<String, GitNode>,
}

/// For each path, the object and size of the file that it leads to, or why it leads to none.
type FileListing<'a> = BTreeMap<String, Result<(&'a str, u64)>>;

impl<'a> GitTree<'a> {
    pub fn of(remote: &'a Remote, commit: &str) -> Result<Self> {
        let listing = remote.run(&["ls-tree", "-r", "-t", "-l", "-z", commit], "")?;
        let listing = String::from_utf8_lossy(&listing);
        let (mut nodes, mut links) = (BTreeMap::from([(String::new(), GitNode::Folder)]), Vec::new());
        for (about, path) in listing.split('\0').filter_map(|line| line.split_once('\t')) {
            let [mode, kind, object, size] = about.split_whitespace().collect::<Vec<_>>()[..] else { continue };
            let size = size.parse().unwrap_or(0);
            match (mode, kind) {
                // Git would refuse to check these out, and a fork writes the paths to disk.
                _ if path
                    .split(['/', '\\'])
                    .any(|part| matches!(part, "" | "." | "..") || part.eq_ignore_ascii_case(".git")) => {}
                ("120000", _) if size <= LINK_BYTES => links.push((path, object)),
                (_, "blob") => drop(nodes.insert(path.to_owned(), GitNode::File { object: object.to_owned(), size })),
                (_, "tree") => drop(nodes.insert(path.to_owned(), GitNode::Folder)),
                _ => drop(nodes.insert(path.to_owned(), GitNode::Submodule)),
            }
        }
        if !links.is_empty() {
            let targets = remote.blobs(&links.iter().map(|(_, object)| *object).collect::<Vec<_>>())?;
            for ((path, _), target) in links.into_iter().zip(targets) {
                nodes.insert(
                    path.to_owned(),
                    GitNode::Link(String::from_utf8_lossy(&target.unwrap_or_default()).into()),
                );
            }
        }
        Ok(Self { remote, nodes })
    }

    pub fn files(&self, directory: &str, shape: SourceShape) -> Result<Files> {
        let mut above = directory.match_indices('/').map(|(at, _)| &directory[..at]).chain([directory]);
        if let Some((real, _)) =
            above.find_map(|path| self.resolve(path).ok().filter(|(_, it)| matches!(it, GitNode::Submodule)))
        {
            return Err(submodule(&real));
        }
        let Ok((real, node)) = self.resolve(directory) else { return Err(self.no_such(directory, shape)) };
        let mut listing = FileListing::new();
        match node {
            GitNode::File { object, size } => {
                listing.insert(directory.rsplit('/').next().unwrap_or(directory).to_owned(), Ok((object, *size)));
            }
            _ => self.list(&mut vec![real], "", &mut listing, &mut 0)?,
        }
        match shape {
            SourceShape::Chart if !listing.contains_key("Chart.yaml") => return Err(self.no_such(directory, shape)),
            SourceShape::Chart => {
                let kept = self.unignored(&listing)?;
                listing.retain(|path, _| kept.contains_key(path));
            }
            SourceShape::Manifests => {
                listing.retain(|path, _| is_manifest(path) || matches!(node, GitNode::File { .. }))
            }
        }
        let (mut chart_budget, mut manifest_budget) = (Budget::default(), ManifestBudget::default());
        let (mut paths, mut objects) = (Vec::new(), Vec::new());
        for (path, file) in listing {
            let (object, size) = file?;
            match shape {
                SourceShape::Chart => chart_budget.spend(&path, size)?,
                SourceShape::Manifests => manifest_budget.spend(size)?,
            }
            paths.push(path);
            objects.push(object);
        }
        let read = |(path, bytes): (String, Option<Vec<u8>>)| {
            let bytes = bytes.with_context(|| format!("git lacks the contents of {path}"))?;
            Ok((path, bytes.into()))
        };
        paths.into_iter().zip(self.remote.blobs(&objects)?).map(read).collect()
    }

    /// Applies `.helmignore` to the names alone, so that what it drops is never read.
    fn unignored(&self, listing: &FileListing<'_>) -> Result<Files> {
        let mut names: Files = listing.keys().map(|path| (path.clone(), Bytes::default())).collect();
        if let Some(Ok((object, size))) = listing.get(".helmignore") {
            Budget::default().spend(".helmignore", *size)?;
            names
                .insert(".helmignore".into(), self.remote.blobs(&[object])?.pop().flatten().unwrap_or_default().into());
        }
        folder::without_ignored(names)
    }

    /// Lists the last of `open`, the real folders that are being read.
    fn list<'t>(
        &'t self,
        open: &mut Vec<String>,
        prefix: &str,
        listing: &mut FileListing<'t>,
        seen: &mut usize,
    ) -> Result<()> {
        let folder = open.last().filter(|real| !real.is_empty()).map_or(String::new(), |real| format!("{real}/"));
        let below = self.nodes.range(folder.clone()..).map_while(|(path, _)| Some((path, path.strip_prefix(&folder)?)));
        for (path, name) in below.filter(|(_, name)| !name.is_empty() && !name.contains('/')) {
            *seen += 1;
            if *seen > limits::CHART_ENTRIES {
                bail!(problem(
                    format!("it has more than the limit of {} entries", limits::CHART_ENTRIES),
                    "name a narrower `directory`"
                ));
            }
            let file = match self.resolve(path) {
                Ok((_, GitNode::File { object, size })) => Ok((object.as_str(), *size)),
                // It is listed as a folder with a manifest in it, which `.helmignore` can leave out.
                Ok((real, GitNode::Submodule)) => {
                    listing.insert(format!("{prefix}{name}/any.yaml"), Err(submodule(&real)));
                    continue;
                }
                Ok((real, _)) if open.contains(&real) || open.len() > limits::YAML_DEPTH => {
                    Err(bad_link(path, "leads in a circle"))
                }
                Ok((real, _)) => {
                    open.push(real);
                    self.list(open, &format!("{prefix}{name}/"), listing, seen)?;
                    open.pop();
                    continue;
                }
                Err(error) => Err(error),
            };
            listing.insert(format!("{prefix}{name}"), file);
        }
        Ok(())
    }

    /// The file or folder that `path` leads to, and its own path.
    fn resolve(&self, path: &str) -> Result<(String, &GitNode)> {
        let mut pending: Vec<&str> = path.rsplit('/').collect();
        let (mut real, mut hops) = (Vec::new(), 0);
        while let Some(part) = pending.pop() {
            match part {
                "" | "." => continue,
                ".." if real.pop().is_some() => continue,
                ".." => return Err(bad_link(path, "leads outside the repository")),
                name => real.push(name),
            }
            if let Some(GitNode::Submodule) = self.nodes.get(&real.join("/")).filter(|_| !pending.is_empty()) {
                return Err(submodule(&real.join("/")));
            }
            if let Some(GitNode::Link(target)) = self.nodes.get(&real.join("/")) {
                hops += 1;
                if target.starts_with('/') {
                    return Err(bad_link(path, "leads outside the repository"));
                }
                if hops > LINK_HOPS {
                    return Err(bad_link(path, "leads in a circle"));
                }
                real.pop();
                pending.extend(target.rsplit('/'));
            }
        }
        let real = real.join("/");
        let node = self.nodes.get(&real).ok_or_else(|| bad_link(path, "leads to nothing"))?;
        Ok((real, node))
    }

    fn no_such(&self, directory: &str, shape: SourceShape) -> anyhow::Error {
        let folder_of = |path: &'_ str| path.rsplit_once('/').map_or(".", |(folder, _)| folder).to_owned();
        let (lacks, wanted): (_, fn(&str) -> bool) = match shape {
            SourceShape::Chart => ("chart", |path| path.rsplit('/').next() == Some("Chart.yaml")),
            SourceShape::Manifests => {
                ("file or folder", |path| is_manifest(path) && path.to_lowercase().contains("crd"))
            }
        };
        let mut folders: Vec<String> =
            self.nodes.keys().filter(|path| wanted(path)).map(|path| folder_of(path)).collect();
        folders.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        folders.dedup();
        let help = match folders.is_empty() {
            true => "check the directory and the ref".to_owned(),
            false => format!("name one of these directories: {}", text::some_of(folders, 8)),
        };
        problem(format!("the repository has no {lacks} at `/{directory}`"), help)
    }
}

fn submodule(path: &str) -> anyhow::Error {
    problem(
        format!("{path} is a git submodule, whose files are in another repository"),
        "take the published archive, or that other repository; or clone with --recurse-submodules, and name the folder",
    )
}

fn bad_link(path: &str, fault: &str) -> anyhow::Error {
    problem(
        format!("the link {path} {fault}"),
        "take the chart from its published archive, or ask upstream to mend the link",
    )
}
