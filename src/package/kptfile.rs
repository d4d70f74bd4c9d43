//! `kptfile`: what to package. The comments on its fields are also what editors show, through its JSON Schema.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::PackageFile;
use super::target::RenderFlags;
use crate::error::{Help, problem};
use crate::health::config::HealthConfig;
use crate::kube::yaml;
use crate::render::RenderOptions;
use crate::source::SourceSpec;
use crate::text;

pub const KPTFILE: &str = "kptfile";
pub const API_VERSION: &str = "crdpack/v1";

/// A crdpack package.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Kptfile {
    #[schemars(extend("const" = API_VERSION))]
    #[serde(rename = "apiVersion")]
    _api_version: String,
    #[schemars(extend("const" = "Package"))]
    #[serde(rename = "kind")]
    _kind: String,
    #[serde(default)]
    pub release: ReleaseName,
    /// The Kubernetes version to render for.
    pub kube_version: Option<String>,
    /// Further APIs that the clusters have, as group/version or group/version/Kind.
    #[serde(default)]
    pub api_versions: Vec<String>,
    /// The chart release that is packaged.
    pub upstream: SourceSpec,
    #[serde(default)]
    pub layout: Layout,
    /// With `bb`, the package's version is upstream's followed by `-bb.N`.
    pub suffix: Option<String>,
    #[serde(default)]
    pub crds: CrdConfig,
    /// Further sets of values that `verify` renders, by name.
    #[serde(default)]
    pub profiles: BTreeMap<String, Profile>,
    /// Findings that are accepted.
    #[serde(default)]
    pub allow: Vec<Allow>,
    #[serde(default)]
    pub merge: MergeConfig,
    #[serde(default)]
    pub health: HealthConfig,
}

/// The Helm release that CRDs are stamped and conversion webhooks are frozen for.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReleaseName {
    /// By default, the chart's name.
    pub name: Option<String>,
    /// By default, the release's name.
    pub namespace: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// Upstream's untouched archive in chart/charts, with its values under `upstream`
    #[default]
    Wrap,
    /// Upstream's files in chart/, with local edits
    Fork,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct CrdConfig {
    /// Upstream values that make it render all its CRDs.
    pub enable: Map<String, Value>,
    /// Upstream values that stop it installing them itself.
    pub disable: Map<String, Value>,
    /// Where to find CRDs that the chart release lacks.
    pub sources: Vec<SourceSpec>,
    /// Patterns for the names of CRDs to leave out.
    pub exclude: Vec<String>,
    pub location: CrdLocation,
    /// Whether the chart gets the template that upgrades and guards its CRDs.
    pub keeper: bool,
    /// The Service that replaces a placeholder in conversion webhooks.
    pub conversion: Option<ConversionTarget>,
}

impl CrdConfig {
    pub fn excludes(&self, crd_name: &str) -> bool {
        self.exclude.iter().any(|pattern| text::glob_matches(pattern, crd_name))
    }
}

impl Default for CrdConfig {
    fn default() -> Self {
        Self {
            enable: Map::new(),
            disable: Map::new(),
            sources: Vec::new(),
            exclude: Vec::new(),
            location: CrdLocation::default(),
            keeper: true,
            conversion: None,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum CrdLocation {
    /// In chart/crds
    #[default]
    Chart,
    /// In a subchart, whose files do not count toward the 1 MiB release Secret
    Subchart,
    /// Where upstream has them: locked and checked, but not moved
    InPlace,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConversionTarget {
    #[serde(alias = "name")]
    pub service: String,
    /// By default, the release's.
    pub namespace: Option<String>,
    pub port: Option<u16>,
    pub path: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub struct Profile {
    /// Values of the package's chart; they win over `valuesFiles`.
    pub values: Map<String, Value>,
    pub values_files: Vec<PathBuf>,
    /// Files of objects that the cluster already has.
    pub existing: Vec<PathBuf>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Allow {
    pub check: String,
    /// A pattern for `Kind/name`; by default, every object.
    pub object: Option<String>,
    pub reason: String,
}

/// How `bump` merges a fork.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct MergeConfig {
    /// Patterns for generated files, which are taken from upstream and not merged.
    pub generated: Option<Vec<String>>,
}

impl PackageFile for Kptfile {
    const NAME: &str = KPTFILE;

    /// kpt's `Kptfile` is not one, even where file names ignore case.
    fn from_text(text: &str) -> Result<Option<Self>> {
        let is_kpts = yaml::raw_scalar(text, &["apiVersion"]).is_some_and(|version| version.starts_with("kpt.dev/"));
        if is_kpts { Ok(None) } else { Self::parse(text).map(Some) }
    }
}

impl Kptfile {
    pub fn load(dir: &Path) -> Result<Self> {
        Self::find(dir)?.ok_or_else(|| Self::missing(dir))
    }

    /// What a sync renders with, which no flag changes.
    pub fn render_options(&self, chart_name: &str) -> Result<RenderOptions> {
        RenderFlags::default().options(&Default::default(), chart_name, Some(self))
    }

    pub fn missing(dir: &Path) -> anyhow::Error {
        let dir = std::path::absolute(dir).unwrap_or(dir.into());
        let help = match dir.ancestors().skip(1).find(|above| matches!(Self::find(above), Ok(Some(_)))) {
            Some(package) => format!("run it in the package's folder, or pass -C {}", package.display()),
            None => "start a package with `crdpack init`, or name its folder with -C".to_owned(),
        };
        problem(format!("there is no crdpack {KPTFILE} in {}", dir.display()), help)
    }

    pub fn parse_suffix(suffix: &str) -> Result<String> {
        if suffix.is_empty() || !suffix.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            bail!(problem("a suffix has only letters, digits and dashes", "for 1.3.1-bb.0, the suffix is `bb`"));
        }
        Ok(suffix.to_owned())
    }

    pub fn parse(text: &str) -> Result<Self> {
        let line = |path: &[&str]| yaml::line_of(text, path).unwrap_or(1);
        let document = yaml::parse(text)?;
        if document["apiVersion"] != API_VERSION || document["kind"] != "Package" {
            bail!(problem(
                format!("it does not say `apiVersion: {API_VERSION}` and `kind: Package`"),
                "start the file with those two lines; if a newer crdpack wrote it, upgrade crdpack"
            ));
        }
        let kptfile: Self = yaml::from_str(text).help("docs/reference.md describes each key")?;
        kptfile.upstream.validate().with_context(|| format!("`upstream` at line {}", line(&["upstream"])))?;
        for (index, source) in kptfile.crds.sources.iter().enumerate() {
            let at = line(&["crds", "sources", &index.to_string()]);
            source.validate().with_context(|| format!("the CRD source at line {at}"))?;
        }
        if let Some(index) = kptfile.allow.iter().position(|allow| allow.reason.trim().is_empty()) {
            let at = line(&["allow", &index.to_string()]);
            bail!(problem(
                format!("the `allow` entry at line {at} has no reason"),
                "say why the finding is acceptable"
            ));
        }
        if let Some(suffix) = &kptfile.suffix {
            Self::parse_suffix(suffix).with_context(|| format!("`suffix` at line {}", line(&["suffix"])))?;
        }
        kptfile.health.validate().with_context(|| format!("`health` at line {}", line(&["health"])))?;
        Ok(kptfile)
    }
}
