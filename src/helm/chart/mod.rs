//! A chart as files in memory.

pub mod archive;
pub mod dependency_list;
pub mod folder;
pub mod helm_lock;
mod ignore;
mod metadata;
pub mod schema;
mod subcharts;
pub mod templates;
pub mod unpacked;
pub mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

pub use metadata::{DeclaredImage, Dependency, IMAGES_ANNOTATION, Metadata, scalar};

use crate::k8s::Lookup;
use crate::util::digest::{Digest, Hasher};
use crate::util::error::problem;
use crate::util::text;

/// The chart's folder within a package.
pub const CHART_DIR: &str = "chart";

pub type Bytes = Arc<[u8]>;
/// Contents by relative path, with `/` between the parts.
pub type Files = BTreeMap<String, Bytes>;

/// The digest of names and contents, which does not depend on how they were packed.
pub fn content_digest(files: &Files) -> Digest {
    let mut hasher = Hasher::default();
    for (path, bytes) in files {
        hasher.field(path).field(bytes);
    }
    hasher.finish()
}

/// The files below `folder`, by their paths within it.
pub fn files_under(files: &Files, folder: &str) -> Files {
    let prefix = format!("{folder}/");
    files
        .range(prefix.clone()..)
        .map_while(|(path, bytes)| Some((path.strip_prefix(&prefix)?.to_owned(), bytes.clone())))
        .collect()
}

/// A path in Helm's output, as the folder of its innermost chart and its path within that chart.
pub fn split_at_chart(path: &str) -> (&str, &str) {
    let mut own = path;
    while let Some((_subchart, inner)) = own.strip_prefix("charts/").and_then(|rest| rest.split_once('/')) {
        own = inner;
    }
    path.split_at(path.len() - own.len())
}

/// Whether Helm takes a file with this name in `crds/` for a manifest.
pub fn is_manifest(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| ["yaml", "yml", "json"].contains(&ending.to_lowercase().as_str()))
}

/// Undoes what editors and git's `autocrlf` do to text, so that every checkout packs alike and Helm reads all of it.
pub fn make_portable(files: &mut Files) {
    for (path, bytes) in files {
        let decoded = is_manifest(path).then(|| text::decode(bytes).ok()).flatten();
        let plain = text::with_unix_newlines(decoded.as_ref().map_or(&bytes[..], |text| text.as_bytes()));
        if *plain != **bytes {
            *bytes = plain.into();
        }
    }
}

/// Cheap to clone.
#[derive(Debug, Clone)]
pub struct Chart {
    files: Arc<Files>,
    pub metadata: Arc<Metadata>,
    subcharts: Arc<OnceLock<Vec<Subchart>>>,
    values: Arc<OnceLock<Value>>,
    lookups: Arc<OnceLock<BTreeSet<String>>>,
}

#[derive(Debug, Clone)]
pub struct Subchart {
    /// Its folder or archive within the parent: `charts/…`.
    pub path: String,
    /// The parent's entry for it, if it is listed.
    pub dependency: Option<Dependency>,
    pub chart: Chart,
}

impl Subchart {
    /// Its alias or name: the key of its values, and its folder in Helm's output.
    pub fn key(&self) -> &str {
        self.dependency.as_ref().map_or(self.chart.name(), Dependency::key)
    }
}

/// A chart, or a subchart at any depth, with the keys that lead to its values.
pub struct FamilyMember<'a> {
    pub keys: Vec<&'a str>,
    pub chart: &'a Chart,
}

impl FamilyMember<'_> {
    /// What Helm's output calls one of this chart's files.
    pub fn rendered_path(&self, file: &str) -> String {
        self.keys.iter().map(|key| format!("charts/{key}/")).collect::<String>() + file
    }
}

impl Chart {
    pub fn new(files: impl Into<Arc<Files>>) -> Result<Self> {
        let files = files.into();
        let metadata = Metadata::read(&files)?.into();
        Ok(Self { metadata, files, subcharts: Arc::default(), values: Arc::default(), lookups: Arc::default() })
    }

    /// Loads a folder, less what `.helmignore` names, or an archive.
    pub fn load(path: &Path) -> Result<Self> {
        if !path.exists() {
            bail!(problem(
                format!("there is no chart at {}", path.display()),
                "name a chart's folder or its .tgz archive"
            ));
        }
        let files = if path.is_dir() { folder::read(path) } else { archive::read(fs_err::File::open(path)?) };
        files.and_then(Self::new).with_context(|| format!("cannot load the chart {}", path.display()))
    }

    pub fn from_archive(bytes: &[u8]) -> Result<Self> {
        Self::new(unpacked::files(Digest::of(bytes), bytes)?)
    }

    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn version(&self) -> &str {
        &self.metadata.version
    }

    /// `<name>-<version>.tgz`.
    pub fn archive_name(&self) -> String {
        format!("{}-{}.tgz", self.name(), self.version())
    }

    pub fn files(&self) -> &Files {
        &self.files
    }

