//! A repository with a few files changed, made of links to the rest, so that the work tree is never written to.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use crate::util::cleanup::PrivateFolder;
use crate::util::error::{help_of, problem};

pub struct Shadow {
    _scratch: PrivateFolder,
    /// The folder that it stands for, and its own top. Both are canonical.
    original: PathBuf,
    top: PathBuf,
}

impl Shadow {
    /// Kustomize resolves links, so each of `folders` is a real one there. All `files` lie directly in those.
    pub fn new(top: &Path, folders: &BTreeSet<&PathBuf>, files: &BTreeMap<PathBuf, String>) -> Result<Self> {
        let original = top.ancestors().find(|above| folders.iter().all(|folder| folder.starts_with(above)));
        let original = original.unwrap_or(top).to_owned();
        let scratch = PrivateFolder::new()?;
        let shadow = Self { top: fs_err::canonicalize(scratch.path())?, original, _scratch: scratch };
        let above = folders.iter().flat_map(|folder| folder.ancestors());
        let real: BTreeSet<&Path> = above.filter(|folder| folder.starts_with(&shadow.original)).collect();
        for folder in &real {
            fs_err::create_dir_all(shadow.of(folder))?;
        }
        // Before any link exists, so that no write can go through one.
        for (file, text) in files {
            fs_err::write(shadow.of(file), text)?;
        }
        for folder in &real {
            for entry in fs_err::read_dir(folder)? {
                let path = entry?.path();
                if real.contains(&*path) || files.contains_key(&path) {
                    continue;
                }
                let target = match path.is_symlink().then(|| path.canonicalize()) {
                    Some(Ok(linked)) if real.contains(&*linked) => shadow.of(&linked),
                    _ => path.clone(),
                };
                symlink(target, shadow.of(&path)).with_context(|| format!("cannot link to {}", path.display()))?;
            }
        }
        Ok(shadow)
    }

    pub fn of(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.original).map_or(path.to_owned(), |rest| self.top.join(rest).components().collect())
    }

    pub fn original(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.top).map_or(path.to_owned(), |rest| self.original.join(rest).components().collect())
    }

    /// The error, with the repository's paths.
    pub fn hide_in(&self, error: anyhow::Error) -> anyhow::Error {
        let said = format!("{error:#}").replace(&*self.top.to_string_lossy(), &self.original.to_string_lossy());
        problem(said, help_of(&error).unwrap_or("correct the cause"))
    }
}
