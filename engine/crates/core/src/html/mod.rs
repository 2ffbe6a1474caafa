//! Reads HTML in two ways. A DOM is built only when it is asked for, and under limits, since a small page can produce
//! a huge tree. The links of any other page are streamed out of it.

#[cfg(test)]
mod differential;
mod directives;
pub mod form;
mod links;
mod references;
mod resolve;
mod shell;
pub mod stream;
mod tag_scan;

use scrape_dom::LimitExceeded;
pub use scrape_dom::budget::thread_cpu_time;
pub use scrape_dom::{Child, DeadlineExceeded, Dom, FlatTree, NodeId, Selector, XPath, find_all, is_xml_type};

pub use directives::{refresh_target, says_nofollow};
pub use links::{Links, MAX_LINKS};
pub use references::{LinkLabel, canonical_href, link_labels, references, title};
pub use resolve::{BaseScope, plain_host, resolve, resolve_plain_path, without_fragment_text};
pub use shell::is_empty_shell;

use crate::text::{duration, grouped, size};

/// The error for a page that exceeds one of the limits on parsing. It holds a message that names the limit.
#[derive(Clone, Debug)]
pub struct TooComplex(pub String);

impl From<LimitExceeded> for TooComplex {
    fn from(exceeded: LimitExceeded) -> Self {
        let message = match exceeded {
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
        };
        Self(message)
    }
}
