//! Finds the programs that tests run: in `.tools/bin`, which `make test` fills, or on PATH.

use std::io::Write;
use std::path::{Path, PathBuf};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn search_path() -> Vec<PathBuf> {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    [repository().join(".tools/bin")].into_iter().chain(std::env::split_paths(&inherited)).collect()
}

pub fn find(name: &str) -> Option<PathBuf> {
    search_path().into_iter().map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// Skips the test if the program is missing.
pub fn program(name: &str) -> Option<PathBuf> {
    let found = find(name);
    if found.is_none() {
        skip(&format!("the program {name} is missing"));
    }
    found
}

/// Helm 3 and Helm 4.
pub fn helms() -> Option<[PathBuf; 2]> {
    Some([program("helm3")?, program("helm4")?])
}

/// Says that this test is skipped, and records it for `.ci/test`. With `CI=true` it fails instead.
pub fn skip(reason: &str) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{reason}, and CI=true allows no skipped test");
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    // The test harness hides `eprintln!` from a test that passes.
    std::io::stderr().write_all(format!("SKIPPED {test}: {reason}\n").as_bytes()).unwrap();
    if let Some(record) = std::env::var_os("CRDPACK_SKIPPED") {
        let mut record = std::fs::File::options().append(true).open(record).unwrap();
        record.write_all(format!("{test}\t{reason}\n").as_bytes()).unwrap();
    }
}
