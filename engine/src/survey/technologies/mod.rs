//! Which technologies a site uses, by rules in Wappalyzer's format. No script is run, so rules that need one are unused.

mod detect;
mod dom;
mod files;
mod pattern;
mod rules;
mod sieve;

pub use detect::Evidence;
pub use files::{download, load};
pub use rules::Rules;
