//! Parses HTML or XML into a tree, under limits, and searches it with CSS selectors, XPath and regular expressions.
//! It also works out what a form in the tree sends.
//!
//! The Rust SDK compiles this folder too, so that `cargo test` reads a page exactly as a crawl does. It must use
//! nothing else from the engine.

pub mod budget;
mod cache;
#[cfg(test)]
mod differential;
mod flatten;
pub mod form;
mod matching;
mod parse;
mod pattern;
mod selector;
mod serialize;
mod tag;
mod tree;
mod xpath;

use std::time::Duration;

pub use flatten::FlatTree;
pub use matching::DeadlineExceeded;
pub use parse::{decode_attribute, is_xml_type};
pub use pattern::find_all;
pub use selector::Selector;
pub use tree::{Child, Dom, NodeId};
pub use xpath::XPath;

/// The parsing limit that a page exceeded. Each variant holds the value of that limit.
#[derive(Clone, Copy, Debug)]
pub enum LimitExceeded {
    /// The tree has too many nodes.
    Nodes(usize),
    /// The elements nest too deeply.
    Depth(usize),
    /// The tree holds too many bytes of text and attributes.
    ContentBytes(usize),
    /// Parsing took too much CPU time.
    Time {
        /// The CPU time that the page was allowed.
        limit: Duration,
        /// The size of the page, on which the limit depends.
        bytes: usize,
    },
}
