//! Hooks are functions with which a plugin steers the crawl. Mark each with [`#[hook]`](hook).
//!
//! ```
//! use scrape_plugin_sdk::hooks::*;
//! use scrape_plugin_sdk::prelude::*;
//!
//! #[hook]
//! fn filter_link(link: &Link) -> Result<LinkAction> {
//!     Ok(if link.text == "Sold out" { LinkAction::Skip } else { LinkAction::Keep })
//! }
//!
//! let mut link = Link::default();
//! link.text = "Sold out".to_owned();
//! assert_eq!(filter_link(&link).unwrap(), LinkAction::Skip);
//! ```
//!
//! The function's name says which hook it is:
//!
//! | Function | When the engine calls it |
//! | --- | --- |
//! | `fn start(out: &Output) -> Result<()>` | Once for each run. Its requests are seeds. |
//! | `fn prepare(request: &Attempt) -> Result<Headers>` | Before each attempt, for the headers to add. |
//! | `fn judge(page: &Page) -> Result<Verdict>` | Before a page's links and records are read. |
//! | `fn filter_link(link: &Link) -> Result<LinkAction>` | For each new link that is in scope. |
//! | `fn transform(record: Record) -> Result<Option<Record>>` | For each record of the plugins above this one. |
//! | `fn failed(failure: &Failure, out: &Output) -> Result<()>` | When a request has failed for good or is barred. |
//!
//! To turn one record into several, `transform` may return a `Vec<Record>` in place of the `Option`.

pub use scrape_plugin_macros::hook;
use serde_json::{Map, Value};

/// The name and value of each header.
pub type Headers = Vec<(String, String)>;

/// A record's fields, in order. They include the engine's own, such as `_url` and `_kind`, which a hook cannot change.
pub type Record = Map<String, Value>;

/// A request that is about to be sent.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Attempt {
    /// The URL.
    pub url: String,
    /// The HTTP method, in upper case.
    pub method: String,
    /// The body, which may be empty.
    pub body: Vec<u8>,
    /// The headers that a plugin set when it made the request. The config's headers and cookies are not included.
    pub headers: Headers,
    /// The request's [context](crate::Request::context), which is null if it has none.
    pub context: Value,
    /// The current time, in RFC 3339 form and UTC.
    pub now: String,
    /// The same time, in milliseconds since 1970.
    pub unix_millis: u64,
}

/// What becomes of a response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The page is read as usual.
    Accept,
    /// The response counts as a transient failure, so the request is tried again.
    Retry,
    /// The page is logged with the error `rejected`.
    Reject,
}

/// A link that the crawl would follow.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Link {
    /// The absolute URL, without a fragment.
    pub url: String,
    /// The link's text, or else the `alt` of its image. It may be empty.
    pub text: String,
    /// The `rel` attribute, which is empty if there is none.
    pub rel: String,
    /// The URL of the page that has the link.
    pub from: String,
    /// The depth that the link leads to.
    pub depth: u32,
}

/// What becomes of a link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LinkAction {
    /// The link is followed.
    Keep,
    /// The link is not followed.
    Skip,
    /// This URL is followed in its place, if it is in scope. It may be relative to the page.
    Replace(String),
}

/// A request that has failed for good, or that the crawl's rules bar.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Failure {
    /// The URL that was requested, before redirects.
    pub url: String,
    /// The page log's name for the error, such as `http`, or the rule that bars the request, such as `off_site`.
    pub error: String,
    /// The status of the last response, if there was one.
    pub status: Option<u16>,
    /// The request's [context](crate::Request::context), which is null if it has none.
    pub context: Value,
}

/// Parses a request's context. Another plugin may have set one that is not JSON, which becomes a string.
#[cfg(target_family = "wasm")]
pub(crate) fn parse_context(context: Option<String>) -> Value {
    let Some(text) = context else { return Value::Null };
    serde_json::from_str(&text).unwrap_or(Value::String(text))
}
