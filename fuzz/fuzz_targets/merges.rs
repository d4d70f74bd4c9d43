#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut sides = text.split("====\n");
    let mut next = || sides.next().unwrap_or_default();
    crdpack::fuzz::merges(next(), next(), next());
});
