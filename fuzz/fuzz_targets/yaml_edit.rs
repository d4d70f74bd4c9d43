#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| crdpack::fuzz::yaml_edit(text));
