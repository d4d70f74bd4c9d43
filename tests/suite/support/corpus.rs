//! Real charts, read in place from `CRDPACK_CORPUS` or `../shared/corpus`.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::tools;

pub struct Corpus(PathBuf);

/// What the corpus's manifest says about a chart.
#[derive(Deserialize)]
pub struct CorpusChart {
    #[serde(skip)]
    pub path: PathBuf,
    pub name: String,
    pub version: String,
    pub set_required: Vec<String>,
    pub set_all_crds: Vec<String>,
    pub crds: Vec<String>,
    pub crds_off_by_default: Vec<String>,
    pub cert_alternatives: std::collections::BTreeMap<String, Vec<String>>,
}

impl Corpus {
    pub fn find() -> Option<Self> {
        let root =
            std::env::var_os("CRDPACK_CORPUS").map_or(tools::repository().join("../shared/corpus"), PathBuf::from);
        let found = root.join("manifest.json").is_file().then(|| Self(root.canonicalize().unwrap()));
        if found.is_none() {
            tools::skipped("the corpus of real charts");
        }
        found
    }

    pub fn path(&self, relative: &str) -> String {
        self.0.join(relative).display().to_string()
    }

    /// The archive of `name-version`.
    pub fn chart(&self, release: &str) -> String {
        self.path(&format!("charts/{release}.tgz"))
    }

    pub fn charts(&self) -> Vec<CorpusChart> {
        let manifest: serde_json::Value =
            serde_json::from_slice(&std::fs::read(self.0.join("manifest.json")).unwrap()).unwrap();
        let charts = manifest["files"].as_array().unwrap().iter().filter(|file| file["chart"].is_object());
        charts
            .map(|file| CorpusChart {
                path: self.0.join(file["path"].as_str().unwrap()),
                ..serde_json::from_value(file["chart"].clone()).unwrap()
            })
            .collect()
    }

    /// Unpacks one of the corpus's `.tar.gz` files, named without that ending, such as `trees/bigbang-umbrella`.
    pub fn unpack(&self, name: &str, into: &Path) {
        let archive = std::fs::File::open(self.path(&format!("{name}.tar.gz"))).unwrap();
        tar::Archive::new(flate2::read::GzDecoder::new(archive)).unpack(into).unwrap();
    }
}

/// `--set a --set b`.
pub fn set_flags<'a>(values: impl IntoIterator<Item = &'a String>) -> Vec<&'a str> {
    values.into_iter().flat_map(|value| ["--set", value]).collect()
}
