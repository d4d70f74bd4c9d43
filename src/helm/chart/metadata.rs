//! Chart.yaml.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::Files;
use crate::k8s::{Lookup, images};
use crate::util::error::problem;
use crate::util::text;
use crate::yaml;

/// Lists the images that a release may run, among them those that an operator starts and no template names.
pub const IMAGES_ANNOTATION: &str = "helm.sh/images";

pub struct DeclaredImage {
    pub name: String,
    pub image: String,
}

#[derive(Debug)]
pub struct Metadata {
    pub name: String,
    pub version: String,
    pub app_version: Option<String>,
    /// From Chart.yaml, or an `apiVersion: v1` chart's requirements.yaml.
    pub dependencies: Vec<Dependency>,
    /// The whole of Chart.yaml.
    pub document: Value,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Dependency {
    pub name: String,
    /// A version or a range.
    pub version: String,
    /// Empty for a chart that only exists in `charts/`.
    pub repository: String,
    pub alias: Option<String>,
    /// The value paths that can turn it off; the first that exists decides.
    pub conditions: Vec<String>,
    /// The whole entry.
    pub entry: Value,
}

impl Dependency {
    /// The key of its values in the parent's.
    pub fn key(&self) -> &str {
        self.alias.as_deref().unwrap_or(&self.name)
    }

    /// Whether it comes from a repository, and is not a folder of the maintainer's.
    pub fn is_published(&self) -> bool {
        !self.repository.is_empty() && !self.repository.starts_with("file://")
    }

    /// The `dependencies` of a Chart.yaml or a Chart.lock.
    pub fn list(document: &Value) -> Vec<Self> {
        let read = |entry: &Value| Self {
            name: entry["name"].text().to_owned(),
            version: scalar(&entry["version"]).unwrap_or_default(),
            repository: entry["repository"].text().to_owned(),
            alias: scalar(&entry["alias"]),
            conditions: entry["condition"]
                .text()
                .split(',')
                .map(str::trim)
                .filter(|path| !path.is_empty())
                .map(str::to_owned)
                .collect(),
            entry: entry.clone(),
        };
        document["dependencies"].items().iter().map(read).collect()
    }
}

impl Metadata {
    pub(super) fn read(files: &Files) -> Result<Self> {
        let parse = |name: &str| {
            let parsed = files.get(name).map(|bytes| yaml::parse(&text::decode(bytes)?));
            parsed.transpose().with_context(|| format!("cannot read {name}"))
        };
        let Some(document) = parse("Chart.yaml")? else {
            bail!(problem(
                "it has no Chart.yaml",
                "name the folder that holds Chart.yaml, and check that .helmignore does not exclude it"
            ));
        };
        let required = |key: &str| {
            // Both become part of a file's name.
            scalar(&document[key]).filter(|text| !text.contains(['/', '\\']) && !text.starts_with('.')).ok_or_else(
                || {
                    problem(
                        format!("Chart.yaml has no usable `{key}`"),
                        format!("give it a `{key}` that is not a path"),
                    )
                },
            )
        };
        Ok(Self {
            name: required("name")?,
            version: required("version")?,
            app_version: scalar(&document["appVersion"]),
            dependencies: Dependency::list(parse("requirements.yaml")?.as_ref().unwrap_or(&document)),
            document,
        })
    }

    /// None if the annotation is no list, which `image-undeclared` reports.
    pub fn declared_images(&self) -> Vec<DeclaredImage> {
        let entries = yaml::parse(self.annotation(IMAGES_ANNOTATION).unwrap_or_default()).unwrap_or_default();
        let read = |entry: &Value| DeclaredImage {
            name: entry["name"].text().to_owned(),
            image: entry["image"].text().trim().to_owned(),
        };
        entries.items().iter().map(read).filter(|entry| images::is_reference(&entry.image)).collect()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.document["annotations"][key].as_str()
    }
}

/// Helm takes a number for its text, so an unquoted `1.10` is `1.1`.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
