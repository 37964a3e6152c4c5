#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| becket_fuzz::sops::run(input));
