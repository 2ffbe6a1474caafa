//! Reading HTML, in two ways. Links are streamed out of every page as it arrives. A DOM is built only when a plugin asks
//! for one, and under limits, since a small page can ask for a huge tree.

mod budget;
mod builder;
mod dom;
mod links;
mod matching;
mod render;
mod selector;

pub use dom::{Child, Dom, NodeId};
pub use links::{LinkScanner, Links, refresh_target, resolve, says_nofollow};
pub use matching::OutOfTime;
pub use selector::Selector;

/// A page is past one of the limits on parsing. The text names it.
#[derive(Clone, Debug)]
pub struct TooComplex(pub String);
