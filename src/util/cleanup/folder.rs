//! Temporary folders. Each is locked while it is in use, so that a later run can tell which ones a kill left.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::in_use;
use crate::util::error::Help;
use crate::util::scratch::claim;

const PREFIX: &str = "crdpack-private-";
/// A thread may write one more file while the folder is being emptied.
const REMOVAL_ATTEMPTS: usize = 5;

/// Only its owner can enter it, since values and renders may hold secrets.
pub struct PrivateFolder {
    path: PathBuf,
    _lock: File,
}

impl PrivateFolder {
    pub fn new() -> Result<Self> {
        let mut in_use = in_use();
        let folder =
            Self::locked().context("cannot make a temporary folder").help("check TMPDIR and its free space")?;
        in_use.folders.push(folder.path.clone());
        Ok(folder)
    }

    fn locked() -> io::Result<Self> {
        loop {
            let made = tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir()?;
            match File::open(made.path()) {
                Ok(lock) if claim(&lock, made.path())? => return Ok(Self { path: made.keep(), _lock: lock }),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                // Another run swept it before it was locked.
                _ => {}
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for PrivateFolder {
    fn drop(&mut self) {
        let mut in_use = in_use();
        remove(&self.path);
        in_use.folders.retain(|path| *path != self.path);
    }
}

/// One that stays is swept by the next run.
pub(super) fn remove(path: &Path) {
    let _ = (0..REMOVAL_ATTEMPTS).any(|_| std::fs::remove_dir_all(path).is_ok() || !path.exists());
}

/// Removes the folders of runs that were killed.
pub fn sweep() {
    for entry in std::fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|it| it.is_dir() && it.permissions().mode() & 0o777 == 0o700)
            && let Ok(abandoned) = File::open(entry.path())
            && abandoned.try_lock().is_ok()
        {
            remove(&entry.path());
        }
    }
}
