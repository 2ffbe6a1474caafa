//! Archives responses as WARC (ISO 28500). The engine writes version 1.1, and reads its own files and those of other
//! crawlers.

mod http;
mod read;
pub mod records;
pub mod revisit;
mod write;

use ::http::header::HeaderMap;
use serde::{Deserialize, Serialize};

pub use read::{Archive, Exchange};
pub use write::{encode_exchange, encode_warcinfo};

use crate::model::Redirect;

/// How much of a body is archived.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// The body is complete.
    Whole,
    /// Some or all of the body is missing.
    Truncated,
}

/// The content of the `metadata` record that the engine writes before each exchange. It says how the crawl reached
/// the URL.
#[derive(Default, Serialize, Deserialize)]
struct Provenance {
    depth: u32,
    parent: Option<String>,
    context: Option<String>,
    redirects: Vec<Redirect>,
    /// For a rendered page, the URL and text of each JSON response that it loaded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    responses: Option<Vec<(String, String)>>,
    /// The fragment that a rendered page was loaded with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fragment: Option<String>,
    /// The id and the JSON of the input row that the request stems from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    input: Option<(u64, String)>,
}

/// Returns the name and value of each header that is stored with a response's decompressed body.
///
/// Headers that describe the transfer are dropped, since they would be wrong. A cookie loses its value, which may be a
/// login.
pub fn headers_to_keep(headers: &HeaderMap) -> impl Iterator<Item = (&str, Vec<u8>)> {
    headers.iter().filter_map(|(name, value)| match name.as_str() {
        "content-encoding" | "content-length" | "transfer-encoding" => None,
        name @ ("set-cookie" | "set-cookie2") => Some((name, without_cookie_value(value.as_bytes()))),
        name => Some((name, value.as_bytes().to_vec())),
    })
}

/// Turns `name=value; Path=/` into `name=; Path=/`.
fn without_cookie_value(cookie: &[u8]) -> Vec<u8> {
    let pair_length = memchr::memchr(b';', cookie).unwrap_or(cookie.len());
    let (pair, attributes) = cookie.split_at(pair_length);
    match memchr::memchr(b'=', pair) {
        Some(equals_sign) => [&pair[..=equals_sign], attributes].concat(),
        None => attributes.to_vec(),
    }
}
