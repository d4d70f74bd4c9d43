//! Temporary files that a killed run does not leave for ever.
//!
//! Each is locked while it is in use. A kill frees the lock, and the next run to work in that folder removes the file.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::util::error::Help;

const PREFIX: &str = ".crdpack-tmp-";
pub const NO_ROOM: &str = "check the disk's free space and the folder's permissions, then run the command again";

/// Readers see the old file or the whole new one. A file that already holds these bytes is not touched.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let same_size = path.metadata().is_ok_and(|present| present.len() == bytes.len() as u64);
    if same_size && std::fs::read(path).is_ok_and(|present| present == bytes) {
        sweep(folder_of(path));
        return Ok(());
    }
    replace_file(path, bytes)
}

/// The same from a stream, whatever the file holds.
pub fn replace_file(path: &Path, mut contents: impl Read) -> Result<()> {
    let folder = folder_of(path);
    sweep(folder);
    let mut write = || -> io::Result<()> {
        fs_err::create_dir_all(folder)?;
        let mut file = locked_file(folder)?;
        io::copy(&mut contents, file.as_file_mut())?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display())).help(NO_ROOM)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn locked_file(folder: &Path) -> io::Result<NamedTempFile> {
    loop {
        // Unlike the default, this leaves the mode to the umask: other users read what is published.
        let file = tempfile::Builder::new().prefix(PREFIX).make_in(folder, |path| File::create_new(path))?;
        if claim(file.as_file(), file.path())? {
            return Ok(file);
        }
    }
}

/// False if another run swept the path away before it could be locked. Where nothing can be locked, nothing is swept.
pub fn claim(file: &File, path: &Path) -> io::Result<bool> {
    if file.lock().is_ok() { path.try_exists() } else { Ok(true) }
}

/// Removes what dead runs left in a folder. Once a run is enough, and a folder may hold thousands of files.
fn sweep(folder: &Path) {
    static SWEPT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if !SWEPT.lock().unwrap_or_else(PoisonError::into_inner).insert(folder.to_owned()) {
        return;
    }
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(abandoned) = File::open(entry.path())
            && abandoned.try_lock().is_ok()
        {
            // One that stays does no harm.
            let _ = std::fs::remove_file(entry.path());
        }
    }
}
