//! `kptfile.lock`: what `kptfile` resolved to. Generated, sorted, and free of timestamps.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::kptfile::has_no_upstream;
use super::tree::in_chart;
use super::{Kptfile, Layout, PackageFile, Upstream};
use crate::helm::chart::Dependency;
use crate::package::{keeper, strip};
use crate::release::compare::StorageHistory;
use crate::source::Pin;
use crate::source::version::satisfies;
use crate::util::digest::Digest;
use crate::util::error::{Help, problem};
use crate::yaml;

pub const LOCK: &str = "kptfile.lock";
/// Raise it only with a migration from every earlier one.
pub const LOCK_VERSION: u32 = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Lock {
    pub version: u32,
    pub layout: Layout,
    #[serde(default, skip_serializing_if = "Predecessor::is_upstream")]
    pub replaces: Predecessor,
    /// Of the package as `sync` left it, with all that decides its generated files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub synced: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upstream: Option<Pin>,
    /// The chart's other dependencies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<Pin>,
    /// One for each of `crds.sources`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Pin>,
    #[serde(default)]
    pub crds: BTreeMap<String, LockedCrd>,
    #[serde(default, skip_serializing_if = "Stripped::is_empty")]
    pub stripped: Stripped,
    /// The files that crdpack wrote, and so may replace or remove, by their paths in the package.
    #[serde(default)]
    pub files: BTreeMap<String, Digest>,
    /// With `editable: false`, upstream's files that crdpack itself has changed, as for `init --set`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub edited: BTreeMap<String, Digest>,
    /// Hand-copied CRD files that `init` adopted, which the first `sync` replaces unless they have changed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub adopted: BTreeMap<String, Digest>,
}

/// What `crds.strip` did.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stripped {
    /// By their paths in the chart.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub archives: BTreeMap<String, StrippedArchive>,
    pub files: strip::Edits,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StrippedArchive {
    pub upstream: Digest,
    pub ours: Digest,
}

impl Stripped {
    fn is_empty(&self) -> bool {
        self.files.is_empty()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LockedCrd {
    /// Of its names, scope and versions.
    pub digest: Digest,
    /// The file that installs it, as Helm names it.
    pub installed_from: String,
    /// Every version that has ever been its storage version.
    pub storage_versions: BTreeSet<String>,
}

/// What clusters ran before they moved to the package.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Predecessor {
    #[default]
    Upstream,
    /// A chart that `init` adopted, whose values are where they were.
    Adopted,
    /// The same, with its CRDs copied to `crds/` by hand.
    Copies,
}

impl Predecessor {
    fn is_upstream(&self) -> bool {
        *self == Self::Upstream
    }
}

impl PackageFile for Lock {
    const NAME: &str = LOCK;

    fn from_text(text: &str) -> Result<Option<Self>> {
        Self::parse(text).help("restore the file from version control").map(Some)
    }
}

impl Lock {
    /// `listed` are the dependencies of the package's chart.
    pub fn find_upstream(&self, listed: &[Dependency]) -> Option<Upstream> {
        Upstream::find(self.layout, listed, self.upstream_name().unwrap_or_default())
    }

    /// The pin that was made for an entry of Chart.yaml, whichever version that asks for now.
    pub fn dependency(&self, entry: &Dependency) -> Option<&Pin> {
        let pins = self.dependencies.iter().filter(|pin| pin.name.as_ref() == Some(&entry.name));
        pins.min_by_key(|pin| !is_asked_for(entry, pin))
    }

    /// The entries of published charts, other than upstream, that someone has moved off their pins.
    pub fn moved_dependencies<'a>(&'a self, listed: &'a [Dependency]) -> Vec<(&'a Dependency, &'a Pin)> {
        let held_as = self.find_upstream(listed);
        let others =
            listed.iter().filter(|it| it.is_published() && held_as.as_ref().and_then(Upstream::key) != Some(it.key()));
        others.filter_map(|it| Some((it, self.dependency(it).filter(|pin| !is_asked_for(it, pin))?))).collect()
    }

    pub fn has_keeper(&self) -> bool {
        self.files.contains_key(&in_chart(keeper::TEMPLATE))
    }

    pub fn require_upstream(&self) -> Result<&Pin> {
        self.upstream.as_ref().ok_or_else(has_no_upstream)
    }

    pub fn upstream_name(&self) -> Option<&str> {
        self.upstream.as_ref()?.name.as_deref()
    }

    pub fn upstream_version(&self) -> Option<&str> {
        self.upstream.as_ref()?.version.as_deref()
    }

    pub fn parse(text: &str) -> Result<Self> {
        let lock: Self = match yaml::raw_scalar(text, &["version"]).as_deref() {
            // Version 1 could also name the format of the generated files.
            Some("1") => yaml::from_str(&yaml::edit::remove(text, &["filesFormat"])?)?,
            Some(version) if version != LOCK_VERSION.to_string() => bail!(problem(
                format!("its format is version {version}, and this crdpack reads up to {LOCK_VERSION}"),
                "upgrade crdpack"
            )),
            _ => yaml::from_str(text)?,
        };
        if lock.upstream.is_none() && lock.layout != Layout::Own {
            bail!("it has no `upstream`");
        }
        // These are files that `sync` may delete.
        let inside = |path: &str| path.starts_with("chart/") && !path.split(['/', '\\']).any(|part| part == "..");
        if let Some(path) = lock.files.keys().chain(lock.adopted.keys()).find(|path| !inside(path)) {
            bail!("it lists `{path}`, which is outside chart/");
        }
        Ok(lock)
    }

    pub fn to_text(&self) -> Result<String> {
        Ok(format!(
            "# Written by crdpack. Commit it; do not edit it.\n{}",
            yaml::to_string(&serde_json::to_value(self)?)
        ))
    }

    pub fn add_storage_versions_to(&self, history: &mut StorageHistory) {
        for (name, locked) in &self.crds {
            history.entry(name.clone()).or_default().extend(locked.storage_versions.iter().cloned());
        }
    }

    /// The file holds no repository's token, and fetching a pin may need it.
    pub fn with_tokens_of(mut self, kptfile: &Kptfile) -> Self {
        for pin in self.upstream.iter_mut().chain(&mut self.sources) {
            pin.restore_token(kptfile.upstream.iter().chain(&kptfile.crds.sources));
        }
        self
    }

    pub fn pins(&self) -> impl Iterator<Item = &Pin> {
        self.upstream.iter().chain(&self.dependencies).chain(&self.sources)
    }
}

fn is_asked_for(entry: &Dependency, pin: &Pin) -> bool {
    entry.version.is_empty() || satisfies(pin.version.as_deref().unwrap_or_default(), &entry.version)
}
