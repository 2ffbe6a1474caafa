//! Runs [`engine_fuzz::tables`] on each input that libFuzzer generates.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| engine_fuzz::tables(data));
