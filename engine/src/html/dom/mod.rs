//! A page as a tree, built under limits, and the selectors that search it.
//!
//! The Rust SDK compiles this folder too, so that `cargo test` reads a page exactly as a crawl does. It must use nothing
//! else from the engine.

pub(super) mod budget;
pub(super) mod builder;
mod matching;
mod render;
mod selector;
pub(super) mod tokenizer;
mod tree;

use std::time::Duration;

pub use matching::OutOfTime;
pub use selector::Selector;
pub use tree::{Child, Dom, NodeId};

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
