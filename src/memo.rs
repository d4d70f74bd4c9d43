//! Results kept in the cache under a digest of everything that went into them.
//!
//! A memo only saves time: one that is missing, damaged or unwritable means that the work is done again.
//! Nothing that a chart rendered is stored here but CRDs, image names and findings, and none of those if they hold
//! a secret.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::chart::Chart;
use crate::context::Context;
use crate::digest::{Digest, Hasher};
use crate::kube::Lookup;
use crate::render::{self, Helm};
use crate::report::Mask;
use crate::scratch::write_atomically;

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
        key.field(helm_identity(context, helm)?);
        Self::at(context, kind, key.finish())
    }

    fn at(context: &Context, kind: &str, key: Digest) -> Result<Self> {
        Ok(Self { path: context.cache_dir()?.join("memo").join(format!("{kind}-{key}")), mask: context.mask.clone() })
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

/// A version manager's shim stays the same file while the Helm behind it changes, so a shim is asked for its version.
fn helm_identity(context: &Context, helm: &Helm) -> Result<String> {
    let file = identity(helm.program())?;
    let memo = Memo::at(context, "program", Digest::of(&file))?;
    let is_helm_itself = memo.recall().unwrap_or_else(|| {
        let is_helm_itself = is_built_from_helm(helm.program()).unwrap_or(false);
        memo.keep(&is_helm_itself);
        is_helm_itself
    });
    if is_helm_itself {
        return Ok(file);
    }
    let mut command = Command::new(helm.program());
    command.arg("version");
    let answer = render::run(command, "Helm").ok().filter(|output| output.status.success());
    let version = answer.map_or_else(|| jiff::Timestamp::now().to_string(), |it| Digest::of(it.stdout).to_string());
    Ok(format!("{file} {version}"))
}

/// Go records in each program the package that it was built from.
fn is_built_from_helm(program: &Path) -> std::io::Result<bool> {
    const MARK: &[u8] = b"path\thelm.sh/helm/v";
    let (mut file, mut window) = (std::fs::File::open(program)?, Vec::new());
    while (&mut file).take(1 << 20).read_to_end(&mut window)? > 0 {
        if memchr::memmem::find(&window, MARK).is_some() {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(MARK.len()));
    }
    Ok(false)
}

/// Whether a values schema of the chart makes Helm read a file or a URL, which no key covers.
pub fn has_outside_schema(chart: &Chart) -> Result<bool> {
    fn points_outside(schema: &Value) -> bool {
        let is_outside = |(key, value): (&str, &Value)| match (key, value.as_str()) {
            ("$ref" | "$dynamicRef", Some(target)) => !target.starts_with('#'),
            ("$schema", Some(target)) => !target.contains("//json-schema.org/"),
            _ => points_outside(value),
        };
        schema.entries().any(is_outside) || schema.items().iter().any(points_outside)
    }
    let family = chart.family()?;
    let mut schemas = family.iter().filter_map(|member| member.chart.text("values.schema.json"));
    Ok(schemas.any(|text| serde_json::from_str(text).map_or(true, |schema| points_outside(&schema))))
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
