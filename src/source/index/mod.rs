//! A Helm repository's index.yaml.

mod merge;
mod scan;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;

pub use self::merge::merge;
pub(super) use self::merge::metadata_of;
use super::cache::Blob;
use super::version::{self, Version};
use crate::k8s::Lookup;
use crate::util::digest::Digest;
use crate::util::error::{Help, problem};
use crate::util::{limits, text};
use crate::yaml;

const NOT_AN_INDEX: &str = "check the repository's URL: it is the folder that holds index.yaml";

/// One release of a chart.
#[derive(Debug, PartialEq)]
pub(super) struct IndexEntry {
    pub version: String,
    /// The first of its `urls`, which is the only one that Helm tries.
    pub url: String,
    pub digest: Option<Digest>,
}

impl IndexEntry {
    /// None for an entry that is of no use, which does not spoil the others.
    fn read(entry: &Value) -> Option<Self> {
        let version = entry["version"].as_str().map_or_else(|| entry["version"].to_string(), str::to_owned);
        Version::parse(&version)?;
        Some(Self {
            version,
            url: entry["urls"].texts().next()?.to_owned(),
            digest: entry["digest"].text().parse().ok(),
        })
    }
}

/// The releases of one chart.
#[derive(Debug)]
pub(super) struct Entries(Vec<IndexEntry>);

impl Entries {
    pub fn versions(&self) -> Vec<String> {
        version::newest_first(self.0.iter().map(|entry| entry.version.as_str()))
    }

    pub fn find(&self, version: &str) -> Result<&IndexEntry> {
        self.0.iter().find(|entry| entry.version == version).with_context(|| format!("the index lacks {version}"))
    }
}

/// Every chart's name, with the releases of at least the one that is wanted.
type Charts = BTreeMap<String, Vec<IndexEntry>>;

pub(super) fn read(index: &Blob, chart: &str) -> Result<Entries> {
    let mut charts = charts(index, chart)?;
    let Some(entries) = charts.remove(chart) else {
        let names = || charts.keys().map(String::as_str);
        let help = match text::nearest(chart, names()) {
            Some(name) => format!("did you mean `{name}`?"),
            None if charts.is_empty() => "it lists no charts at all: check the repository's URL".to_owned(),
            None => format!("it lists {}", text::some_of(names(), 10)),
        };
        bail!(problem(format!("there is no chart named `{chart}`"), help));
    };
    Ok(Entries(entries))
}

fn charts(index: &Blob, chart: &str) -> Result<Charts> {
    let mut reader = open(index)?;
    let streamed = match reader.fill_buf()?.trim_ascii_start().first() {
        Some(b'<') => bail!(problem("it is an HTML page, not a repository's index", NOT_AN_INDEX)),
        Some(b'{') => serde_json::from_reader(&mut reader).ok().map(IndexFile::charts),
        _ => scan::charts(&mut reader, chart)?,
    };
    drop(reader);
    if let Some(charts) = streamed {
        return Ok(charts);
    }
    let mut bytes = Vec::new();
    open(index)?.read_to_end(&mut bytes)?;
    let document = yaml::parse(&text::decode(&bytes).help(NOT_AN_INDEX)?)?;
    if document.get("entries").is_none() {
        bail!(problem("it has no `entries`, so it is not a repository's index", NOT_AN_INDEX));
    }
    serde_json::from_value(document).map(IndexFile::charts).help(NOT_AN_INDEX)
}

/// Some servers send an index compressed without being asked to.
fn open(index: &Blob) -> Result<Box<dyn BufRead + '_>> {
    let mut reader = index.reader()?;
    let start = reader.fill_buf()?;
    if start.starts_with(&[0x1f, 0x8b]) {
        return Ok(Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(reader).take(limits::DOWNLOAD_BYTES))));
    }
    if start.starts_with(text::BOM) {
        reader.consume(text::BOM.len());
    }
    Ok(Box::new(reader))
}

#[derive(Deserialize)]
struct IndexFile {
    #[serde(deserialize_with = "Option::deserialize")]
    entries: Option<BTreeMap<String, Option<Vec<LenientEntry>>>>,
}

/// Reduced as it is read, so that only one whole entry is in memory at a time.
#[derive(Deserialize)]
#[serde(from = "Value")]
struct LenientEntry(Option<IndexEntry>);

impl From<Value> for LenientEntry {
    fn from(entry: Value) -> Self {
        Self(IndexEntry::read(&entry))
    }
}

impl IndexFile {
    fn charts(self) -> Charts {
        let usable =
            |listed: Option<Vec<LenientEntry>>| listed.into_iter().flatten().filter_map(|entry| entry.0).collect();
        self.entries.into_iter().flatten().map(|(name, listed)| (name, usable(listed))).collect()
    }
}
