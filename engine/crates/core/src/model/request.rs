//! A request as the queue stores it. It carries all that is needed to fetch it after a restart.

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

/// How urgent a request is. A host's queue is served by priority, and in order of arrival within one priority. A more
/// urgent priority compares as less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub enum Priority {
    /// The request goes out even if `max_pages` is spent: a redirect's next hop, a failure tried again, or a link
    /// check.
    Continuation,
    /// The request goes before ordinary ones.
    High,
    /// The request is an ordinary one.
    #[default]
    Normal,
    /// The request goes after ordinary ones.
    Low,
}

impl Priority {
    /// Every priority, the most urgent first.
    pub const ALL: [Self; 4] = [Self::Continuation, Self::High, Self::Normal, Self::Low];
}

/// How a request came to be queued, which decides the rules that apply to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub enum Source {
    /// A URL that the crawl starts from.
    Seed,
    /// A link on a page.
    #[default]
    Link,
    /// A request that a plugin made.
    Plugin,
    /// A page that a sitemap or feed lists.
    Listed,
    /// A sitemap or feed itself.
    Sitemap,
    /// `/sitemap.xml`, tried because robots.txt names none. It is no failure if it is not there.
    GuessedSitemap,
    /// Something that a page refers to, requested only to check that it exists.
    Check,
    /// A page that a user has requested by hand, or that such a page leads to.
    Manual {
        /// Distinguishes one manual request from another.
        manual_id: u32,
        /// How many more links may be followed from this page.
        links_left: u8,
    },
    /// A request that a plugin's `start` made. Unlike a seed in the config, it is held to the scope.
    Start,
    /// A file that a field of a record names.
    Download {
        /// The position of its `[[download]]` table in the config.
        table: u16,
    },
}

impl Source {
    /// Returns whether the crawl starts from the request, whether the config or a plugin has named it.
    pub fn is_seed(self) -> bool {
        matches!(self, Self::Seed | Self::Start)
    }

    /// Returns whether the request stems from one that a user made by hand.
    pub fn is_manual(self) -> bool {
        matches!(self, Self::Manual { .. })
    }

    /// Returns whether the request is for a sitemap or feed.
    pub fn is_sitemap(self) -> bool {
        matches!(self, Self::Sitemap | Self::GuessedSitemap)
    }
}

/// Something to fetch, and how the crawl came to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The URL to fetch next. After a redirect, this is its target.
    pub url: String,
    /// How the request came to be queued.
    pub source: Source,
    /// The request's rank in its host's queue.
    pub priority: Priority,
    /// The number of links between a seed and this request.
    pub depth: u32,
    /// The URL of the page on which this one was found.
    pub parent: Option<String>,
    /// How steadily the URLs that led here have been getting longer; see `policy::traps`. For a sitemap, it is the
    /// depth of nesting.
    pub growth: u8,
    /// What a plugin has set on the request. `None` is a plain GET.
    pub options: Option<Box<RequestOptions>>,
    /// The redirects that have been followed so far, in order.
    pub redirects: Vec<Redirect>,
    /// The row of an `[[input]]` table that the request stems from.
    pub input: Option<Box<InputRow>>,
    /// Whether what an earlier run has read may stand in for the response.
    pub reuse: Reuse,
}

/// One row of an `[[input]]` table.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct InputRow {
    /// Tells the row from every other, even one with the same values. It is the same in every run.
    pub id: u64,
    /// The row as a JSON object on one line, which is the `_input` of its records.
    pub json: String,
}

/// Whether a request may be answered from an earlier run, under a `[[revisit]]` table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode)]
pub enum Reuse {
    /// It is answered so if the page is known and is not due.
    #[default]
    Allowed,
    /// It was queued outside `max_pages` because it needs no request. If it does after all, it is queued again.
    Expected,
    /// The page must be fetched.
    Forbidden,
}

/// What a plugin may set on a request.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct RequestOptions {
    /// The HTTP method. `None` is GET.
    pub method: Option<String>,
    /// The name and value of each extra header.
    pub headers: Vec<(String, String)>,
    /// The request body.
    pub body: Vec<u8>,
    /// Text that is given back to the plugin with the response.
    pub context: Option<String>,
}

/// A URL that answered with a redirect.
#[derive(Clone, Debug, PartialEq, Encode, Decode, Serialize, Deserialize)]
pub struct Redirect {
    /// The URL that was requested.
    pub url: String,
    /// The status of its response.
    pub status: u16,
    /// How many retries this hop took. It is stored but not exported.
    #[serde(skip)]
    pub retries: u32,
    /// How long this hop took, in milliseconds. It is stored but not exported.
    #[serde(skip)]
    pub elapsed_ms: u64,
}

impl Request {
    /// Returns a plain GET at depth 0.
    pub fn new(url: impl Into<String>, source: Source) -> Self {
        Self {
            url: url.into(),
            source,
            priority: Priority::Normal,
            depth: 0,
            parent: None,
            growth: 0,
            options: None,
            redirects: Vec::new(),
            input: None,
            reuse: Reuse::Allowed,
        }
    }

    /// Returns the URL that was first requested, under which the page is logged.
    pub fn first_url(&self) -> &str {
        match self.redirects.first() {
            Some(redirect) => &redirect.url,
            None => &self.url,
        }
    }

    /// Returns the request as it was before any redirect.
    #[must_use]
    pub fn first_hop(&self) -> Self {
        Self { url: self.first_url().to_owned(), redirects: Vec::new(), ..self.clone() }
    }

    /// Returns the context that a plugin attached to the request.
    pub fn context(&self) -> Option<&str> {
        self.options.as_ref()?.context.as_deref()
    }

    /// Returns the method and body for this hop. As in a browser, 303 turns any request but HEAD into a GET, and 301
    /// and 302 turn a POST into one.
    pub fn method_and_body(&self) -> (&str, &[u8]) {
        let Some(options) = &self.options else { return ("GET", &[]) };
        let method = options.method.as_deref().unwrap_or("GET");
        let becomes_get = |redirect: &Redirect| match redirect.status {
            301 | 302 => method == "POST",
            // A status below 301 means that the page itself redirected, with a script.
            ..=300 | 303 => method != "HEAD",
            _ => false,
        };
        if self.redirects.iter().any(becomes_get) { ("GET", &[]) } else { (method, &options.body) }
    }

    /// Returns whether starting this request uses up one of `max_pages`.
    pub fn needs_budget(&self) -> bool {
        let is_page = !self.source.is_sitemap() && !matches!(self.source, Source::Check | Source::Download { .. });
        is_page && self.priority != Priority::Continuation
    }
}
