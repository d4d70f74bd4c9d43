//! Files by their SHA-256. An entry appears by one rename and is hashed on every read, so runs can share the
//! cache with no lock, and a damaged entry is only a miss.

use std::collections::HashMap;
use std::io::{BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context as _, Result};

use super::{Pin, SourceSpec, locked};
use crate::helm::chart::Bytes;
use crate::util::context::Context;
use crate::util::digest::{Digest, Hasher};
use crate::util::scratch::replace_file;

/// Bytes and their digest. A download stays on disk until it is known to be wanted.
pub struct Blob {
    pub digest: Digest,
    stored: Storage,
}

enum Storage {
    Memory(Bytes),
    Disk(std::fs::File),
}

impl Blob {
    pub fn new(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self { digest: Digest::of(&bytes), stored: Storage::Memory(bytes) }
    }

    pub fn on_disk(file: std::fs::File, digest: Digest) -> Self {
        Self { digest, stored: Storage::Disk(file) }
    }

    fn open(path: &Path) -> std::io::Result<Self> {
        let (mut file, mut hasher, mut buffer) = (std::fs::File::open(path)?, Hasher::default(), vec![0; 1 << 16]);
        while let count @ 1.. = file.read(&mut buffer)? {
            hasher.update(&buffer[..count]);
        }
        Ok(Self::on_disk(file, hasher.finish()))
    }

    pub fn reader(&self) -> Result<BufReader<Box<dyn Read + '_>>> {
        let reader: Box<dyn Read> = match &self.stored {
            Storage::Memory(bytes) => Box::new(&bytes[..]),
            Storage::Disk(file) => {
                let mut file = file;
                file.rewind()?;
                Box::new(file)
            }
        };
        Ok(BufReader::with_capacity(1 << 16, reader))
    }

    pub fn bytes(&self) -> Result<Bytes> {
        if let Storage::Memory(bytes) = &self.stored {
            return Ok(bytes.clone());
        }
        let mut bytes = Vec::new();
        self.reader()?.read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }
}

pub struct Cache {
    context: Context,
    root: PathBuf,
    /// What a read-only or full cache could not take, kept for this run.
    unsaved: Mutex<HashMap<Digest, Bytes>>,
}

impl Cache {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self { context: context.clone(), root: context.cache_dir()?, unsaved: Mutex::default() })
    }

    pub fn get(&self, digest: Digest) -> Option<Blob> {
        if let Some(bytes) = locked(&self.unsaved).get(&digest) {
            return Some(Blob { digest, stored: Storage::Memory(bytes.clone()) });
        }
        let path = entry(&self.root, digest);
        let blob = Blob::open(&path).ok()?;
        if blob.digest != digest {
            self.context.warn(format!("the cache entry {} is damaged, and is not used", path.display()));
            return None;
        }
        Some(blob)
    }

    pub fn put(&self, blob: &Blob) -> Result<()> {
        if let Err(error) = store(&self.root, blob) {
            self.context.detail("Uncached", format!("{error:#}"));
            locked(&self.unsaved).insert(blob.digest, blob.bytes()?);
        }
        Ok(())
    }

    /// A nameless file for a download, which no kill can leave behind. The system's temporary folder is often memory.
    pub fn scratch(&self) -> Result<std::fs::File> {
        let beside = std::fs::create_dir_all(&self.root).and_then(|()| tempfile::tempfile_in(&self.root));
        beside.or_else(|_| tempfile::tempfile()).context("cannot create a temporary file")
    }

    /// Notes what a source last resolved to, so that `--offline` works before there is a lock.
    pub fn remember(&self, pin: &Pin) -> Result<()> {
        if let Err(error) = replace_file(&self.memo(&pin.source)?, &serde_json::to_vec(pin)?[..]) {
            self.context.detail("Uncached", format!("{error:#}"));
        }
        Ok(())
    }

    pub fn recall(&self, spec: &SourceSpec) -> Option<Pin> {
        serde_json::from_slice(&std::fs::read(self.memo(spec).ok()?).ok()?).ok()
    }

    fn memo(&self, spec: &SourceSpec) -> Result<PathBuf> {
        Ok(self.root.join("pins").join(Digest::of(serde_json::to_vec(spec)?).to_string()))
    }
}

fn entry(root: &Path, digest: Digest) -> PathBuf {
    root.join("sha256").join(digest.to_string())
}

/// Puts a blob in the cache at `root`, unless it is there and sound.
pub fn store(root: &Path, blob: &Blob) -> Result<()> {
    let path = entry(root, blob.digest);
    if Blob::open(&path).is_ok_and(|present| present.digest == blob.digest) {
        return Ok(());
    }
    replace_file(&path, blob.reader()?)
}
