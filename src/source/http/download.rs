//! Streams an answer through SHA-256 to disk.

use std::io::{Read, Write};
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::blocking::Response;
use reqwest::header::HeaderMap;
use reqwest::{Method, StatusCode};
use url::Url;

use super::retry::Failure;
use super::{Call, Http, refusal, registry_reason, timeout};
use crate::source::cache::{Blob, Cache};
use crate::util::digest::Hasher;
use crate::util::error::{Help, problem};
use crate::util::limits;

/// The end of a call, after redirects and retries.
pub struct Answer {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Empty unless the status is a success.
    pub body: Blob,
    /// Why a registry refused.
    reason: Option<String>,
}

impl Answer {
    pub fn success(self) -> Result<Self> {
        if self.status.is_success() { Ok(self) } else { Err(refusal(&self.url, self.status, self.reason.as_deref())) }
    }
}

impl Http {
    pub fn download(&self, url: Url, index: Option<Url>, cache: &Cache) -> Result<Blob> {
        Ok(self.send(&Call { index, ..Call::new(Method::GET, url) }, limits::DOWNLOAD_BYTES, cache)?.success()?.body)
    }

    pub fn send(&self, call: &Call, limit: u64, cache: &Cache) -> Result<Answer> {
        self.exchange(call, |response| {
            let (url, status, headers) = (response.url().clone(), response.status(), response.headers().clone());
            if !status.is_success() {
                return Ok(Answer { url, status, headers, body: Blob::new([]), reason: registry_reason(response) });
            }
            Ok(Answer { url, status, headers, body: self.save(response, limit, cache)?, reason: None })
        })
    }

    fn save(&self, mut response: Response, limit: u64, cache: &Cache) -> Result<Blob, Failure> {
        let announced = response.content_length();
        let bar = self.progress_bar(announced);
        let (mut file, mut hasher, mut received) = (cache.scratch()?, Hasher::default(), 0);
        let mut buffer = vec![0; 1 << 16];
        let (period, mut since, mut received_before) = (timeout()?, Instant::now(), 0);
        while received.max(announced.unwrap_or(0)) <= limit {
            let count = response.read(&mut buffer).map_err(|error| Failure::of_body(error, received))?;
            if count == 0 {
                return Ok(Blob::on_disk(file, hasher.finish()));
            }
            hasher.update(&buffer[..count]);
            (file.write_all(&buffer[..count]).context("cannot save the download"))
                .help("make room, or set CRDPACK_CACHE_DIR to another disk")?;
            received += count as u64;
            bar.set_position(received);
            if since.elapsed() >= period {
                if received - received_before < limits::DOWNLOAD_BYTES_PER_SECOND * period.as_secs() {
                    let least = limits::DOWNLOAD_BYTES_PER_SECOND >> 10;
                    return Err(Failure::Transient(anyhow!("the download is slower than the limit of {least} KiB/s")));
                }
                (since, received_before) = (Instant::now(), received);
            }
        }
        Err(problem(format!("it is larger than the limit of {} MiB for a download", limit >> 20), "check the address")
            .into())
    }

    fn progress_bar(&self, length: Option<u64>) -> ProgressBar {
        if !self.context.shows_progress_bars() {
            return ProgressBar::hidden();
        }
        let (bar, template) = match length {
            Some(length) => {
                (ProgressBar::new(length), "           [{bar:30}] {bytes} of {total_bytes}, {bytes_per_sec}")
            }
            None => (ProgressBar::no_length(), "           {bytes}, {bytes_per_sec}"),
        };
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        self.bars.add(bar.with_style(style.progress_chars("=> ")).with_finish(ProgressFinish::AndClear))
    }
}
