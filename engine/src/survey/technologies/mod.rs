//! Detects which technologies a site uses, by rules in Wappalyzer's format.
//!
//! No script is run, so rules that need one are unused.

mod detect;
mod dom;
mod js_regex;
mod pattern;
mod prefilter;
mod rules;
mod sources;

pub use detect::Evidence;
pub use rules::Rules;
pub use sources::{download_rules, load_rules};
