//! What a source holds: a chart, or plain manifests.

use std::io::{BufRead, Read};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::cache::Blob;
use super::{SourceKind, SourceSpec, address};
use crate::helm::chart::{Chart, Files, archive, is_manifest, unpacked};
use crate::util::error::problem;
use crate::util::limits;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SourceShape {
    Chart,
    Manifests,
}

impl SourceShape {
    /// Loose files as one blob, for the cache. The same files give the same bytes.
    pub fn pack(self, files: Files) -> Result<Blob> {
        if self == Self::Chart {
            return Ok(Blob::new(archive::write(&Chart::new(files)?)?));
        }
        if files.is_empty() {
            bail!(problem("it holds no .yaml, .yml or .json file", "name the folder or the file that holds the CRDs"));
        }
        let mut tar = tar::Builder::new(Vec::new());
        for (path, bytes) in &files {
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o644);
            tar.append_data(&mut header, path, &bytes[..])?;
        }
        Ok(Blob::new(tar.into_inner()?))
    }

    pub fn unpack(self, spec: &SourceSpec, blob: &Blob) -> Result<Arc<Files>> {
        match (self, spec.origin()) {
            (Self::Chart, _) => unpacked::files(blob.digest, blob.reader()?),
            (Self::Manifests, SourceKind::Url(url)) => bundle(url, blob).map(Arc::new),
            (
                Self::Manifests,
                SourceKind::Repo { .. } | SourceKind::Oci(_) | SourceKind::Git(_) | SourceKind::Path(_),
            ) => {
                let mut files = Files::new();
                for entry in tar::Archive::new(blob.reader()?).entries()? {
                    let (mut entry, mut bytes) = (entry?, Vec::new());
                    entry.read_to_end(&mut bytes)?;
                    files.insert(String::from_utf8_lossy(&entry.path_bytes()).into_owned(), bytes.into());
                }
                Ok(files.into())
            }
        }
    }
}

fn bundle(url: &str, blob: &Blob) -> Result<Files> {
    match blob.reader()?.fill_buf()?.trim_ascii_start() {
        [] => bail!(problem("it is empty", "check the URL")),
        [b'<', ..] => bail!(problem(
            "it is an HTML page, not YAML",
            "give the URL of the raw file; a login page or a proxy may also have answered in its place"
        )),
        [0x1f, 0x8b, ..] => {
            bail!(problem("it is an archive, not YAML", "take CRDs from a chart with `repo` and `chart`, or `oci`"))
        }
        _ => ManifestBudget::default().spend(std::io::copy(&mut blob.reader()?, &mut std::io::sink())?)?,
    }
    let name = address::file_name(url);
    let name = if is_manifest(&name) && !name.contains(['/', '\\']) { &name } else { "bundle.yaml" };
    Ok(Files::from([(name.to_owned(), blob.bytes()?)]))
}

/// A chart's limits, but for the one on a single file: a bundle is split before Helm sees it.
#[derive(Default)]
pub struct ManifestBudget {
    entries: usize,
    bytes: u64,
}

impl ManifestBudget {
    pub fn spend(&mut self, size: u64) -> Result<()> {
        self.entries += 1;
        self.bytes = self.bytes.saturating_add(size);
        if self.bytes > limits::CHART_BYTES || self.entries > limits::CHART_ENTRIES {
            bail!(problem(
                format!("it passes the limit of {} MiB or {} files", limits::CHART_BYTES >> 20, limits::CHART_ENTRIES),
                "name only the folder or the file that holds the CRDs"
            ));
        }
        Ok(())
    }
}
