//! Results kept in the cache under a digest of everything that went into them.
//!
//! A memo only saves time: one that is missing, damaged or unwritable means that the work is done again.
//! Nothing that a chart rendered is stored here but CRDs, and not those if they hold a secret.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::helm::render::{self, Helm};
use crate::report::Mask;
use crate::util::context::Context;
use crate::util::digest::{Digest, Hasher};
use crate::util::scratch::write_atomically;

pub struct Memo {
    path: PathBuf,
    mask: Arc<Mask>,
}

impl Memo {
    /// The key is `inputs`, with the identities of this crdpack and of that Helm.
    pub fn new(context: &Context, helm: &Helm, kind: &str, inputs: &impl Serialize) -> Result<Self> {
        let mut key = Hasher::default();
        key.field(env!("CARGO_PKG_VERSION")).field(serde_json::to_vec(inputs)?).field([u8::from(context.offline)]);
        // A crdpack that was replaced while it ran has no identity, and shares its results with no other run.
        let own = std::env::current_exe().ok().and_then(|program| identity(&program).ok());
        key.field(own.unwrap_or_else(|| jiff::Timestamp::now().to_string()));
        key.field(helm_identity(helm)?);
        let path = context.cache_dir()?.join("memo").join(format!("{kind}-{}", key.finish()));
        Ok(Self { path, mask: context.mask.clone() })
    }

    pub fn recall<T: DeserializeOwned>(&self) -> Option<T> {
        let mut bytes = std::fs::read(&self.path).ok()?;
        let checksum = bytes.split_off(bytes.len().checked_sub(64)?);
        if Digest::of(&bytes).to_string().as_bytes() == checksum { serde_json::from_slice(&bytes).ok() } else { None }
    }

    pub fn keep(&self, result: &impl Serialize) {
        if let Ok(bytes) = serde_json::to_vec(result)
            && !self.mask.is_in_json(&bytes)
        {
            let _ = write_atomically(&self.path, &[&bytes, Digest::of(&bytes).to_string().as_bytes()].concat());
        }
    }
}

/// A version manager's shim stays the same file while the Helm behind it changes, so ask for its version too.
fn helm_identity(helm: &Helm) -> Result<String> {
    let file = identity(helm.program())?;
    let mut command = Command::new(helm.program());
    command.arg("version");
    let answer = render::run(command, "Helm").ok().filter(|output| output.status.success());
    let version = answer.map_or_else(|| jiff::Timestamp::now().to_string(), |it| Digest::of(it.stdout).to_string());
    Ok(format!("{file} {version}"))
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
