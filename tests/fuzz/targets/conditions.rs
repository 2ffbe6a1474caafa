//! Runs [`engine_fuzz::conditions`] on each input that libFuzzer generates.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| engine_fuzz::conditions(data));
