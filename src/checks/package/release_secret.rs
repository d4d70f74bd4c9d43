//! The Secret in which Helm stores a release: JSON, gzipped, in base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::{Compress, Compression, FlushCompress, Status};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::crd::Crd;
use crate::helm::chart::Chart;
use crate::k8s::{Object, Place};
use crate::package::keeper::{self, Keepers};
use crate::yaml;

/// The most that a Secret may hold.
pub const RELEASE_LIMIT: usize = 1024 * 1024;

/// Dates, status and the gzip frame.
const OVERHEAD: usize = 400;
const WINDOW: usize = 32 * 1024;
const CHUNK: usize = 16 * WINDOW;

/// The size of the release Secret on a cluster, where the keeper renders its CRDs. `values` are those supplied.
pub fn release_size(chart: &Chart, values: &Value, objects: &[Object]) -> Sizes {
    ReleaseJson::new(chart, values, objects).stored()
}

/// A release's JSON, in the parts that a packager can do something about.
pub(super) struct ReleaseJson {
    /// The top chart's `crds/`.
    crd_files: String,
    /// Its other files and its values. A subchart's files are not stored.
    chart: String,
    /// What the templates render, the keeper included.
    manifest: String,
}

/// The bytes that each part of a [`ReleaseJson`] takes in the Secret.
pub struct Sizes {
    pub crd_files: usize,
    pub chart: usize,
    pub manifest: usize,
}

impl Sizes {
    pub fn total(&self) -> usize {
        self.crd_files + self.chart + self.manifest + OVERHEAD
    }
}

impl ReleaseJson {
    pub fn new(chart: &Chart, values: &Value, objects: &[Object]) -> Self {
        // Helm folds the values of listed subcharts into their parent's.
        let defaults = if chart.metadata.dependencies.is_empty() { chart.values() } else { chart.default_values() };
        let mut parsed = json!([chart.metadata.document, defaults.unwrap_or_default(), values]);
        parsed.sort_all_objects();
        let mut record = Self { crd_files: String::new(), chart: parsed.to_string(), manifest: String::new() };
        for (path, bytes) in chart.files() {
            if path.starts_with("charts/") || path == "Chart.yaml" || path == "values.yaml" {
                continue;
            }
            let part = if path.starts_with("crds/") { &mut record.crd_files } else { &mut record.chart };
            part.extend([r#"{"name":""#, path, r#"","data":""#]);
            STANDARD.encode_string(bytes, part);
            part.push_str(r#""},"#);
        }

        let keepers = Keepers::of(chart, values);
        let is_kept = |object| Crd::new(object).is_some_and(|crd| keepers.manage(crd));
        for object in objects.iter().filter(|object| object.origin.place != Place::CrdsFolder || is_kept(object)) {
            let file = if object.origin.place == Place::CrdsFolder { keeper::TEMPLATE } else { &object.origin.file };
            escape_as_go(&format!("---\n# Source: {}/{file}\n", chart.name()), &mut record.manifest);
            match &object.text {
                Some(text) => escape_as_go(text, &mut record.manifest),
                None => escape_as_go(&yaml::to_string(&object.value), &mut record.manifest),
            }
        }
        // The template stands in for the notes that it renders.
        escape_as_go(chart.text("templates/NOTES.txt").unwrap_or_default(), &mut record.manifest);
        record
    }

    /// Whether the Secret is surely smaller than `size`, found at a fraction of the cost of [`Self::stored`].
    pub fn is_well_under(&self, size: usize) -> bool {
        self.measure(<[u8]>::len).total() < size || self.measure(|part| deflated(part, 2)).total() < size
    }

    pub fn stored(&self) -> Sizes {
        // Helm uses Go's best level; this one gives much the same size in far less time.
        self.measure(|part| deflated(part, 7))
    }

    fn measure(&self, size: impl Fn(&[u8]) -> usize + Sync) -> Sizes {
        let encoded = |part: &str| size(part.as_bytes()).div_ceil(3) * 4;
        let (manifest, (crd_files, chart)) = rayon::join(
            || encoded(&self.manifest),
            || rayon::join(|| encoded(&self.crd_files), || encoded(&self.chart)),
        );
        Sizes { crd_files, chart, manifest }
    }
}

/// Appends `text` as Go's JSON encoder escapes it. Megabytes pass through here, so each search takes three bytes at once.
fn escape_as_go(text: &str, out: &mut String) {
    let markup = memchr::memchr3_iter(b'<', b'>', b'&', text.as_bytes());
    let mut start = 0;
    for end in markup.chain([text.len()]) {
        let offset = start;
        for at in memchr::memchr3_iter(b'\n', b'"', b'\\', &text.as_bytes()[start..end]).map(|at| offset + at) {
            let letter = if text.as_bytes()[at] == b'\n' { "n" } else { &text[at..=at] };
            out.extend([&text[start..at], r"\", letter]);
            start = at + 1;
        }
        out.push_str(&text[start..end]);
        out.extend(text.as_bytes().get(end).map(|byte| format!(r"\u{byte:04x}")));
        start = end + 1;
    }
}

/// Compresses chunks in parallel, each primed with the window before it, which gives the size of a single stream.
fn deflated(bytes: &[u8], level: u32) -> usize {
    let chunk_size = |(index, chunk): (usize, &[u8])| {
        let start = index * CHUNK;
        let mut deflate = Compress::new(Compression::new(level), false);
        let mut output = Vec::with_capacity(chunk.len() * 2 + 64);
        let status = deflate
            .set_dictionary(&bytes[start.saturating_sub(WINDOW)..start])
            .and_then(|_| deflate.compress_vec(chunk, &mut output, FlushCompress::Finish));
        if matches!(status, Ok(Status::StreamEnd)) { output.len() } else { chunk.len() }
    };
    bytes.par_chunks(CHUNK).enumerate().map(chunk_size).sum()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn text_is_escaped_as_go_does_it() {
        let mut out = String::new();
        escape_as_go("<é\n\"a\"&&\\b>\n", &mut out);
        assert_eq!(out, r#"\u003cé\n\"a\"\u0026\u0026\\b\u003e\n"#);
    }

    #[test]
    fn chunks_add_up_to_the_size_of_one_stream() {
        let text: String = (0..60_000_u64).map(|line| format!("field{}: a description\n", line * line % 997)).collect();
        let mut stream = flate2::write::DeflateEncoder::new(Vec::new(), Compression::new(7));
        stream.write_all(text.as_bytes()).unwrap();
        let (whole, chunked) = (stream.finish().unwrap().len(), deflated(text.as_bytes(), 7));
        assert!(text.len() > 2 * CHUNK);
        assert!(whole.abs_diff(chunked) * 50 < whole, "{whole} against {chunked}");
    }
}
