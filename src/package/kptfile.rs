//! `kptfile`: what to package. The comments on its fields are also what editors show, through its JSON Schema.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::target::RenderFlags;
use super::upstream::ALIAS;
use super::{PackageFile, Upstream};
use crate::checks::DeployedBy;
use crate::crd::Crd;
use crate::health::config::HealthConfig;
use crate::helm::chart::values;
use crate::helm::render::RenderOptions;
use crate::source::SourceSpec;
use crate::util::error::{Help, problem};
use crate::util::text;
use crate::yaml;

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
    /// The chart release that is packaged. Only `layout: own` has none.
    pub upstream: Option<SourceSpec>,
    #[serde(default)]
    pub layout: Layout,
    /// In a fork, whether upstream's files may be edited. If not, an edit is a `pin-mismatch`.
    #[serde(default = "by_default")]
    pub editable: bool,
    /// With `bb`, the package's version is upstream's followed by `-bb.N`.
    pub suffix: Option<String>,
    #[serde(default)]
    pub crds: CrdConfig,
    /// Values that the chart needs in order to render, such as a required key. They reach no file of the package.
    #[serde(default)]
    pub render_only: RenderOnly,
    /// Further sets of values that `verify` renders, by name.
    #[serde(default)]
    pub profiles: BTreeMap<String, Profile>,
    /// Findings that are accepted.
    #[serde(default)]
    pub allow: Vec<Allow>,
    /// What installs the package. Findings and advice that are only for other tools are left out.
    pub deployed_by: Option<DeployedBy>,
    /// Secrets that every cluster has: NAME if every namespace has it, or NAMESPACE/NAME.
    #[serde(default)]
    pub existing_secrets: Vec<String>,
    /// A file that many packages share, with `deployedBy`, `existingSecrets` and `allow`.
    pub settings: Option<PathBuf>,
    #[serde(default)]
    pub merge: MergeConfig,
    #[serde(default)]
    pub health: HealthConfig,
}

fn by_default() -> bool {
    true
}

/// The Helm release that the files in chart/crds are made for.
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
    /// Upstream's archive in chart/charts, with its values under `upstream`
    #[default]
    Wrap,
    /// Upstream's files at the top of chart/, so that its values and names stay as they are
    Fork,
    /// Upstream's CRDs, and nothing else of it
    Crds,
    /// A chart of your own, with no upstream
    Own,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct CrdConfig {
    /// Upstream values that make it render all its CRDs.
    pub enable: Map<String, Value>,
    /// Upstream values that stop it installing them itself.
    pub disable: Map<String, Value>,
    /// Whether the CRDs that no value turns off are taken out of upstream's files.
    pub strip: bool,
    /// Patterns for the names of CRDs to strip although clusters share their API, such as the Gateway API's.
    pub include: Vec<String>,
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

    pub fn strips(&self) -> bool {
        self.strip && self.location != CrdLocation::InPlace
    }

    /// Whether it is of a shared API, and stays as upstream has it.
    pub fn leaves_shared(&self, crd: Crd<'_>) -> bool {
        let is_asked_for = self.include.iter().any(|pattern| text::glob_matches(pattern, crd.name()));
        self.strips() && crd.is_shared_api() && !is_asked_for && !self.excludes(crd.name())
    }
}

impl Default for CrdConfig {
    fn default() -> Self {
        Self {
            enable: Map::new(),
            disable: Map::new(),
            strip: false,
            include: Vec::new(),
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
    /// Renders the chart as this umbrella deploys it.
    pub umbrella: Option<UmbrellaProfile>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct UmbrellaProfile {
    /// The umbrella's path, or an address as `init` takes it, such as `REPO.git/chart@TAG`.
    pub chart: String,
    /// The package's HelmRelease or Application; by default, the one that is named after the chart or fetches it.
    pub package: Option<String>,
    /// Values of the umbrella; they win over `valuesFiles`.
    #[serde(default)]
    pub values: Map<String, Value>,
    #[serde(default)]
    pub values_files: Vec<PathBuf>,
}

impl UmbrellaProfile {
    pub fn layers(&self, dir: &Path) -> Result<Vec<Value>> {
        layers(dir, &self.values_files, &self.values)
    }
}

impl Profile {
    /// Later ones win. `dir` is the package's folder.
    pub fn layers(&self, dir: &Path) -> Result<Vec<Value>> {
        layers(dir, &self.values_files, &self.values)
    }
}

fn layers(dir: &Path, files: &[PathBuf], inline: &Map<String, Value>) -> Result<Vec<Value>> {
    files.iter().map(|file| values::read(&dir.join(file))).chain([Ok(inline.clone().into())]).collect()
}

/// Values that have upstream's key at their top are the package's, and any others are upstream's own.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub struct RenderOnly {
    /// They win over `valuesFiles`.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub values: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values_files: Vec<PathBuf>,
}

impl RenderOnly {
    pub fn of_package(&self, dir: &Path, upstream: &Upstream) -> Result<Value> {
        let scoped = |layer: Value| match upstream.key() {
            Some(key) if layer.get(key).is_some() => layer,
            _ => upstream.scope(&layer),
        };
        Ok(values::merged(&self.read(dir)?.into_iter().map(scoped).collect::<Vec<_>>()))
    }

    pub fn of_upstream(&self, dir: &Path) -> Result<Value> {
        Ok(values::merged(self.read(dir)?.iter().map(|layer| layer.get(ALIAS).unwrap_or(layer))))
    }

    fn read(&self, dir: &Path) -> Result<Vec<Value>> {
        layers(dir, &self.values_files, &self.values)
            .context("cannot read the values that `renderOnly` in kptfile names")
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Allow {
    pub check: String,
    /// A pattern for `Kind/name`; by default, every object.
    pub object: Option<String>,
    /// For a change to a CRD's schema, a pattern for the field, such as `spec.size`; by default, every field.
    pub field: Option<String>,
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

pub(super) fn has_no_upstream() -> anyhow::Error {
    problem(
        "the package is a chart of your own, with no upstream",
        "`crdpack bump` moves it with --dependency, --image or --app-version",
    )
}

impl Kptfile {
    pub fn load(dir: &Path) -> Result<Self> {
        Self::find(dir)?.ok_or_else(|| Self::missing(dir))
    }

    /// For work that makes no sense without one.
    pub fn require_upstream(&self) -> Result<&SourceSpec> {
        self.upstream.as_ref().ok_or_else(has_no_upstream)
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
        if kptfile.upstream.is_some() == (kptfile.layout == Layout::Own) {
            bail!(problem(
                "it needs either `upstream` or `layout: own`, and not both",
                "name the chart release to package under `upstream`; for a chart of your own, set `layout: own`"
            ));
        }
        if let Some(upstream) = &kptfile.upstream {
            upstream.validate().with_context(|| format!("`upstream` at line {}", line(&["upstream"])))?;
        }
        if kptfile.upstream.as_ref().is_some_and(|it| it.manifests.is_some()) && kptfile.layout != Layout::Crds {
            bail!(problem("an upstream of plain manifests gives a package of CRDs alone", "set `layout: crds`"));
        }
        if kptfile.layout == Layout::Crds && kptfile.crds.location == CrdLocation::InPlace {
            bail!(problem("a package of CRDs alone cannot leave them in place", "set `crds.location: chart`"));
        }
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
