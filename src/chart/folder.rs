//! Reads a chart's folder.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Files;
use super::archive::Budget;
use super::ignore::Ignore;
use crate::error::problem;
use crate::{limits, text};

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
    let mut walk = Walk {
        ignore: Ignore::parse(&rules)?,
        files: Files::new(),
        budget: Budget::default(),
        open: Vec::new(),
        ignored: with_ignored.then(Budget::default),
    };
    walk.folder(root, "")?;
    Ok(walk.files)
}

/// What is left of `files` once their own `.helmignore` is applied.
pub fn without_ignored(mut files: Files) -> Result<Files> {
    let ignore = Ignore::parse(&text::decode(files.get(".helmignore").map_or(&[], |bytes| bytes))?)?;
    files.retain(|path, _| {
        !ignore.ignores(path, false) && !path.match_indices('/').any(|(at, _)| ignore.ignores(&path[..at], true))
    });
    Ok(files)
}

struct Walk {
    ignore: Ignore,
    files: Files,
    budget: Budget,
    /// The folders being read, to notice a link back into one.
    open: Vec<PathBuf>,
    /// What ignored files may still take, if they are wanted.
    ignored: Option<Budget>,
}

impl Walk {
    /// Helm never opens these, so nothing about them is an error.
    fn read_ignored(&mut self, on_disk: &Path, path: String) {
        let (Some(budget), Ok(metadata)) = (&mut self.ignored, on_disk.symlink_metadata()) else { return };
        if metadata.len() > limits::CHART_FILE_BYTES || budget.spend(&path, metadata.len()).is_err() {
            return;
        }
        if metadata.is_file() {
            self.files.extend(std::fs::read(on_disk).map(|bytes| (path, bytes.into())));
        } else if metadata.is_dir() {
            for entry in std::fs::read_dir(on_disk).into_iter().flatten().flatten() {
                self.read_ignored(&entry.path(), format!("{path}/{}", entry.file_name().to_string_lossy()));
            }
        }
    }

    fn folder(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        let real = fs_err::canonicalize(folder)?;
        if self.open.contains(&real) {
            bail!(problem(format!("the link {} leads in a circle", folder.display()), "remove the link"));
        }
        self.open.push(real);
        for entry in fs_err::read_dir(folder)? {
            let on_disk = entry?.path();
            let Some(name) = on_disk.file_name().and_then(|name| name.to_str()) else {
                bail!(problem(format!("the name of {} is not UTF-8", on_disk.display()), "rename it"));
            };
            let path = format!("{prefix}{name}");
            // Helm would pack `.git`, which differs between any two checkouts.
            if name == ".git" {
                continue;
            }
            if self.ignore.ignores(&path, on_disk.is_dir()) {
                self.read_ignored(&on_disk, path);
                continue;
            }
            let metadata = fs_err::metadata(&on_disk)?;
            if metadata.is_dir() {
                // Links can make a few folders into millions.
                self.budget.spend(&path, 0)?;
                self.folder(&on_disk, &format!("{path}/"))?;
            } else if metadata.is_file() {
                self.budget.spend(&path, metadata.len())?;
                self.files.insert(path, fs_err::read(&on_disk)?.into());
            } else {
                bail!(problem(
                    format!("{} is not a regular file", on_disk.display()),
                    "remove it, or list it in .helmignore"
                ));
            }
        }
        self.open.pop();
        Ok(())
    }
}
