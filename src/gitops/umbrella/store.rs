//! Renders put aside between the passes. They hold Secrets, so the file has no name, and ends with the process.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::helm::chart::{Chart, Files};
use crate::k8s::{Object, Origin, Place};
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

#[derive(Clone, Copy)]
pub struct StoredObject {
    record: Span,
    text: Option<Span>,
    place: Place,
}

#[derive(Serialize, Deserialize)]
struct ObjectOnDisk<'a> {
    file: Cow<'a, str>,
    line: Option<usize>,
    duplicate_keys: Vec<(Vec<String>, usize, bool)>,
    value: Cow<'a, Value>,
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
        let record = ObjectOnDisk {
            file: object.origin.file.as_str().into(),
            line: object.origin.line,
            duplicate_keys: object.duplicate_keys.iter().map(|key| (key.path.clone(), key.line, key.differs)).collect(),
            value: Cow::Borrowed(&object.value),
        };
        Ok(StoredObject {
            record: self.put(&serde_json::to_vec(&record)?)?,
            text: object.text.as_ref().map(|text| self.put(text.as_bytes())).transpose()?,
            place: object.origin.place,
        })
    }

    pub fn object(&self, stored: StoredObject) -> Result<Object> {
        let record: ObjectOnDisk<'_> = serde_json::from_str(&self.text(stored.record)?)?;
        let duplicate_key = |(path, line, differs)| DuplicateKey { path, line, differs };
        Ok(Object {
            value: record.value.into_owned().into(),
            origin: Origin { file: record.file.into_owned(), line: record.line, place: stored.place },
            text: stored.text.map(|span| self.text(span)).transpose()?.map(Into::into),
            duplicate_keys: record.duplicate_keys.into_iter().map(duplicate_key).collect(),
            in_list: None,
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
