//! Reads prices, numbers and dates from text as people write them, and computes signatures. The engine offers these
//! functions to every plugin, and the Rust SDK uses them directly.

pub mod date;
mod money;
#[cfg(not(target_family = "wasm"))]
pub mod signing;

pub use money::{Locale, Price, parse_number, parse_price};
