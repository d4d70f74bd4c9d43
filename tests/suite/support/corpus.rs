//! Real charts, which `tests/corpus.json` lists and `make corpus` fetches.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::tools;

pub struct Corpus {
    root: PathBuf,
    /// The files that the test asked for.
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    file: String,
    chart: Option<CorpusChart>,
}

/// What the list says about a chart.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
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
    /// The files whose names start with one of `prefixes`. Skips the test if any is missing.
    pub fn with(prefixes: &[&str]) -> Option<Self> {
        let mut entries: Vec<Entry> = serde_json::from_str(include_str!("../../corpus.json")).unwrap();
        entries.retain(|entry| prefixes.iter().any(|prefix| entry.file.starts_with(prefix)));
        assert!(!entries.is_empty(), "tests/corpus.json lists none of {prefixes:?}");
        let Ok(root) = folder().canonicalize() else {
            tools::skip("the corpus of real charts is missing (run `make corpus`)");
            return None;
        };
        if let Some(missing) = entries.iter().find(|entry| !root.join(&entry.file).is_file()) {
            tools::skip(&format!("the corpus lacks {} (run `make corpus`)", missing.file));
            return None;
        }
        Some(Self { root, entries })
    }

    pub fn path(&self, file: &str) -> String {
        assert!(self.entries.iter().any(|entry| entry.file == file), "the test did not ask the corpus for {file}");
        self.root.join(file).display().to_string()
    }

    /// The archive of `name-version`.
    pub fn chart(&self, release: &str) -> String {
        self.path(&format!("charts/{release}.tgz"))
    }

    pub fn charts(&self) -> Vec<CorpusChart> {
        let chart = |entry: &Entry| Some(CorpusChart { path: self.root.join(&entry.file), ..entry.chart.clone()? });
        self.entries.iter().filter_map(chart).collect()
    }

    /// The last listed release of each chart, for a test that is slow.
    pub fn one_release_of_each(&self) -> Vec<CorpusChart> {
        let mut seen = std::collections::BTreeSet::new();
        self.charts().into_iter().rev().filter(|chart| seen.insert(chart.name.clone())).collect()
    }

    /// Unpacks one of the corpus's `.tar.gz` files, named without that ending, such as `trees/bigbang-umbrella`.
    pub fn unpack(&self, name: &str, into: &Path) {
        let archive = std::fs::File::open(self.path(&format!("{name}.tar.gz"))).unwrap();
        tar::Archive::new(flate2::read::GzDecoder::new(archive)).unpack(into).unwrap();
    }
}

/// Every `step`th item, from a start that depends on the commit. All of them with `CRDPACK_WHOLE_CORPUS=1`.
pub fn sample<T>(items: impl IntoIterator<Item = T>, step: usize) -> impl Iterator<Item = T> {
    let step = if std::env::var_os("CRDPACK_WHOLE_CORPUS").is_some() { 1 } else { step };
    items.into_iter().skip(super::random::of_commit() % step).step_by(step)
}

fn folder() -> PathBuf {
    let shared = tools::repository().join("../shared/corpus");
    let default = if shared.is_dir() { shared } else { tools::repository().join(".corpus") };
    std::env::var_os("CRDPACK_CORPUS").map_or(default, PathBuf::from)
}

/// `--set a --set b`.
pub fn set_flags<'a>(values: impl IntoIterator<Item = &'a String>) -> Vec<&'a str> {
    values.into_iter().flat_map(|value| ["--set", value]).collect()
}
