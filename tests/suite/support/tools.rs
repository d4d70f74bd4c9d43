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

/// With `CI=true` a missing program fails the test; otherwise the test says that it is skipped.
pub fn program(name: &str) -> Option<PathBuf> {
    let found = find(name);
    if found.is_none() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "the program {name} is missing");
        skipped(&format!("the program {name}"));
    }
    found
}

/// Helm 3 and Helm 4.
pub fn helms() -> Option<[PathBuf; 2]> {
    Some([program("helm3")?, program("helm4")?])
}

pub fn skipped(missing: &str) {
    // The test harness hides `eprintln!` from a test that passes.
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    std::io::stderr().write_all(format!("SKIPPED {test}: {missing} is missing\n").as_bytes()).unwrap();
}
