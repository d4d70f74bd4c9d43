//! Stage, then swap. New files wait in a staging folder until a journal lists them all; from then on the commit
//! only renames and removes, and if it is cut short the next run finishes it.

use std::io::{ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use serde::{Deserialize, Serialize};

use crate::helm::chart::Files;
use crate::util::context::Context;
use crate::util::digest::Digest;
use crate::util::error::{Help, problem};
use crate::util::scratch::{NO_ROOM, write_atomically};

const STAGING: &str = ".crdpack-staging";
const JOURNAL: &str = ".crdpack-staging/journal.json";
/// Files wait under their own paths, so that any which this file system cannot hold fail before the swap starts.
const NEW_FILES: &str = ".crdpack-staging/new";

#[derive(Serialize, Deserialize)]
struct JournalEntry {
    path: PathBuf,
    /// What the file held when the commit was planned.
    old: Option<Digest>,
    remove: bool,
}

/// Takes each of `paths` from what it is in `old` to what it is in `new`.
pub fn commit(context: &Context, dir: &Path, paths: &[&str], old: &Files, new: &Files) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let entry = |path: &str| JournalEntry {
        path: path.into(),
        old: old.get(path).map(Digest::of),
        remove: !new.contains_key(path),
    };
    let mut journal: Vec<JournalEntry> = paths.iter().copied().map(entry).collect();
    // A file may take the place of a folder, or a folder that of a file.
    journal.sort_by_key(|entry| !entry.remove);
    let staged = check(&journal)
        .and_then(|()| paths.iter().try_for_each(|path| stage(dir, path, new)))
        .and_then(|()| write_atomically(&dir.join(JOURNAL), &serde_json::to_vec(&journal)?));
    if let Err(error) = staged {
        // The first error is the one to report; the next run clears what this leaves.
        let _ = std::fs::remove_dir_all(dir.join(STAGING));
        return Err(error.context("cannot write the package, which is unchanged")).help(NO_ROOM);
    }
    finish(context, dir, &journal)
}

pub fn recover(context: &Context, dir: &Path) -> Result<()> {
    let staging = dir.join(STAGING);
    if !dir.join(JOURNAL).exists() {
        return if staging.exists() { Ok(fs_err::remove_dir_all(staging)?) } else { Ok(()) };
    }
    let journal = read_journal(dir)
        .with_context(|| format!("cannot read the journal in {}", staging.display()))
        .help("remove that folder, restore the package from version control, and run the command again")?;
    if was_undone(dir, &journal) {
        context.status("Dropping", "an earlier run that was cut short, whose changes have been undone");
        return close(dir);
    }
    context.status("Finishing", "an earlier run that was cut short");
    finish(context, dir, &journal)
}

fn read_journal(dir: &Path) -> Result<Vec<JournalEntry>> {
    let journal: Vec<JournalEntry> = serde_json::from_slice(&fs_err::read(dir.join(JOURNAL))?)?;
    check(&journal)?;
    Ok(journal)
}

fn check(journal: &[JournalEntry]) -> Result<()> {
    let is_plain = |part: Component<'_>| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    match journal.iter().find(|entry| !entry.path.components().all(is_plain)) {
        Some(entry) => bail!("{} is outside the package", entry.path.display()),
        None => Ok(()),
    }
}

fn stage(dir: &Path, path: &str, new: &Files) -> Result<()> {
    let Some(bytes) = new.get(path) else { return Ok(()) };
    let staged = dir.join(NEW_FILES).join(path);
    let created =
        fs_err::create_dir_all(staged.parent().unwrap_or(dir)).and_then(|()| fs_err::File::create_new(&staged));
    let unfit = |why: &str| {
        problem(format!("{path} {why}"), "a chart with such file names cannot be forked: use --layout wrap")
    };
    let mut file = created.map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists | ErrorKind::NotADirectory => unfit("and another file collide on this disk"),
        ErrorKind::InvalidFilename => unfit("has a name that this disk cannot hold"),
        _ => error.into(),
    })?;
    file.write_all(bytes)?;
    // A file that takes another's place keeps its mode, and must be on the disk before the other is gone.
    if let Some(replaced) = dir.join(path).metadata().ok().filter(|replaced| replaced.is_file()) {
        file.set_permissions(replaced.permissions())?;
        file.sync_data()?;
    }
    Ok(())
}

/// Whether the files that were swapped are all as before, as after `git restore`. To go on would leave half of each.
fn was_undone(dir: &Path, journal: &[JournalEntry]) -> bool {
    let is_swapped = |entry: &&JournalEntry| entry.old.is_some() && !entry.remove && !entry.staged(dir).is_file();
    let mut swapped = journal.iter().filter(is_swapped).peekable();
    swapped.peek().is_some()
        && swapped.all(|entry| std::fs::read(dir.join(&entry.path)).ok().map(Digest::of) == entry.old)
}

fn finish(context: &Context, dir: &Path, journal: &[JournalEntry]) -> Result<()> {
    let apply = |entry: &JournalEntry| if entry.remove { entry.remove(context, dir) } else { entry.swap(context, dir) };
    (journal.iter().try_for_each(apply).and_then(|()| close(dir)))
        .context("cannot finish writing the package; the next run will finish it")
        .help(NO_ROOM)
}

fn close(dir: &Path) -> Result<()> {
    fs_err::remove_file(dir.join(JOURNAL))?;
    Ok(fs_err::remove_dir_all(dir.join(STAGING))?)
}

/// Each of these can be done twice.
impl JournalEntry {
    fn staged(&self, dir: &Path) -> PathBuf {
        dir.join(NEW_FILES).join(&self.path)
    }

    fn remove(&self, context: &Context, dir: &Path) -> Result<()> {
        let target = dir.join(&self.path);
        if target.is_file() && self.is_as_planned(context, &target)? {
            fs_err::remove_file(&target)?;
        }
        // Helm refuses an empty folder in charts/. One that holds something stays.
        for folder in self.path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty()) {
            let _ = std::fs::remove_dir(dir.join(folder));
        }
        Ok(())
    }

    fn swap(&self, context: &Context, dir: &Path) -> Result<()> {
        let (staged, target) = (self.staged(dir), dir.join(&self.path));
        if !staged.is_file() || (target.is_file() && !self.is_as_planned(context, &target)?) {
            return Ok(());
        }
        fs_err::create_dir_all(target.parent().unwrap_or(dir))?;
        // A link stays a link, and what it leads to is replaced.
        let target = target.canonicalize().unwrap_or(target);
        match fs_err::rename(&staged, &target) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                write_atomically(&target, &fs_err::read(&staged)?)?;
                fs_err::set_permissions(&target, fs_err::metadata(&staged)?.permissions())?;
                Ok(fs_err::remove_file(&staged)?)
            }
            renamed => Ok(renamed?),
        }
    }

    fn is_as_planned(&self, context: &Context, target: &Path) -> Result<bool> {
        let untouched = Some(Digest::of(fs_err::read(target)?)) == self.old;
        if !untouched {
            context.warn(format!("{} changed while crdpack was working on it, and is left as it is", target.display()));
        }
        Ok(untouched)
    }
}
