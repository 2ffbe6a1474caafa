//! A page as a tree, built under limits, and the selectors, paths and patterns that search it.
//!
//! The Rust SDK compiles this folder too, so that `cargo test` reads a page exactly as a crawl does. It must use nothing
//! else from the engine.

pub(super) mod budget;
pub(super) mod builder;
mod compiled;
mod matching;
mod pattern;
mod render;
mod selector;
pub(super) mod tokenizer;
mod tree;
mod xpath;

use std::time::Duration;

pub use matching::OutOfTime;
pub use pattern::find_all;
pub use selector::Selector;
pub use tree::{Child, Dom, NodeId};
pub use xpath::XPath;

/// The limit that a page has passed.
#[derive(Clone, Copy, Debug)]
pub enum Excess {
    Nodes(usize),
    Depth(usize),
    /// Bytes of text and attributes.
    Weight(usize),
    Time {
        limit: Duration,
        bytes: usize,
    },
}
