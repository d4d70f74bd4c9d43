//! Renders put aside between the passes. They hold Secrets, so the file has no name, and ends with the process.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

use crate::helm::chart::{Chart, Files};
use crate::k8s::{Object, Origin};
use crate::util::error::Help;
use crate::yaml::DuplicateKey;

pub struct DiskStore(Mutex<File>);

/// Where some bytes lie in the store.
#[derive(Clone, Copy)]
struct Span {
    start: u64,
    length: usize,
}

/// Each file, by its path.
pub struct StoredChart(Vec<(String, Span)>);

#[derive(Clone)]
pub struct StoredObject {
    value: Span,
    text: Option<Span>,
    origin: Origin,
    duplicate_keys: Vec<DuplicateKey>,
}

const HELP: &str = "point TMPDIR at a folder that has room for the packages' renders";

impl DiskStore {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::tempfile().context("cannot make a temporary file").help(HELP)?.into()))
    }

    pub fn put_chart(&self, chart: &Chart) -> Result<StoredChart> {
        let files = chart.files().iter().map(|(path, bytes)| Ok((path.clone(), self.put(bytes)?)));
        files.collect::<Result<_>>().map(StoredChart)
    }

    pub fn chart(&self, stored: &StoredChart) -> Result<Chart> {
        let files = stored.0.iter().map(|(path, span)| Ok((path.clone(), self.get(*span)?.into())));
        Chart::new(files.collect::<Result<Files>>()?)
    }

    pub fn put_object(&self, object: &Object) -> Result<StoredObject> {
        Ok(StoredObject {
            value: self.put(&serde_json::to_vec(&object.value)?)?,
            text: object.text.as_ref().map(|text| self.put(text.as_bytes())).transpose()?,
            origin: object.origin.clone(),
            duplicate_keys: object.duplicate_keys.clone(),
        })
    }

    pub fn object(&self, stored: &StoredObject) -> Result<Object> {
        Ok(Object {
            text: stored.text.map(|span| self.text(span)).transpose()?.map(Into::into),
            duplicate_keys: stored.duplicate_keys.clone(),
            ..Object::new(serde_json::from_str(&self.text(stored.value)?)?, stored.origin.clone())
        })
    }

    fn put(&self, bytes: &[u8]) -> Result<Span> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes).context("cannot write a temporary file").help(HELP)?;
        Ok(Span { start, length: bytes.len() })
    }

    fn text(&self, span: Span) -> Result<String> {
        Ok(String::from_utf8(self.get(span)?)?)
    }

    fn get(&self, span: Span) -> Result<Vec<u8>> {
        let mut bytes = vec![0; span.length];
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(span.start))?;
        file.read_exact(&mut bytes).context("cannot read a temporary file")?;
        Ok(bytes)
    }
}
