#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("index.yaml"), bytes).unwrap();
    crdpack::fuzz::index(folder.path());
});
