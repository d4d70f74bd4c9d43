//! Files and folders on this machine.

use std::path::Path;

use anyhow::{Result, bail};

use super::cache::Blob;
use super::shape::{ManifestBudget, SourceShape};
use crate::helm::chart::{Files, folder, is_manifest};
use crate::util::error::{Help, problem};
use crate::util::{limits, text};

pub fn fetch(path: &Path, shape: SourceShape) -> Result<Blob> {
    if !path.exists() {
        bail!(problem(
            format!("{} does not exist", path.display()),
            "a path is relative to the package. For a chart in a repository, give its name and --repo URL, or --repo @NAME \
             after `helm repo add NAME`. For a registry, start with oci://"
        ));
    }
    if shape == SourceShape::Chart && path.join("index.yaml").is_file() && !path.join("Chart.yaml").exists() {
        bail!(problem(
            format!("{} is a repository, not a chart", path.display()),
            "give the chart's name, and this folder with --repo"
        ));
    }
    let mut files = match shape {
        SourceShape::Chart if !path.is_dir() => return read(path),
        SourceShape::Chart => folder::read(path)?,
        SourceShape::Manifests => manifests(path)?,
    };
    for bytes in files.values_mut() {
        if let std::borrow::Cow::Owned(unix) = text::with_unix_newlines(bytes) {
            *bytes = unix.into();
        }
    }
    shape.pack(files)
}

pub fn read(path: &Path) -> Result<Blob> {
    let metadata = fs_err::metadata(path).help("check the path; for a git repository, write REPO.git/DIR@REF")?;
    if !metadata.is_file() || metadata.len() > limits::DOWNLOAD_BYTES {
        bail!(problem(
            format!("{} is not a file within the limit of {} MiB", path.display(), limits::DOWNLOAD_BYTES >> 20),
            "check the path"
        ));
    }
    Ok(Blob::new(fs_err::read(path)?))
}

fn manifests(root: &Path) -> Result<Files> {
    let name_of = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let (mut files, mut budget) = (Files::new(), ManifestBudget::default());
    let mut pending = vec![(root.to_owned(), if root.is_dir() { String::new() } else { name_of(root) })];
    while let Some((on_disk, path)) = pending.pop() {
        if on_disk.is_dir() {
            // Counting folders ends a circle of links.
            budget.spend(0)?;
            for entry in fs_err::read_dir(&on_disk)? {
                let inner = entry?.path();
                if !inner.ends_with(".git") {
                    let path = format!("{path}/{}", name_of(&inner));
                    pending.push((inner, path.trim_start_matches('/').to_owned()));
                }
            }
        } else if is_manifest(&path) || on_disk == root {
            budget.spend(fs_err::metadata(&on_disk)?.len())?;
            files.insert(path, read(&on_disk)?.bytes()?);
        }
    }
    Ok(files)
}
