//! Fetching and pinning: one file a kind of source.
//!
//! An origin gives a `Download`. `fetch` checks it against the index, the lock, the version asked for and upstream's
//! signature, and only then puts it in the cache.

mod access;
mod address;
mod argument;
mod cache;
mod fetch;
mod git;
mod http;
pub mod image_tag;
pub mod index;
mod judge;
pub mod kpt;
mod local;
mod memo;
mod oci;
mod pin;
mod placeholder;
mod repo;
mod shape;
mod signature;
mod spec;
pub mod version;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use self::http::TrustedLeaf;
pub use address::{holds_token, redacted, without_token};
use anyhow::{Context as _, Result, bail};
pub use argument::as_helm_resolves;
pub use git::{GitRevision, ask_git};
pub use oci::Pushed;
pub use pin::Pin;
pub use placeholder::with_placeholder;
pub use spec::{SourceKind, SourceSpec};

use self::cache::{Blob, Cache};
use self::shape::SourceShape;
use crate::helm::chart::{Bytes, Chart, Files, archive, content_digest};
use crate::util::context::Context;
use crate::util::digest::Digest;
use crate::util::error::{help_of, problem};

#[derive(Debug, Clone, Copy, Default)]
pub struct Policy {
    /// Ask the origin even when the cache has the locked bytes, to notice a new upload or a moved tag.
    pub refresh: bool,
    /// Take bytes that differ from the lock or the index, and record that in the pin.
    pub accept_digest: bool,
}

pub struct FetchedChart {
    pub chart: Chart,
    pub archive: Bytes,
    pub pin: Pin,
}

pub struct FetchedFiles {
    pub files: Files,
    pub pin: Pin,
}

/// The folder of a chart that stands for plain manifests, which holds them.
pub const MANIFESTS: &str = "manifests";

impl FetchedFiles {
    /// A chart with the source's name and version, so that it pins and bumps like one. Helm never renders it.
    pub fn into_chart(self) -> Result<FetchedChart> {
        let (name, version) = (self.pin.source.manifests.clone(), self.pin.source.version.clone());
        let metadata = serde_json::json!({"apiVersion": "v2", "name": name, "version": version});
        let mut files = Files::from([("Chart.yaml".to_owned(), metadata.to_string().into_bytes().into())]);
        files.extend(self.files.into_iter().map(|(path, bytes)| (format!("{MANIFESTS}/{path}"), bytes)));
        Ok(FetchedChart {
            chart: Chart::new(files)?,
            archive: Bytes::default(),
            pin: Pin { name, version, ..self.pin },
        })
    }
}

/// Share one between threads: it keeps connections, tokens and git objects for the run.
pub struct Fetcher {
    context: Context,
    cache: Cache,
    http: http::Http,
    git: git::Remotes,
    indexes: repo::Indexes,
    tokens: oci::Tokens,
    /// Charts that were restored from stripped archives, by the digest of the archive that they first came in.
    restored: Mutex<BTreeMap<Digest, Bytes>>,
}

/// One source to fetch.
struct FetchRequest<'a> {
    spec: &'a SourceSpec,
    origin: SourceKind<'a>,
    shape: SourceShape,
    locked: Option<&'a Pin>,
    policy: Policy,
    /// The origin has loose files, so their packing is ours and means nothing.
    repacks: bool,
}

impl FetchRequest<'_> {
    /// A locked range stays on the version that it chose.
    fn wanted_version(&self) -> Option<&str> {
        self.locked.and_then(|pin| pin.version.as_deref()).or(self.spec.version.as_deref())
    }
}

/// What an origin gave, not yet checked.
struct Download {
    blob: Blob,
    url: Option<String>,
    commit: Option<String>,
    manifest: Option<Digest>,
    /// The digest that an index lists for it.
    listed_digest: Option<Digest>,
    /// The version that an index or a tag gives it.
    listed_version: Option<String>,
    signed_at: Option<signature::SignedAt>,
    /// The index that links to it.
    index: Option<String>,
}

