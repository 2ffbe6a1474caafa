//! The code that the built-in plugins share: a copy of the page, parsers for its markup and values, and config reading.
//! Like the plugins, this crate uses only the public SDK, and the readers of values that the SDK is built on.

pub mod article;
pub mod code;
mod code_language;
pub mod content;
pub mod entities;
pub mod footnotes;
pub mod format;
pub mod formula;
pub mod graph;
pub mod grid;
pub mod image;
pub mod items;
pub mod json_ld;
pub mod lengths;
pub mod markdown;
mod mathml;
pub mod meta;
pub mod options;
pub mod price;
pub mod tree;
pub mod words;
