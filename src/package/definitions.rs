//! CRDs from a chart or from plain files, with what `kptfile` says of their health.

use std::path::Path;

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

use super::Kptfile;
use super::target::{RenderFlags, Target};
use crate::health::config::HealthConfig;
use crate::health::dependencies;
use crate::helm::chart::CHART_DIR;
use crate::k8s::{Object, Place};
use crate::package::PackageFile;
use crate::release::manifests::{read_input, read_objects};
use crate::util::context::Context;

/// What says how kinds report their health: objects among which are CRDs, and `kptfile`.
pub struct Definitions {
    pub objects: Vec<Object>,
    pub config: HealthConfig,
}

impl Definitions {
    /// From a chart, or from a file or folder of plain YAML with the `kptfile` of the working folder.
    pub fn load(context: &Context, named: Option<&Path>, flags: &RenderFlags) -> Result<Self> {
        if let Some(named) = named
            && let Some(objects) = plain_objects(context, named)?
        {
            return Ok(Self { objects, config: config_of(Kptfile::find(&context.dir)?.as_ref())? });
        }
        let target = Target::load(context, named, flags)?;
        let config = config_of(target.kptfile())?;
        Ok(Self { objects: target.render(context)?, config })
    }
}

/// The `health` section, once it is known to make sense.
pub fn config_of(kptfile: Option<&Kptfile>) -> Result<HealthConfig> {
    let config = kptfile.map(|kptfile| kptfile.health.clone()).unwrap_or_default();
    dependencies::check(&config.dependencies)?;
    Ok(config)
}

pub fn holds_chart(dir: &Path) -> bool {
    [dir, &dir.join(CHART_DIR)].iter().any(|dir| dir.join("Chart.yaml").is_file())
}

/// The objects of the YAML and JSON files that `named` is or holds; none if it is a chart or a package.
fn plain_objects(context: &Context, named: &Path) -> Result<Option<Vec<Object>>> {
    let is_manifest = |path: &Path| crate::helm::chart::is_manifest(&path.to_string_lossy());
    let path = context.path(named);
    if !path.is_dir() {
        let is_yaml = named == Path::new("-") || is_manifest(named);
        return is_yaml.then(|| read_objects(context, &[named])).transpose();
    }
    if holds_chart(&path) || Kptfile::find(&path)?.is_some() {
        return Ok(None);
    }
    let mut by_file = Vec::new();
    for entry in WalkDir::new(&path).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_plain) {
        let file = entry?.into_path();
        if file.is_file() && is_manifest(&file) {
            // Unlike `read_objects`, this lets a folder hold other YAML beside its CRDs.
            let (name, text) = read_input(context, &named.join(file.strip_prefix(&path)?))?;
            by_file.push(Object::parse_all(&text, &name, Place::Plain)?);
        }
    }
    Ok(if by_file.is_empty() { None } else { Some(by_file.concat()) })
}

/// Neither hidden, nor a chart or a package.
fn is_plain(entry: &DirEntry) -> bool {
    let is_package = holds_chart(entry.path()) || matches!(Kptfile::find(entry.path()), Ok(Some(_)));
    !is_package && !entry.file_name().as_encoded_bytes().starts_with(b".")
}
