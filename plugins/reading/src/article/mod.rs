//! Finds a page's article, and its title, authors and date. `builtin:article` and `builtin:content` both use this.
//!
//! The steps are: label each element (`boilerplate`), find the heading and the metadata (`metadata`), choose the
//! element that holds the article (`container`), and remove what does not belong to the article from it (`body`).
//! The weights, thresholds and word lists are tuned on a benchmark, so measure the effect of any change to them.

mod authors;
pub mod blocks;
mod body;
pub mod boilerplate;
mod container;
mod dateline;
mod metadata;
pub mod subtree;
mod title;

pub use body::Body;
pub use metadata::Metadata;
