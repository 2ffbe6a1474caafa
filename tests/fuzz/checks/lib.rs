//! What each fuzz target checks. Every function takes arbitrary bytes, and panics only if a parser breaks a promise.

mod sites;
mod user_files;

pub use sites::{decompress, file_names, forms, html, numbers, robots, sitemap, urls, values};
pub use user_files::{archive, config, seeds, tables, warc};
