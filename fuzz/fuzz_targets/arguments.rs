#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (first, second) = text.split_once('\n').unwrap_or((text, text));
    crdpack::fuzz::arguments(first, second);
});
