//! Reads a chart's folder.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use walkdir::{DirEntry, WalkDir};

use super::Files;
use super::archive::Budget;
use super::ignore::Ignore;
use crate::util::error::problem;
use crate::util::{limits, text};

/// The files that Helm would load. Links are followed, as Helm follows them in a folder of the user's.
pub fn read(root: &Path) -> Result<Files> {
    walk(root, false)
}

/// Also the files that `.helmignore` names, where they are plain files of a size that a chart could hold.
pub fn read_with_ignored(root: &Path) -> Result<Files> {
    walk(root, true)
}

fn walk(root: &Path, with_ignored: bool) -> Result<Files> {
    let rules = root.join(".helmignore");
    let rules = if rules.is_file() { text::read_within(&rules, limits::HELMIGNORE_BYTES)? } else { String::new() };
    let ignore = Ignore::parse(&rules)?;
    let (mut files, mut budget, mut ignored_budget) = (Files::new(), Budget::default(), Budget::default());
    let mut entries = WalkDir::new(root).min_depth(1).follow_links(true).into_iter();
    while let Some(entry) = entries.next() {
        // A broken link is an error only if it is not ignored.
        let on_disk = entry.as_ref().map_or_else(|error| error.path().unwrap_or(root), DirEntry::path).to_owned();
        let Some(path) = path_within(root, &on_disk) else {
            bail!(problem(format!("the name of {} is not UTF-8", on_disk.display()), "rename it"));
        };
        // Helm would pack `.git`, which differs between any two checkouts.
        let is_git = on_disk.ends_with(".git");
        if is_git || ignore.ignores(&path, on_disk.is_dir()) {
            if entry.is_ok_and(|entry| entry.file_type().is_dir()) {
                entries.skip_current_dir();
            }
            if with_ignored && !is_git {
                files.extend(ignored_files(root, &on_disk, &mut ignored_budget));
            }
            continue;
        }
        if entry.as_ref().is_err_and(|error| error.loop_ancestor().is_some()) {
            bail!(problem(format!("the link {} leads in a circle", on_disk.display()), "remove the link"));
        }
        let metadata = entry.and_then(|entry| entry.metadata()).map_err(|error| anyhow!("{error}"))?;
        if metadata.is_dir() {
            // Links can make a few folders into millions.
            budget.spend(&path, 0)?;
        } else if metadata.is_file() {
            budget.spend(&path, metadata.len())?;
            files.insert(path, fs_err::read(&on_disk)?.into());
        } else {
            bail!(problem(
                format!("{} is not a regular file", on_disk.display()),
                "remove it, or list it in .helmignore"
            ));
        }
    }
    Ok(files)
}

/// Helm never opens these, so nothing about them is an error.
fn ignored_files(root: &Path, ignored: &Path, budget: &mut Budget) -> Files {
    let read = |entry: DirEntry| {
        let (path, size) = (path_within(root, entry.path())?, entry.metadata().ok()?.len());
        let fits = size <= limits::CHART_FILE_BYTES && budget.spend(&path, size).is_ok();
        if fits && entry.file_type().is_file() { Some((path, std::fs::read(entry.path()).ok()?.into())) } else { None }
    };
    WalkDir::new(ignored).follow_root_links(false).into_iter().flatten().filter_map(read).collect()
}

fn path_within(root: &Path, on_disk: &Path) -> Option<String> {
    Some(on_disk.strip_prefix(root).ok()?.to_str()?.replace(std::path::MAIN_SEPARATOR, "/"))
}

/// What is left of `files` once their own `.helmignore` is applied.
pub fn without_ignored(mut files: Files) -> Result<Files> {
    let ignore = Ignore::parse(&text::decode(files.get(".helmignore").map_or(&[], |bytes| bytes))?)?;
    files.retain(|path, _| {
        !ignore.ignores(path, false) && !path.match_indices('/').any(|(at, _)| ignore.ignores(&path[..at], true))
    });
    Ok(files)
}
