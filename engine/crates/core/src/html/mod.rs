//! Reading HTML, in two ways. A DOM is built only when a plugin asks for one, and under limits, since a small page can ask
//! for a huge tree. The links of any other page are streamed out of it.

#[cfg(test)]
mod differential;

mod links;
mod references;
pub mod stream;

use crate::text::{duration, grouped, size};
pub use links::{BaseScope, Links, MAX_LINKS, refresh_target, resolve, says_nofollow};
use scrape_dom::LimitExceeded;
pub use scrape_dom::{Child, DeadlineExceeded, Dom, NodeId, Selector, XPath, find_all};

pub use references::{references, title};

/// A page is past one of the limits on parsing. The text names it.
#[derive(Clone, Debug)]
pub struct TooComplex(pub String);

impl From<LimitExceeded> for TooComplex {
    fn from(excess: LimitExceeded) -> Self {
        Self(match excess {
            LimitExceeded::Nodes(limit) => format!("its DOM passed the limit of {} nodes", grouped(limit as u64)),
            LimitExceeded::Depth(limit) => {
                format!("its elements nest deeper than the limit of {}", grouped(limit as u64))
            }
            LimitExceeded::ContentBytes(limit) => {
                format!("its DOM passed the limit of {} for text and attributes", size(limit))
            }
            LimitExceeded::Time { limit, bytes } => {
                format!("its HTML passed the parse time limit of {} for {}", duration(limit), size(bytes))
            }
        })
    }
}
