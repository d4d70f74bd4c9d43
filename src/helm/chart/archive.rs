//! Chart archives: read within limits, and written so that the same files give the same bytes.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read, Write};

use anyhow::{Context, Result, bail};
use flate2::bufread::MultiGzDecoder;
use flate2::{Compression, GzBuilder};

use super::{Chart, Files};
use crate::util::error::{Help, problem};
use crate::util::limits;
use crate::util::text::binary_size;

/// Counts files against Helm's size limits and our limit on their number.
#[derive(Default)]
pub struct Budget {
    entries: usize,
    bytes: u64,
}

impl Budget {
    pub fn spend(&mut self, path: &str, size: u64) -> Result<()> {
        self.entries += 1;
        self.bytes = self.bytes.saturating_add(size);
        let help = "leave out what the chart does not need, with .helmignore";
        if path.len() > limits::PATH_BYTES {
            bail!(problem(
                format!("the path {path:.60}… is longer than the limit of {} bytes", limits::PATH_BYTES),
                help
            ));
        }
        if size > limits::CHART_FILE_BYTES {
            bail!(problem(
                format!("{path} has {size} bytes, and Helm's limit for a file is {}", limits::CHART_FILE_BYTES),
                help
            ));
        }
        if self.bytes > limits::CHART_BYTES {
            bail!(problem(
                format!("its files pass Helm's limit of {} MiB for a chart", limits::CHART_BYTES >> 20),
                help
            ));
        }
        if self.entries > limits::CHART_ENTRIES {
            bail!(problem(format!("it has more than the limit of {} entries", limits::CHART_ENTRIES), help));
        }
        Ok(())
    }
}

const DAMAGED: &str = "the archive is cut short or damaged: fetch or build it again";
const UNSOUND: &str = "do not use this archive; ask its publisher for a sound one";
/// A chart at Helm's limit, with a header and padding for each of its entries.
const TAR_BYTES: u64 = limits::CHART_BYTES + 1024 * limits::CHART_ENTRIES as u64;

/// The files of a `.tgz`, less its top folder. Links become empty files, as they do in Helm.
pub fn read(archive: impl Read) -> Result<Files> {
    let mut archive = BufReader::new(archive);
    expect_gzip(archive.fill_buf()?)?;
    let meter = Meter::default();
    let mut tar = tar::Archive::new(Metered { stream: MultiGzDecoder::new(archive), meter: &meter });
    let (mut files, mut budget) = (Files::new(), Budget::default());
    // The tar reader keeps long names and PAX records in memory, and no entry's size counts them.
    meter.allow(limits::ENTRY_HEADER_BYTES);
    for entry in tar.entries().help(DAMAGED)? {
        let mut entry = meter.explain(entry, "it")?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        budget.spend(name.split_once('/').map_or(&name, |(_top, path)| path), entry.size())?;
        meter.allow(entry.size() + limits::ENTRY_HEADER_BYTES);
        let kind = entry.header().entry_type();
        if kind.is_dir() || kind.is_pax_global_extensions() || name.ends_with('/') {
            continue;
        }
        let mut bytes = Vec::with_capacity(entry.size() as usize);
        meter.explain(entry.read_to_end(&mut bytes), &name)?;
        files.insert(inner_path(&name)?, bytes.into());
    }
    // Gzip's checksum comes after the last entry.
    meter.allow(TAR_BYTES);
    meter.explain(io::copy(&mut tar.into_inner(), &mut io::sink()), "it")?;
    Ok(files)
}

/// How far the expanded stream has been read, and how far it may be.
#[derive(Default)]
struct Meter {
    read: Cell<u64>,
    allowed: Cell<u64>,
}

impl Meter {
    fn allow(&self, more: u64) {
        self.allowed.set(TAR_BYTES.min(self.read.get() + more));
    }

    fn is_spent(&self) -> bool {
        self.read.get() > self.allowed.get()
    }

    fn explain<T>(&self, result: io::Result<T>, what: &str) -> Result<T> {
        let (subject, limit) = match result {
            Err(_) if self.read.get() > TAR_BYTES => ("it expands", limits::CHART_BYTES),
            Err(_) if self.is_spent() => ("the header of an entry goes", limits::ENTRY_HEADER_BYTES),
            _ => return result.with_context(|| format!("cannot unpack {what}")).help(DAMAGED),
        };
        Err(problem(format!("{subject} past the limit of {}", binary_size(limit)), UNSOUND))
    }
}

