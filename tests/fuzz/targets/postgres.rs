//! Runs [`engine_fuzz::postgres`] on each input that libFuzzer generates.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| engine_fuzz::postgres(data));
