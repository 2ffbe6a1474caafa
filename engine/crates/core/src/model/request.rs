//! What the queue holds.

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

/// A keyed hash of a request's identity. Two requests with the same one are duplicates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Fingerprint(pub u64);

/// A host's queue is served band by band, and in order of arrival within a band.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub enum Priority {
    /// A page that has already been counted against `max_pages`: a redirect's next hop, or a failure tried again.
    Continuation,
    High,
    #[default]
    Normal,
    Low,
}

impl Priority {
    pub const ALL: [Self; 4] = [Self::Continuation, Self::High, Self::Normal, Self::Low];
}

/// How a request came to be queued, which decides the rules that bind it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub enum Source {
    Seed,
    #[default]
    Link,
    Plugin,
    /// A page that a sitemap or feed lists.
    Listed,
    /// A sitemap or feed itself.
    Sitemap,
    /// `/sitemap.xml`, tried because robots.txt names none. It is no failure if it is not there.
    GuessedSitemap,
    /// Something that a page refers to, asked for only to see that it is there.
    Check,
    /// A page that a user has asked for by hand, or that one leads to. `demand` tells one asking from another.
    Manual {
        manual_id: u32,
        links_left: u8,
    },
}

impl Source {
    pub fn is_manual(self) -> bool {
        matches!(self, Self::Manual { .. })
    }

    pub fn is_sitemap(self) -> bool {
        matches!(self, Self::Sitemap | Self::GuessedSitemap)
    }
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Request {
    /// What to fetch next: after a redirect, its target.
    pub url: String,
    pub source: Source,
    pub priority: Priority,
    pub depth: u32,
    pub parent: Option<String>,
    /// How steadily the URLs that led here have been getting longer; see `policy::traps`.
    pub growth: u8,
    pub options: Option<Box<RequestOptions>>,
    pub redirects: Vec<Redirect>,
}

/// What a plugin may set on a request.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct RequestOptions {
    /// None is GET.
    pub method: Option<String>,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub context: Option<String>,
}

/// A URL that answered with a redirect.
#[derive(Clone, Debug, PartialEq, Encode, Decode, Serialize, Deserialize)]
pub struct Redirect {
    pub url: String,
    pub status: u16,
    #[serde(skip)]
    pub retries: u32,
    #[serde(skip)]
    pub elapsed_ms: u64,
}

impl Request {
    /// A plain GET at depth 0.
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
        }
    }

    /// The URL first asked for, under which the page is logged.
    pub fn first_url(&self) -> &str {
        self.redirects.first().map_or(&self.url, |redirect| &redirect.url)
    }

    pub fn context(&self) -> Option<&str> {
        self.options.as_ref()?.context.as_deref()
    }

    /// The method and body for this hop. As in a browser, 303 turns a request into a GET, and so do 301 and 302 a POST.
    pub fn method_and_body(&self) -> (&str, &[u8]) {
        let Some(options) = &self.options else { return ("GET", &[]) };
        let method = options.method.as_deref().unwrap_or("GET");
        let becomes_get = |redirect: &Redirect| match redirect.status {
            301 | 302 => method == "POST",
            // The first is a script's.
            ..=300 | 303 => method != "HEAD",
            _ => false,
        };
        if self.redirects.iter().any(becomes_get) { ("GET", &[]) } else { (method, &options.body) }
    }

    /// Whether starting this request uses up one of `max_pages`.
    pub fn needs_budget(&self) -> bool {
        self.priority != Priority::Continuation && !self.source.is_sitemap() && self.source != Source::Check
    }
}