struct Metered<'a, R> {
    stream: R,
    meter: &'a Meter,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        self.meter.read.update(|read| read + count as u64);
        if self.meter.is_spent() { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(count) }
    }
}

fn expect_gzip(start: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(&start[..start.len().min(256)]);
    match text.trim_start().chars().next() {
        _ if start.starts_with(&[0x1f, 0x8b]) => Ok(()),
        Some('<') => Err(problem(
            "it is an HTML page, not a chart archive",
            "check the URL. Give a repository's URL with --repo; a login page or a proxy may also have answered instead",
        )),
        None => Err(problem("it is empty, not a chart archive", DAMAGED)),
        _ => Err(problem("it is not a gzip archive", "name a chart's folder or its .tgz archive")),
    }
}

fn inner_path(name: &str) -> Result<String> {
    let refuse = |why: &str| problem(format!("the entry `{name:.200}` {why}"), UNSOUND);
    let unified = name.replace('\\', "/");
    let Some((top, rest)) = unified.split_once('/') else { return Err(refuse("is outside the chart's folder")) };
    if top.is_empty() || top == ".." || rest.starts_with('/') || rest.get(1..3) == Some(":/") {
        return Err(refuse("leaves the chart's folder"));
    }
    match crate::util::relative::join("", rest).ok_or_else(|| refuse("leaves the chart's folder"))? {
        path if path.is_empty() || path.starts_with("..") || path.contains('\0') => {
            Err(refuse("has a name that Helm refuses"))
        }
        path => Ok(path),
    }
}

/// The chart's reproducible archive.
pub fn write(chart: &Chart) -> Result<Vec<u8>> {
    pack(chart, Vec::new(), Compression::default())
}

/// An archive for Helm to read at once, which is not worth compressing.
pub fn write_stored(chart: &Chart, out: impl Write) -> Result<()> {
    // Helm has no limit on subcharts together, so ours come first.
    chart.subcharts()?;
    Ok(pack(chart, out, Compression::none())?.flush()?)
}

fn pack<W: Write>(chart: &Chart, out: W, level: Compression) -> Result<W> {
    let mut tar = tar::Builder::new(GzBuilder::new().operating_system(255).write(out, level));
    let mut budget = Budget::default();
    let mut files: Vec<_> = chart.files().iter().collect();
    // Chart.yaml comes first, for tools that read no further.
    files.sort_by_key(|(path, _)| *path != "Chart.yaml");
    for (path, bytes) in files {
        budget.spend(path, bytes.len() as u64)?;
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        tar.append_data(&mut header, format!("{}/{path}", chart.name()), &bytes[..])
            .with_context(|| format!("cannot pack {path}"))?;
    }
    Ok(tar.into_inner()?.finish()?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn no_entry_leaves_the_folder() {
        for name in ["c/../x", "c/a/../../x", "/etc/x", "../c/x", "x", "c//x", "c/c:/x", "c/..data", "c\\..\\x"] {
            assert!(inner_path(name).is_err(), "{name}");
        }
        assert_eq!(inner_path("c/a/../x").unwrap(), "x");
        assert_eq!(inner_path("c\\a\\x").unwrap(), "a/x");
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded(64))]

        #[test]
        fn archives_round_trip(extra in prop::collection::btree_map("([a-zé ]{1,60}/){0,3}[a-z_]{1,40}\\.x", any::<Vec<u8>>(), 0..8), cut in 1..20usize) {
            let mut files: Files = extra.into_iter().map(|(path, bytes)| (path, bytes.into())).collect();
            files.insert("Chart.yaml".into(), b"name: c\nversion: 1.0.0\n"[..].into());
            let bytes = write(&Chart::new(files.clone()).unwrap()).unwrap();
            prop_assert_eq!(read(&bytes[..]).unwrap(), files);
            prop_assert!(read(&bytes[..bytes.len() - cut]).is_err());
        }
    }
}
