//! Responses as WARC (ISO 28500): writing version 1.1, and reading ours and other crawlers'.

mod http;
mod read;
mod records;
mod write;

pub use read::{Archive, Exchange};
use serde::{Deserialize, Serialize};
pub use write::{exchange, opening};

use crate::model::Redirect;

/// How much of a body is kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    Truncated,
}

/// The `metadata` record before each of our exchanges: how the crawl came to ask.
#[derive(Default, Serialize, Deserialize)]
struct Provenance {
    depth: u32,
    parent: Option<String>,
    context: Option<String>,
    redirects: Vec<Redirect>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    responses: Option<Vec<(String, String)>>,
}

/// A response's headers as they are kept beside its decompressed body. Those that described the transfer would now be
/// wrong, and a cookie's value may be a login.
pub fn headers_to_keep(headers: &::http::header::HeaderMap) -> impl Iterator<Item = (&str, Vec<u8>)> {
    headers.iter().filter_map(|(name, value)| match (name.as_str(), value.as_bytes()) {
        ("content-encoding" | "content-length" | "transfer-encoding", _) => None,
        (name @ ("set-cookie" | "set-cookie2"), cookie) => {
            let (pair, attributes) = cookie.split_at(memchr::memchr(b';', cookie).unwrap_or(cookie.len()));
            Some((name, [&pair[..memchr::memchr(b'=', pair).map_or(0, |at| at + 1)], attributes].concat()))
        }
        (name, value) => Some((name, value.to_vec())),
    })
}
