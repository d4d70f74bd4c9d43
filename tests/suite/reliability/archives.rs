//! Builds archives that no packing tool would.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};

pub const MIB: usize = 1 << 20;

/// Gzip members can be joined, so a bomb is one small member repeated.
pub struct Archive {
    packed: Vec<u8>,
    pending: Vec<u8>,
}

impl Archive {
    pub fn chart(name: &str, more_metadata: &str) -> Self {
        let metadata = format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n{more_metadata}");
        Self { packed: Vec::new(), pending: Vec::new() }.file("c/Chart.yaml", metadata)
    }

    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.entry(EntryType::Regular, name, "", contents.as_ref())
    }

    pub fn entry(mut self, kind: EntryType, name: &str, link: &str, contents: &[u8]) -> Self {
        if name.len() > 100 {
            self = self.entry(EntryType::GNULongName, "././@LongLink", "", name.as_bytes());
        }
        self.header(kind, name, link, contents.len());
        self.pending.extend(contents);
        self.pending.resize(self.pending.len().next_multiple_of(512), 0);
        self
    }

    /// An entry of so many MiB, all alike.
    pub fn filled(mut self, kind: EntryType, name: &str, mebibytes: usize) -> Self {
        self.header(kind, name, "", mebibytes * MIB);
        self.padding(b'a', mebibytes)
    }

    pub fn padding(mut self, byte: u8, mebibytes: usize) -> Self {
        self.packed.extend(gzip(&std::mem::take(&mut self.pending)));
        self.packed.extend(gzip(&vec![byte; MIB]).repeat(mebibytes));
        self
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.pending.extend([0; 1024]);
        [self.packed, gzip(&self.pending)].concat()
    }

    fn header(&mut self, kind: EntryType, name: &str, link: &str, size: usize) {
        let mut header = Header::new_gnu();
        let fields = header.as_old_mut();
        for (field, text) in [(&mut fields.name, name), (&mut fields.linkname, link)] {
            field.iter_mut().zip(text.bytes()).for_each(|(slot, byte)| *slot = byte);
        }
        header.set_entry_type(kind);
        header.set_size(size as u64);
        header.set_mode(0o644);
        header.set_cksum();
        self.pending.extend(header.as_bytes());
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(2));
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
