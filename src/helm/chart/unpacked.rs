//! Archives whose files are in memory already. A sync meets upstream's at every step, and unpacks it once.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use anyhow::Result;

use super::{Files, archive};
use crate::util::digest::Digest;

/// Weak, so that the files go with the last chart that uses them.
static UNPACKED: Mutex<BTreeMap<Digest, Weak<Files>>> = Mutex::new(BTreeMap::new());

/// The files of `archive`, which has this digest.
pub fn files(digest: Digest, archive: impl Read) -> Result<Arc<Files>> {
    let unpacked = || UNPACKED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(files) = unpacked().get(&digest).and_then(Weak::upgrade) {
        return Ok(files);
    }
    let files = Arc::new(archive::read(archive)?);
    unpacked().insert(digest, Arc::downgrade(&files));
    Ok(files)
}
