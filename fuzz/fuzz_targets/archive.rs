#![no_main]

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

// The input is a tar file. Its checksums are mended, or nearly every mutation would stop at one.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut tar = bytes.to_vec();
    for header in tar.chunks_exact_mut(512).filter(|block| block[257..].starts_with(b"ustar")) {
        header[148..156].fill(b' ');
        let sum: u32 = header.iter().copied().map(u32::from).sum();
        header[148..156].copy_from_slice(format!("{sum:07o}\0").as_bytes());
    }
    let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
    gzip.write_all(&tar).unwrap();
    crdpack::fuzz::archive(&gzip.finish().unwrap());
});
