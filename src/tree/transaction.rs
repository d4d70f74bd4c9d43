//! Stage, then swap. New files wait in a staging folder until a journal lists them all; from then on the commit
//! only renames and removes, and if it is cut short the next run finishes it.

use std::io::Write;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::chart::Bytes;
use crate::context::Context;
use crate::digest::Digest;
use crate::error::Help;

const STAGING: &str = ".crdpack-staging";
const JOURNAL: &str = "journal.json";
const NO_ROOM: &str = "check the disk's free space and the folder's permissions, then run the command again";

pub struct Step<'a> {
    pub path: &'a str,
    pub old: Option<&'a Bytes>,
    pub new: Option<&'a Bytes>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    path: PathBuf,
    /// What the file held when the commit was planned.
    old: Option<Digest>,
    remove: bool,
}

pub fn commit(context: &Context, dir: &Path, steps: &[Step<'_>]) -> Result<()> {
    if steps.is_empty() {
        return Ok(());
    }
    let staging = dir.join(STAGING);
    if let Err(error) = stage(dir, &staging, steps) {
        // The first error is the one to report; the next run clears what this leaves.
        let _ = std::fs::remove_dir_all(&staging);
        return Err(error.context("cannot write the package, which is unchanged")).help(NO_ROOM);
    }
    finish(context, dir)
}

pub fn recover(context: &Context, dir: &Path) -> Result<()> {
    let staging = dir.join(STAGING);
    if staging.join(JOURNAL).exists() {
        context.status("Finishing", "an earlier run that was cut short");
        finish(context, dir)?;
    } else if staging.exists() {
        fs_err::remove_dir_all(staging)?;
    }
    Ok(())
}

fn stage(dir: &Path, staging: &Path, steps: &[Step<'_>]) -> Result<()> {
    fs_err::create_dir(staging)?;
    steps.par_iter().enumerate().try_for_each(|(index, step)| -> Result<()> {
        let Some(bytes) = step.new else { return Ok(()) };
        let mut file = fs_err::File::create(staging.join(index.to_string()))?;
        file.write_all(bytes)?;
        // A file that takes another's place keeps its mode, and must be on the disk before the other is gone.
        if let Ok(replaced) = dir.join(step.path).metadata() {
            file.set_permissions(replaced.permissions())?;
            file.sync_data()?;
        }
        Ok(())
    })?;
    let entry =
        |step: &Step<'_>| Entry { path: step.path.into(), old: step.old.map(Digest::of), remove: step.new.is_none() };
    write_atomically(&staging.join(JOURNAL), &serde_json::to_vec(&steps.iter().map(entry).collect::<Vec<_>>())?)
}

fn finish(context: &Context, dir: &Path) -> Result<()> {
    let staging = dir.join(STAGING);
    let journal: Vec<Entry> = serde_json::from_slice(&fs_err::read(staging.join(JOURNAL))?)
        .with_context(|| format!("cannot read the journal in {}", staging.display()))
        .help("remove that folder and run the command again")?;
    for (index, entry) in journal.iter().enumerate() {
        apply(context, dir, entry, &staging.join(index.to_string()))
            .context("cannot finish writing the package")
            .help(NO_ROOM)?;
    }
    fs_err::remove_file(staging.join(JOURNAL))?;
    Ok(fs_err::remove_dir_all(staging)?)
}

fn apply(context: &Context, dir: &Path, entry: &Entry, staged: &Path) -> Result<()> {
    if !entry.path.components().all(|part| matches!(part, Component::Normal(_))) {
        bail!("the journal names {}, which is outside the package", entry.path.display());
    }
    let target = dir.join(&entry.path);
    let done = if entry.remove { !target.exists() } else { !staged.exists() };
    if done {
        return Ok(());
    }
    if target.exists() && Some(Digest::of(fs_err::read(&target)?)) != entry.old {
        context.warn(format!("{} changed while crdpack was working on it, and is left as it is", target.display()));
    } else if entry.remove {
        fs_err::remove_file(&target)?;
        // Helm refuses an empty folder in charts/. Removal stops at the first folder that holds something.
        let folders = entry.path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        let _ = folders.map(|folder| dir.join(folder)).try_for_each(std::fs::remove_dir);
    } else {
        fs_err::create_dir_all(target.parent().unwrap_or(dir))?;
        // A link stays a link, and what it leads to is replaced.
        fs_err::rename(staged, target.canonicalize().unwrap_or(target))?;
    }
    Ok(())
}

/// Readers see the old file or the whole new one. A file that already holds these bytes is not touched.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    if std::fs::read(path).is_ok_and(|present| present == bytes) {
        return Ok(());
    }
    let write = || -> Result<()> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs_err::create_dir_all(folder)?;
        let mut file =
            tempfile::Builder::new().prefix(".crdpack-").make_in(folder, |path| std::fs::File::create_new(path))?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display())).help(NO_ROOM)
}
