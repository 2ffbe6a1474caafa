//! Reads prices, numbers, dates and lists of images as pages write them, and computes signatures. The engine offers
//! these functions to every plugin, and the Rust SDK uses them directly.

pub mod date;
mod money;
#[cfg(not(target_family = "wasm"))]
pub mod signing;
pub mod srcset;

pub use money::{Locale, Price, parse_number, parse_price};

/// The characters that pages write for a minus sign or a hyphen: those two, the non-breaking hyphen, the figure dash,
/// the en dash, and the small and full-width forms.
const MINUS_SIGNS: [char; 8] =
    ['-', '\u{2212}', '\u{2010}', '\u{2011}', '\u{2012}', '\u{2013}', '\u{fe63}', '\u{ff0d}'];