impl From<Blob> for Download {
    fn from(blob: Blob) -> Self {
        Self {
            blob,
            url: None,
            commit: None,
            manifest: None,
            listed_digest: None,
            listed_version: None,
            signed_at: None,
            index: None,
        }
    }
}

impl Fetcher {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            cache: Cache::new(context)?,
            http: http::Http::new(context),
            git: git::Remotes::default(),
            indexes: repo::Indexes::default(),
            tokens: oci::Tokens::default(),
            restored: Mutex::default(),
        })
    }

    /// `locked` counts only if it is a pin of this same source.
    pub fn chart(&self, spec: &SourceSpec, locked: Option<&Pin>, policy: Policy) -> Result<FetchedChart> {
        if spec.manifests.is_some() {
            let locked = locked.map(|pin| Pin { name: None, version: None, ..pin.clone() });
            return self.manifests(spec, locked.as_ref(), policy)?.into_chart();
        }
        let (files, blob, pin) = self.fetch(spec, SourceShape::Chart, locked, policy)?;
        Ok(FetchedChart { chart: Chart::new(files)?, archive: blob.bytes()?, pin })
    }

    /// The YAML and JSON files of a git directory, a URL or a local path.
    pub fn manifests(&self, spec: &SourceSpec, locked: Option<&Pin>, policy: Policy) -> Result<FetchedFiles> {
        let (files, _, pin) = self.fetch(spec, SourceShape::Manifests, locked, policy)?;
        Ok(FetchedFiles { files: Arc::unwrap_or_clone(files), pin })
    }

    /// Puts a vendored archive in the cache, so that a fresh checkout needs no network.
    pub fn seed(&self, bytes: &[u8]) -> Result<()> {
        self.cache.put(&Blob::new(bytes))
    }

    /// Lets a pin's files stand in for its archive during this run, unless the cache has that.
    pub fn seed_files(&self, pin: &Pin, files: impl FnOnce() -> Result<Files>) -> Result<()> {
        if self.cache.get(pin.sha256).is_none() {
            let (files, mut packed) = (files()?, Vec::new());
            if content_digest(&files) == pin.content {
                archive::write_stored(&Chart::new(files)?, &mut packed)?;
                locked(&self.restored).insert(pin.sha256, packed.into());
            }
        }
        Ok(())
    }

    fn cached(&self, pin: &Pin) -> Option<Blob> {
        self.cache.get(pin.sha256).or_else(|| locked(&self.restored).get(&pin.sha256).cloned().map(Blob::new))
    }

    /// Copies a pin's bytes into `folder`, which then serves as a cache.
    pub fn export(&self, pin: &Pin, folder: &Path) -> Result<()> {
        let blob = self.fetch_packed(pin)?;
        if blob.digest != pin.sha256 {
            bail!(problem(
                format!("{} has the locked files, but this crdpack packs them differently", pin.source),
                "run `crdpack sync` to lock the new packing"
            ));
        }
        cache::store(folder, &blob)
    }

    /// The versions that a source offers, newest first. Leave `{version}` unfilled.
    pub fn versions(&self, spec: &SourceSpec) -> Result<Vec<String>> {
        let list = || match spec.validate()? {
            SourceKind::Repo { url, chart } => Ok(self.index_entries(url, chart)?.versions()),
            SourceKind::Oci(reference) => self.registry(&oci::OciReference::parse(reference)?)?.versions(),
            SourceKind::Git(url) => self.git_versions(url, spec),
            SourceKind::Url(_) | SourceKind::Path(_) => bail!(problem(
                "a URL or a path has no list of releases",
                "name the version yourself, or take the chart from a `repo`, `oci` or `git` source"
            )),
        };
        // The cache holds no lists, so the usual advice would not help.
        let explain = |error: anyhow::Error| match help_of(&error) {
            Some(http::HOW_TO_GO_OFFLINE) => problem("that needs the network", "leave out --offline"),
            _ => error,
        };
        list().map_err(explain).with_context(|| format!("cannot list the versions of {spec}"))
    }
}

/// What these locks guard are memos, which a panic elsewhere leaves usable.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
