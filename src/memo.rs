//! Results kept in the cache under a digest of everything that went into them.
//!
//! A memo only saves time: one that is missing, damaged or unwritable means that the work is done again.
//! Nothing that a chart rendered is stored here but CRDs, image names and findings.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::context::Context;
use crate::digest::{Digest, Hasher};
use crate::render::Helm;
use crate::scratch::write_atomically;

pub struct Memo(PathBuf);

impl Memo {
    /// The key is `inputs`, with the identities of this crdpack and of that Helm.
    pub fn new(context: &Context, helm: &Helm, kind: &str, inputs: &impl Serialize) -> Result<Self> {
        let mut key = Hasher::default();
        key.field(env!("CARGO_PKG_VERSION")).field(serde_json::to_vec(inputs)?).field([u8::from(context.offline)]);
        // A crdpack that was replaced while it ran has no identity, and shares its results with no other run.
        let own = std::env::current_exe().ok().and_then(|program| identity(&program).ok());
        key.field(own.unwrap_or_else(|| jiff::Timestamp::now().to_string())).field(identity(helm.program())?);
        Ok(Self(context.cache_dir()?.join("memo").join(format!("{kind}-{}", key.finish()))))
    }

    pub fn recall<T: DeserializeOwned>(&self) -> Option<T> {
        let mut bytes = std::fs::read(&self.0).ok()?;
        let checksum = bytes.split_off(bytes.len().checked_sub(64)?);
        if Digest::of(&bytes).to_string().as_bytes() == checksum { serde_json::from_slice(&bytes).ok() } else { None }
    }

    pub fn keep(&self, result: &impl Serialize) {
        if let Ok(bytes) = serde_json::to_vec(result) {
            let _ = write_atomically(&self.0, &[&bytes, Digest::of(&bytes).to_string().as_bytes()].concat());
        }
    }
}

/// Tells one build of a program from another without reading its many megabytes.
fn identity(program: &Path) -> Result<String> {
    let path = fs_err::canonicalize(program)?;
    let metadata = fs_err::metadata(&path)?;
    #[cfg(unix)]
    let changed = {
        use std::os::unix::fs::MetadataExt;
        (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(not(unix))]
    let changed = metadata.created().ok();
    Ok(format!("{path:?} {} {:?} {changed:?}", metadata.len(), metadata.modified()?))
}
