#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| crdpack::fuzz::crds(text));