    /// A copy that has this file, in place of any that is there.
    pub fn with_file(&self, path: &str, contents: impl AsRef<[u8]>) -> Result<Self> {
        let mut files = self.files().clone();
        files.insert(path.to_owned(), contents.as_ref().into());
        Self::new(files)
    }

    /// A file's text, if it exists and is UTF-8.
    pub fn text(&self, path: &str) -> Option<&str> {
        let bytes = self.files.get(path)?;
        str::from_utf8(bytes.strip_prefix(text::BOM).unwrap_or(bytes)).ok()
    }

    /// This chart's own `values.yaml`.
    pub fn values(&self) -> Result<Value> {
        let Some(bytes) = self.files.get("values.yaml") else { return Ok(json!({})) };
        if let Some(parsed) = self.values.get() {
            return Ok(parsed.clone());
        }
        let parsed =
            values::parse(bytes).with_context(|| format!("cannot read values.yaml of the chart {}", self.name()))?;
        Ok(self.values.get_or_init(|| parsed).clone())
    }

    /// Its values over those of its subcharts, each under its key.
    pub fn default_values(&self) -> Result<Value> {
        let mut defaults = json!({});
        for subchart in self.subcharts()? {
            defaults[subchart.key()] = subchart.chart.default_values()?;
        }
        values::merge(&mut defaults, &self.values()?);
        Ok(defaults)
    }

    /// Helm gives every subchart the value `global`, so a chart whose schema forbids that cannot be one.
    pub fn can_be_subchart(&self) -> bool {
        let whole: Value =
            serde_json::from_str(self.text("values.schema.json").unwrap_or_default()).unwrap_or_default();
        let referred = whole["$ref"].as_str().and_then(|target| whole.pointer(target.strip_prefix('#')?));
        let schema = referred.unwrap_or(&whole);
        schema["additionalProperties"] != false
            || !schema["properties"]["global"].is_null()
            || !schema["patternProperties"].is_null()
    }

    /// The charts in `charts/`, once for each alias, whether or not a condition turns them off.
    pub fn subcharts(&self) -> Result<&[Subchart]> {
        if let Some(loaded) = self.subcharts.get() {
            return Ok(loaded);
        }
        let loaded = subcharts::load(self)?;
        Ok(self.subcharts.get_or_init(|| loaded))
    }

    /// The first chart in `charts/` that has this name.
    pub fn subchart(&self, name: &str) -> Result<Option<&Subchart>> {
        Ok(self.subcharts()?.iter().find(|subchart| subchart.chart.name() == name))
    }

    /// Those that it lists, and that `charts/` has in no version.
    pub fn missing_dependencies(&self) -> Result<Vec<&Dependency>> {
        let present: BTreeSet<&str> = self.subcharts()?.iter().map(|subchart| subchart.chart.name()).collect();
        Ok(self.metadata.dependencies.iter().filter(|it| !present.contains(it.name.as_str())).collect())
    }

    /// A copy that does not list these. Their files stay.
    pub fn without_dependencies(&self, is_removed: impl Fn(&Dependency) -> bool) -> Result<Self> {
        if !self.metadata.dependencies.iter().any(&is_removed) {
            return Ok(self.clone());
        }
        let file = dependency_list::file(&self.files);
        self.with_file(file, dependency_list::remove(self.text(file).unwrap_or_default(), is_removed)?)
    }

    /// The images that it and its subcharts declare, whatever their conditions.
    pub fn declared_images(&self) -> Result<BTreeSet<String>> {
        let declared = self.family()?.into_iter().flat_map(|member| member.chart.metadata.declared_images());
        Ok(declared.map(|entry| entry.image).collect())
    }

    /// This chart and all below it, parents first.
    pub fn family(&self) -> Result<Vec<FamilyMember<'_>>> {
        let mut family = vec![FamilyMember { keys: Vec::new(), chart: self }];
        for subchart in self.subcharts()? {
            for mut member in subchart.chart.family()? {
                member.keys.insert(0, subchart.key());
                family.push(member);
            }
        }
        Ok(family)
    }

    /// Whether no condition or tag turns off `member`, or a chart above it.
    pub fn enables(&self, member: &FamilyMember<'_>, supplied: &Value) -> bool {
        let values = values::merged([&self.default_values().unwrap_or_default(), supplied]);
        let (mut chart, mut scope) = (self, &values);
        member.keys.iter().all(|key| {
            let Some(subchart) = chart.subcharts().unwrap_or_default().iter().find(|subchart| subchart.key() == *key)
            else {
                return false;
            };
            let is_on = subchart.dependency.as_ref().is_none_or(|dependency| {
                let condition = |path: &String| {
                    let path: Vec<&str> = path.split('.').collect();
                    scope.at(&path).as_bool().or(values.at(&path).as_bool().filter(|_| path.starts_with(&["global"])))
                };
                let tags = dependency.entry["tags"].texts().filter_map(|tag| values["tags"][tag].as_bool());
                dependency.conditions.iter().find_map(condition).or(tags.max()).unwrap_or(true)
            });
            (chart, scope) = (&subchart.chart, &scope[key]);
            is_on
        })
    }
}
