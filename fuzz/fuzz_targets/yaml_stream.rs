#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| crdpack::fuzz::yaml_stream(bytes));
