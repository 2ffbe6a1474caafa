//! The code that the built-in plugins share: a copy of the page, parsers for its markup and values, and config reading.
//! Like the plugins, this crate uses only the public SDK.

pub mod entities;
pub mod format;
pub mod graph;
pub mod items;
pub mod json_ld;
pub mod markdown;
pub mod meta;
pub mod options;
pub mod price;
pub mod tree;
pub mod words;
