//! A package: its files, and the engines that make, check and change them.

pub mod adoption;
pub mod allow;
pub mod at_revision;
pub mod bundle;
pub mod changes;
pub mod compared;
pub mod convert;
pub mod definitions;
pub mod diff;
pub mod drift;
pub mod edits;
pub mod finding_flags;
pub mod fleet;
pub mod git_attributes;
pub mod images;
pub mod init;
pub mod keeper;
mod kptfile;
mod lock;
pub mod own_version;
pub mod plan;
pub mod readme;
pub mod remote;
pub mod render_diff;
pub mod sbom;
pub mod settings;
pub mod stale_archive;
pub mod strip;
pub mod sync_digest;
pub mod target;
pub mod tree;
pub mod upstream;
pub mod verify;
pub mod version_check;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use kptfile::*;
pub use lock::*;
pub use upstream::Upstream;

use crate::helm::chart::Chart;
use crate::util::{limits, text};

/// The package that a chart belongs to.
pub struct Package {
    pub dir: PathBuf,
    pub kptfile: Kptfile,
    /// None before the first sync, and where the lock cannot be read, which the drift check reports.
    pub upstream: Option<Upstream>,
}

impl Package {
    pub fn new(dir: PathBuf, kptfile: Kptfile, chart: &Chart) -> Self {
        let upstream =
            Lock::find(&dir).ok().flatten().and_then(|lock| lock.find_upstream(&chart.metadata.dependencies));
        Self { dir, kptfile, upstream }
    }
}

/// `kptfile` or its lock, read from a folder or from a [`tree::Tree`] in the same way.
pub trait PackageFile: Sized {
    const NAME: &str;

    /// None for another program's file of this name.
    fn from_text(text: &str) -> Result<Option<Self>>;

    fn from_bytes(bytes: &[u8], dir: &Path) -> Result<Option<Self>> {
        let parsed = text::decode(bytes).and_then(|text| Self::from_text(&text));
        parsed.with_context(|| format!("cannot read {}", crate::release::paths::shown(&dir.join(Self::NAME))))
    }

    fn find(dir: &Path) -> Result<Option<Self>> {
        let path = dir.join(Self::NAME);
        if path.is_file() { Self::from_bytes(&text::read_bytes(&path, limits::SETTINGS_BYTES)?, dir) } else { Ok(None) }
    }
}
